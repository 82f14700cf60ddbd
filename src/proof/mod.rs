//! Judges one commit against its base, by reading the change and by running it.
//!
//! Three trees are run: the branch, base, and base's tests on the branch's code. Narrowed runs add
//! the branch's tests on base's code, and a check that a test which must fail does.

mod advice;
mod base_tests;
mod before;
mod canary;
mod change;
mod commits;
mod criteria;
mod description;
mod finding;
mod harness;
mod hollow;
mod outcomes;
mod reading;
mod render;
mod report;
mod sabotage;
mod size;
mod suite;
mod trials;
mod wording;
mod written;

use anyhow::Result;

pub use self::change::Claim;
pub use self::finding::{Finding, Place};
pub use self::render::{Narrative, describe, summary};
pub use self::report::{Before, CriterionProof, Proof, Status, TestProof};
pub use self::wording::{must_stay, needs_test};

use self::before::Baseline;
use self::change::Change;
use self::description::{Description, Map};
use self::harness::Harness;
use self::outcomes::names_tests;
use self::suite::References;
use self::trials::{Purpose, Trials};
use self::written::Written;
use crate::git::Repo;
use crate::policy::Config;
use crate::trial::{Lab, Outcome};

/// Every check that needs no trial.
pub fn inspect(repo: &Repo, config: &Config, claim: &Claim) -> Result<Vec<Finding>> {
    let change = Change::read(repo, config, claim)?;
    let mut findings = read(&change)?;
    findings.extend(Description::of(claim).check(&change, &Written::read(&change), None)?);
    Ok(findings)
}

/// Every check. If the branch itself is red, its tests are not examined further.
pub fn prove(repo: &Repo, config: &Config, lab: &Lab, claim: &Claim) -> Result<Proof> {
    let change = Change::read(repo, config, claim)?;
    let (written, description) = (Written::read(&change), Description::of(claim));
    let harness = Harness::read(&change, &written)?;
    let mut findings = read(&change)?;
    let mut trials = Trials::start(lab, &change)?;
    let mut proof = Proof::new(&change, trials.head.clone());
    let map = Map::of(claim, &description, &proof.suite.tests);

    findings.extend(match proof.suite.passed() {
        true => examine(&change, &written, &harness, &map, &mut trials, &mut proof)?,
        false => suite::explain_red(&change, &mut trials)?,
    });
    findings.extend(description.check(&change, &written, Some(&proof))?);
    proof.findings = findings;
    let (criteria, unproven) = criteria::settle(&proof, &map, &harness);
    proof.criteria = criteria;
    proof.findings.extend(unproven);
    if proof.holds() {
        let advice = advice::give(&change, &harness, &proof.tests, &mut trials)?;
        proof.findings.extend(advice);
    }
    proof.finish(trials);
    Ok(proof)
}

/// Finds out what a green suite is worth.
fn examine(
    change: &Change,
    written: &Written,
    harness: &Harness,
    map: &Map,
    trials: &mut Trials,
    proof: &mut Proof,
) -> Result<Vec<Finding>> {
    // The runs that matter most come first, in case the command cannot be narrowed.
    if harness.changes_build() && !proof.per_test() {
        // Only base can show whether the branch has switched the tests off.
        trials.base()?;
    }
    let mut baseline = Baseline::start(change, written, harness, map, trials)?;
    let did_not_load = |run: &Outcome| !run.tests.is_empty() && !names_tests(run);
    if !proof.per_test() && baseline.whole_run().is_some_and(did_not_load) {
        // So far no run has shown whether this command names its tests.
        trials.base()?;
    }
    // Once the whole runs are spent, a first narrowed run cannot be risked: it might run everything.
    let canary_first =
        !trials.knows_narrowing() && (harness.is_changed() || harness.changes_build());
    let mut findings = Vec::new();
    if canary_first {
        findings.extend(canary::check(change, harness, proof, trials)?);
    }
    let crossed = trials.whole(&harness.base_tests_on_new_code()?, Purpose::BaseTests)?;
    let base = match harness.is_changed() || !trials.can_spare_base() {
        true => trials.base()?,
        false => None,
    };
    baseline.complete(base.clone(), trials)?;

    let (head, base) = (proof.suite.clone(), base.as_deref());
    proof.is_compared = base.is_some();
    proof.tests = baseline.tests(&head);
    let references = References {
        base,
        crossed: crossed.as_deref(),
        other: baseline.whole_run(),
    };
    findings.extend(suite::really_ran(written, &head, &references));
    findings.extend(suite::hidden_failures(change, &head, base));
    if let Some(crossed) = crossed.filter(|_| harness.is_changed()) {
        let found = base_tests::check(change, written, harness, &crossed, base, trials)?;
        proof.failure = found.iter().any(|found| found.blocks).then_some(crossed);
        findings.extend(found);
    }
    findings.extend(baseline.red_to_green(&head));
    if !canary_first {
        findings.extend(canary::check(change, harness, proof, trials)?);
    }
    Ok(findings)
}

fn read(change: &Change) -> Result<Vec<Finding>> {
    Ok([commits::check(change)?, reading::check(change)?].concat())
}
