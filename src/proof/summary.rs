//! A proof as plain text for a terminal.

use itertools::Itertools;

use super::checklist::checklist;
use super::{CriterionProof, Finding, Proof};
use crate::count::counted;

const MAX_TESTS: usize = 10;
const LOG_LINES: usize = 15;

pub fn summary(proof: &Proof) -> String {
    let checks = checklist(proof).into_iter();
    let checks = checks.map(|check| {
        format!(
            "{:<9} {}",
            if check.passed { "ok" } else { "FAILED" },
            check.text
        )
    });
    let findings = |blocks| {
        proof
            .findings
            .iter()
            .filter(move |finding| finding.blocks == blocks)
            .map(finding)
            .collect_vec()
    };
    let others = proof.rows(|test| {
        !proof
            .criteria
            .iter()
            .any(|criterion| criterion.tests.contains(&test.id))
    });
    let sections = [
        (
            "Criteria",
            proof
                .criteria
                .iter()
                .flat_map(|one| criterion(proof, one))
                .collect_vec(),
        ),
        (
            if proof.criteria.is_empty() {
                "Tests"
            } else {
                "Other tests"
            },
            tests(others),
        ),
        ("Checks", checks.collect()),
        ("Not possible", proof.not_possible.clone()),
        ("Advice", findings(false)),
        ("The failing run", failure(proof)),
        ("Blocked by", findings(true)),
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

fn criterion(proof: &Proof, criterion: &CriterionProof) -> Vec<String> {
    let weaker = criterion
        .weak
        .then(|| "weaker: no assertion was reached on base".to_owned());
    let details = tests(proof.rows(|test| criterion.tests.contains(&test.id)));
    let details = details
        .into_iter()
        .chain(weaker)
        .chain(criterion.note.clone());
    let first = format!("{:<9} {}", criterion.status.name(), criterion.text);
    [first]
        .into_iter()
        .chain(details.map(|line| format!("{:<11} {line}", "")))
        .collect()
}

fn tests(rows: Vec<(String, String)>) -> Vec<String> {
    let more = (rows.len() > MAX_TESTS).then(|| format!("and {} more", rows.len() - MAX_TESTS));
    let lines = rows
        .iter()
        .take(MAX_TESTS)
        .map(|(name, before)| format!("{name} (before: {before}; after: passes)"));
    lines.chain(more).collect()
}

fn finding(finding: &Finding) -> String {
    let place = finding.place.as_ref().map(|place| format!(" at {place}"));
    format!(
        "{}{}\n    {}",
        finding.id,
        place.unwrap_or_default(),
        finding.message
    )
}

fn failure(proof: &Proof) -> Vec<String> {
    let log = proof
        .failure()
        .map(|run| crate::logs::clean(&run.log))
        .unwrap_or_default();
    let lines = log
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect_vec();
    let last = &lines[lines.len().saturating_sub(LOG_LINES)..];
    last.iter()
        .map(|line| format!("| {}", line.chars().take(200).collect::<String>()))
        .collect()
}
