//! Answers a request on an issue, once: with a pull request, or with why there is none.

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::delivery::{Delivery, deliver, read_ticket, refuse};
use super::desk::Desk;
use super::handled::Handled;
use super::notes::Notes;
use super::publish::Unopened;
use super::request::{self, Request};
use crate::forge::{Account, Issue, Thread};
use crate::jobs::work::Outcome;
use crate::refusal::Refusal;
use crate::{interrupt, quote};

const FLOW: &str = "work";
const STARTED: &str = "started";
const FAILED: &str = "failed";
const ANSWERED: &str = "answered";
const ASK_AGAIN: &str = "comment `/deputy work`";

/// `seen` is the issue as it read when `sender` acted, and that text is the ticket.
pub(super) fn on_event(desk: &Desk, seen: &Issue, sender: &Account) -> Result<Option<Handled>> {
    let now = desk.forge.issue(seen.number)?;
    let notes = Notes::read(desk, Thread::Issue(seen.number), FLOW)?;
    let requests = request::requests(desk, &now, &notes.comments, false)?;
    let Some(request) = request::behind_event(requests, seen, sender).filter(|_| now.open) else {
        return Ok(None);
    };
    if !request::counts(desk, Thread::Issue(seen.number), &request.by)? {
        return Ok(Some(handled(
            desk,
            seen,
            "ignored",
            format!("{} is not a person with write access", sender.login),
        )));
    }
    let reply = notes
        .all()
        .rfind(|(sheet, note)| sheet.created >= request.at && note.key == fingerprint(seen));
    match reply.map(|(sheet, note)| (sheet.id, note.state == ANSWERED)) {
        Some((_, true)) => Ok(None),
        unfinished => answer(desk, seen, &request, notes, unfinished.map(|(id, _)| id)).map(Some),
    }
}

/// Answers the latest request that counts, if nothing has yet.
pub(super) fn on_poll(desk: &Desk, issue: &Issue, take_offers: bool) -> Result<Option<Handled>> {
    let thread = Thread::Issue(issue.number);
    let mut notes = Notes::read(desk, thread, FLOW)?;
    let mut requests = request::requests(desk, issue, &notes.comments, take_offers)?;
    let request = loop {
        match requests.pop() {
            Some(request) if request::counts(desk, thread, &request.by)? => break request,
            Some(_) => {}
            None => return Ok(None),
        }
    };
    let reply = notes.all().rfind(|(sheet, _)| sheet.created >= request.at);
    if reply.is_some_and(|(sheet, note)| note.state != STARTED || notes.may_be_in_hand(sheet)) {
        return Ok(None);
    }
    let (unfinished, pinned) = reply
        .map(|(sheet, note)| (sheet.id, note.key.clone()))
        .unzip();
    // Only its author and those who can write are able to edit an issue.
    let is_trusted = pinned == Some(fingerprint(issue))
        || desk.can_write(&issue.author)?
        || !desk.forge.edited_since(issue, request.at)?;
    if is_trusted {
        return answer(desk, issue, &request, notes, unfinished).map(Some);
    }
    let reason =
        "the issue may have changed since work was asked for, and its author has no write access";
    refuse(desk, issue, reason)?;
    let text =
        format!("**I have not started:** {reason}. If it is right as it reads now, {ASK_AGAIN}.");
    notes.put(unfinished, &pinned.unwrap_or_default(), ANSWERED, &text)?;
    Ok(Some(handled(desk, issue, "refused", reason)))
}

/// Acknowledges, works, and replaces the acknowledgement with the result.
fn answer(
    desk: &Desk,
    issue: &Issue,
    request: &Request,
    mut notes: Notes,
    unfinished: Option<u64>,
) -> Result<Handled> {
    let key = fingerprint(issue);
    let working = format!(
        "Working on this for {}, as it reads now. Later edits will not count.",
        quote::code(&request.by.login)
    );
    let comment = Some(notes.put(unfinished, &key, STARTED, &working)?);
    let delivery = read_ticket(desk, issue).and_then(|ticket| {
        deliver(
            desk,
            &ticket,
            Some(issue.number),
            &desk.project.test_command(&[])?,
        )
    });
    interrupt::check()?;
    let (text, outcome, message) = match delivery {
        Ok(Delivery {
            pull: Some(pull),
            worked,
        }) => {
            let name = desk.name(&pull);
            let (outcome, state) = match worked.map(|worked| worked.outcome) {
                Some(Outcome::Ready) => ("ready", "is ready for review, with its proof"),
                Some(_) => (
                    "draft",
                    "is a draft: it is green and within the rules, but not every criterion is proven",
                ),
                None => ("open", "holds the work on this issue"),
            };
            (
                format!("**{name} {state}.** To have it changed, request changes there."),
                outcome.to_owned(),
                format!("{name} {state}"),
            )
        }
        Ok(Delivery { worked, pull: None }) => {
            let worked = worked.context("the ticket was neither worked nor found")?;
            let text = format!(
                "{}\n\nTo try again, {ASK_AGAIN}.",
                worked.description.trim()
            );
            (
                text,
                worked.outcome.name().to_owned(),
                "no pull request was opened".to_owned(),
            )
        }
        Err(refusal) if refusal.is::<Refusal>() => {
            let reason = format!("{refusal:#}");
            let lines: Vec<_> = reason.lines().map(quote::inline).collect();
            (
                format!(
                    "**I cannot take this:** {}.\n\nOnce that is settled, {ASK_AGAIN}.",
                    lines.join(".\n\n")
                ),
                "refused".to_owned(),
                reason,
            )
        }
        Err(error) => {
            // A poll finishes what only lacks its pull request. It must not pay for the work over and over.
            let state = if error.is::<Unopened>() {
                STARTED
            } else {
                FAILED
            };
            let text = format!(
                "**I could not finish this.**\n\n{}\n\nTo try again, {ASK_AGAIN}.",
                quote::block(&format!("{error:#}"))
            );
            notes.put(comment, &key, state, &text)?;
            return Err(error.context(format!("cannot work #{}", issue.number)));
        }
    };
    notes.put(comment, &key, ANSWERED, &text)?;
    Ok(handled(desk, issue, outcome, message))
}

/// Tells one text of an issue from another.
fn fingerprint(issue: &Issue) -> String {
    let text = format!("{}\n{}", issue.title, issue.body.replace('\r', "").trim());
    hex::encode(&Sha256::digest(text)[..12])
}

fn handled(
    desk: &Desk,
    issue: &Issue,
    outcome: impl ToString,
    message: impl Into<String>,
) -> Handled {
    Handled::new(
        FLOW,
        desk.address.mention(Thread::Issue(issue.number)),
        outcome,
        message,
    )
}
