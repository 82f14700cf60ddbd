//! The merge gate as a commit status: green only for a proven head that a person has approved.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::desk::Desk;
use super::handled::{Annotation, Handled};
use super::notes::Notes;
use super::{Occasion, request};
use crate::forge::{
    self, Address, Command, Decision, GateState, PostedStatus, Pull, Review, Thread,
};
use crate::git::Repo;
use crate::jobs::submission::Submission;
use crate::jobs::{Project, prove};
use crate::logs::Redactor;
use crate::policy::gate as rule;
use crate::proof::{self, Claim, Proof};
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
    let last = if occasion != Occasion::Asked {
        desk.forge.gate(pull)?
    } else {
        None
    };
    if let Some(last) = last.filter(|status| status.by.is(&desk.me.login))
        && !(occasion == Occasion::Poll && is_asked_for_since(desk, pull, &last)?)
    {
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
pub fn close_gate(number: u64) -> Result<()> {
    let address = Address::detect(
        &Repo::discover(&std::env::current_dir()?)?,
        &Default::default(),
    )?;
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

/// For `deputy prove`: the project under the forge's policy, and the name and the claim of the pull
/// request with this number or URL.
pub fn read_claim(
    project: Project,
    name: &str,
    command: &[String],
) -> Result<(Project, String, Claim)> {
    let share = project.config.ledger.share;
    let mut desk = Desk::open_on_forge_base(project)?;
    // A look at a pull request is no reason to create the ledger's branch on the forge.
    desk.project.config.ledger.share = share;
    let pull = desk.forge.pull(desk.number_in(name, Thread::Pull)?)?;
    let claim = claim(&desk, &pull, command)?;
    Ok((desk.project, pull.ledger_name(), claim))
}

/// What must hold of a pull request, with its commits fetched. The agent's own is held to the
/// ticket in the ledger, and anyone else's to its description.
fn claim(desk: &Desk, pull: &Pull, command: &[String]) -> Result<Claim> {
    let project = &desk.project;
    desk.fetch_head(pull)?;
    let target = desk
        .fetch_branch(&pull.target)?
        .with_context(|| format!("its target, {}, is gone", pull.target))?;
    project.repo.deepened_merge_base(&target, &pull.head)?;
    let ledger = project.ledger()?;
    let submission = Submission::at(&ledger, &pull.ledger_name(), pull.head.clone())?;
    let is_offered = submission.offered.is_some();
    let looks_offered = !pull.from_fork
        && (pull.branch.starts_with("agent/") || pull.branch.starts_with("deputy/"));
    ensure!(
        is_offered
            || !looks_offered
            || !project
                .config
                .is_agent(&project.repo.show(&pull.head)?.author),
        "the ledger has no record of {}, so its scope is not known: check that the branch {} is shared",
        pull.branch,
        crate::ledger::BRANCH
    );
    let claim = submission.claim(
        project,
        &target,
        &pull.head,
        submission.command(project, command)?,
    )?;
    Ok(Claim {
        description: (!is_offered).then(|| pull.body.clone()),
        ..claim
    })
}

fn conclude(desk: &Desk, pull: &Pull, proof: &Proof) -> Result<Handled> {
    let blocking = proof.blocking().collect_vec();
    let (state, description) = match blocking.first() {
        // The reviews are read now, since a proof can take long.
        _ if proof.holds() => once_proven(desk, pull)?,
        Some(finding) => (
            GateState::Failed,
            format!("{NOT_PROVEN}: {}", finding.message),
        ),
        None => (GateState::Failed, NOT_PROVEN.to_owned()),
    };
    let mut handled = set(desk, pull, state, &description)?;
    let head = pull.head.short();
    let mut notes = Notes::read(desk, Thread::Pull(pull.number), FLOW)?;
    if !proof.holds() {
        let mut lines = blocking.iter().map(|finding| {
            format!(
                "- {} ({})",
                quote::inline(&finding.message),
                quote::code(finding.id)
            )
        });
        let text = format!(
            "**The proof of {head} does not hold, so the gate is closed.**\n\n{}\n\n\
             Push a fix, or comment `/deputy gate` to have this commit checked again.",
            lines.join("\n")
        );
        notes.keep(FLOW, "closed", &text)?;
        handled.report = Some(text);
    } else if !notes.sheets.is_empty() {
        notes.keep(FLOW, "proven", &format!("The proof of {head} holds."))?;
    }
    let annotate = |finding: &&proof::Finding| {
        let place = finding.place.as_ref()?;
        let line = place.line.unwrap_or(1);
        Some(Annotation {
            path: place.path.clone(),
            lines: (line, line),
            message: finding.message.clone(),
        })
    };
    handled.annotations = blocking.iter().filter_map(annotate).collect();
    Ok(handled)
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
