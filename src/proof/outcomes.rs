//! The tests of a run, as a proof counts them.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::trial::runner::Runner;
use crate::trial::{Outcome, TestId, TestStatus};

pub fn failing(outcome: &Outcome) -> impl Iterator<Item = &TestId> {
    outcome.failures().map(|test| &test.id)
}

pub fn passing(outcome: &Outcome) -> impl Iterator<Item = &TestId> {
    let passed = outcome
        .tests
        .iter()
        .filter(|test| matches!(test.status, TestStatus::Passed | TestStatus::Flaky));
    passed.map(|test| &test.id).filter(|id| !id.is_whole())
}

/// Whether a run gave more than an exit status.
pub fn names_tests(outcome: &Outcome) -> bool {
    outcome.tests.iter().any(|test| !test.id.is_whole())
}

/// How many rows of each test came to a verdict.
pub fn rows_run(outcome: &Outcome) -> BTreeMap<TestId, usize> {
    let ran = passing(outcome).chain(failing(outcome).filter(|id| !id.is_whole()));
    ran.counts_by(family).into_iter().collect()
}

/// The test without its row or subtest, which is what a person would call one test.
pub fn family(id: &TestId) -> TestId {
    let cut = match id.runner {
        Runner::Pytest | Runner::Jvm => "[",
        Runner::Go => "/",
        Runner::Unittest => " ",
        _ => return id.clone(),
    };
    let name = id.name.split(cut).next().unwrap_or_default().to_owned();
    TestId { name, ..id.clone() }
}

/// The test's own name, without its row and what surrounds it.
pub fn leaf(id: &TestId) -> String {
    let separator = match id.runner {
        Runner::Jest | Runner::Vitest | Runner::NodeTest => " > ",
        Runner::Unittest => ".",
        _ => "::",
    };
    let name = family(id).name;
    name.rsplit(separator).next().unwrap_or_default().to_owned()
}
