//! Answers a request for changes on one of the agent's pull requests.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::delivery::Delivered;
use super::desk::Desk;
use super::handled::Handled;
use super::notes::{ANSWERED, Notes};
use super::publish::{Offer, closing};
use super::wish::{Wish, wishes};
use super::{Occasion, gate, request};
use crate::forge::{Pull, PullState, Thread};
use crate::git::Oid;
use crate::jobs::branch;
use crate::jobs::work::{self, Outcome, Worked};
use crate::ledger::{Action, Event};
use crate::policy::{TestCommand, Ticket};
use crate::refusal::Refusal;
use crate::{interrupt, quote};

const FLOW: &str = "revise";
const AGAIN: &str = "To try again, comment `/deputy revise` and what should change.";

pub(super) fn on_event(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<Handled>> {
    if pull.state != PullState::Open || pull.from_fork || !pull.branch.starts_with(branch::TICKET) {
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
    let command = desk.project.test_command(&[])?;
    let (outcome, message) = match answer(desk, pull, notes, &wishes, &command) {
        Ok(worked) => {
            let outcome = worked.map_or(Outcome::Ready, |worked| worked.outcome);
            (outcome.name(), "answered the review".to_owned())
        }
        Err(refusal) if refusal.is::<Refusal>() => ("refused", format!("{refusal:#}")),
        Err(error) => return Err(error.context(format!("cannot revise {}", desk.name(pull)))),
    };
    Ok(Some(Handled::new(FLOW, desk.name(pull), outcome, message)))
}

/// Answers the review of an open pull request, for the operator.
pub fn revise_pull(desk: &Desk, pull: Pull, command: &[String]) -> Result<Delivered> {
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
    let command = desk.project.test_command(command)?;
    let worked = answer(desk, &pull, notes, &wishes, &command)?.ok_or_else(nothing)?;
    Ok(Delivered {
        worked,
        pull: Some(pull),
    })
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
    let unfinished = notes.all().find(|(_, note)| note.key == key);
    let has_moved = unfinished.is_some_and(|(_, note)| note.state != pull.head.as_str());
    let unfinished = unfinished.map(|(sheet, _)| sheet.id);
    let pushed = |head: &Oid| {
        format!(
            "**Pushed {} for the review by {people}.** It is proven, within the ticket's scope, and the description is up to date.",
            head.short()
        )
    };
    if has_moved
        && let Some(proposal) = proposal(desk, pull)?
        && proposal.commit.as_ref() == Some(&pull.head)
    {
        describe(desk, pull, &proposal)?;
        notes.put(unfinished, &key, ANSWERED, &pushed(&pull.head))?;
        return Ok(None);
    }
    let working = format!("Working on the review by {people}.");
    let comment = notes.put(unfinished, &key, pull.head.as_str(), &working)?;
    let result = revise(desk, pull, wishes, command);
    interrupt::check()?;
    let text = match &result {
        Ok(Worked {
            commit: Some(head),
            proof,
            ..
        }) => {
            let proposal = proposal(desk, pull)?.context("the ledger has lost the revision")?;
            describe(desk, pull, &proposal)?;
            if let Some(proof) = proof {
                gate::after_push(desk, pull, proof);
            }
            pushed(head)
        }
        Ok(worked) => format!("{}\n\n{AGAIN}", worked.description.trim()),
        Err(error) => {
            let error = quote::block(&format!("{error:#}"));
            format!("**I could not revise this.**\n\n{error}\n\n{AGAIN}")
        }
    };
    notes.put(Some(comment), &key, ANSWERED, &text)?;
    result.map(Some)
}

/// Revises the forge's head of the branch, and pushes the new commit if there is one.
fn revise(desk: &Desk, pull: &Pull, wishes: &[Wish], command: &TestCommand) -> Result<Worked> {
    let texts = wishes.iter().map(|wish| wish.text.trim());
    let asked = texts.filter(|text| !text.is_empty()).join("\n\n");
    if asked.is_empty() {
        bail!(Refusal::new("the review does not say what should change"));
    }
    catch_up(desk, pull)?;
    let branch = &pull.branch;
    let worked = work::revise(&desk.project, branch, &asked, command)?;
    if let Some(head) = &worked.commit {
        ensure!(
            desk.push(branch, head, Some(&pull.head))?,
            "someone pushed to {branch} meanwhile, and their commits are kept"
        );
    }
    Ok(worked)
}

/// Brings the local branch to the pull request's head, unless that would lose a commit or move the checkout.
fn catch_up(desk: &Desk, pull: &Pull) -> Result<()> {
    let (repo, branch, head) = (&desk.project.repo, &pull.branch, &pull.head);
    desk.fetch_head(pull)?;
    repo.deepened_merge_base(&desk.project.base.commit, head)?;
    let local = repo.branch(branch)?;
    let is_behind = match &local {
        Some(local) if local == head => return Ok(()),
        Some(local) => repo.is_ancestor(local, head)?,
        None => true,
    };
    let is_free = repo.current_branch()?.as_ref() != Some(branch);
    ensure!(
        is_behind
            && is_free
            && repo.swap_ref(&format!("refs/heads/{branch}"), head, local.as_ref())?,
        "{branch} here differs from the pull request's head, {}: pull or push it first",
        head.short()
    );
    Ok(())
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
        draft: outcome == Outcome::Draft.name(),
        closes,
    };
    desk.forge.edit_pull(pull.number, &desk.pull_text(&offer))
}
