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
use crate::trial::Lab;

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
    let mut trials = Trials::start(lab, &change)?;
    let head = trials.head.clone();
    let map = criteria::map(claim, &description, &head.tests);

    let mut proof = Proof::new(&change, head.clone());
    proof.findings = read(&change)?;
    let mut baseline = Baseline::new(harness.tests_on_base_code()?);
    if !head.passed() {
        proof.findings.extend(suite::is_red(&change, &mut trials)?);
    } else {
        // In the order of what is least to be missed, for a command that cannot be narrowed.
        if harness.changes_build() && !proof.per_test() {
            // Only base can show whether the branch has switched the tests off.
            trials.base(true)?;
        }
        baseline.try_branch_tests(&change, &written, &harness, &map, &mut trials)?;
        let crossed = trials.whole(&harness.base_tests_on_new_code()?, Purpose::BaseTests)?;
        let base = trials.base(harness.is_changed())?;
        baseline.complete(&change, &written, base.clone(), &mut trials)?;

        let references = References {
            base: base.as_deref(),
            crossed: crossed.as_deref(),
            other: baseline.whole_run(),
        };
        proof
            .findings
            .extend(suite::hidden_failures(&change, &head, references.base));
        proof.is_compared = base.is_some();
        proof
            .findings
            .extend(suite::really_ran(&written, &head, &references));
        if let Some(crossed) = crossed.filter(|_| harness.is_changed()) {
            let findings =
                base_tests::check(&change, &written, &harness, &crossed, base.as_deref());
            if findings.iter().any(|finding| finding.blocks) {
                proof.failure = Some(crossed);
            }
            proof.findings.extend(findings);
        }
        proof
            .findings
            .extend(baseline.red_to_green(&change, &harness, &head));
        proof.tests = baseline.tests(&written, &map, &head);
        proof
            .findings
            .extend(canary::check(&change, &harness, &proof.tests, &mut trials)?);
    }
    proof
        .findings
        .extend(description.check(&change, &written, Some(&proof))?);
    criteria::settle(&mut proof, &map, harness.changed_program().is_some());
    if proof.holds() {
        proof
            .findings
            .extend(advice::give(&change, &harness, &proof.tests, &mut trials)?);
    }
    proof.finish(trials);
    Ok(proof)
}

fn read(change: &Change) -> Result<Vec<Finding>> {
    Ok([commits::check(change)?, reading::check(change)?].concat())
}
