//! Each job, struck at one of its git calls by Ctrl-C, `kill -9` or a disk that fills up.
//!
//! By default a few faults strike once each, where they do the most harm. With
//! `DEPUTY_TEST_STRIDE=N` every fault strikes at every Nth call, and around each call that moves a ref.

use std::collections::HashSet;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use super::rig::{Job, Rig, finish, start};
use crate::support::{Run, tools};

/// Counts deputy's calls, and strikes before one. Like a terminal, it signals the process group.
const STAND_IN: &str = r#"if [ "$CALLS" ]; then
    echo "$1" >> "$CALLS"
    n=0; while read -r _; do n=$((n + 1)); done < "$CALLS"
    if [ "$STEP" ] && [ $n -ge "$STEP" -a ! -e "$CALLS.struck" ]; then
        : > "$CALLS.struck"; eval "$STRIKE"
    fi
fi"#;

/// Moves the folder `$DISK` to a small disk for the time of one command.
const ON_SMALL_DISK: &str = r#"project=$PWD; cd "$DISK"
mount -t tmpfs -o size=3m tmpfs "$DISK" && cp -a . "$DISK" || exit 99
(cd "$project"; exec "$@"); status=$?
cd /; rm -f "$FILLER"; cp -a "$DISK" "$DISK.after"
umount -l "$DISK" && rm -rf "$DISK" && mv "$DISK.after" "$DISK" || exit 99
exit $status"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    CtrlC,
    Kill,
    FullRepository,
    FullTemp,
}

struct Sweep {
    rig: Rig,
    /// The first word of each git call in a run with no fault.
    calls: Vec<String>,
    result: Run,
    /// The checkout before the job and after it.
    checkouts: [String; 2],
    /// States that a next run has recovered from.
    recovered: HashSet<String>,
}

impl Sweep {
    fn new(job: Job) -> Self {
        let mut rig = Rig::new(job);
        rig.before_git(STAND_IN);
        let before = format!("{:?}", rig.checkout());
        shell(&rig, "cp -a project start");
        let mut command = rig.sample.deputy_command(job.args());
        let result = finish(start(command.env("CALLS", rig.sample.outside("calls"))));
        let result = result.exits(i32::from(job == Job::Run));
        assert!(
            job != Job::Run || result.json()["fix"]["kind"] == "back-out",
            "{result:?}"
        );
        Self {
            calls: rig
                .sample
                .read("../calls")
                .lines()
                .map(str::to_owned)
                .collect(),
            checkouts: [before, format!("{:?}", rig.checkout())],
            recovered: HashSet::new(),
            result,
            rig,
        }
    }

    /// The calls to strike at, counted from 1.
    fn steps(&self, fault: Fault) -> Vec<usize> {
        if let Some(stride) = stride() {
            let moves_ref = |call: &String| ["update-ref", "merge", "push"].contains(&&**call);
            let near_move = |step: usize| {
                self.calls[step.saturating_sub(2)..step]
                    .iter()
                    .any(moves_ref)
            };
            // Each fault starts at another call.
            let wanted =
                |&step: &usize| (step + fault as usize).is_multiple_of(stride) || near_move(step);
            return (1..=self.calls.len()).filter(wanted).collect();
        }
        let last = |word| {
            self.calls
                .iter()
                .rposition(|call| call == word)
                .map(|at| at + 1)
        };
        let step = match (fault, last("merge")) {
            (Fault::FullTemp, _) => last("checkout-index"),
            (Fault::FullRepository, Some(_)) => last("commit-tree").map(|step| step + 1),
            (_, Some(merge)) => Some(merge + 1),
            (_, None) => last("update-ref"),
        };
        vec![step.unwrap_or(self.calls.len())]
    }

    fn strike(&self, fault: Fault, step: usize) -> Run {
        let (sample, args) = (&self.rig.sample, self.rig.job.args());
        shell(
            &self.rig,
            "rm -rf project tmp calls*; mkdir tmp; cp -a start project",
        );
        let on_disk = |disk, filler| {
            let mut command = sample.command("unshare");
            command.args([
                "-Urm",
                "sh",
                "-c",
                ON_SMALL_DISK,
                "sh",
                env!("CARGO_BIN_EXE_deputy"),
            ]);
            command
                .args(args)
                .env("DISK", sample.outside(disk))
                .env("FILLER", sample.outside(filler));
            (command, r#"cat /dev/zero > "$FILLER" 2> /dev/null"#)
        };
        let (mut command, strike) = match fault {
            Fault::CtrlC => (sample.deputy_command(args), "kill -INT -$PPID"),
            Fault::Kill => (sample.deputy_command(args), "kill -KILL -$PPID"),
            Fault::FullRepository => on_disk("project", "project/.git/filler"),
            Fault::FullTemp => on_disk("tmp", "tmp/filler"),
        };
        command.env("CALLS", sample.outside("calls"));
        finish(start(
            command.env("STEP", step.to_string()).env("STRIKE", strike),
        ))
    }

    /// It says what stopped it, or else gives the result of a run with no fault.
    fn assert_clear(&self, fault: Fault, run: &Run) {
        let said = format!("{}{}", run.stdout, run.stderr);
        let (status, named) = match fault {
            Fault::Kill => return assert_eq!(run.code, None, "{said}"),
            Fault::CtrlC => (130, said.contains("interrupted")),
            _ => (
                2,
                deputy::pattern!("is full|No space left|Out of diskspace").is_match(&said),
            ),
        };
        // `run` keeps the status of its command, and a verdict needs no disk.
        let is_run = self.rig.job == Job::Run && run.code == self.result.code;
        let stopped = named
            && (run.code == Some(status) || is_run && run.json()["classification"] != "flake");
        assert!(
            stopped || essence(run) == essence(&self.result),
            "{:?}: {said}",
            run.code
        );
    }

    fn check(&mut self, fault: Fault, step: usize) {
        let run = self.strike(fault, step);
        let rig = &self.rig;
        self.assert_clear(fault, &run);
        rig.assert_quiet();
        // The disk filled after the merge had found room on it. The error says what to do.
        if self.calls[step - 1] == "merge" && run.stderr.contains("restore or remove them") {
            rig.sample.git(&["restore", "src", "tests"]);
        }
        let checkout = format!("{:?}", rig.checkout());
        assert!(self.checkouts.contains(&checkout), "{checkout}\n{run:?}");
        let scratch = rig.scratch_folders();
        assert!(
            fault == Fault::Kill || scratch == 0,
            "a scratch folder is left"
        );

        let commits = rig.sample.git(&["rev-list", "--all", "--count"]);
        let refs = rig.sample.git(&["for-each-ref", "--format=%(refname)"]);
        if !self
            .recovered
            .insert(format!("{fault:?} {commits} {refs} {checkout} {scratch}"))
        {
            return;
        }
        rig.assert_on_the_record();
        let is_merged = rig.job == Job::Merge && checkout == self.checkouts[1];
        if fault == Fault::CtrlC {
            assert_eq!(rig.count("reserved"), rig.count("settled"));
            assert_eq!(rig.count("merged"), usize::from(is_merged));
        }
        let next = rig.run();
        if is_merged {
            next.exits(1).says("already merged");
        } else {
            assert_eq!(essence(&next), essence(&self.result), "{next:?}");
        }
        assert_eq!(format!("{:?}", rig.checkout()), self.checkouts[1]);
        assert_eq!(rig.count("merged"), usize::from(rig.job == Job::Merge));
        assert_eq!(rig.scratch_folders(), 0);
    }
}

/// The parts of a result that are the same on every run.
fn essence(run: &Run) -> (Option<i32>, Vec<Option<Value>>) {
    let result: Value = serde_json::from_str(&run.stdout).unwrap_or_default();
    let fields = "/error /outcome /holds /findings /decision /merged /classification /culprit/hunks /fix/kind /next";
    (
        run.code,
        fields
            .split(' ')
            .map(|field| result.pointer(field).cloned())
            .collect(),
    )
}

/// Runs a script in the folder above the project.
fn shell(rig: &Rig, script: &str) {
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(rig.sample.outside(""));
    assert!(command.status().unwrap().success());
}

fn stride() -> Option<usize> {
    super::effort("DEPUTY_TEST_STRIDE")
}

fn can_mount() -> bool {
    let mount = ["-Urm", "mount", "-t", "tmpfs", "tmpfs", "/tmp"];
    let works = Command::new("unshare")
        .args(mount)
        .output()
        .is_ok_and(|run| run.status.success());
    works || tools::have("user namespaces")
}

fn sweep(job: Job, by_default: &[Fault]) {
    let all = [
        Fault::CtrlC,
        Fault::Kill,
        Fault::FullRepository,
        Fault::FullTemp,
    ];
    let faults = stride().map_or(by_default, |_| &all);
    let mut sweep = Sweep::new(job);
    let mut failed = Vec::new();
    for &fault in faults {
        if matches!(fault, Fault::FullRepository | Fault::FullTemp) && !can_mount() {
            continue;
        }
        let steps = sweep.steps(fault);
        println!(
            "{job:?}, {fault:?}: {} of {} calls",
            steps.len(),
            sweep.calls.len()
        );
        for step in steps {
            // One sweep reports all that it finds.
            if catch_unwind(AssertUnwindSafe(|| sweep.check(fault, step))).is_err() {
                failed.push(format!(
                    "{fault:?} at call {step}, `git {}`",
                    sweep.calls[step - 1]
                ));
            }
        }
    }
    assert!(failed.is_empty(), "{}", failed.iter().format("\n"));
}

#[test]
fn init_writes_whole_files_or_none() {
    sweep(Job::Init, &[Fault::FullRepository]);
}

#[test]
fn work_leaves_no_branch_off_the_record() {
    sweep(Job::Work, &[Fault::CtrlC, Fault::Kill]);
}

#[test]
fn work_keeps_a_shared_ledger_sound() {
    sweep(Job::SharedWork, &[Fault::CtrlC]);
}

#[test]
fn run_keeps_its_commands_status_and_gives_no_wrong_verdict() {
    sweep(Job::Run, &[Fault::Kill, Fault::FullTemp]);
}

#[test]
fn prove_blames_no_branch_for_the_fault() {
    sweep(Job::Prove, &[Fault::FullTemp]);
}

#[test]
fn an_approval_is_recorded_whole_or_not_at_all() {
    sweep(Job::Approve, &[Fault::CtrlC]);
}

#[test]
fn a_merge_lands_whole_or_not_at_all_and_is_recorded_once() {
    sweep(
        Job::Merge,
        &[Fault::CtrlC, Fault::Kill, Fault::FullRepository],
    );
}

#[test]
fn a_merge_whose_branch_cannot_move_puts_the_files_back() {
    let rig = Rig::new(Job::Merge);
    let before = rig.checkout();
    rig.sample.write(".git/refs/heads/main.lock", "");
    rig.run()
        .exits(2)
        .says("nothing was merged")
        .says("main.lock");
    assert_eq!(rig.checkout(), before);
    fs::remove_file(rig.sample.dir.join(".git/refs/heads/main.lock")).unwrap();
    rig.run().exits(0);
}
