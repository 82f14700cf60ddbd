//! Test runners: real logs and reports, real runs through a plan, and detection.
//!
//! Each project in `tests/fixtures/runners/projects` has one table of results here, which its logs,
//! its reports and its runs must all agree with.

mod detect;
mod junit;
mod logs;
mod names;
mod plan;
mod projects;
mod wrappers;

use std::fs;
use std::path::{Path, PathBuf};

use deputy::policy::TestCommand;
use deputy::trial::runner::{Plan, TestId, TestResult, TestStatus};

use crate::support::Sample;

/// Each test's status and id, and a part of its message.
type Table<'a> = &'a [(&'a str, &'a str, &'a str)];

const PYTEST: Table = &[
    ("errored", "tests/test_broken.py", "no_such_module"),
    ("passed", "tests/test_cart.py::TestRows::test_row[5m]", ""),
    (
        "failed",
        "tests/test_cart.py::TestRows::test_row[a - b]",
        "wrong row",
    ),
    ("failed", "tests/test_cart.py::test_fails", "wrong total"),
    ("expected failure", "tests/test_cart.py::test_known", ""),
    ("passed", "tests/test_cart.py::test_passes", ""),
    (
        "errored",
        "tests/test_cart.py::test_set_up_fails",
        "no database",
    ),
    ("skipped", "tests/test_cart.py::test_skipped", ""),
];

const UNITTEST: Table = &[
    ("errored", "tests.test_broken", "no_such_module"),
    (
        "failed",
        "tests.test_cart.CartTest.test_fails",
        "wrong total",
    ),
    (
        "expected failure",
        "tests.test_cart.CartTest.test_known",
        "",
    ),
    ("passed", "tests.test_cart.CartTest.test_passes", ""),
    ("passed", "tests.test_cart.CartTest.test_prints", ""),
    (
        "failed",
        "tests.test_cart.CartTest.test_raises",
        "bad value",
    ),
    ("failed", "tests.test_cart.CartTest.test_rows", "wrong row"),
    ("skipped", "tests.test_cart.CartTest.test_skipped", ""),
    ("errored", "tests.test_cart.DatabaseTest", "no database"),
];

const CARGO: Table = &[
    ("failed", "cart::fails", "wrong cart"),
    ("passed", "cart::passes", ""),
    ("passed", "my_shop::src/lib.rs - total", ""),
    ("failed", "my_shop::tests::fails", "wrong total"),
    ("passed", "my_shop::tests::panics", ""),
    ("passed", "my_shop::tests::passes", ""),
    ("skipped", "my_shop::tests::skipped", ""),
];

const GO: Table = &[
    ("errored", "example.com/shop/broken", "noSuchFunction"),
    ("failed", "example.com/shop/cart.TestFails", "wrong total"),
    ("passed", "example.com/shop/cart.TestPasses", ""),
    ("failed", "example.com/shop/cart.TestRows", ""),
    ("passed", "example.com/shop/cart.TestRows/5m", ""),
    ("failed", "example.com/shop/cart.TestRows/a_b", "wrong row"),
    ("skipped", "example.com/shop/cart.TestSkipped", ""),
    ("failed", "example.com/shop/crash.TestPanics", "bad value"),
];

const JAVASCRIPT: Table = &[
    ("errored", "test/broken.test.js", ""),
    ("failed", "test/cart.test.js > cart > fails", "wrong total"),
    ("skipped", "test/cart.test.js > cart > is skipped", ""),
    (
        "expected failure",
        "test/cart.test.js > cart > is to do",
        "",
    ),
    ("passed", "test/cart.test.js > cart > passes", ""),
    ("passed", "test/cart.test.js > cart > rows > reads 5m", ""),
    (
        "failed",
        "test/cart.test.js > cart > rows > reads a (b) #1",
        "wrong row",
    ),
    ("passed", "test/cart.test.js > stands alone", ""),
];

const JVM: Table = &[
    ("failed", "shop.CartTest#fails", ""),
    ("passed", "shop.CartTest#passes", ""),
    ("failed", "shop.CartTest#raises", "IllegalStateException"),
    ("passed", "shop.CartTest#rows[1]", ""),
    ("failed", "shop.CartTest#rows[2]", "AssertionFailedError"),
    ("skipped", "shop.CartTest#skipped", ""),
    ("passed", "shop.CartTest$Inner#nested", ""),
];

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/runners")
        .join(path)
}

/// The rows of a table that `keep` accepts, given the status and the id.
fn rows<'a>(table: Table<'a>, keep: fn(&str, &str) -> bool) -> Vec<(&'a str, &'a str, &'a str)> {
    table
        .iter()
        .copied()
        .filter(|row| keep(row.0, row.1))
        .collect()
}

fn failures<'a>(table: Table<'a>) -> Vec<(&'a str, &'a str, &'a str)> {
    rows(table, |status, _| matches!(status, "failed" | "errored"))
}

#[track_caller]
fn assert_results(results: &[TestResult], table: Table) {
    let mut found: Vec<_> = results
        .iter()
        .map(|r| format!("{} {}", r.id, r.status))
        .collect();
    let mut expected: Vec<_> = table
        .iter()
        .map(|row| format!("{} {}", row.1, row.0))
        .collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{results:#?}");
    for (_, id, part) in table {
        let result = results.iter().find(|r| r.id.to_string() == *id).unwrap();
        assert!(result.message.contains(part), "{result:?} lacks {part:?}");
    }
}

fn project(name: &str) -> Sample {
    let sample = Sample::empty();
    let root = fixture("projects").join(name);
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        if entry.file_type().is_file() {
            let path = entry.path();
            sample.write(path.strip_prefix(&root).unwrap(), fs::read(path).unwrap());
        }
    }
    sample
}

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    log: String,
    tests: Vec<TestResult>,
    narrowed: bool,
}

impl Ran {
    /// The ids of the tests that ran.
    fn ids(&self) -> Vec<String> {
        let ran = self
            .tests
            .iter()
            .filter(|test| test.status != TestStatus::Skipped);
        ran.map(|test| test.id.to_string()).collect()
    }

    fn id(&self, id: &str) -> TestId {
        self.tests
            .iter()
            .find(|test| test.id.to_string() == id)
            .unwrap()
            .id
            .clone()
    }
}

/// Runs a command through a plan, whose folder has a space in its name.
fn run(sample: &Sample, line: &str, only: &[TestId]) -> Ran {
    let folder = tempfile::Builder::new()
        .prefix("the plan")
        .tempdir()
        .unwrap();
    let plan = Plan::new(
        &TestCommand::from_line(line),
        only,
        folder.path(),
        &sample.dir,
    )
    .unwrap();
    let log = fs::File::create(sample.outside("log")).unwrap();
    let mut command = sample.command(&plan.argv[0]);
    command
        .args(&plan.argv[1..])
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    let code = command.status().unwrap().code();
    let log = fs::read_to_string(sample.outside("log")).unwrap();
    println!("$ {line}\n{log}");
    Ran {
        code,
        tests: plan.results(&log),
        narrowed: plan.narrowed(),
        log,
    }
}
