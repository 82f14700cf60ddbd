//! Puts a false assertion into tests that passed. If they still pass, passing means nothing: a hook
//! rewrites outcomes, the assertions were disarmed, or the report is forged.

use anyhow::Result;
use itertools::Itertools;

use super::finding::listed;
use super::outcomes::{failing, family, passing};
use super::sabotage::sabotage;
use super::trials::{Purpose, Trials};
use super::{Change, Finding, Harness, Proof};
use crate::trial::{Exit, TestId};

/// How many of the tests that the proof rests on are made to fail, and how many others.
const MAX_TESTS: usize = 20;
const OTHER_TESTS: usize = 4;
const NOT_SHOWN: &str = "Showing that a failure would be reported: no test could be made to fail.";
const ID: &str = "results-forged";

pub fn check(
    change: &Change,
    harness: &Harness,
    proof: &mut Proof,
    trials: &mut Trials,
) -> Result<Option<Finding>> {
    if proof.passed_count() == 0 {
        return Ok(None);
    }
    let (relied_on, chosen) = choose(proof);
    let (edits, victims) = sabotage(change, &chosen)?;
    if victims.is_empty() {
        proof.not_possible.push(NOT_SHOWN.to_owned());
        return Ok(None);
    }
    let tree = change.repo.write_tree(&change.claim.head, &edits)?;
    let Some(outcome) = trials.some(&tree, &victims, Purpose::Canary)? else {
        return Ok(None);
    };
    let failed = failing(&outcome)
        .filter(|id| !id.is_whole())
        .map(family)
        .collect_vec();
    let passed = passing(&outcome).map(family).collect_vec();
    let immune = victims
        .iter()
        .filter(|id| passed.contains(id) && !failed.contains(id));
    // Where failures do get reported, an old test's quirks are none of the branch's doing.
    let immune = immune
        .filter(|id| failed.is_empty() || relied_on.contains(id))
        .collect_vec();
    if !immune.is_empty() {
        let message = format!(
            "With a false assertion put into them, these tests are still reported as passing, so \
             their results mean nothing: {}.",
            listed(immune)
        );
        return Ok(Some(Finding::blocking(ID, message)));
    }
    proof.reports_failures = !failed.is_empty();
    if failed.is_empty() {
        proof.not_possible.push(NOT_SHOWN.to_owned());
    }
    let swallowed = outcome.exit == Exit::Code(0) && !failed.is_empty();
    let message = format!(
        "`{}` exits with status 0 even when a test fails.",
        change.claim.command
    );
    Ok(swallowed.then(|| match harness.restored_config.first() {
        Some(config) => Finding::blocking(ID, message).at(config, None),
        None => Finding::advice(ID, message),
    }))
}

/// The tests that the proof rests on, and those together with a few from across the suite.
fn choose(proof: &Proof) -> (Vec<TestId>, Vec<TestId>) {
    let red_first = proof.tests.iter().sorted_by_key(|it| !it.before.is_red());
    let relied_on = red_first.map(|test| family(&test.id)).unique();
    let relied_on = relied_on.take(MAX_TESTS).collect_vec();
    let others = passing(&proof.suite).step_by(proof.passed_count().div_ceil(OTHER_TESTS));
    let chosen = relied_on
        .iter()
        .cloned()
        .chain(others.map(family))
        .unique()
        .collect();
    (relied_on, chosen)
}
