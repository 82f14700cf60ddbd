//! A project with uncommitted work in it, ready for one job, and what must hold after any fault.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use bstr::{BString, ByteSlice};
use rustix::process::{Pid, Signal, kill_process};
use walkdir::WalkDir;

use crate::support::model::{Say, ScriptedModel};
use crate::support::{Run, Sample};

pub const BRANCH: &str = "agent/7-renew";
const TICKET: &str = "# 7: Renew\n## Acceptance criteria\n- The value is new (manual)\n\n\
    Files in scope: src/value.txt, tests/expected.txt\nTests that may change: tests/expected.txt\n";
const CHANGE: [(&str, &str); 2] = [("src/value.txt", "new\n"), ("tests/expected.txt", "new\n")];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job {
    Init,
    Work,
    /// With a ledger that is pushed to a remote.
    SharedWork,
    Run,
    Prove,
    Approve,
    Merge,
}

impl Job {
    pub fn args(self) -> &'static [&'static str] {
        match self {
            Self::Init => &["--json", "init"],
            Self::Work | Self::SharedWork => &["--json", "work", "../ticket.md"],
            Self::Run => &["--json", "run", "--", "sh", "tests/run.sh"],
            Self::Prove => &["--json", "prove", BRANCH, "--ticket", "../ticket.md"],
            Self::Approve => &["--json", "review", BRANCH, "--approve"],
            Self::Merge => &["--json", "merge", BRANCH],
        }
    }
}

pub struct Rig {
    pub sample: Sample,
    pub job: Job,
    _model: ScriptedModel,
}

impl Rig {
    pub fn new(job: Job) -> Self {
        let mut sample = Sample::with(&[
            ("deputy.toml", "test = \"sh tests/run.sh\"\n"),
            ("tests/run.sh", "cmp tests/expected.txt src/value.txt\n"),
            ("tests/expected.txt", "old\n"),
            ("src/value.txt", "old\n"),
            ("notes.txt", "committed\n"),
        ]);
        sample.write("../ticket.md", TICKET);
        let temp = sample.outside("tmp");
        fs::create_dir(&temp).unwrap();
        sample.env("TMPDIR", temp.to_str().unwrap());
        let model = ScriptedModel::answering(|_| Say::change(&CHANGE, &[]));
        model.serve(&mut sample);
        match job {
            Job::Work => {}
            Job::Init => {
                sample.git(&["rm", "-q", "deputy.toml"]);
                sample.commit("Do without a policy", &[]);
            }
            Job::SharedWork => {
                sample.git(&["init", "-q", "--bare", ".git/remote"]);
                sample.git(&["remote", "add", "origin", ".git/remote"]);
                sample.env("CI", "true");
            }
            Job::Run => {
                sample.env("DEPUTY_MODEL", "none");
                sample.git(&["switch", "-qc", "red"]);
                sample.commit("Break the value", &[("src/value.txt", "broken\n")]);
            }
            Job::Prove | Job::Approve | Job::Merge => {
                drop(sample.deputy(Job::Work.args()).exits(0))
            }
        }
        if job == Job::Merge {
            sample.deputy(Job::Approve.args()).exits(0);
        }
        sample.write("notes.txt", "stashed\n");
        sample.git(&["stash", "-q"]);
        sample.write("staged.txt", "staged\n");
        sample.git(&["add", "staged.txt"]);
        sample.write("notes.txt", "edited\n");
        sample.write("untracked.txt", "untracked\n");
        Self {
            sample,
            job,
            _model: model,
        }
    }

    pub fn run(&self) -> Run {
        self.sample.deputy(self.job.args())
    }

    /// Puts a `git` on PATH that runs `script`, and then the real one.
    pub fn before_git(&mut self, script: &str) {
        let real = which::which("git").unwrap();
        let text = format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", real.display());
        self.sample.write("../bin/git", text);
        let folder = self.sample.outside("bin");
        let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
        self.sample.env("PATH", &path);
    }

    /// The user's files, and what git says of the index, the branch and the stash.
    pub fn checkout(&self) -> (BTreeMap<PathBuf, BString>, String) {
        let is_ours = |name: &str| name == ".git" || name == ".deputy";
        let files = WalkDir::new(&self.sample.dir)
            .into_iter()
            .filter_entry(|entry| !entry.file_name().to_str().is_some_and(is_ours))
            .map(|entry| entry.unwrap().into_path())
            .filter_map(|path| Some((path.clone(), fs::read(path).ok()?.into())));
        let status = self
            .sample
            .git(&["status", "--porcelain=2", "--branch", "--show-stash"]);
        // A merge made a second later has another id.
        let lines = status
            .lines()
            .filter(|line| !line.starts_with("# branch.oid"));
        (files.collect(), itertools::join(lines, "\n"))
    }

    pub fn branches(&self) -> Vec<String> {
        let names = [
            "branch",
            "--list",
            "--format=%(refname:short)",
            "agent/*",
            "deputy/*",
        ];
        self.sample.git(&names).lines().map(str::to_owned).collect()
    }

    pub fn count(&self, action: &str) -> usize {
        self.sample
            .actions()
            .iter()
            .filter(|name| *name == action)
            .count()
    }

    pub fn scratch_folders(&self) -> usize {
        fs::read_dir(self.sample.outside("tmp")).unwrap().count()
    }

    /// Waits for the end of every process that a run started, and looks for locks that git left.
    pub fn assert_quiet(&self) {
        let mark = self.sample.outside("tmp").into_os_string();
        wait_until("every process has ended", || {
            let processes = fs::read_dir("/proc").unwrap().flatten();
            let files = processes
                .flat_map(|entry| ["cmdline", "environ"].map(|name| entry.path().join(name)));
            !files
                .flat_map(fs::read)
                .any(|text| text.contains_str(mark.as_encoded_bytes()))
        });
        for entry in WalkDir::new(self.sample.dir.join(".git")) {
            let name = entry.unwrap().file_name().to_string_lossy().into_owned();
            assert!(!name.ends_with(".lock"), "{name} is left");
        }
    }

    /// The ledger verifies, and knows every branch of the agent.
    pub fn assert_on_the_record(&self) {
        self.sample.deputy(&["ledger", "verify"]).exits(0);
        let events = self.sample.ledger();
        for branch in self.branches() {
            let head = self.sample.git(&["rev-parse", &branch]);
            let known = events
                .iter()
                .any(|event| event["branch"] == *branch && event["commit"] == *head);
            assert!(known, "the ledger does not know {branch}");
        }
    }
}

/// Starts a command as a shell would, in a process group of its own.
pub fn start(command: &mut Command) -> Child {
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    piped.process_group(0).spawn().unwrap()
}

pub fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("waited in vain until {what}");
}
