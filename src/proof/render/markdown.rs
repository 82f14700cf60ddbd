//! A proof as the description of a pull request. Only the narrative comes from a model.

use std::iter::{once, repeat};

use itertools::Itertools;

use super::checklist::{Check, checklist};
use super::rows::{self, Row, capped};
use crate::count::counted;
use crate::git::FileDiff;
use crate::proof::{CriterionProof, Finding, Proof, Status};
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
    let unproven = proof
        .unproven()
        .map(|it| format!("{}: {}", inline(&it.text), note(it)));
    let sections = [
        ("Blocked by", list(proof.blocking().map(finding))),
        ("Not proven", list(unproven)),
        ("What changed and why", changes(proof, &narrative.summary)),
        match proof.criteria.is_empty() {
            true => ("Tests", tests_table(proof)),
            false => ("Acceptance criteria", criteria_table(proof)),
        },
        ("For the reviewer", for_reviewer(proof)),
        ("Self-review", list(checklist(proof).iter().map(check))),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let mut sections = sections.map(|(title, body)| format!("## {title}\n\n{body}"));
    let (title, headline) = (inline(&narrative.title), headline(proof));
    format!("# {title}\n\n{headline}\n\n{}\n", sections.join("\n\n"))
}

fn changes(proof: &Proof, summary: &str) -> String {
    let paragraphs = summary.split("\n\n").filter(|it| !it.trim().is_empty());
    let files = list(proof.files.iter().map(file));
    paragraphs.map(paragraph).chain([files]).join("\n\n")
}

fn for_reviewer(proof: &Proof) -> String {
    let manual = proof
        .criteria
        .iter()
        .filter(|it| it.status == Status::Manual);
    let manual = manual.map(|it| format!("Check by hand: {}", inline(&it.text)));
    let advice = proof.findings.iter().filter(|it| !it.blocks).map(finding);
    let left_out = proof
        .not_possible
        .iter()
        .map(|note| format!("Not checked: {}", inline(note)));
    list(manual.chain(advice).chain(left_out))
}

fn check(check: &Check) -> String {
    let mark = if check.passed { 'x' } else { ' ' };
    format!("[{mark}] {}", inline(&check.text))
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

fn criteria_table(proof: &Proof) -> String {
    let mut lines =
        vec!["| Criterion | Status | Test | Before | After |\n|---|---|---|---|---|".to_owned()];
    let mut add = |first: String, cells: Vec<String>| {
        let leads = once(first).chain(repeat("| | |".to_owned()));
        lines.extend(leads.zip(cells).map(|(lead, cells)| lead + &cells));
    };
    for criterion in &proof.criteria {
        let mut tests = test_cells(&rows::of_criterion(proof, criterion));
        if tests.is_empty() {
            tests.push(format!(" {} | | |", note(criterion)));
        }
        add(
            format!("| {} | {} |", inline(&criterion.text), status(criterion)),
            tests,
        );
    }
    add("| Other tests | |".into(), test_cells(&rows::others(proof)));
    lines.join("\n")
}

fn tests_table(proof: &Proof) -> String {
    match test_cells(&rows::others(proof)).join("\n|") {
        none if none.is_empty() => none,
        rows => format!("| Test | Before | After |\n|---|---|---|\n|{rows}"),
    }
}

/// The last three cells of each test's line.
fn test_cells(rows: &[Row]) -> Vec<String> {
    let (shown, hidden) = rows.split_at(rows.len().min(MAX_ROWS));
    let cells = |(name, before): &Row| format!(" {} | {before} | passes |", code(name));
    let more =
        (!hidden.is_empty()).then(|| format!(" and {} | | |", counted(hidden.len(), "other")));
    shown.iter().map(cells).chain(more).collect()
}

fn note(criterion: &CriterionProof) -> String {
    inline(criterion.note.as_deref().unwrap_or_default())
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
    let (id, message) = (code(finding.id), inline(&finding.message));
    match &finding.place {
        Some(place) => format!("{id} at {}: {message}", code(&place.to_string())),
        None => format!("{id}: {message}"),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    let items = capped(items, MAX_ROWS);
    items.iter().map(|item| format!("- {item}")).join("\n")
}
