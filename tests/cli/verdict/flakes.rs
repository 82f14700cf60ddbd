//! Flakes, and the failures that only look like one.

use super::*;

/// A project whose trials share a counter, and a test that passes only on every `period`th run.
fn with_counter(period: usize) -> (Sample, String) {
    let sample = shop(&[]);
    let folder = sample.outside("counter");
    std::fs::create_dir(&folder).unwrap();
    sample.commit(
        "Share a counter",
        &[("deputy.toml", &format!("[sandbox]\nwrite = [{folder:?}]\n"))],
    );
    let count = format!("n = len(os.listdir({folder:?})) + 1; os.mkdir({folder:?} + '/%d' % n)");
    (
        sample,
        test_module(&format!("{count}; assert n % {period} == 0")),
    )
}

#[test]
fn an_old_flake_that_mostly_fails_gets_a_retry_a_rate_and_a_history() {
    needs!("python3");
    let (sample, flaky) = with_counter(5);
    sample.commit("Add a test", &[("tests/test_luck.py", &flaky)]);
    sample.start_feature();
    sample.chores(2);
    let first = sample.triage(&["--last-green", "main"]);
    assert_verdict(&first, "flake", "experiment", true);
    assert_eq!(first["culprit"], Value::Null);
    assert!(first["flake"]["failed"].as_u64() > first["flake"]["passed"].as_u64());
    assert_has(
        &sample.triage(&["--last-green", "main"])["explanation"],
        "1 earlier flake",
    );
}

#[test]
fn a_flake_that_the_change_brought_in_gets_no_retry() {
    needs!("python3");
    let (sample, flaky) = with_counter(2);
    sample.commit(
        "Add a test",
        &[("tests/test_luck.py", &test_module("pass"))],
    );
    sample.start_feature();
    let cause = sample.commit("Count runs", &[("tests/test_luck.py", &flaky)]);
    sample.chores(1);
    let verdict = sample.triage(&[]);
    assert_verdict(&verdict, "flake", "experiment", false);
    assert_eq!(verdict["flake"]["introduced_by"], *cause);
}

#[test]
fn a_defect_behind_a_flake_gets_no_retry() {
    needs!("python3");
    let (sample, flaky) = with_counter(2);
    sample.commit("Add a test", &[("tests/test_luck.py", &flaky)]);
    sample.start_feature();
    let culprit = sample.break_discount();
    let stop_early = [SUITE, &["--failfast"]].concat();
    sample.go_red(&stop_early);
    let verdict = sample.triage_log(&["--no-fix"], &stop_early);
    assert_verdict(&verdict, "code", "experiment", false);
    assert_has(&verdict["tests"], "test_discount");
    assert_eq!(verdict["other_failures"][0]["classification"], "flake");
    assert_eq!(verdict["culprit"]["commit"], *culprit);
}

#[test]
fn a_generic_exit_code_does_not_make_a_real_break_a_flake() {
    needs!("python3");
    let sample = shop(&[]);
    let culprit = sample.break_discount();
    sample.save_log("##[error]Process completed with exit code 1.\n");
    assert_culprit(
        &sample.triage_log(&["--no-fix"], SUITE),
        &culprit,
        &["src/price.py:3"],
    );
}

#[test]
fn the_log_of_a_commit_that_is_fixed_since_is_not_a_flake() {
    needs!("python3");
    let sample = shop(&[]);
    let broken = sample.break_discount();
    sample.go_red(SUITE);
    sample.commit("Fix the discount", &[("src/price.py", PRICE)]);
    let verdict = sample.triage_log(&[], SUITE);
    assert_verdict(&verdict, "unknown", "experiment", false);
    assert_has(&verdict["summary"], &broken[..8]);

    let log = std::fs::read_to_string(sample.outside("build.log")).unwrap();
    sample.save_log(&format!("HEAD is now at {} Simplify\n{log}", &broken[..7]));
    assert_culprit(
        &sample.triage_log(&["--no-fix"], SUITE),
        &broken,
        &["src/price.py:3"],
    );
}

#[test]
fn the_log_of_another_step_is_not_a_flake_of_the_tests() {
    let sample = shop(&[("deputy.toml", "test = 'true'\n")]);
    sample.save_log("licence header missing\n");
    let verdict = sample.triage_log(&[], &[]);
    assert_verdict(&verdict, "unknown", "log", false);
    assert_has(&verdict["notes"], "after `--`");
}

#[test]
fn a_log_from_another_platform_is_not_a_flake() {
    needs!("python3");
    let sample = shop(&[]);
    sample.save_log(
        "platform win32 -- Python 3.12.1\nE   AssertionError: assert 'a\\\\b' == 'a/b'\n",
    );
    let verdict = sample.triage_log(&[], SUITE);
    assert_verdict(&verdict, "code", "log", false);
    assert_has(&verdict["notes"], "windows");
}

#[test]
fn a_flake_that_counts_its_runs_outside_the_sandbox_is_not_blamed_on_a_commit() {
    needs!("python3");
    let mut sample = shop(&[]);
    let home = sample.outside("home-of-the-counter");
    std::fs::create_dir(&home).unwrap();
    sample.env("HOME", home.to_str().unwrap());
    let count = "p = os.path.expanduser('~/runs'); n = os.path.getsize(p) if os.path.exists(p) else 0; \
        os.system('printf x >> ' + p); assert n % 3 == 2";
    sample.commit("Add a test", &[("tests/test_luck.py", &test_module(count))]);
    sample.chores(1);
    assert_verdict(&sample.triage(&[]), "flake", "experiment", true);
}
