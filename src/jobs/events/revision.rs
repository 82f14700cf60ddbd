//! Answers a request for changes on one of the agent's pull requests.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::desk::Desk;
use super::handled::Handled;
use super::notes::Notes;
use super::publish::{Offer, closing};
use super::{Occasion, gate, request};
use crate::forge::{Account, Command, Decision, Pull, PullState, Thread};
use crate::git::Oid;
use crate::jobs::Project;
use crate::jobs::submission::Submission;
use crate::jobs::work::{self, Worked};
use crate::ledger::{Action, Decision as Recorded, Event};
use crate::policy::{TestCommand, Ticket};
use crate::refusal::Refusal;
use crate::{interrupt, quote};

const FLOW: &str = "revise";
const ANSWERED: &str = "answered";

/// What one person wants changed.
struct Wish {
    /// Names the review or the comment.
    id: String,
    by: String,
    text: String,
}

pub(super) fn on_event(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<Handled>> {
    if pull.state != PullState::Open || pull.from_fork || !pull.branch.starts_with("agent/") {
        return Ok(None);
    }
    let thread = Thread::Pull(pull.number);
    let notes = Notes::read(desk, thread, FLOW)?;
    let wishes = wishes(desk, pull, &notes, |by| request::counts(desk, thread, by))?;
    let in_hand = notes
        .all()
        .any(|(sheet, note)| note.state != ANSWERED && notes.may_be_in_hand(sheet));
    if wishes.is_empty() || (in_hand && occasion == Occasion::Poll) {
        return Ok(None);
    }
    // People and other tools may name their branches so too.
    if proposal(desk, pull)?.is_none() {
        return Ok(None);
    }
    let (outcome, message) =
        match answer(desk, pull, notes, &wishes, &desk.project.test_command(&[])?) {
            Ok(Some(worked)) => (
                worked.outcome.name().to_owned(),
                "answered the review".to_owned(),
            ),
            Ok(None) => ("ready".to_owned(), "answered the review".to_owned()),
            Err(refusal) if refusal.is::<Refusal>() => {
                ("refused".to_owned(), format!("{refusal:#}"))
            }
            Err(error) => return Err(error.context(format!("cannot revise {}", desk.name(pull)))),
        };
    Ok(Some(Handled::new(FLOW, desk.name(pull), outcome, message)))
}

/// Answers the review of a branch's open pull request. `None` if it has no such pull request.
pub fn revise_branch(
    desk: &Desk,
    branch: &str,
    command: &[String],
) -> Result<Option<(Worked, Pull)>> {
    let Some(pull) = desk.open_pull(|pull| !pull.from_fork && pull.branch == branch)? else {
        return Ok(None);
    };
    let notes = Notes::read(desk, Thread::Pull(pull.number), FLOW)?;
    // On a laptop the token is often the reviewer's own.
    let wishes = wishes(desk, &pull, &notes, |person| {
        Ok(desk.obeys(person)? || (person.is(&desk.me.login) && !person.bot))
    })?;
    let nothing = || {
        Refusal::new(format!(
            "{} has no request for changes left to answer: review it, or comment `/deputy revise NOTES`",
            desk.name(&pull)
        ))
    };
    if wishes.is_empty() {
        bail!(nothing());
    }
    let worked = answer(
        desk,
        &pull,
        notes,
        &wishes,
        &desk.project.test_command(command)?,
    )?
    .ok_or_else(nothing)?;
    Ok(Some((worked, pull)))
}

/// Answers the requests for changes that `deputy review` recorded, for a branch with no pull request.
pub fn revise_locally(project: &Project, branch: &str, command: &[String]) -> Result<Worked> {
    let ledger = project.ledger()?;
    let submission = Submission::find(project, &ledger, branch)?;
    let last = ledger
        .reviews(&submission.branch)?
        .into_iter()
        .rev()
        .unique_by(|review| review.email.to_lowercase());
    let standing = last.filter(|review| {
        review.action
            == Action::Review {
                decision: Recorded::RequestChanges,
            }
    });
    let unanswered = standing.filter(|review| review.commit.as_ref() == Some(&submission.head));
    let notes = unanswered.map(|review| review.detail).join("\n\n");
    if notes.is_empty() {
        bail!(Refusal::new(format!(
            "nobody has requested changes to {branch} as it is now: run `deputy review {branch} --request-changes -m NOTES` first"
        )));
    }
    work::revise(
        project,
        &submission.branch,
        &notes,
        &submission.command(project, command)?,
    )
}

/// The standing requests for changes and the `/deputy revise` comments that have no answer yet.
fn wishes(
    desk: &Desk,
    pull: &Pull,
    notes: &Notes,
    counts: impl Fn(&Account) -> Result<bool>,
) -> Result<Vec<Wish>> {
    let is_answered = |id: &str| {
        notes
            .all()
            .any(|(_, note)| note.state == ANSWERED && note.key.split(' ').contains(&id))
    };
    let mut commands = Vec::new();
    for comment in &notes.comments {
        let id = format!("c{}", comment.id);
        if let Some(Command::Revise(text)) = Command::parse(&comment.body)
            && !is_answered(&id)
            && counts(&comment.author)?
        {
            commands.push(Wish {
                id,
                by: comment.author.login.clone(),
                text: text.to_owned(),
            });
        }
    }
    let mut wishes = Vec::new();
    for review in gate::last_reviews(desk, pull)? {
        let id = format!("r{}", review.id);
        // A command asks for another go at the review as well.
        let is_open = !is_answered(&id) || !commands.is_empty();
        if review.decision == Decision::ChangesRequested && is_open && counts(&review.author)? {
            let remarks = desk.forge.remarks(pull.number, &review)?.into_iter();
            let remarks = remarks
                .filter(|remark| Command::parse(&remark.body).is_none())
                .map(|remark| match (remark.path, remark.line) {
                    (Some(path), Some(line)) => format!("{path}:{line}: {}", remark.body),
                    (Some(path), None) => format!("{path}: {}", remark.body),
                    (None, _) => remark.body,
                });
            wishes.push(Wish {
                id,
                by: review.author.login,
                text: [review.body].into_iter().chain(remarks).join("\n\n"),
            });
        }
    }
    wishes.extend(commands);
    Ok(wishes)
}

/// Acknowledges, revises and answers. `None` if an earlier run had done all but answer.
fn answer(
    desk: &Desk,
    pull: &Pull,
    mut notes: Notes,
    wishes: &[Wish],
    command: &TestCommand,
) -> Result<Option<Worked>> {
    let key = wishes.iter().map(|wish| &wish.id).join(" ");
    let people = wishes
        .iter()
        .map(|wish| quote::code(&wish.by))
        .unique()
        .join(" and ");
    // While it is under way, a note's state is the head that the revision started from.
    let unfinished = notes
        .all()
        .find(|(_, note)| note.key == key)
        .map(|(sheet, note)| (sheet.id, note.state != pull.head.as_str()));
    let pushed = |head: &Oid| {
        format!(
            "**Pushed {} for the review by {people}.** It is proven, within the ticket's scope, and the description is up to date.",
            head.short()
        )
    };
    if let Some((comment, true)) = unfinished
        && let Some(proposal) =
            proposal(desk, pull)?.filter(|proposal| proposal.commit.as_ref() == Some(&pull.head))
    {
        describe(desk, pull, &proposal)?;
        notes.put(Some(comment), &key, ANSWERED, &pushed(&pull.head))?;
        return Ok(None);
    }
    let working = format!("Working on the review by {people}.");
    let comment = notes.put(
        unfinished.map(|(id, _)| id),
        &key,
        pull.head.as_str(),
        &working,
    )?;
    let result = revise(desk, pull, wishes, command);
    interrupt::check()?;
    let again = "To try again, comment `/deputy revise` and what should change.";
    let text = match &result {
        Ok((worked, Some(head))) => {
            describe(
                desk,
                pull,
                &proposal(desk, pull)?.context("the ledger has lost the revision")?,
            )?;
            worked
                .proof
                .iter()
                .for_each(|proof| gate::after_push(desk, pull, proof));
            pushed(head)
        }
        Ok((worked, None)) => format!("{}\n\n{again}", worked.description.trim()),
        Err(error) => format!(
            "**I could not revise this.**\n\n{}\n\n{again}",
            quote::block(&format!("{error:#}"))
        ),
    };
    notes.put(Some(comment), &key, ANSWERED, &text)?;
    result.map(|(worked, _)| Some(worked))
}

/// Revises the forge's head of the branch, and returns the new head if there is one and it is pushed.
fn revise(
    desk: &Desk,
    pull: &Pull,
    wishes: &[Wish],
    command: &TestCommand,
) -> Result<(Worked, Option<Oid>)> {
    let asked = wishes
        .iter()
        .map(|wish| wish.text.trim())
        .filter(|text| !text.is_empty())
        .join("\n\n");
    if asked.is_empty() {
        bail!(Refusal::new("the review does not say what should change"));
    }
    let (repo, branch) = (&desk.project.repo, &pull.branch);
    desk.fetch_head(pull)?;
    repo.deepened_merge_base(&desk.project.base.commit, &pull.head)?;
    let local = repo.branch(branch)?;
    if local.as_ref() != Some(&pull.head) {
        let is_behind = local
            .as_ref()
            .map_or(Ok(true), |local| repo.is_ancestor(local, &pull.head))?;
        let is_free = repo.current_branch()?.as_ref() != Some(branch);
        ensure!(
            is_behind
                && is_free
                && repo.swap_ref(&format!("refs/heads/{branch}"), &pull.head, local.as_ref())?,
            "{branch} here differs from the pull request's head, {}: pull or push it first",
            pull.head.short()
        );
    }
    let worked = work::revise(&desk.project, branch, &asked, command)?;
    let Some(head) = worked.commit.clone() else {
        return Ok((worked, None));
    };
    ensure!(
        desk.push(branch, &head, Some(&pull.head))?,
        "someone pushed to {branch} meanwhile, and their commits are kept"
    );
    Ok((worked, Some(head)))
}

fn proposal(desk: &Desk, pull: &Pull) -> Result<Option<Event>> {
    let events = desk.project.ledger()?.on_branch(&pull.branch)?;
    Ok(events
        .into_iter()
        .rfind(|event| matches!(event.action, Action::Proposed { .. })))
}

/// Replaces the description with that of the latest proposal.
fn describe(desk: &Desk, pull: &Pull, proposal: &Event) -> Result<()> {
    let Action::Proposed {
        outcome,
        ticket_text,
        description,
        ..
    } = &proposal.action
    else {
        return Ok(());
    };
    let ticket = Ticket::parse(ticket_text, "")?;
    let closes = ticket
        .id
        .parse()
        .ok()
        .filter(|issue| pull.body.starts_with(&closing(*issue)));
    let offer = Offer {
        branch: &pull.branch,
        title: &ticket.title,
        description,
        draft: outcome == "draft",
        closes,
    };
    desk.forge.edit_pull(pull.number, &desk.pull_text(&offer))
}
