//! A proof as plain text for a terminal.

use super::checklist::{Check, checklist};
use super::rows::{self, Row, capped};
use crate::count::counted;
use crate::logs;
use crate::proof::{CriterionProof, Finding, Proof};
use crate::trial::Outcome;

const MAX_TESTS: usize = 10;
const LOG_BYTES: usize = 1200;
const LOG_WIDTH: usize = 200;

pub fn summary(proof: &Proof) -> String {
    let criteria = proof.criteria.iter().flat_map(|one| criterion(proof, one));
    let advice = proof.findings.iter().filter(|finding| !finding.blocks);
    let others = match proof.criteria.is_empty() {
        true => "Tests",
        false => "Other tests",
    };
    let sections = [
        ("Criteria", criteria.collect()),
        (others, tests(rows::others(proof))),
        ("Checks", checklist(proof).iter().map(check).collect()),
        ("Not possible", proof.not_possible.clone()),
        ("Advice", advice.map(finding).collect()),
        ("The failing run", failure(proof)),
        ("Blocked by", proof.blocking().map(finding).collect()),
    ];
    let sections = sections.iter().filter(|(_, lines)| !lines.is_empty());
    let sections = sections.map(|(title, lines)| format!("{title}\n  {}\n\n", lines.join("\n  ")));
    sections.chain([verdict(proof)]).collect()
}

fn verdict(proof: &Proof) -> String {
    let subject = format!(
        "The proof of {} against {}",
        proof.head().short(),
        proof.base().short()
    );
    match (proof.blocking().count(), proof.unproven().count()) {
        (0, 0) => format!("{subject} holds."),
        (0, unproven) => format!(
            "{subject} holds, with {unproven} of {} criteria unproven.",
            proof.criteria.len()
        ),
        (blocking, _) => format!(
            "{subject} does not hold: {}.",
            counted(blocking, "blocking finding")
        ),
    }
}

fn check(check: &Check) -> String {
    let result = if check.passed { "ok" } else { "FAILED" };
    format!("{result:<9} {}", check.text)
}

fn criterion(proof: &Proof, criterion: &CriterionProof) -> Vec<String> {
    let mut details = tests(rows::of_criterion(proof, criterion));
    if criterion.weak {
        details.push("weaker: no assertion was reached on base".to_owned());
    }
    details.extend(criterion.note.clone());
    let mut lines = vec![format!("{:<9} {}", criterion.status.name(), criterion.text)];
    lines.extend(details.iter().map(|line| format!("{:<11} {line}", "")));
    lines
}

fn tests(rows: Vec<Row>) -> Vec<String> {
    let line = |(name, before)| format!("{name} (before: {before}; after: passes)");
    capped(rows.into_iter().map(line), MAX_TESTS)
}

fn finding(
    Finding {
        id, message, place, ..
    }: &Finding,
) -> String {
    match place {
        Some(place) => format!("{id} at {place}\n    {message}"),
        None => format!("{id}\n    {message}"),
    }
}

/// The end of a log may be that of another package, which passed.
fn failure(proof: &Proof) -> Vec<String> {
    let options = logs::Options {
        max_bytes: LOG_BYTES,
        ..Default::default()
    };
    let distill = |run: &Outcome| logs::distill(run.log.as_bytes(), &options).ok();
    let distilled = proof.failure().and_then(distill).unwrap_or_default();
    let lines = distilled.excerpts.iter().flat_map(|it| it.text.lines());
    let lines = lines.filter(|line| !line.trim().is_empty());
    let quote = |line| format!("| {line:.LOG_WIDTH$}");
    lines.map(quote).collect()
}
