//! `deputy run` as a wrapper around a build step.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;

#[test]
fn output_passes_through_while_the_command_runs() {
    let sample = shop(&[]);
    let script = "echo ready; read word; echo $word; echo aside >&2";
    let mut command = sample.deputy_command(&["run", "--", "sh", "-c", script]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    writeln!(child.stdin.take().unwrap(), "go").unwrap();
    assert_eq!(lines.collect::<Vec<_>>(), ["go"]);
    assert_eq!(
        Run::from(child.wait_with_output().unwrap()).exits(0).stderr,
        "aside\n"
    );
    assert_eq!(sample.actions(), ["green_run"]);
}

#[test]
fn the_status_is_the_commands_whatever_becomes_of_the_triage() {
    let mut sample = shop(&[]);
    let fail = ["sh", "-c", "echo out; exit 7"];
    let run = sample.run_step(&["--json"], &fail).exits(7);
    assert_verdict(&run.json(), "unknown", "experiment", false);
    assert!(run.stderr.starts_with("out\n"));
    let missing = sample
        .run_step(&["--json"], &["absent-runner"])
        .exits(127)
        .json();
    assert_verdict(&missing, "env", "experiment", false);

    sample.env("DEPUTY_IDENTITY", "");
    sample.run_step(&[], &fail).exits(7).says("no identity");
    sample.run_step(&[], &["sh", "-c", "kill -9 $$"]).exits(137);
    sample.write("deputy.toml", "nonsense");
    sample.run_step(&[], &fail).exits(7).says("deputy.toml");
    sample.dir = sample.outside("");
    sample
        .run_step(&[], &["true"])
        .exits(0)
        .says("git checkout");
}

#[test]
fn a_process_that_the_command_leaves_behind_does_not_hold_the_run() {
    let sample = shop(&[]);
    let daemon = "while echo; do sleep 0.2; done &";
    sample.run_step(&[], &["sh", "-c", daemon]).exits(0);
}

#[test]
fn a_failure_in_uncommitted_work_is_no_flake_and_is_never_committed() {
    needs!("python3");
    let sample = shop(&[]);
    sample.write("src/price.py", broken_price());
    sample.write("src/new.py", "");
    sample.git(&["add", "src/new.py"]);
    let before = sample.git(&["status", "--porcelain"]);
    let verdict = sample.run_step(&["--json"], SUITE).exits(1).json();
    assert_verdict(&verdict, "code", "experiment", false);
    assert_has(&verdict["summary"], "the uncommitted changes broke");
    assert_eq!(verdict["culprit"]["hunks"][0]["first_line"], 3);
    assert_eq!(verdict["fix"], Value::Null);
    assert_eq!(sample.git(&["status", "--porcelain"]), before);
}

#[test]
fn uncommitted_work_neither_hides_a_committed_defect_nor_counts_as_a_green_run() {
    needs!("python3");
    let sample = shop(&[]);
    let culprit = sample.break_discount();
    sample.go_red(SUITE);
    sample.write("src/price.py", PRICE);
    sample.run_step(&[], SUITE).exits(0);
    assert!(sample.actions().is_empty());
    let verdict = sample.triage_log(&["--no-fix"], SUITE);
    assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
    assert_has(&verdict["notes"], "uncommitted changes");
}

#[test]
fn a_forge_that_is_not_there_costs_the_comment_and_leaves_one_result() {
    let sample = shop(&[]);
    let run = |step: &str| sample.run_step(&["--json", "--pr", "1"], &["sh", "-c", step]);
    assert_eq!(
        run("true").exits(0).says("no comment").json()["passed"],
        true
    );
    let verdict = run("echo out; exit 7").exits(7).says("no comment").json();
    assert_eq!(verdict["classification"], "unknown");
}
