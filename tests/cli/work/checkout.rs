//! The user's checkout, in the shapes that people have it, is left alone.

use std::process::Stdio;
use std::sync::mpsc;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const SCOPE: &str = "src/, tests/";

fn snapshot(sample: &Sample) -> Vec<(String, Vec<u8>)> {
    let files = walkdir::WalkDir::new(&sample.dir)
        .sort_by_file_name()
        .into_iter();
    let files =
        files.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".deputy");
    let paths = files
        .map(|entry| entry.unwrap().into_path())
        .chain([".git/index", ".git/HEAD", ".git/refs/stash"].map(|path| sample.dir.join(path)));
    paths
        .map(|path| {
            (
                path.display().to_string(),
                fs::read(&path).unwrap_or_default(),
            )
        })
        .collect()
}

fn dirty_project() -> Sample {
    let sample = shell_project(SCOPE);
    sample.write("src/value.txt", "stashed\n");
    sample.git(&["stash", "-q"]);
    sample.write("src/staged.txt", "staged\n");
    sample.git(&["add", "src/staged.txt"]);
    sample.write("src/value.txt", "edited\n");
    sample.write("tests/untracked.txt", "untracked\n");
    sample
}

#[track_caller]
fn assert_worked(sample: &mut Sample, base: &str) {
    let (run, _) = work_with(sample, [shell_change()]);
    assert_eq!(run.json()["branch"], SHELL_BRANCH, "{run:?}");
    assert_eq!(
        sample.git(&["rev-parse", &format!("{SHELL_BRANCH}^")]),
        sample.git(&["rev-parse", base])
    );
    assert_eq!(
        sample.git(&["diff", "--name-only", "--no-relative", base, SHELL_BRANCH]),
        "src/value.txt\ntests/expected.txt"
    );
}

#[test]
fn uncommitted_work_is_neither_swept_in_nor_lost() {
    let mut sample = dirty_project();
    let before = snapshot(&sample);
    assert_worked(&mut sample, "main");
    assert_eq!(snapshot(&sample), before);
    assert!(!sample.git(&["status", "--porcelain"]).contains(".deputy"));
}

#[test]
fn a_signal_leaves_the_checkout_as_it_was_and_the_next_run_works() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let mut sample = dirty_project();
        let before = snapshot(&sample);
        let (asked, wait) = mpsc::channel();
        let (_hold, held) = mpsc::channel::<()>();
        let model = ScriptedModel::answering(move |_| {
            asked.send(()).unwrap();
            held.recv().unwrap_err();
            Say::give_up()
        });
        model.serve(&mut sample);
        let mut child = sample
            .deputy_command(&["work", "../ticket.md"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait.recv().unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);

        assert_eq!(
            (snapshot(&sample), agent_branches(&sample)),
            (before, String::new())
        );
        let budget = sample.deputy(&["budget", "--json"]).json();
        assert!(
            budget["spent"].as_u64().unwrap() + budget["reserved"].as_u64().unwrap() > 16_000,
            "{budget}"
        );
        assert_worked(&mut sample, "main");
    }
}

#[test]
fn the_base_is_found_under_other_names_and_from_elsewhere() {
    for name in ["master", "trunk", "release"] {
        let mut sample = shell_project(SCOPE);
        sample.git(&["branch", "-m", name]);
        sample.git(&["checkout", "-q", "--detach"]);
        sample.commit("Wander off", &[("other.txt", "x")]);
        assert_worked(&mut sample, name);
    }
}

#[test]
fn a_subfolder_a_linked_work_tree_and_a_sparse_checkout_all_work() {
    let shapes: [fn(&mut Sample); 3] = [
        |sample| sample.dir.push("tests"),
        |sample| {
            sample.git(&["worktree", "add", "-q", "-b", "side", "../other trée"]);
            sample.dir = sample.outside("other trée");
        },
        |sample| drop(sample.git(&["sparse-checkout", "set", "tests"])),
    ];
    thread::scope(|scope| {
        for shape in shapes {
            scope.spawn(move || {
                let mut sample = shell_project(SCOPE);
                shape(&mut sample);
                assert_worked(&mut sample, "main");
            });
        }
    });
}

#[test]
fn each_ticket_starts_from_base_on_a_branch_of_its_own() {
    let mut sample = shell_project(SCOPE);
    assert_worked(&mut sample, "main");
    let first = sample.git(&["rev-parse", SHELL_BRANCH]);
    sample.git(&["checkout", "-q", SHELL_BRANCH]);
    let other = Say::change(
        &[
            ("src/value.txt", "newer\n"),
            ("tests/expected.txt", "newer\n"),
        ],
        &[],
    );
    let branch = work_with(&mut sample, [other]).0.json()["branch"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        sample.git(&["rev-parse", &format!("{branch}^"), SHELL_BRANCH]),
        format!("{}\n{first}", sample.git(&["rev-parse", "main"]))
    );
}
