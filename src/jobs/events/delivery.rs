//! Takes a ticket to its one pull request.

use anyhow::{Context, Result, bail, ensure};

use super::desk::Desk;
use super::publish::Offer;
use super::{Occasion, gate};
use crate::forge::{Issue, Pull, PullFilter, PullState, Thread};
use crate::jobs::work::{self, Outcome, Worked};
use crate::ledger::{Action, Entry};
use crate::policy::{TestCommand, Ticket};
use crate::refusal::Refusal;

/// How far a ticket got.
pub struct Delivery {
    /// `None` if the pull request holds an earlier run's work.
    pub worked: Option<Worked>,
    pub pull: Option<Pull>,
}

/// The ticket in the issue that the operator names, as it reads now, and the issue's number.
pub fn issue_ticket(desk: &Desk, name: &str) -> Result<(Ticket, Option<u64>)> {
    let issue = desk.forge.issue(desk.number_in(name, Thread::Issue)?)?;
    if !issue.open {
        bail!(Refusal::new(format!(
            "#{} is closed: reopen it first",
            issue.number
        )));
    }
    Ok((read_ticket(desk, &issue)?, Some(issue.number)))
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

/// Makes sure that the ticket has one pull request, doing only the steps that are still missing.
pub fn deliver(
    desk: &Desk,
    ticket: &Ticket,
    issue: Option<u64>,
    command: &TestCommand,
) -> Result<Delivery> {
    if let Some(pull) = earlier_work(desk, ticket, issue)? {
        return Ok(Delivery {
            worked: None,
            pull: Some(pull),
        });
    }
    ensure_base_is_published(desk)?;
    reserve_names(desk, &ticket.branch())?;
    let worked = work::work(&desk.project, ticket, command)?;
    let (Some(branch), Some(proof)) = (&worked.branch, &worked.proof) else {
        return Ok(Delivery {
            worked: Some(worked),
            pull: None,
        });
    };
    let offer = Offer {
        branch,
        title: &ticket.title,
        description: &worked.description,
        draft: worked.outcome == Outcome::Draft,
        closes: issue,
    };
    if !desk.push(branch, proof.head(), None)? {
        let pull = earlier_work(desk, ticket, issue)?
            .with_context(|| format!("someone else has pushed {branch} meanwhile"))?;
        return Ok(Delivery {
            worked: None,
            pull: Some(pull),
        });
    }
    let pull = desk.propose(&offer, &desk.project.base.name)?;
    gate::after_push(desk, &pull, proof);
    Ok(Delivery {
        worked: Some(worked),
        pull: Some(pull),
    })
}

/// The ticket's open pull request. A branch that was pushed for this very text gets one now.
fn earlier_work(desk: &Desk, ticket: &Ticket, issue: Option<u64>) -> Result<Option<Pull>> {
    let text = desk.project.redactor.redact(&ticket.text);
    let proposals = desk
        .project
        .ledger()?
        .latest(&ticket.id, usize::MAX, |event| {
            event.ticket.as_ref() == Some(&ticket.id)
        })?;
    for event in proposals.iter().rev() {
        let (
            Action::Proposed {
                outcome,
                ticket_text,
                description,
                ..
            },
            Some(branch),
            Some(commit),
        ) = (&event.action, &event.branch, &event.commit)
        else {
            continue;
        };
        // Files need not have numbers of their own, so there the branch must match too.
        if issue.is_none() && !branch.starts_with(&ticket.branch()) {
            continue;
        }
        match desk
            .forge
            .pulls(PullFilter::From(branch))
            .next()
            .transpose()?
        {
            Some(pull) if pull.state == PullState::Open => return Ok(Some(pull)),
            Some(pull) if pull.updated >= event.ts || pull.head == *commit => continue,
            _ => {}
        }
        if *ticket_text == *text && desk.fetch_branch(branch)?.as_ref() == Some(commit) {
            let offer = Offer {
                branch,
                title: &ticket.title,
                description,
                draft: outcome == "draft",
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
    let mut name = first.to_owned();
    for number in 2.. {
        if desk.fetch_branch(&name)?.is_none() {
            break;
        }
        name = format!("{first}-{number}");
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
    let entry = Entry::new(Action::Refusal, reason).ticket(issue.number.to_string());
    desk.project
        .ledger()?
        .record(&desk.project.config.agent_identity()?, entry)
}
