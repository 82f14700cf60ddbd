//! Answers a request on an issue, once: with a pull request, or with why there is none.

use anyhow::Result;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::delivery::{Delivered, Delivery, deliver, read_ticket, refuse};
use super::desk::Desk;
use super::handled::Handled;
use super::notes::{ANSWERED, Notes};
use super::publish::Unopened;
use super::request::{self, Offers, Request};
use crate::forge::{Account, Issue, Pull, Thread};
use crate::refusal::Refusal;
use crate::{interrupt, quote};

const FLOW: &str = "work";
const STARTED: &str = "started";
const FAILED: &str = "failed";
const ASK_AGAIN: &str = "comment `/deputy work`";

/// `seen` is the issue as it read when `sender` acted, and that text is the ticket.
pub(super) fn on_event(desk: &Desk, seen: &Issue, sender: &Account) -> Result<Option<Handled>> {
    let now = desk.forge.issue(seen.number)?;
    let notes = Notes::read(desk, Thread::Issue(seen.number), FLOW)?;
    let requests = request::requests(desk, &now, &notes.comments, Offers::Left)?;
    let Some(request) = request::behind_event(requests, seen, sender).filter(|_| now.open) else {
        return Ok(None);
    };
    if !request::counts(desk, Thread::Issue(seen.number), &request.by)? {
        let why = format!("{} is not a person with write access", sender.login);
        return Ok(Some(handled(desk, seen, "ignored", why)));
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
pub(super) fn on_poll(desk: &Desk, issue: &Issue, offers: Offers) -> Result<Option<Handled>> {
    let thread = Thread::Issue(issue.number);
    let mut notes = Notes::read(desk, thread, FLOW)?;
    let mut requests = request::requests(desk, issue, &notes.comments, offers)?;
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
        let command = desk.project.test_command(&[])?;
        deliver(desk, &ticket, Some(issue.number), &command)
    });
    interrupt::check()?;
    let reply = match delivery {
        Ok(Delivery::Found(pull)) => {
            Reply::about(desk, &pull, "open", "holds the work on this issue")
        }
        Ok(Delivery::Made(made)) => Reply::of_work(desk, &made),
        Err(refusal) if refusal.is::<Refusal>() => Reply::of_refusal(format!("{refusal:#}")),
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
    notes.put(comment, &key, ANSWERED, &reply.comment)?;
    Ok(handled(desk, issue, reply.outcome, reply.message))
}

/// The answer to a request, for the issue and for the run's own output.
struct Reply {
    comment: String,
    outcome: &'static str,
    message: String,
}

impl Reply {
    fn of_work(desk: &Desk, made: &Delivered) -> Self {
        let outcome = made.worked.outcome.name();
        let Some(pull) = &made.pull else {
            let why = made.worked.description.trim();
            return Self {
                comment: format!("{why}\n\nTo try again, {ASK_AGAIN}."),
                outcome,
                message: "no pull request was opened".to_owned(),
            };
        };
        let state = if made.is_ready() {
            "is ready for review, with its proof"
        } else {
            "is a draft: it is green and within the rules, but not every criterion is proven"
        };
        Self::about(desk, pull, outcome, state)
    }

    fn about(desk: &Desk, pull: &Pull, outcome: &'static str, state: &str) -> Self {
        let message = format!("{} {state}", desk.name(pull));
        Self {
            comment: format!("**{message}.** To have it changed, request changes there."),
            outcome,
            message,
        }
    }

    fn of_refusal(reason: String) -> Self {
        let why = reason.lines().map(quote::inline).join(".\n\n");
        Self {
            comment: format!(
                "**I cannot take this:** {why}.\n\nOnce that is settled, {ASK_AGAIN}."
            ),
            outcome: "refused",
            message: reason,
        }
    }
}

/// Tells one text of an issue from another.
fn fingerprint(issue: &Issue) -> String {
    let text = format!("{}\n{}", issue.title, issue.body.replace('\r', "").trim());
    hex::encode(&Sha256::digest(text)[..12])
}

fn handled(desk: &Desk, issue: &Issue, outcome: &str, message: impl Into<String>) -> Handled {
    let name = desk.address.mention(Thread::Issue(issue.number));
    Handled::new(FLOW, name, outcome, message)
}
