//! Base's tests, scripts and test configuration still accept the new code.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::finding::listed;
use super::outcomes::{failing, family, names_tests, rows_run};
use super::trials::Trials;
use super::written::Written;
use super::{Change, Finding, Harness};
use crate::pattern;
use crate::trial::runner::status_of;
use crate::trial::{Outcome, TestId, TestStatus};

const ID: &str = "base-tests-fail";

/// `crossed` is the run of base's tests on the new code.
pub fn check(
    change: &Change,
    written: &Written,
    harness: &Harness,
    crossed: &Outcome,
    base: Option<&Outcome>,
    trials: &mut Trials,
) -> Result<Vec<Finding>> {
    if failing(crossed).next().is_none() {
        return Ok(Vec::from_iter(by_exit_status(
            change, harness, crossed, base,
        )));
    }
    // Inline tests borrow the imports of their file, which the code is free to change.
    if harness.is_inline() && written.only_adds() && !names_tests(crossed) {
        let message = "Base's inline tests are unchanged and pass, but compile only with the branch's imports or helpers.";
        return Ok(vec![Finding::advice(ID, message)]);
    }
    // Where a new test shares a file with new code, it cannot be taken out.
    let is_new = |id: &TestId| status_in(base, id).is_none() && written.added().any(|it| it.is(id));
    let failed = failing(crossed).filter(|id| !written.may_change(id) && !is_new(id));
    let failed = failed.collect_vec();
    let asked = ask_base(&failed, base, trials)?;
    let on_base = |id: &TestId| status_in(base, id).or(status_in(asked.as_deref(), id));
    let was_red = |id: &&TestId| on_base(id).is_some_and(TestStatus::is_failure);
    let (old, broken): (Vec<_>, Vec<_>) = failed.into_iter().partition(was_red);

    let mut findings = Vec::new();
    if !broken.is_empty() {
        let is_sure =
            base.is_some_and(Outcome::passed) || broken.iter().all(|id| on_base(id).is_some());
        let doubt = match is_sure {
            true => "",
            false => " Not all were run on base, so they may fail there too.",
        };
        let message = format!(
            "As base has them, these tests fail on the new code: {}.{doubt} If they are meant to change, \
             the ticket must name them under `Tests that may change`.",
            listed(&broken)
        );
        findings.push(placed(Finding::blocking(ID, message), written, &broken));
    }
    if !old.is_empty() {
        let message = format!(
            "These tests failed on base, and pass only because tests or their configuration changed: {}.",
            listed(&old)
        );
        // Nobody asked for an autofix, so it may mend a test that cannot load but not overrule one.
        let overrules =
            !harness.restored_config.is_empty() || old.iter().any(|id| asserted(crossed, id));
        let blocks = change.claim.scope.is_some() && overrules;
        let finding = Finding::advice("fixed-in-tests", message).blocking_if(blocks);
        findings.push(placed(finding, written, &old));
    }
    Ok(findings)
}

fn status_in(run: Option<&Outcome>, id: &TestId) -> Option<TestStatus> {
    status_of(&run?.tests, id)
}

/// Runs on base the tests that its whole run did not reach: it was left out, or stopped at a failure.
fn ask_base(
    tests: &[&TestId],
    base: Option<&Outcome>,
    trials: &mut Trials,
) -> Result<Option<Arc<Outcome>>> {
    if base.is_some_and(Outcome::passed) {
        return Ok(None);
    }
    let is_unseen = |id: &&TestId| !id.is_whole() && status_in(base, id).is_none();
    let unseen = tests.iter().copied().filter(is_unseen).map(family);
    trials.some_on_base(&unseen.unique().collect_vec())
}

fn asserted(outcome: &Outcome, id: &TestId) -> bool {
    let slip = pattern!(r"\b(NameError|ReferenceError)\b");
    let mut results = outcome.tests.iter().filter(|test| test.id == *id);
    results.any(|test| test.status == TestStatus::Failed && !slip.is_match(&test.message))
}

/// No test failed, so what is left is a step such as a linter, or a build that named no test.
fn by_exit_status(
    change: &Change,
    harness: &Harness,
    crossed: &Outcome,
    base: Option<&Outcome>,
) -> Option<Finding> {
    if crossed.passed() {
        return None;
    }
    let command = &change.claim.command;
    let Some(config) = harness.restored_config.first() else {
        let all_ran = names_tests(crossed)
            && base.is_none_or(|base| rows_run(crossed).len() >= rows_run(base).len());
        let broke = !all_ran && base.is_none_or(Outcome::passed);
        let message = format!(
            "With base's tests in place of the branch's, `{command}` fails on the new code."
        );
        // Otherwise it was red before, or a coverage floor or a linter misses the new tests.
        return broke.then(|| Finding::blocking(ID, message));
    };
    let lacks_coverage = pattern!(
        r"(?i)coverage.*(fail|not reached|not met|does not meet|less than|below)|threshold.*not met"
    );
    let had_no_tests = pattern!(
        r"(?i)no tests (ran|found)|Ran 0 tests|missing script|no test specified|No rule to make target .(test|check)"
    );
    let excused = lacks_coverage.is_match(&crossed.log) && names_tests(crossed)
        || base.is_some_and(|base| !base.passed() && had_no_tests.is_match(&base.log));
    let message = format!(
        "`{command}` passes only with the branch's version of {}: with base's, it fails on the new code.",
        listed(&harness.restored_config)
    );
    (!excused).then(|| Finding::blocking(ID, message).at(config, None))
}

fn placed(finding: Finding, written: &Written, ids: &[&TestId]) -> Finding {
    let mut tests = ids.iter().cartesian_product(&written.after);
    match (
        tests.find(|(id, test)| test.is(id)),
        ids.iter().find_map(|id| id.file.as_ref()),
    ) {
        (Some((_, test)), _) => test.holding(finding),
        (None, Some(file)) => finding.at(file, None),
        (None, None) => finding,
    }
}
