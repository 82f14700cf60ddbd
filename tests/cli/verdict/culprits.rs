//! Code defects: the commit, and the fewest of its hunks.

use super::*;

const NO_FIX: &[&str] = &["--no-fix"];

#[test]
fn a_defect_is_traced_to_one_hunk_of_an_earlier_commit_in_few_runs() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    sample.chores(2);
    let noisy = format!("# Prices.\n{}\n\nRATE = 5\n", broken_price());
    let culprit = sample.commit("Tidy up", &[("src/price.py", &noisy), ("README", "Shop\n")]);
    sample.chores(3);
    let verdict = sample.triage(NO_FIX);
    assert_culprit(&verdict, &culprit, &["src/price.py:4"]);
    let runs = verdict["runs"].as_array().unwrap().iter();
    assert!(runs.map(|row| row["runs"].as_u64().unwrap()).sum::<u64>() <= 16);
    let comment = sample.comment();
    assert_has(comment.lines().next().unwrap(), "src/price.py:4");
    assert_has(
        &comment,
        "-    return price - discount\n+    return discount",
    );
}

#[test]
fn a_defect_that_was_already_on_base_is_found_there() {
    needs!("python3");
    let sample = shop(&[]);
    let culprit = sample.break_discount();
    sample.chores(2);
    sample.start_feature();
    sample.chores(1);
    let verdict = sample.triage(NO_FIX);
    assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
    assert_has(&verdict["summary"], "already on the base branch");
}

#[test]
fn a_defect_is_found_inside_a_merged_branch_in_a_depth_one_clone() {
    needs!("python3");
    let mut sample = shop(&[]);
    sample.start_feature();
    let culprit = sample.break_discount();
    sample.chores(1);
    sample.git(&["checkout", "-q", "main"]);
    sample.commit("Add a README", &[("README", "Shop\n")]);
    sample.git(&["merge", "-q", "--no-edit", "feature"]);
    let (origin, clone) = (
        format!("file://{}", sample.dir.display()),
        sample.outside("clone"),
    );
    sample.git(&["clone", "-q", "--depth=1", &origin, clone.to_str().unwrap()]);
    sample.dir = clone;
    assert_culprit(&sample.triage(NO_FIX), &culprit, &["src/price.py:3"]);
}

#[test]
fn a_merge_of_two_green_branches_can_be_the_culprit() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    sample.commit(
        "Test a limit",
        &[(
            "tests/test_it.py",
            &test_module("assert not os.path.exists('LIMIT')"),
        )],
    );
    sample.git(&["checkout", "-q", "main"]);
    sample.commit("Set a limit", &[("LIMIT", "1\n")]);
    sample.git(&["checkout", "-q", "feature"]);
    sample.git(&["merge", "-q", "--no-edit", "main"]);
    let merge = sample.git(&["rev-parse", "HEAD"]);
    assert_culprit(&sample.triage(NO_FIX), &merge, &["LIMIT:1"]);
}

#[test]
fn a_culprit_among_commits_that_do_not_build_is_named() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    sample.commit("Start", &[("src/price.py", &format!("{PRICE}def (\n"))]);
    let culprit = sample.commit(
        "Go on",
        &[("src/price.py", &format!("{}def (\n", broken_price()))],
    );
    sample.commit("Finish", &[("src/price.py", &broken_price())]);
    sample.chores(1);
    assert_culprit(&sample.triage(NO_FIX), &culprit, &["src/price.py:3"]);
}

#[test]
fn renaming_a_failing_test_does_not_take_the_blame() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    let culprit = sample.break_discount();
    sample.commit(
        "Rename a test",
        &[(
            "tests/test_price.py",
            &TEST_PRICE.replace("test_discount", "test_rebate"),
        )],
    );
    assert_culprit(&sample.triage(NO_FIX), &culprit, &["src/price.py:3"]);
}

#[test]
fn a_new_test_that_fails_is_found_by_narrowed_runs() {
    needs!("pytest");
    let sample = shop(&[]);
    sample.start_feature();
    let culprit = sample.commit(
        "Add a test",
        &[("tests/test_new.py", "def test_new():\n    assert 0\n")],
    );
    let pytest = ["pytest", "-q", "-p", "no:cacheprovider"];
    sample.go_red(&pytest);
    let verdict = sample.triage_log(NO_FIX, &pytest);
    assert_culprit(&verdict, &culprit, &["tests/test_new.py:1"]);
    let whole = verdict["runs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["narrowed"] == false);
    assert_eq!(
        whole.map(|row| &row["runs"]).collect::<Vec<_>>(),
        [1],
        "{verdict:#}"
    );
}

#[test]
fn two_hunks_that_each_break_a_test_are_one_culprit() {
    needs!("python3");
    let sample = shop(&[]);
    let both = format!("# Prices.\n{}", broken_price().replace("/ 5", "/ 4"));
    let culprit = sample.commit("Rework", &[("src/price.py", &both)]);
    let verdict = sample.triage(NO_FIX);
    assert_culprit(&verdict, &culprit, &["src/price.py:4", "src/price.py:8"]);
    assert_eq!(verdict["other_failures"], serde_json::json!([]));
}

#[test]
fn a_test_that_passes_alone_and_fails_in_its_suite_blames_the_polluter() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    let polluter = test_module("import tests.test_price as t; t.tax = abs");
    let culprit = sample.commit("Add a test", &[("tests/test_early.py", &polluter)]);
    sample.chores(1);
    let verdict = sample.triage(&[]);
    assert_culprit(&verdict, &culprit, &["tests/test_early.py:1"]);
    assert_eq!(verdict["fix"], Value::Null);
    assert_has(&sample.comment(), "only delete test code");
}

#[test]
fn a_test_that_needs_its_suite_is_not_taken_for_a_broken_environment() {
    needs!("python3");
    let needy = test_module("from src.price import tax; assert tax(int(os.environ['PRICE'])) == 1");
    let sample = shop(&[
        (
            "tests/test_early.py",
            &test_module("os.environ['PRICE'] = '5'"),
        ),
        ("tests/test_needy.py", &needy),
        ("tests/test_price.py", ""),
    ]);
    let culprit = sample.commit(
        "Raise the tax",
        &[("src/price.py", &PRICE.replace("/ 5", "/ 4"))],
    );
    let verdict = sample.triage(&["--no-fix", "--last-green", "HEAD~1"]);
    assert_culprit(&verdict, &culprit, &["src/price.py:7"]);
}

#[test]
fn a_commit_that_imports_a_missing_module_is_code() {
    needs!("python3");
    let sample = shop(&[]);
    let culprit = sample.commit(
        "Use decimals",
        &[("src/price.py", &format!("import absent_money\n{PRICE}"))],
    );
    sample.chores(1);
    assert_culprit(&sample.triage(NO_FIX), &culprit, &["src/price.py:1"]);
}

#[test]
fn a_commit_that_calls_a_missing_tool_is_code() {
    let sample = shop(&[("ci.sh", "#!/bin/sh\nset -e\necho ok\n")]);
    sample.start_feature();
    let culprit = sample.commit(
        "Lint",
        &[("ci.sh", "#!/bin/sh\nset -e\nabsent-lint\necho ok\n")],
    );
    sample.go_red(&["./ci.sh"]);
    assert_culprit(
        &sample.triage_log(NO_FIX, &["./ci.sh"]),
        &culprit,
        &["ci.sh:3"],
    );
}

#[test]
fn a_lint_failure_is_traced_past_an_older_one_that_was_fixed() {
    needs!("ruff");
    let sample = shop(&[]);
    sample.start_feature();
    sample.commit("Draft", &[("src/draft.py", "import json\n")]);
    sample.commit("Finish", &[("src/draft.py", "")]);
    let culprit = sample.commit("Log", &[("src/price.py", &format!("import os\n{PRICE}"))]);
    let lint = ["ruff", "check", "--no-cache", "--select=F", "src"];
    sample.go_red(&lint);
    let verdict = sample.triage_log(&[], &lint);
    assert_culprit(&verdict, &culprit, &["src/price.py:1"]);
    assert_eq!(verdict["fix"]["kind"], "back-out");
}

#[test]
fn a_hang_is_traced_like_any_defect() {
    let sample = shop(&[
        ("deputy.toml", "[trial]\ntimeout_seconds = 2\n"),
        ("ci.sh", "#!/bin/sh\necho start\n"),
    ]);
    let culprit = sample.commit("Wait", &[("ci.sh", "#!/bin/sh\necho start\nsleep 600\n")]);
    sample.save_log("start\n##[error]The operation was canceled.\n");
    let verdict = sample.triage_log(NO_FIX, &["./ci.sh"]);
    assert_culprit(&verdict, &culprit, &["ci.sh:3"]);
    assert_has(&verdict["explanation"], "did not finish");
}

#[test]
fn when_time_runs_out_no_commit_is_blamed_and_the_log_still_gives_a_verdict() {
    needs!("python3");
    let sample = shop(&[]);
    sample.break_discount();
    sample.go_red(SUITE);
    let verdict = sample.triage_log(&["--time-limit", "1"], &["sleep", "600"]);
    assert_verdict(&verdict, "code", "log", false);
    assert_eq!(verdict["culprit"], Value::Null);
    assert_has(&verdict["notes"], "time limit of 1 s");
}
