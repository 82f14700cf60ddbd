//! Gives each criterion of the ticket its status.

use itertools::Itertools;

use super::description::{Entry, Map};
use super::finding::listed;
use super::report::{Before, CriterionProof, Proof, Status};
use super::wording::{About, about_tests, must_stay};
use super::{Finding, Harness};
use crate::policy::Criterion;

/// The status of each criterion, and a finding for each that the description vouches for in vain.
pub fn settle(proof: &Proof, map: &Map, harness: &Harness) -> (Vec<CriterionProof>, Vec<Finding>) {
    let criteria = proof.ticket.iter().flat_map(|ticket| &ticket.criteria);
    let unmapped = Entry::default();
    let entry = |index: usize| map.entries.get(index).unwrap_or(&unmapped);
    let mut settled = criteria
        .enumerate()
        .map(|(index, criterion)| by_tests(proof, criterion, entry(index)))
        .collect_vec();
    let mut findings = Vec::new();
    let is_open = |one: &&CriterionProof| one.status == Status::Unproven && about(one).is_none();
    let open = settled
        .iter()
        .enumerate()
        .filter(|(_, one)| is_open(one))
        .collect_vec();
    for &(index, one) in &open {
        // A map can be neither borne out nor refuted by an exit status.
        if entry(index).binding && proof.suite_holds() && proof.per_test() {
            let (number, note) = (index + 1, one.note.as_deref().unwrap_or_default());
            let message = format!("Criterion {number} is not proven, as {note}: {}", one.text);
            findings.push(Finding::blocking("criterion-unproven", message));
        }
    }

    let others_hold = open.is_empty();
    let changes_code = harness.changed_program().is_some();
    let tested = proof
        .tests
        .iter()
        .any(|test| test.new && (test.shows_change() || !changes_code));
    for one in &mut settled {
        let Some(about) = about(one) else { continue };
        let (status, note) = match about {
            _ if !proof.suite_holds() => (Status::Unproven, "the suite does not hold"),
            About::SuitePasses => (Status::Kept, "the suite passes"),
            _ if !proof.per_test() => (Status::Unproven, "the command gives only an exit status"),
            _ if !tested => (Status::Unproven, "no new test fails without the change"),
            About::TestsAdded if changes_code => {
                (Status::Proven, "new tests fail without the change")
            }
            About::TestsAdded => (Status::Proven, "the new tests pass, and no code changes"),
            _ if others_hold => (Status::Proven, "every other criterion is settled"),
            _ => (Status::Unproven, "another criterion is unproven"),
        };
        (one.status, one.note) = (status, Some(note.to_owned()));
    }
    (settled, findings)
}

/// What a criterion says of the tests, if the rest of the proof has to settle it.
fn about(one: &CriterionProof) -> Option<About> {
    about_tests(&one.text).filter(|about| match about {
        // No test of its own can show that every other criterion has one.
        About::EveryCriterionTested => one.status != Status::Manual,
        _ => one.status == Status::Unproven,
    })
}

fn by_tests(proof: &Proof, criterion: &Criterion, entry: &Entry) -> CriterionProof {
    let tests = proof
        .tests
        .iter()
        .filter(|test| entry.names.iter().any(|name| name.selects(&test.id)))
        .collect_vec();
    let missing = entry
        .names
        .iter()
        .filter(|name| !tests.iter().any(|test| name.selects(&test.id)))
        .collect_vec();
    let telling = tests.iter().filter(|test| !test.hollow);
    let before = telling.map(|test| test.before).max();
    let unproven = |note: &str| (Status::Unproven, Some(note.to_owned()));
    let (status, note) = match before {
        _ if criterion.manual => (Status::Manual, None),
        _ if !proof.suite.passed() => unproven("the suite is red"),
        _ if !proof.per_test() => unproven("the command gives only an exit status"),
        _ if !proof.results_are_sound() => unproven("the test results cannot be trusted"),
        _ if !missing.is_empty() => unproven(&format!(
            "{} did not run and pass on the branch",
            listed(missing)
        )),
        None if tests.is_empty() => unproven("no test is named for it"),
        None => unproven("its tests run none of the code"),
        Some(Before::Failed | Before::Errored) => (Status::Proven, None),
        Some(Before::NotRun) => unproven("its tests did not run on base's code"),
        Some(Before::Passed) if must_stay(&criterion.text) => (Status::Kept, None),
        Some(Before::Passed) => unproven("its tests pass without the change too"),
    };
    CriterionProof {
        text: criterion.text.clone(),
        status,
        tests: tests.iter().map(|test| test.id.clone()).collect(),
        weak: status == Status::Proven && before == Some(Before::Errored),
        note,
    }
}
