//! The comment: one line to act on, then the culprit, the fix, the evidence and what was run.

use itertools::Itertools;

use super::{Fix, FixKind, Remedy, Tokens};
use crate::logs::Excerpt;
use crate::quote::{block, code, inline};
use crate::verdict::{Basis, Class, Culprit, Failure, Runs, Verdict};

const SHOWN_FILES: usize = 5;

pub fn headline(verdict: &Verdict, remedy: &Remedy) -> String {
    format!(
        "{}: {}",
        label(&verdict.main),
        call_to_action(verdict, remedy)
    )
}

pub fn markdown(verdict: &Verdict, remedy: &Remedy, tokens: Tokens) -> String {
    let main = &verdict.main;
    let mut parts = vec![format!(
        "**{}:** {}",
        label(main),
        inline(&call_to_action(verdict, remedy))
    )];
    parts.extend(details(main));
    for other in &verdict.other_failures {
        parts.push(format!(
            "**Separately, {}:** {}",
            label(other).to_lowercase(),
            inline(&other.summary)
        ));
        parts.extend(details(other));
    }
    let remarks = remedy.remarks("");
    if !remarks.is_empty() {
        parts.push("#### Fix".to_owned());
        parts.extend(remarks.iter().map(|remark| inline(remark)));
    }
    if !verdict.evidence.is_empty() {
        parts.push("#### Evidence from the log".to_owned());
        parts.push(block(&Excerpt::numbered(&verdict.evidence)));
    }
    if !verdict.runs.is_empty() {
        parts.push("#### What was run".to_owned());
        parts.push(table(verdict));
    }
    parts.extend(reproduction(verdict));
    if !verdict.notes.is_empty() {
        let notes = verdict.notes.iter();
        parts.push(notes.map(|note| format!("- {}", inline(note))).join("\n"));
    }
    parts.push(footer(verdict, tokens));
    parts.iter().map(|part| part.trim_end()).join("\n\n") + "\n"
}

fn reproduction(verdict: &Verdict) -> Option<String> {
    let command = block(verdict.reproduce.as_ref()?);
    let place = if verdict.uncommitted {
        "in this checkout".to_owned()
    } else {
        format!("on {}", code(verdict.commit.short()))
    };
    Some(format!("To reproduce it {place}:\n\n{command}"))
}

fn footer(verdict: &Verdict, tokens: Tokens) -> String {
    let (class, tokens) = (verdict.main.classification, tokens.input + tokens.output);
    let basis = match verdict.main.basis {
        Basis::Experiment => "experiment",
        Basis::Log => "the log's signatures",
        Basis::Model => "a model's reading of the log",
    };
    let not = if verdict.retry_recommended {
        ""
    } else {
        "not "
    };
    format!("<sub>Verdict `{class}` by {basis}. Retry {not}recommended. {tokens} tokens.</sub>")
}

impl Remedy {
    /// The fix, what stood in its way, and the ticket, in plain sentences. `root` leads from the
    /// reader's folder to the repository's root.
    pub fn remarks(&self, root: &str) -> Vec<String> {
        let base = self
            .ticket_base
            .as_ref()
            .map(|commit| format!("--base {} ", commit.short()));
        let base = base.unwrap_or_default();
        let ticket = self.ticket.iter().map(|path| {
            format!(
                "A ticket is ready: check its scope, then run `deputy work {base}{root}{path}`."
            )
        });
        self.fix
            .iter()
            .map(offer)
            .chain(self.obstacles.clone())
            .chain(ticket)
            .collect()
    }
}

fn offer(fix: &Fix) -> String {
    let what = match fix.kind {
        FixKind::Repair => format!("a repair: {}.", fix.title.trim_end_matches('.')),
        FixKind::BackOut => {
            "a back-out, not a repair: it takes the culprit hunks out and does nothing else."
                .to_owned()
        }
    };
    let holds = if fix.reused { "already holds" } else { "holds" };
    let shown = fix.files.iter().take(SHOWN_FILES);
    let mut files = shown.map(|path| format!("`{path}`")).join(", ");
    if fix.files.len() > SHOWN_FILES {
        files += " and more";
    }
    format!(
        "`{}` {holds} {what} It changes {files}, and the whole command passes with it. Merging it is up to you.",
        fix.branch,
    )
}

fn label(failure: &Failure) -> &'static str {
    match (failure.classification, failure.basis == Basis::Experiment) {
        (Class::Code, true) => "Code defect",
        (Class::Code, false) => "Probably a code defect",
        (Class::Env, true) => "Environment",
        (Class::Env, false) => "Probably the environment",
        (Class::Flake, _) => "Flake",
        (Class::Unknown, _) => "Unknown",
    }
}

fn call_to_action(verdict: &Verdict, remedy: &Remedy) -> String {
    let action = match (&remedy.fix, remedy.escalated.first()) {
        (Some(fix), _) => format!(" Review the {} on `{}`.", fix.kind, fix.branch),
        (None, Some(path)) => format!(" A human has to look at `{path}`."),
        (None, None) => String::new(),
    };
    verdict.main.summary.clone() + &action
}

fn details(failure: &Failure) -> Vec<String> {
    let culprit = failure.culprit.iter().map(|culprit| {
        format!(
            "Culprit: {} {}\n\n{}",
            code(culprit.commit.short()),
            inline(&culprit.subject),
            as_diff(culprit)
        )
    });
    culprit.chain([inline(&failure.explanation)]).collect()
}

/// The fence is marked as a diff, so that forges colour it.
fn as_diff(culprit: &Culprit) -> String {
    block(&culprit.diff()).replacen("text", "diff", 1)
}

fn table(verdict: &Verdict) -> String {
    let row = |runs: &Runs| {
        let ran = if runs.narrowed {
            "failing tests"
        } else {
            "whole command"
        };
        let place = if runs.sandboxed { "" } else { ", no sandbox" };
        let (what, seconds) = (inline(&runs.what), runs.seconds);
        let (passed, failed) = (runs.runs - runs.failed, runs.failed);
        format!("| {what} | {ran}{place} | {passed} | {failed} | {seconds:.1} s |")
    };
    let rows = verdict.runs.iter().map(row).join("\n");
    format!("| Tree | Ran | Passed | Failed | Time |\n|---|---|--:|--:|--:|\n{rows}")
}
