//! Test runners: finding a project's test command, making it report every test, and reading the
//! results.
//!
//! Each runner has a file that reads its output. [`Plan`] wraps a command with the scripts in
//! `hooks/`, which reach the runner through the environment and so work behind any wrapper.

mod cargo;
mod coverage;
mod detect;
mod go;
mod gradle;
mod id;
mod jest;
mod junit;
mod jvm;
mod maven;
mod naming;
mod narrowing;
mod nextest;
mod node_test;
mod plan;
mod pytest;
mod records;
mod rerun;
mod result;
mod tape;
mod unittest;
mod vitest;

pub use coverage::Coverage;
pub use detect::{detect, projects};
pub use id::{Runner, TestId};
pub use junit::read_junit;
pub use plan::Plan;
pub use rerun::rerun;
pub use result::{TestResult, TestStatus, status_of};

type Reader = fn(&[&str]) -> Vec<TestResult>;

const READERS: [Reader; 11] = [
    pytest::read,
    unittest::read,
    cargo::read,
    nextest::read,
    go::read,
    jest::read,
    vitest::read,
    node_test::read,
    tape::read,
    maven::read,
    gradle::read,
];

/// The results that a log shows, whichever runners wrote it, sorted by id.
///
/// At default verbosity many runners name only the tests that failed.
pub fn read_log(log: &str) -> Vec<TestResult> {
    let log = crate::logs::clean(log);
    let lines: Vec<&str> = log.lines().map(str::trim_end).collect();
    result::merged(READERS.iter().flat_map(|read| read(&lines)))
}
