//! A proof as the description of a pull request. Only the narrative comes from a model.

use itertools::Itertools;

use super::checklist::checklist;
use super::{CriterionProof, Finding, Proof, Status};
use crate::count::counted;
use crate::git::FileDiff;
use crate::quote::{code, inline};

/// Longer lists are cut, so that a reviewer can read the page in two minutes.
const MAX_ROWS: usize = 25;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Narrative {
    pub title: String,
    /// What changed and why.
    pub summary: String,
}

pub fn describe(proof: &Proof, narrative: &Narrative) -> String {
    let (blocking, advice): (Vec<_>, Vec<_>) =
        proof.findings.iter().partition(|finding| finding.blocks);
    let unproven = proof.unproven().map(|criterion| {
        format!(
            "{}: {}",
            inline(&criterion.text),
            inline(criterion.note.as_deref().unwrap_or_default())
        )
    });
    let manual = proof
        .criteria
        .iter()
        .filter(|criterion| criterion.status == Status::Manual);
    let for_reviewer = manual
        .map(|criterion| format!("Check by hand: {}", inline(&criterion.text)))
        .chain(advice.into_iter().map(finding))
        .chain(
            proof
                .not_possible
                .iter()
                .map(|note| format!("Not checked: {}", inline(note))),
        );
    let checks = checklist(proof).into_iter();
    let checks = checks.map(|check| {
        format!(
            "[{}] {}",
            if check.passed { 'x' } else { ' ' },
            inline(&check.text)
        )
    });
    let paragraphs = narrative
        .summary
        .split("\n\n")
        .filter(|text| !text.trim().is_empty());
    let what = paragraphs
        .map(paragraph)
        .chain([list(proof.files.iter().map(file))])
        .join("\n\n");

    let sections = [
        ("Blocked by", list(blocking.into_iter().map(finding))),
        ("Not proven", list(unproven)),
        ("What changed and why", what),
        (
            if proof.criteria.is_empty() {
                "Tests"
            } else {
                "Acceptance criteria"
            },
            table(proof),
        ),
        ("For the reviewer", list(for_reviewer)),
        ("Self-review", list(checks)),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    format!(
        "# {}\n\n{}\n\n{}\n",
        inline(&narrative.title),
        headline(proof),
        sections
            .map(|(title, body)| format!("## {title}\n\n{body}"))
            .join("\n\n")
    )
}

fn headline(proof: &Proof) -> String {
    let verdict = match (proof.holds(), proof.is_complete()) {
        (false, _) => "Blocked",
        (true, false) => "Draft",
        (true, true) => "Ready for review",
    };
    let ticket = proof
        .ticket
        .as_ref()
        .map(|ticket| format!(" for ticket {}", code(&ticket.id)));
    format!(
        "**{verdict}.** Commit {} was checked against {}{}. All results below come from runs.",
        code(proof.head().short()),
        code(proof.base().short()),
        ticket.unwrap_or_default()
    )
}

/// Keeps a model's list a list, and everything else as text.
fn paragraph(text: &str) -> String {
    let items: Option<Vec<&str>> = text
        .trim()
        .lines()
        .map(|line| line.trim().strip_prefix("- "))
        .collect();
    items.map_or_else(
        || inline(text.trim()),
        |items| list(items.into_iter().map(inline)),
    )
}

fn table(proof: &Proof) -> String {
    let mut rows = Vec::new();
    for criterion in &proof.criteria {
        let mut cells = format!("| {} | {} |", inline(&criterion.text), status(criterion));
        let tests = proof.rows(|test| criterion.tests.contains(&test.id));
        if tests.is_empty() {
            rows.push(format!(
                "{cells} {} | | |",
                inline(criterion.note.as_deref().unwrap_or_default())
            ));
        }
        for (name, before) in tests.into_iter().take(MAX_ROWS) {
            rows.push(format!("{cells} {} | {before} | passes |", code(&name)));
            cells = "| | |".to_owned();
        }
    }
    let others = proof.rows(|test| {
        !proof
            .criteria
            .iter()
            .any(|criterion| criterion.tests.contains(&test.id))
    });
    let (header, mut cells) = match proof.criteria.is_empty() {
        true => ("| Test | Before | After |\n|---|---|---|", "|"),
        false => (
            "| Criterion | Status | Test | Before | After |\n|---|---|---|---|---|",
            "| Other tests | |",
        ),
    };
    for (name, before) in others.iter().take(MAX_ROWS) {
        rows.push(format!("{cells} {} | {before} | passes |", code(name)));
        cells = if proof.criteria.is_empty() {
            "|"
        } else {
            "| | |"
        };
    }
    if others.len() > MAX_ROWS {
        rows.push(format!(
            "{cells} and {} | | |",
            counted(others.len() - MAX_ROWS, "other")
        ));
    }
    if rows.is_empty() {
        String::new()
    } else {
        format!("{header}\n{}", rows.join("\n"))
    }
}

fn status(criterion: &CriterionProof) -> String {
    match criterion.status {
        Status::Unproven => "**unproven**".to_owned(),
        Status::Proven if criterion.weak => "proven (weaker)".to_owned(),
        status => status.name().to_owned(),
    }
}

fn file(file: &FileDiff) -> String {
    let added: usize = file.hunks.iter().map(|hunk| hunk.new.len()).sum();
    let removed: usize = file.hunks.iter().map(|hunk| hunk.old.len()).sum();
    let kind = match (&file.old, &file.new) {
        (None, _) => "new, ",
        (_, None) => "deleted, ",
        _ => "",
    };
    format!(
        "{} ({kind}+{added} −{removed})",
        file.paths().map(code).join(" → ")
    )
}

fn finding(finding: &Finding) -> String {
    let place = finding
        .place
        .as_ref()
        .map(|place| format!(" at {}", code(&place.to_string())));
    format!(
        "{}{}: {}",
        code(finding.id),
        place.unwrap_or_default(),
        inline(&finding.message)
    )
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    let shown = items
        .by_ref()
        .take(MAX_ROWS)
        .map(|item| format!("- {item}"))
        .join("\n");
    match items.count() {
        0 => shown,
        more => format!("{shown}\n- and {more} more"),
    }
}
