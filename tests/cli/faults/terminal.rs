//! A terminal that closes, and standard streams that lead nowhere.

use std::fs::File;
use std::io::{self, Write};
use std::process::Stdio;

use rustix::process::Signal;

use super::rig::{BRANCH, Job, Rig, finish, signal, start, wait_until};
use crate::support::{Run, Sample};

#[test]
fn a_job_is_finished_although_nobody_reads_its_output() {
    let rig = Rig::new(Job::Work);
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut work = rig.sample.deputy_command(rig.job.args());
    let status = work
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
    assert_eq!(rig.branches(), [BRANCH]);

    let mut closed = rig.sample.command("sh");
    closed.args([
        "-c",
        r#""$0" "$@" >&- 2>&- <&-"#,
        env!("CARGO_BIN_EXE_deputy"),
    ]);
    finish(start(closed.args(Job::Approve.args()))).exits(0);
    assert_eq!(rig.count("review"), 1);
}

#[test]
fn a_result_that_cannot_be_saved_is_an_error() {
    let sample = Sample::with(&[("a", "")]);
    let full = File::create("/dev/full").unwrap();
    let run = sample.deputy_command(&["budget"]).stdout(full).output();
    Run::from(run.unwrap())
        .exits(2)
        .says("standard output: No space left");
}

#[test]
fn a_hang_up_stops_a_run_unless_it_is_under_nohup() {
    needs!("nohup");
    let mut rig = Rig::new(Job::Init);
    rig.before_git(r#"[ "$HANG_UP" ] && kill -HUP $PPID"#);
    for (wrapper, status) in [
        (["env", "--default-signal=HUP"], 130),
        (["env", "nohup"], 0),
    ] {
        let mut command = rig.sample.command(wrapper[0]);
        command.args([wrapper[1], env!("CARGO_BIN_EXE_deputy"), "init"]);
        finish(start(command.env("HANG_UP", "1"))).exits(status);
    }
}

#[test]
fn a_signal_that_arrives_twice_still_leaves_time_to_clean_up() {
    let mut rig = Rig::new(Job::Prove);
    rig.before_git(
        r#"[ "$TWICE" -a "$1" = status ] && kill -TERM $PPID && sleep 0.01 && kill -TERM $PPID"#,
    );
    finish(start(
        rig.sample.deputy_command(rig.job.args()).env("TWICE", "1"),
    ))
    .exits(130);
    assert_eq!(rig.scratch_folders(), 0);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_ticket_on_standard_input() {
    let sample = Sample::empty();
    let mut child = start(sample.deputy_command(&["check", "-"]).stdin(Stdio::piped()));
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"# 7: Half a ticket\n").unwrap();
    wait_until("it has read what there is", || {
        rustix::io::ioctl_fionread(&input) == Ok(0)
    });
    signal(&child, Signal::INT);
    finish(child).exits(130);
}
