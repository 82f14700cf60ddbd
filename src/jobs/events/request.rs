//! Who has asked the agent for work, and whether that counts.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::desk::Desk;
use crate::forge::{Account, Command, Comment, HandoverKind, Issue, Thread};
use crate::ledger::{Action, Entry};

/// The label of issues that the agent may take by itself, at the highest level of autonomy.
pub(super) const OFFERED: &str = "agent-ok";

/// A forge stamps an issue and the entry in its history one after the other.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// Whether the label [`OFFERED`] counts as a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offers {
    Taken,
    Left,
}

pub(super) struct Request {
    pub by: Account,
    pub at: Timestamp,
}

/// The requests that still stand, by anyone, oldest first.
pub(super) fn requests(
    desk: &Desk,
    issue: &Issue,
    comments: &[Comment],
    offers: Offers,
) -> Result<Vec<Request>> {
    let label = &desk.project.config.forge.label;
    let is_assigned = issue
        .assignees
        .iter()
        .any(|assignee| assignee.is(&desk.me.login));
    let is_offered =
        offers == Offers::Taken && issue.has_label(OFFERED) && issue.assignees.is_empty();
    let stands = |kind: &HandoverKind| match kind {
        HandoverKind::Assigned(login) => is_assigned && desk.me.is(login),
        HandoverKind::Labelled(name) if name.eq_ignore_ascii_case(OFFERED) => is_offered,
        HandoverKind::Labelled(name) => name.eq_ignore_ascii_case(label) && issue.has_label(label),
    };
    let commands = comments
        .iter()
        .filter(|comment| Command::parse(&comment.body) == Some(Command::Work));
    let mut requests: Vec<_> = commands
        .map(|comment| Request {
            by: comment.author.clone(),
            at: comment.created,
        })
        .collect();
    if is_assigned || is_offered || issue.has_label(label) {
        let handovers = desk
            .forge
            .handovers(issue.number)?
            .into_iter()
            .filter(|handover| stands(&handover.kind));
        requests.extend(handovers.map(|handover| Request {
            by: handover.by,
            at: handover.at,
        }));
    }
    requests.sort_by_key(|request| request.at);
    Ok(requests)
}

/// The request that caused an event. With none, the event was about something else, and what its
/// sender saw was not put forward as a ticket.
pub(super) fn behind_event(
    requests: Vec<Request>,
    seen: &Issue,
    sender: &Account,
) -> Option<Request> {
    requests
        .into_iter()
        .find(|request| request.by.is(&sender.login) && request.at + CLOCK_SLACK >= seen.updated)
}

/// Whether the request counts. One that does not gets no reply, which would invite more, and one
/// line in the ledger for each account and thread.
pub(super) fn counts(desk: &Desk, thread: Thread, by: &Account) -> Result<bool> {
    if desk.obeys(by)? {
        return Ok(true);
    }
    let detail = format!(
        "ignored a request on {} from {}, who is not a person with write access",
        desk.address.mention(thread),
        by.login
    );
    let ledger = desk.project.ledger()?;
    if ledger.latest(&detail, 1, |_| true)?.is_empty() {
        let mut entry = Entry::new(Action::Refusal, detail);
        if let Thread::Issue(number) = thread {
            entry = entry.ticket(number.to_string());
        }
        desk.record(entry)?;
    }
    Ok(false)
}
