//! Takes a ticket to its one pull request.

use anyhow::{Context, Result, bail, ensure};

use super::desk::Desk;
use super::publish::Offer;
use super::{Occasion, gate};
use crate::forge::{Issue, Pull, PullState, Thread};
use crate::git::Repo;
use crate::jobs::work::{self, Outcome, Worked};
use crate::ledger::{Action, Entry};
use crate::policy::{TestCommand, Ticket};
use crate::refusal::Refusal;

pub enum Delivery {
    /// This pull request holds an earlier run's work.
    Found(Box<Pull>),
    Made(Box<Delivered>),
}

/// This run's work, and its pull request if it has one.
pub struct Delivered {
    pub worked: Worked,
    pub pull: Option<Pull>,
}

impl Delivered {
    pub fn is_ready(&self) -> bool {
        self.worked.outcome == Outcome::Ready
    }
}

/// The ticket in the issue that the operator names, as it reads now, and the issue's number.
pub fn issue_ticket(desk: &Desk, name: &str) -> Result<(Ticket, u64)> {
    let issue = desk.forge.issue(desk.number_in(name, Thread::Issue)?)?;
    if !issue.open {
        bail!(Refusal::new(format!(
            "#{} is closed: reopen it first",
            issue.number
        )));
    }
    Ok((read_ticket(desk, &issue)?, issue.number))
}

/// Makes sure that the ticket has one pull request, doing only the steps that are still missing.
pub fn deliver(
    desk: &Desk,
    ticket: &Ticket,
    issue: Option<u64>,
    command: &TestCommand,
) -> Result<Delivery> {
    if let Some(pull) = earlier_work(desk, ticket, issue)? {
        return Ok(Delivery::Found(Box::new(pull)));
    }
    ensure_base_is_published(desk)?;
    reserve_names(desk, &ticket.branch())?;
    let worked = work::work(&desk.project, ticket, command)?;
    let mut pull = None;
    if let (Some(branch), Some(proof)) = (&worked.branch, &worked.proof) {
        if !desk.push(branch, proof.head(), None)? {
            let rival = earlier_work(desk, ticket, issue)?
                .with_context(|| format!("someone else has pushed {branch} meanwhile"))?;
            return Ok(Delivery::Found(Box::new(rival)));
        }
        let offer = Offer {
            branch,
            title: &ticket.title,
            description: &worked.description,
            draft: worked.outcome == Outcome::Draft,
            closes: issue,
        };
        let opened = pull.insert(desk.propose(&offer, &desk.project.base.name)?);
        gate::after_push(desk, opened, proof);
    }
    Ok(Delivery::Made(Box::new(Delivered { worked, pull })))
}

fn ensure_base_is_published(desk: &Desk) -> Result<()> {
    let (repo, base) = (&desk.project.repo, &desk.project.base);
    let published = desk.fetch_branch(&base.name)?;
    ensure!(
        published.map_or(Ok(false), |head| repo.is_ancestor(&base.commit, &head))?,
        "{} has commits that its branch on {} lacks, and a pull request would publish them: push them first, or use --local",
        base.name,
        desk.address.kind
    );
    Ok(())
}

/// The ticket's open pull request. A branch that was pushed for this very text gets one now.
fn earlier_work(desk: &Desk, ticket: &Ticket, issue: Option<u64>) -> Result<Option<Pull>> {
    let text = desk.project.redactor.redact(&ticket.text);
    let ledger = desk.project.ledger()?;
    let proposals = ledger.latest(&ticket.id, usize::MAX, |event| {
        event.ticket.as_ref() == Some(&ticket.id)
    })?;
    for event in proposals.iter().rev() {
        let Action::Proposed {
            outcome,
            ticket_text,
            description,
            ..
        } = &event.action
        else {
            continue;
        };
        let (Some(branch), Some(commit)) = (&event.branch, &event.commit) else {
            continue;
        };
        // Files need not have numbers of their own, so there the branch must match too.
        if issue.is_none() && !branch.starts_with(&ticket.branch()) {
            continue;
        }
        match desk.last_pull_from(branch)? {
            Some(pull) if pull.state == PullState::Open => return Ok(Some(pull)),
            Some(pull) if pull.updated >= event.ts || pull.head == *commit => continue,
            _ => {}
        }
        if *ticket_text == *text && desk.fetch_branch(branch)?.as_ref() == Some(commit) {
            let offer = Offer {
                branch,
                title: &ticket.title,
                description,
                draft: outcome == Outcome::Draft.name(),
                closes: issue,
            };
            let pull = desk.propose(&offer, &desk.project.base.name)?;
            gate::check(desk, &pull, Occasion::Routine)?;
            return Ok(Some(pull));
        }
    }
    Ok(None)
}

/// Fetches the branches that earlier attempts left on the forge, so that a new one gets a new name.
fn reserve_names(desk: &Desk, first: &str) -> Result<()> {
    for name in Repo::numbered_branches(first) {
        if desk.fetch_branch(&name)?.is_none() {
            break;
        }
    }
    Ok(())
}

pub(super) fn read_ticket(desk: &Desk, issue: &Issue) -> Result<Ticket> {
    let ticket = Ticket::from_issue(issue.number, &issue.title, &issue.body);
    if let Err(lack) = &ticket {
        refuse(desk, issue, &lack.to_string())?;
    }
    ticket
}

pub(super) fn refuse(desk: &Desk, issue: &Issue, reason: &str) -> Result<()> {
    desk.record(Entry::new(Action::Refusal, reason).ticket(issue.number.to_string()))
}
