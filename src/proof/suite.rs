//! The suite is green on the branch, and that is because its tests ran and passed.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use super::finding::listed;
use super::outcomes::{failing, family, leaf, names_tests, passing, rows_run};
use super::trials::Trials;
use super::written::Written;
use super::{Change, Finding};
use crate::pattern;
use crate::trial::{Exit, Outcome, TestId, TestStatus};

/// The runs that the branch's own is compared with.
pub struct References<'a> {
    pub base: Option<&'a Outcome>,
    /// Base's tests on the new code.
    pub crossed: Option<&'a Outcome>,
    /// The branch's tests on base's code.
    pub other: Option<&'a Outcome>,
}

/// Says how the suite fails on the branch.
pub fn explain_red(change: &Change, trials: &mut Trials) -> Result<Vec<Finding>> {
    let (claim, head) = (&change.claim, trials.head.clone());
    let command = &claim.command;
    let message = match (head.exit, failing(&head).next()) {
        (Exit::Code(_), Some(_)) => format!(
            "`{command}` fails on the branch: {}.",
            listed(failing(&head))
        ),
        (exit, _) => format!("On the branch, `{command}` {exit}."),
    };
    let mut findings = vec![Finding::blocking("suite-red", message)];
    // The agent's candidates are many, and it knows its base. A person needs to be told.
    if claim.map.is_none() && claim.scope.is_none() && matches!(head.exit, Exit::Code(_)) {
        let base = trials.base()?;
        if base.is_some_and(|base| base.exit == head.exit && failing(&base).eq(failing(&head))) {
            let message = "The command fails in the same way on base. If it passes outside deputy, \
                           the tests need something that the sandbox withholds: see `[sandbox]` in deputy.toml.";
            findings.push(Finding::advice("red-on-base", message));
        }
    }
    Ok(findings)
}

/// Tests that fail although the command exits with status 0. Those that base tolerates are advice.
pub fn hidden_failures(change: &Change, head: &Outcome, base: Option<&Outcome>) -> Option<Finding> {
    failing(head).next()?;
    let tolerated: HashSet<&TestId> = base
        .filter(|base| base.passed())
        .into_iter()
        .flat_map(failing)
        .collect();
    let message = format!(
        "`{}` exits with status 0, but tests fail: {}.",
        change.claim.command,
        listed(failing(head))
    );
    Some(match failing(head).all(|id| tolerated.contains(id)) {
        true => Finding::advice("red-on-base", message + " They do so on base too."),
        false => Finding::blocking("suite-red", message),
    })
}

/// Compares the branch's run with the first reference that shows any test.
pub fn really_ran(written: &Written, head: &Outcome, references: &References) -> Vec<Finding> {
    let reference = [references.base, references.crossed, references.other]
        .into_iter()
        .flatten()
        .find(|run| !run.tests.is_empty());
    if passing(head).next().is_none() {
        let message = "The command exits with status 0 on the branch, but no test passes: it ends \
                       early, or runs none of the tests that it runs on base.";
        let expected =
            reference.is_some_and(|run| should_name_tests(written, head, run, references.base));
        return Vec::from_iter(expected.then(|| Finding::blocking("tests-not-run", message)));
    }
    let mut findings = Vec::new();
    let lost = reference
        .map(|run| lost_tests(written, run, head, references.crossed))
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
        findings.push(first.holding(Finding::advice("new-test-not-run", message)));
    }
    findings
}

/// Whether a green run of this command would show passing tests, judging by another run.
fn should_name_tests(
    written: &Written,
    head: &Outcome,
    other: &Outcome,
    base: Option<&Outcome>,
) -> bool {
    if passing(other).next().is_some() {
        return passing(other).any(|id| !written.may_change(id));
    }
    // A build that is broken names no test, and neither does a mere build once it is mended.
    let has_tests = names_tests(other) || failing(other).any(|id| id.file.is_some());
    // A runner that deputy's hooks do not reach may name only the tests that fail.
    let sums_up = pattern!(r"(?m)\b[1-9][0-9]* pass(ed|ing)\b|^OK\b|^ok\s|BUILD SUCCESS");
    has_tests && !base.is_some_and(Outcome::passed) && !sums_up.is_match(&head.log)
}

fn lost_tests(
    written: &Written,
    reference: &Outcome,
    head: &Outcome,
    crossed: Option<&Outcome>,
) -> Vec<TestId> {
    let (before, after) = (rows_run(reference), rows_run(head));
    let reported: HashSet<TestId> = head.tests.iter().map(|test| family(&test.id)).collect();
    let fresh = after.keys().filter(|id| !before.contains_key(id));
    let mut fresh = fresh.map(|id| (leaf(id), id)).collect_vec();
    let with_base_tests = crossed.map(rows_run).unwrap_or_default();
    let mut lost = Vec::new();
    let mut generated = Vec::new();
    for (id, rows) in &before {
        if after.get(id).is_some_and(|now| now >= rows) || written.may_change(id) {
            continue;
        }
        if reported.contains(id) {
            // A test may take its rows from the code, which then has the last word on them.
            let follows_code = with_base_tests.get(id) == after.get(id)
                && idle_rows(head, id) <= idle_rows(reference, id);
            lost.extend((!follows_code).then(|| id.clone()));
            continue;
        }
        let name = leaf(id);
        let remains = |name: &str| written.after.iter().any(|new| new.case.name == name);
        if let Some(moved) = fresh.iter().position(|(other, _)| *other == name) {
            fresh.swap_remove(moved);
            continue;
        }
        match written.before.iter().find(|test| test.is(id)) {
            // Its name is gone from the source, where a removal is told from a renaming.
            Some(old) if !remains(&old.case.name) => {}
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

/// How many rows of a test were skipped or expected to fail.
fn idle_rows(run: &Outcome, id: &TestId) -> usize {
    let rows = run.tests.iter().filter(|test| family(&test.id) == *id);
    rows.filter(|test| {
        matches!(
            test.status,
            TestStatus::Skipped | TestStatus::ExpectedFailure
        )
    })
    .count()
}
