//! Judges one commit against its base, by reading the change and by running it.
//!
//! Three trees are run: the branch, base, and base's tests on the branch's code. Narrowed runs add
//! the branch's tests on base's code, and a check that a test which must fail does.

mod advice;
mod base_tests;
mod before;
mod canary;
mod change;
mod checklist;
mod commits;
mod criteria;
mod describe;
mod description;
mod finding;
mod harness;
mod hollow;
mod reading;
mod report;
mod suite;
mod summary;
mod trials;
mod written;

use anyhow::Result;

pub use self::before::Before;
pub use self::change::{Change, Claim};
pub use self::criteria::{CriterionProof, Status, needs_test};
pub use self::describe::{Narrative, describe};
pub use self::finding::{Finding, Place};
pub use self::report::{Proof, TestProof};
pub use self::summary::summary;

use self::before::Baseline;
use self::description::Description;
use self::harness::Harness;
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
    let map = criteria::map(claim, &description, &proof.suite.tests);

    findings.extend(match proof.suite.passed() {
        true => examine(&change, &written, &harness, &map, &mut trials, &mut proof)?,
        false => suite::is_red(&change, &mut trials)?,
    });
    findings.extend(description.check(&change, &written, Some(&proof))?);
    proof.findings = findings;
    criteria::settle(&mut proof, &map, harness.changed_program().is_some());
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
    map: &criteria::Map,
    trials: &mut Trials,
    proof: &mut Proof,
) -> Result<Vec<Finding>> {
    // The runs that matter most come first, in case the command cannot be narrowed.
    if harness.changes_build() && !proof.per_test() {
        // Only base can show whether the branch has switched the tests off.
        trials.base(true)?;
    }
    let mut baseline = Baseline::new(harness.tests_on_base_code()?);
    baseline.try_branch_tests(change, written, harness, map, trials)?;
    let did_not_load = |run: &Outcome| !run.tests.is_empty() && !trials::names_tests(run);
    if !proof.per_test() && baseline.whole_run().is_some_and(did_not_load) {
        // So far no run has shown whether this command names its tests.
        trials.base(true)?;
    }
    // Once the whole runs are spent, a first narrowed run cannot be risked: it might run everything.
    let canary_first =
        !trials.knows_narrowing() && (harness.is_changed() || harness.changes_build());
    let mut findings = Vec::new();
    if canary_first {
        findings.extend(canary::check(change, harness, proof, trials)?);
    }
    let crossed = trials.whole(&harness.base_tests_on_new_code()?, Purpose::BaseTests)?;
    let base = trials.base(harness.is_changed())?;
    baseline.complete(change, written, base.clone(), trials)?;

    let (head, base) = (proof.suite.clone(), base.as_deref());
    proof.is_compared = base.is_some();
    proof.tests = baseline.tests(written, map, &head);
    let references = References {
        base,
        crossed: crossed.as_deref(),
        other: baseline.whole_run(),
    };
    findings.extend(suite::really_ran(written, &head, &references));
    findings.extend(suite::hidden_failures(change, &head, base));
    if let Some(crossed) = crossed.filter(|_| harness.is_changed()) {
        let found = base_tests::check(change, written, harness, &crossed, base);
        proof.failure = found.iter().any(|found| found.blocks).then_some(crossed);
        findings.extend(found);
    }
    findings.extend(baseline.red_to_green(change, harness, &head));
    if !canary_first {
        findings.extend(canary::check(change, harness, proof, trials)?);
    }
    Ok(findings)
}

fn read(change: &Change) -> Result<Vec<Finding>> {
    Ok([commits::check(change)?, reading::check(change)?].concat())
}
