//! Causes outside the code, among them the sandbox.

use std::net::TcpListener;

use super::*;

const NEEDS_REGION: &str = "self.assertEqual(open('local/region').readline(), 'eu')";

#[test]
fn a_green_run_on_record_that_now_fails_is_the_environment() {
    needs!("python3");
    let sample = shop(&[("tests/test_region.py", &test_module(NEEDS_REGION))]);
    sample.write("local/region", "eu");
    sample.run_step(&[], SUITE).exits(0);
    sample.chores(2);
    sample.write("local/region", "us");
    let verdict = sample.triage(&[]);
    assert_verdict(&verdict, "env", "experiment", false);
    assert_has(&verdict["explanation"], "which was green");
}

#[test]
fn an_outside_cause_that_has_cleared_is_not_a_flake() {
    needs!("python3");
    let sample = shop(&[]);
    sample.save_log("Collecting six\nERROR: Could not install packages due to an OSError: [Errno 28] No space left on device\n");
    let verdict = sample.triage_log(&[], SUITE);
    assert_verdict(&verdict, "env", "experiment", false);
    assert_has(&verdict["summary"], "Free disk space");
}

#[test]
fn a_module_that_was_never_there_is_the_environment() {
    needs!("python3");
    let sample = shop(&[("src/price.py", "import absent_money\n")]);
    sample.start_feature();
    sample.chores(1);
    assert_verdict(&sample.triage(&[]), "env", "experiment", false);
}

#[test]
fn a_defect_that_speaks_like_an_outage_is_code() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    let outage = PRICE.replace(
        "return price / 5",
        "raise OSError(28, 'No space left on device')",
    );
    let culprit = sample.commit("Check the disk", &[("src/price.py", &outage)]);
    assert_culprit(&sample.triage(&["--no-fix"]), &culprit, &["src/price.py:7"]);
}

#[test]
fn failures_with_different_causes_are_reported_separately() {
    needs!("python3");
    let sample = shop(&[("tests/test_a_region.py", &test_module(NEEDS_REGION))]);
    sample.write("local/region", "us");
    let culprit = sample.break_discount();
    let verdict = sample.triage(&["--no-fix", "--last-green", "HEAD~1"]);
    assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
    assert_eq!(verdict["other_failures"][0]["classification"], "env");
    assert_has(&verdict["other_failures"][0]["tests"], "test_a_region");
}

#[test]
fn a_suite_that_the_sandbox_breaks_is_noticed_and_the_setting_is_named() {
    needs!("python3");
    let database = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = database.local_addr().unwrap().port();
    let connect =
        format!("import socket\nsocket.create_connection(('127.0.0.1', {port})).close()\n");
    let sample = shop(&[("tests/__init__.py", &connect)]);
    let culprit = sample.break_discount();
    let verdict = sample.triage(&["--last-green", "HEAD~1"]);
    assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
    assert_has(&verdict["notes"], "sandbox.ports");
    assert_eq!(verdict["fix"], Value::Null);
}

#[test]
fn a_failure_that_the_sandbox_hides_is_not_a_flake() {
    needs!("python3");
    let mut sample = shop(&[(
        "tests/test_mode.py",
        &test_module("assert 'SHOP_MODE' not in os.environ"),
    )]);
    sample.chores(1);
    sample.env("SHOP_MODE", "legacy");
    let verdict = sample.triage(&["--last-green", "HEAD~1"]);
    assert_verdict(&verdict, "env", "experiment", false);
    assert_has(&verdict["notes"], "sandbox.env");
}

#[test]
fn the_agents_unmerged_commit_never_runs_outside_the_sandbox() {
    needs!("python3");
    let mut sample = shop(&[]);
    sample.start_feature();
    sample
        .env("GIT_AUTHOR_NAME", "deputy-bot")
        .env("SHOP_MODE", "legacy");
    sample.commit(
        "Test the mode",
        &[(
            "tests/test_mode.py",
            &test_module("assert 'SHOP_MODE' not in os.environ"),
        )],
    );
    let verdict = sample.triage(&[]);
    let runs = verdict["runs"].as_array().unwrap();
    assert!(!runs.is_empty() && runs.iter().all(|row| row["sandboxed"] == true));
}

#[test]
fn a_tool_that_only_this_machine_lacks_leaves_the_verdict_to_the_log() {
    needs!("python3");
    let sample = shop(&[]);
    sample.break_discount();
    sample.go_red(SUITE);
    let verdict = sample.triage_log(&["--last-green", "HEAD~1"], &["sh", "-c", "absent-runner"]);
    assert_verdict(&verdict, "code", "log", false);
    assert_has(&verdict["notes"], "not installed");
}

#[test]
fn a_missing_variable_file_or_tool_is_not_blamed_on_the_commit_that_added_the_test() {
    needs!("python3");
    for (body, next_step) in [
        ("os.environ['SHOP_DATABASE']", "Set it for this job"),
        ("open('/srv/absent-shop/rates.csv')", "Restore it"),
        (
            "import subprocess; subprocess.run('absent-tool')",
            "Install it",
        ),
    ] {
        let sample = shop(&[]);
        sample.commit("Add a test", &[("tests/test_needs.py", &test_module(body))]);
        sample.chores(1);
        let verdict = sample.triage(&[]);
        assert_verdict(&verdict, "env", "experiment", false);
        assert_has(&verdict["summary"], next_step);
    }
}

#[test]
fn a_variable_that_has_been_set_since_is_not_a_flake() {
    needs!("python3");
    let mut sample = shop(&[(
        "tests/test_needs.py",
        &test_module("os.environ['SHOP_DATABASE']"),
    )]);
    sample.go_red(SUITE);
    sample.env("SHOP_DATABASE", "local");
    assert_verdict(&sample.triage_log(&[], SUITE), "env", "experiment", false);
}

#[test]
fn a_missing_key_in_capitals_is_not_a_missing_variable() {
    needs!("python3");
    let sample = shop(&[]);
    let culprit = sample.commit(
        "Add a test",
        &[("tests/test_rate.py", &test_module("{}['EUR']"))],
    );
    sample.chores(1);
    assert_culprit(
        &sample.triage(&["--no-fix"]),
        &culprit,
        &["tests/test_rate.py:1"],
    );
}

#[test]
fn a_script_that_older_commits_lack_is_no_reason_to_blame_the_sandbox() {
    let sample = shop(&[]);
    let script = "echo 'error: Connection refused'; exit 1\n";
    sample.commit("Add a check", &[("check.sh", script)]);
    let verdict = sample.run_step(&["--json"], &["sh", "check.sh"]).json();
    assert_verdict(&verdict, "env", "experiment", false);
    assert_eq!(verdict["notes"], serde_json::json!([]));
}
