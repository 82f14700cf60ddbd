//! Which lines are chosen when not all of them fit.

use itertools::Itertools;

use super::{distill, passes, text};
use crate::support::{Run, Sample};

/// Lines that differ in their words, as unrelated messages do.
fn chatter(prefix: &str, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count)
        .map(|_| {
            format!(
                "{prefix} {}\n",
                (0..30).map(|_| random.lowercase()).join("")
            )
        })
        .join("")
}

#[test]
fn a_pytest_failure_far_above_the_tail_is_shown_with_its_source() {
    needs!("pytest");
    let sample = Sample::with(&[(
        "test_price.py",
        "def test_total():\n    total = 40 + 1\n    assert total == 42\n",
    )]);
    let output = Run::from(sample.command("pytest").output().unwrap())
        .exits(1)
        .stdout;
    let log = [passes(500), output, chatter("uploading", 2000)].concat();
    let text = text(&distill(&sample, log, 1500, &[]));
    assert!(
        text.contains("total = 40 + 1\n>       assert total == 42\nE       assert 41 == 42"),
        "{text}"
    );
}

#[test]
fn each_platform_s_failing_step_wins_over_errors_in_other_steps() {
    let sample = Sample::empty();
    let (noise, reason) = (chatter("error:", 100), "bundle is 3 kB over the limit");
    for log in [
        format!(
            "##[group]Run setup\nshell: bash\n##[endgroup]\n{noise}##[group]Run make size\nshell: bash\n##[endgroup]\n\
             {reason}\n##[group]Run of the report\nwritten\n##[endgroup]\n##[error]Process completed with exit code 1.\n\
             Post job cleanup.\n{noise}"
        ),
        format!(
            "section_start:1:get_sources\r\x1b[0KGetting source\n{noise}section_start:2:step_script\r\x1b[0K\
             Executing \"step_script\" stage\n$ cd app\n$ make size\n{reason}\n\
             section_start:3:after_script\r\x1b[0KRunning after_script\n{noise}ERROR: Job failed: exit code 1\n"
        ),
        format!(
            "travis_time:start:1\r\x1b[0K$ setup\n{noise}travis_time:start:2\r\x1b[0K$ make size\n{reason}\n\
             The command \"make size\" exited with 2.\ntravis_time:start:3\r\x1b[0K$ upload\n{noise}"
        ),
    ] {
        let result = distill(&sample, log, 300, &[]);
        assert_eq!(result["failing_step"], "make size");
        assert!(text(&result).contains(reason), "{result}");
    }
}

#[test]
fn one_error_wins_over_a_thousand_copies_of_another() {
    let noise = (0..1000)
        .map(|n| format!("ERROR: poll {n} got no answer\n"))
        .join("");
    let log = format!("{noise}ERROR: schema is out of date\n{noise}");
    assert!(text(&distill(&Sample::empty(), log, 400, &[])).contains("schema is out of date"));
}

#[test]
fn many_failed_tests_yield_messages_and_not_only_names() {
    let log = chatter("--- FAIL:", 200).replace('\n', "\n    the total was 41\n\n");
    let text = text(&distill(&Sample::empty(), log, 600, &[]));
    assert!(text.matches("the total was 41").count() >= 5, "{text}");
}

#[test]
fn lines_that_a_green_run_printed_too_rank_low() {
    let sample = Sample::empty();
    let run = |time: &str| chatter(&format!("error: after {time}"), 200);
    sample.write("green.log", run("3ms"));
    let log = format!("the lock file is stale\n{}", run("41ms"));
    assert!(!text(&distill(&sample, &log, 300, &[])).contains("stale"));
    assert!(text(&distill(&sample, &log, 300, &["--green-log", "green.log"])).contains("stale"));
}
