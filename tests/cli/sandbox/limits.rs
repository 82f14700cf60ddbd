//! Limits on time, output, processes and memory, and what is left after a trial.

use std::time::Duration;

use deputy::trial::Exit;

use super::{Rig, is_running};
use crate::support::Sample;

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_ends_with_its_trial_and_a_hang_is_stopped() {
    needs!("ps");
    let sample = Sample::with(&[("a", "")]);
    let sleep = format!("sleep 600.{}", fastrand::u32(..));
    for rig in Rig::each(&sample, "") {
        rig.prints("HEAD", &format!("(setsid sh -c 'touch up; exec {sleep}' &); until test -e up; do sleep 0.01; done; echo done"), "done");
        assert!(!is_running(&sleep));
        let hang = rig
            .trial("HEAD", &format!("trap '' TERM; setsid {sleep} & {sleep}"))
            .timeout(Duration::from_millis(300));
        assert_eq!(rig.lab.run(&hang).unwrap().exit, Exit::TimedOut);
        assert!(!is_running(&sleep));
    }
}

#[test]
fn endless_output_is_stopped_and_both_ends_are_kept() {
    let sample = Sample::with(&[("a", "")]);
    for rig in Rig::each(&sample, "[trial]\noutput_mib = 1") {
        let outcome = rig.run("HEAD", "echo first; yes");
        assert_eq!(outcome.exit, Exit::TooMuchOutput);
        assert!(
            outcome.log.starts_with("first\ny\n")
                && outcome.log.ends_with("(`trial.output_mib`).\n")
        );
    }
    let rig = Rig::each(&sample, "").next().unwrap();
    let log = rig.log(
        "HEAD",
        "echo first; head -c 9000000 /dev/zero | tr '\\0' x; echo last >&2",
    );
    assert!(
        log.starts_with("first")
            && log.ends_with("last")
            && log.contains("bytes of output left out")
    );
    assert!(log.len() < 8_500_000);
}

#[test]
#[cfg(target_os = "linux")]
fn processes_and_memory_are_limited_for_the_trial_as_a_whole() {
    let sample = Sample::with(&[("a", "")]);
    for rig in Rig::each(
        &sample,
        "[trial]\nprocesses = 20\nmemory_mib = 40\ntimeout_seconds = 60",
    ) {
        assert_eq!(
            rig.run("HEAD", "for n in $(seq 30); do sleep 100 & done; wait")
                .exit,
            Exit::TooManyProcesses
        );
        // Each `dd` stays under the limit, and holds its buffer while the pipe is full.
        let hold = "for n in 1 2 3; do dd if=/dev/zero bs=20M count=1 | sleep 100 & done; wait";
        assert_eq!(rig.run("HEAD", hold).exit, Exit::TooMuchMemory);
    }
}

#[test]
fn a_signal_is_told_from_a_status() {
    let sample = Sample::with(&[("a", "")]);
    for rig in Rig::each(&sample, "") {
        assert_eq!(rig.run("HEAD", "kill -9 $$").exit, Exit::Signal(9));
        assert_eq!(rig.run("HEAD", "exit 137").exit, Exit::Code(137));
    }
}
