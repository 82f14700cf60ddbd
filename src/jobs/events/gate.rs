//! The merge gate as a commit status: green only for a proven head that a person has approved.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::claim::claim;
use super::desk::Desk;
use super::handled::{Annotation, Handled};
use super::notes::Notes;
use super::{Occasion, request};
use crate::forge::{
    self, Address, Command, Decision, GateState, PostedStatus, Pull, Review, Thread,
};
use crate::git::Repo;
use crate::jobs::prove;
use crate::logs::Redactor;
use crate::policy::gate as rule;
use crate::proof::{Finding, Proof};
use crate::quote;

const FLOW: &str = "gate";
const NOT_PROVEN: &str = "Not proven";
/// GitHub's limit.
const LONGEST_DESCRIPTION: usize = 140;

/// Sets the gate of the pull request's head. Any error leaves it red.
pub(super) fn check(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<Handled>> {
    judge(desk, pull, occasion).or_else(|error| {
        if let Err(also) = set(desk, pull, GateState::Failed, &format!("Error: {error:#}")) {
            log::warn!("cannot set the gate: {also:#}");
        }
        Err(error).with_context(|| format!("cannot check {}", desk.name(pull)))
    })
}

fn judge(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<Handled>> {
    // The last status can spare a proof, but never turns the gate green: anyone who pushes can post one.
    if let Some(last) = standing_status(desk, pull, occasion)? {
        let (state, description) = once_proven(desk, pull)?;
        if last.description.starts_with(NOT_PROVEN)
            || last.description == shorten(desk, &description)
        {
            return Ok(None);
        }
        if state != GateState::Passed && last.description.starts_with(&proven_against(pull)) {
            return set(desk, pull, state, &description).map(Some);
        }
    }
    set(desk, pull, GateState::Checking, "Checking")?;
    let proof = prove::prove_claim(&desk.project, &pull.ledger_name(), &claim(desk, pull, &[])?)?;
    conclude(desk, pull, &proof).map(Some)
}

/// The agent's last status on this head, unless someone has asked for a fresh proof.
fn standing_status(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<PostedStatus>> {
    if occasion == Occasion::Asked {
        return Ok(None);
    }
    match desk.forge.gate(pull)? {
        Some(last) if !last.by.is(&desk.me.login) => Ok(None),
        Some(last) if occasion == Occasion::Poll && is_asked_for_since(desk, pull, &last)? => {
            Ok(None)
        }
        last => Ok(last),
    }
}

/// Whether someone has commented `/deputy gate` after this status. On GitLab no event says so.
fn is_asked_for_since(desk: &Desk, pull: &Pull, status: &PostedStatus) -> Result<bool> {
    let thread = Thread::Pull(pull.number);
    for comment in desk.forge.comments(thread)? {
        if status.at.is_some_and(|at| comment.created > at)
            && Command::parse(&comment.body) == Some(Command::Gate)
            && request::counts(desk, thread, &comment.author)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Closes the gate of a pull request for which a run could not even start, such as on a policy
/// that cannot be read. So this relies on CI's variables alone.
pub(super) fn close(number: u64) -> Result<()> {
    let repo = Repo::discover(&std::env::current_dir()?)?;
    let address = Address::detect(&repo, &Default::default())?;
    let forge = forge::connect(&address.context("no forge was found")?)?;
    let description =
        Redactor::default().redact("Error: deputy could not start, as the job's log explains");
    forge.set_gate(&forge.pull(number)?, GateState::Failed, &description)
}

/// Sets the gate of a commit that the agent has just proven and pushed, since such a push may start
/// no CI. The work is not undone if this fails: the gate is then missing, which is not green.
pub(super) fn after_push(desk: &Desk, pull: &Pull, proof: &Proof) {
    let pushed = Pull {
        head: proof.head().clone(),
        ..pull.clone()
    };
    if let Err(error) = conclude(desk, &pushed, proof) {
        log::warn!("cannot set the gate of {}: {error:#}", desk.name(pull));
    }
}

fn conclude(desk: &Desk, pull: &Pull, proof: &Proof) -> Result<Handled> {
    let (state, description) = match proof.blocking().next() {
        // The reviews are read now, since a proof can take long.
        _ if proof.holds() => once_proven(desk, pull)?,
        Some(first) => (
            GateState::Failed,
            format!("{NOT_PROVEN}: {}", first.message),
        ),
        None => (GateState::Failed, NOT_PROVEN.to_owned()),
    };
    let handled = set(desk, pull, state, &description)?;
    Ok(Handled {
        report: explain(desk, pull, proof)?,
        annotations: proof.blocking().filter_map(annotation).collect(),
        ..handled
    })
}

/// Keeps a comment on what blocks the proof, and returns it. A proof that always held gets none.
fn explain(desk: &Desk, pull: &Pull, proof: &Proof) -> Result<Option<String>> {
    let head = pull.head.short();
    let mut notes = Notes::read(desk, Thread::Pull(pull.number), FLOW)?;
    if proof.holds() {
        if !notes.sheets.is_empty() {
            notes.keep(FLOW, "proven", &format!("The proof of {head} holds."))?;
        }
        return Ok(None);
    }
    let line = |finding: &Finding| {
        let (message, id) = (quote::inline(&finding.message), quote::code(finding.id));
        format!("- {message} ({id})")
    };
    let text = format!(
        "**The proof of {head} does not hold, so the gate is closed.**\n\n{}\n\n\
         Push a fix, or comment `/deputy gate` to have this commit checked again.",
        proof.blocking().map(line).join("\n")
    );
    notes.keep(FLOW, "closed", &text)?;
    Ok(Some(text))
}

fn annotation(finding: &Finding) -> Option<Annotation> {
    let place = finding.place.as_ref()?;
    let line = place.line.unwrap_or(1);
    Some(Annotation {
        path: place.path.clone(),
        lines: (line, line),
        message: finding.message.clone(),
    })
}

/// What the gate says if the proof holds.
fn once_proven(desk: &Desk, pull: &Pull) -> Result<(GateState, String)> {
    let mut reviews = Vec::new();
    for review in last_reviews(desk, pull)? {
        let approves = review.decision == Decision::Approved;
        if !(approves && review.author.is(&pull.author.login)) && desk.obeys(&review.author)? {
            let commit = review
                .commit
                .map_or("unknown".into(), |commit| commit.to_string());
            reviews.push(rule::Review {
                reviewer: review.author.login,
                commit,
                approves,
            });
        }
    }
    let (state, review) = match rule::approvers(&reviews, pull.head.as_str()) {
        Ok(approvers) => (
            GateState::Passed,
            format!("approved by {}", approvers.join(", ")),
        ),
        Err(why) if reviews.iter().all(|review| review.approves) => {
            (GateState::Waiting, why.to_string())
        }
        Err(why) => (GateState::Failed, why.to_string()),
    };
    Ok((state, format!("{} {review}", proven_against(pull))))
}

fn proven_against(pull: &Pull) -> String {
    format!("Proven against {};", pull.target)
}

/// The last decision of each reviewer, unless it was withdrawn.
pub(super) fn last_reviews(desk: &Desk, pull: &Pull) -> Result<Vec<Review>> {
    let last = desk
        .forge
        .reviews(pull.number)?
        .into_iter()
        .rev()
        .unique_by(|review| review.author.id);
    Ok(last
        .filter(|review| review.decision != Decision::Withdrawn)
        .collect())
}

fn set(desk: &Desk, pull: &Pull, state: GateState, description: &str) -> Result<Handled> {
    desk.forge.set_gate(
        pull,
        state,
        &desk.project.redactor.redact(&shorten(desk, description)),
    )?;
    let outcome = match state {
        GateState::Checking | GateState::Waiting => "waiting",
        GateState::Passed => "green",
        GateState::Failed => "red",
    };
    Ok(Handled::new(FLOW, desk.name(pull), outcome, description))
}

fn shorten(desk: &Desk, description: &str) -> String {
    let line = quote::terminal(&desk.project.redactor.redact(description))
        .split_whitespace()
        .join(" ");
    // GitHub refuses characters of four bytes here.
    line.chars()
        .filter(|c| c.len_utf8() < 4)
        .take(LONGEST_DESCRIPTION)
        .collect::<String>()
        .trim_end()
        .to_owned()
}
