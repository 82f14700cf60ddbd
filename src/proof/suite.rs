//! The suite is green on the branch, and that is because its tests ran and passed.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::finding::listed;
use super::trials::names_tests;
use super::written::{Written, family, leaf};
use super::{Change, Finding};
use crate::trial::{Exit, Outcome, TestId, TestStatus};

pub fn is_green(change: &Change, head: &Outcome) -> Option<Finding> {
    let command = &change.claim.command;
    let failing = failing(head).collect_vec();
    let names = listed(&failing);
    let message = match head.exit {
        Exit::Code(0) if failing.is_empty() => return None,
        Exit::Code(0) => format!("`{command}` exits with status 0, but tests fail: {names}."),
        Exit::Code(_) if !failing.is_empty() => {
            format!("`{command}` fails on the branch: {names}.")
        }
        exit => format!("On the branch, `{command}` {exit}."),
    };
    Some(Finding::blocking("suite-red", message))
}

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

/// How many rows of each test came to a verdict.
pub fn rows_run(outcome: &Outcome) -> BTreeMap<TestId, usize> {
    let mut rows = BTreeMap::new();
    for id in passing(outcome)
        .chain(failing(outcome))
        .filter(|id| !id.is_whole())
    {
        *rows.entry(family(id)).or_default() += 1;
    }
    rows
}

/// Compares the branch's run with the first of `references` that shows any test.
pub fn really_ran(
    written: &Written,
    head: &Outcome,
    references: [Option<&Outcome>; 3],
) -> Vec<Finding> {
    let reference = references
        .into_iter()
        .flatten()
        .find(|run| !run.tests.is_empty());
    if passing(head).next().is_none() {
        let expected = reference.is_some_and(|run| {
            rows_run(run)
                .keys()
                .chain(failing(run))
                .any(|id| !written.may_change(id))
        });
        let message = "The command exits with status 0 on the branch, but no test passes: it ends \
                       early, or runs none of the tests that it runs on base.";
        // A build that is broken on base shows no tests, and a mere build shows none once mended.
        let only_built = reference.is_some_and(|run| {
            !names_tests(run) && run.tests.iter().all(|test| test.id.file.is_none())
        });
        return (expected && !only_built)
            .then(|| Finding::blocking("tests-not-run", message))
            .into_iter()
            .collect();
    }
    let mut findings = Vec::new();
    let lost = reference
        .map(|run| lost_tests(written, run, head))
        .unwrap_or_default();
    if let Some(first) = lost.first() {
        let message = format!(
            "Tests that run on base are skipped or do not run in full on the branch: {}.",
            listed(&lost)
        );
        let finding = Finding::blocking("tests-not-run", message);
        findings.push(match &first.file {
            Some(file) => finding.at(file, None),
            None => finding,
        });
    }
    let idle = written
        .added()
        .filter(|test| !passing(head).any(|id| test.is(id)))
        .collect_vec();
    if let Some(first) = idle.first() {
        let names = listed(idle.iter().map(|test| &test.case.qualified));
        let message = format!("The command skips or does not run these new tests: {names}.");
        findings.push(
            Finding::advice("new-test-not-run", message).at(&first.path, *first.case.lines.start()),
        );
    }
    findings
}

fn lost_tests(written: &Written, reference: &Outcome, head: &Outcome) -> Vec<TestId> {
    let (before, after) = (rows_run(reference), rows_run(head));
    let reported: HashSet<TestId> = head.tests.iter().map(|test| family(&test.id)).collect();
    let fresh = after.keys().filter(|id| !before.contains_key(id));
    let mut fresh = fresh.map(|id| (leaf(id), id)).collect_vec();
    let mut lost = Vec::new();
    let mut generated = Vec::new();
    for (id, rows) in &before {
        if after.get(id).is_some_and(|now| now >= rows) || written.may_change(id) {
            continue;
        }
        if reported.contains(id) {
            lost.push(id.clone());
            continue;
        }
        let name = leaf(id);
        if let Some(moved) = fresh.iter().position(|(other, _)| *other == name) {
            fresh.swap_remove(moved);
            continue;
        }
        match written.before.iter().find(|test| test.is(id)) {
            // Its name is gone from the source, where a removal is told from a renaming.
            Some(old)
                if !written
                    .after
                    .iter()
                    .any(|new| new.case.name == old.case.name) => {}
            Some(old) if old.case.name == name => lost.push(id.clone()),
            _ => generated.push(id.clone()),
        }
    }
    // Macros, templates and documentation give tests new names without changing them.
    let is_plain = |id: &TestId| written.added().any(|test| test.is(id));
    if generated.len() > fresh.iter().filter(|(_, id)| !is_plain(id)).count() {
        lost.extend(generated);
    }
    lost
}
