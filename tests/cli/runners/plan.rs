//! Each real runner, quiet and behind a wrapper: it reports every test, and can be narrowed.

use deputy::trial::runner::{rerun, status_of};

use super::*;

/// `ci.sh` sends the runner's output away, so only the reports can tell what happened.
#[track_caller]
fn reports_and_narrows(sample: &Sample, line: &str, table: Table, id: &str, name: &str) {
    sample.write(
        "ci.sh",
        format!("#!/bin/sh\n{line} >../output 2>&1 || exit 7\n"),
    );
    let whole = run(sample, "./ci.sh", &[]);
    println!("{}", sample.read("../output"));
    assert_results(&whole.tests, table);
    assert_eq!((whole.code, whole.narrowed), (Some(7), false));

    let by_id = run(sample, "./ci.sh", &[whole.id(id)]);
    assert_eq!((by_id.ids(), by_id.narrowed), (vec![id.to_owned()], true));

    let command = rerun(&TestCommand::from_line(line), &[whole.id(id)]);
    assert!(
        run(sample, &command, &[]).ids().contains(&id.to_owned()),
        "{command}"
    );

    let named = TestId::named(name, None);
    let by_name = run(sample, "./ci.sh", std::slice::from_ref(&named));
    assert_eq!(status_of(&by_name.tests, &named), Some(TestStatus::Failed));
    assert!(
        by_name.narrowed && by_name.ids().len() < whole.ids().len(),
        "{by_name:?}"
    );
}

#[test]
fn pytest_goes_on_past_a_broken_file_and_a_first_failure() {
    needs!("pytest");
    let (line, id) = (
        "PYTHONPATH=src pytest -qx",
        "tests/test_cart.py::TestRows::test_row[5m]",
    );
    reports_and_narrows(&project("pytest"), line, PYTEST, id, "test_row");
}

#[test]
fn unittest_is_hooked_though_the_wrapper_resets_the_import_path() {
    needs!("python3");
    let line = "PYTHONPATH=src python3 -m unittest -q";
    let id = "tests.test_cart.CartTest.test_passes";
    reports_and_narrows(
        &project("unittest"),
        line,
        UNITTEST,
        id,
        "tests/test_cart.py::test_rows",
    );
}

#[test]
fn cargo_goes_on_past_the_first_failing_binary() {
    let id = "my_shop::tests::passes";
    reports_and_narrows(
        &project("cargo"),
        "cargo test -q",
        CARGO,
        id,
        "tests::fails",
    );
}

#[test]
fn nextest_reports_skipped_tests_too() {
    needs!("cargo-nextest");
    let table = rows(CARGO, |_, id| !id.contains(" - "));
    let id = "my_shop::tests::passes";
    reports_and_narrows(&project("cargo"), "cargo nextest run", &table, id, "fails");
}

#[test]
fn go_reports_passes_and_subtests() {
    needs!("go");
    let sample = project("go");
    assert_results(&run(&sample, "go test ./...", &[]).tests, GO);
    let table = rows(GO, |_, id| id.contains("/cart"));
    let past_the_shim = format!(
        "true; {} test ./cart",
        which::which("go").unwrap().display()
    );
    assert_results(&run(&sample, &past_the_shim, &[]).tests, &table);
    let id = "example.com/shop/cart.TestPasses";
    reports_and_narrows(&sample, "go test ./cart", &table, id, "TestRows/a b");
}

/// A project with the packages that are installed beside `tool`.
fn with_packages(tool: &str) -> Sample {
    let sample = project(tool);
    let program = which::which(tool).unwrap();
    let packages = program.ancestors().nth(2).unwrap();
    std::os::unix::fs::symlink(packages, sample.dir.join("node_modules")).unwrap();
    sample
}

const PASSES: &str = "test/cart.test.js > cart > passes";

#[test]
fn jest_is_reached_through_npm() {
    needs!("npm", "jest");
    reports_and_narrows(
        &with_packages("jest"),
        "npm test",
        JAVASCRIPT,
        PASSES,
        "reads %s",
    );
}

#[test]
fn vitest_is_reached_through_npm() {
    needs!("npm", "vitest");
    reports_and_narrows(
        &with_packages("vitest"),
        "npm test",
        JAVASCRIPT,
        PASSES,
        "cart > fails",
    );
}

#[test]
fn mocha_is_reached_through_npm() {
    needs!("npm", "mocha");
    let pending = ("skipped", "test/cart.test.js > cart > is to do", "");
    let table = rows(JAVASCRIPT, |_, id| {
        id.contains(" > ") && !id.contains("to do")
    });
    let table = [table, vec![pending]].concat();
    let sample = with_packages("mocha");
    reports_and_narrows(&sample, "npm test", &table, PASSES, "fails");

    sample.write("test/broken.test.js", "require('./no-such-module');");
    assert_results(
        &run(&sample, "npm test", &[]).tests,
        &[("errored", "(the build)", "")],
    );
}

#[test]
fn node_test_names_files_and_is_narrowed_to_them() {
    needs!("npm");
    let sample = project("node");
    let whole = run(&sample, "npm test", &[]);
    assert_results(&whole.tests, JAVASCRIPT);
    assert!(
        whole.tests[0].message.contains("no-such-module"),
        "{whole:?}"
    );
    assert_eq!(whole.code, Some(1));

    let part = run(
        &sample,
        "node --test --test-reporter=dot",
        &[whole.id(PASSES)],
    );
    assert!(
        part.narrowed && part.ids().contains(&PASSES.to_owned()),
        "{part:?}"
    );
    assert!(
        part.tests.iter().all(|test| !test.id.is_whole()),
        "{part:?}"
    );
}

#[test]
#[ignore = "slow, and needs Debian's offline Maven repository"]
fn maven_reports_are_fetched_from_the_tree() {
    needs!("mvn");
    reports_and_narrows(
        &project("jvm"),
        "mvn -q test",
        JVM,
        "shop.CartTest$Inner#nested",
        "CartTest#rows",
    );
}

#[test]
#[ignore = "slow, and needs Debian's offline Maven repository and a newer Gradle than Debian's"]
fn gradle_runs_again_though_nothing_changed() {
    needs!("gradle");
    let line = "gradle -q --offline --no-daemon test";
    reports_and_narrows(
        &project("jvm"),
        line,
        JVM,
        "shop.CartTest#passes",
        "CartTest#rows",
    );
}
