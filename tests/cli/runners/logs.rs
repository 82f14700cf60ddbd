//! Logs that the real tools wrote.

use deputy::trial::runner::{read_log, status_of};

use super::*;

fn text(name: &str) -> String {
    fs::read_to_string(fixture(&format!("logs/{name}.log"))).unwrap()
}

fn read(name: &str) -> Vec<TestResult> {
    read_log(&text(name))
}

#[test]
fn default_output_names_each_failure_with_its_message() {
    let logs = [
        ("pytest", PYTEST),
        ("unittest", UNITTEST),
        ("go", GO),
        ("jest", JAVASCRIPT),
        ("maven", JVM),
    ];
    for (name, table) in logs {
        assert_results(&read(name), &failures(table));
    }
}

#[test]
fn verbose_output_names_every_test() {
    let logs = [
        ("pytest-verbose", PYTEST),
        ("unittest-verbose", UNITTEST),
        ("cargo", CARGO),
        ("go-verbose", GO),
        ("go-json", GO),
        ("jest-verbose", JAVASCRIPT),
    ];
    for (name, table) in logs {
        assert_results(&read(name), table);
    }
}

#[test]
fn gradle_leaves_out_the_package() {
    let table: Vec<_> = JVM
        .iter()
        .map(|row| (row.0, &row.1["shop.".len()..], row.2))
        .collect();
    assert_results(&read("gradle-verbose"), &table);
    assert_results(&read("gradle"), &failures(&table));
}

#[test]
fn nextest_names_tests_as_cargo_does() {
    assert_results(&read("nextest"), &rows(CARGO, |_, id| !id.contains(" - ")));
}

#[test]
fn quiet_cargo_names_failures_that_select_the_full_ids() {
    let quiet = read("cargo-quiet");
    let expected = [
        ("failed", "fails", "wrong cart"),
        ("failed", "tests::fails", "wrong total"),
    ];
    assert_results(&quiet, &expected);
    for test in quiet {
        assert_eq!(
            status_of(&read("cargo"), &test.id),
            Some(TestStatus::Failed)
        );
    }
}

#[test]
fn uncaptured_output_between_a_rust_test_and_its_verdict_is_its_message() {
    assert_results(
        &read("cargo-nocapture"),
        &rows(CARGO, |_, id| id.contains("::tests::")),
    );
}

#[test]
fn vitest_prints_a_todo_as_skipped() {
    let todo = ("skipped", "test/cart.test.js > cart > is to do", "");
    let table = [rows(JAVASCRIPT, |_, id| !id.contains("to do")), vec![todo]].concat();
    assert_results(&read("vitest"), &table);
    assert_results(&read("vitest-verbose"), &table);
}

#[test]
fn node_prints_no_file_but_for_one_that_fails_to_load() {
    let table: Vec<_> = JAVASCRIPT
        .iter()
        .map(|&(status, id, part)| match id.split_once(" > ") {
            Some((_, name)) => (status, name, part),
            None => (status, "/project/test/broken.test.js", part),
        })
        .collect();
    assert_results(&read("node-tap"), &table);
    assert_results(&read("node-spec"), &table);
}

#[test]
fn every_test_of_a_build_that_does_not_compile_has_errored() {
    let logs = [
        ("cargo-broken", "no_such_function", "tests/cart.rs"),
        (
            "maven-broken",
            "cannot find symbol",
            "src/test/java/shop/CartTest.java",
        ),
        (
            "gradle-broken",
            "cannot find symbol",
            "src/test/java/shop/CartTest.java",
        ),
    ];
    for (name, part, file) in logs {
        let results = read(name);
        assert_results(&results, &[("errored", "(the build)", part)]);
        let status = |file| status_of(&results, &TestId::named("passes", Some(file)));
        assert_eq!(status(file), Some(TestStatus::Errored));
        assert_eq!(status("tests/test_cart.py"), None);
    }
}

fn all_logs() -> Vec<String> {
    let paths = fs::read_dir(fixture("logs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut logs: Vec<_> = paths
        .filter(|path| path.extension().unwrap() == "log")
        .collect();
    logs.sort();
    logs.iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn timestamps_colours_and_crlf_from_ci_change_nothing() {
    for log in all_logs() {
        let decorate = |line| format!("2027-01-02T03:04:05.1234567Z \x1b[31m{line}\x1b[0m\r\n");
        let decorated: String = log.lines().map(decorate).collect();
        assert_eq!(read_log(&decorated), read_log(&log));
    }
}

#[test]
fn losing_any_stretch_of_a_log_never_turns_a_failure_into_a_pass() {
    let mut random = fastrand::Rng::with_seed(7);
    for log in all_logs() {
        let whole = read_log(&log);
        let failed: Vec<_> = whole
            .iter()
            .filter(|test| test.status.is_failure())
            .collect();
        let lines: Vec<&str> = log.lines().collect();
        for _ in 0..20 {
            let from = random.usize(..lines.len());
            let to = random.usize(from..=lines.len());
            // Trials mark the gap in a bounded log.
            let cut = [&lines[..from], &["[…]"], &lines[to..]].concat().join("\n");
            for test in read_log(&cut)
                .iter()
                .filter(|test| test.status == TestStatus::Passed)
            {
                assert!(failed.iter().all(|f| f.id != test.id), "{test:?} in\n{cut}");
            }
        }
    }
}

#[test]
fn a_log_without_tests_has_no_results() {
    let log =
        "ok 1 - lint\n✔ built (3ms)\nERROR: could not fetch (example.com)\nFAIL something\nok\n";
    assert_eq!(read_log(log), []);
    assert_eq!(read_log(""), []);
}
