//! The scheduled run: everything that changed of late, and the issues that are on offer.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::desk::Desk;
use super::handled::Journal;
use super::request::{OFFERED, Offers};
use super::{Occasion, attend, build, outcome, ticket};
use crate::forge::{Issue, IssueFilter, Pull, PullFilter};
use crate::ledger::Budget;

/// With less than this left, a ticket would be taken only to be given back.
const TOKENS_TO_START: u64 = 8_000;

/// Merges and reverts come first, as they decide the level at which the rest is done.
pub(super) fn poll(desk: &Desk, journal: &mut Journal) -> Result<()> {
    let days = i64::from(desk.project.config.forge.poll_days);
    let since = Timestamp::now() - SignedDuration::from_hours(24 * days);
    let recent = |filter| -> Result<Vec<Pull>> {
        desk.forge
            .pulls(filter)
            .take_while(|pull| pull.as_ref().map_or(true, |pull| pull.updated >= since))
            .collect()
    };

    let changes = desk.project.ledger()?.changes()?;
    for pull in recent(PullFilter::Closed)?.iter().rev() {
        journal.note(outcome::record_among(desk, &changes, pull))?;
    }
    journal.note(outcome::notice_reverts(desk).map(|()| None))?;

    journal.note(build::on_base(desk))?;
    for pull in recent(PullFilter::Open)? {
        journal.note(build::on_pull(desk, &pull))?;
        attend(desk, pull, Occasion::Poll, journal)?;
    }

    for issue in oldest_first(desk, IssueFilter::UpdatedSince(since))? {
        journal.note(ticket::on_poll(desk, &issue, Offers::Left))?;
    }
    for issue in oldest_first(desk, IssueFilter::Labelled(OFFERED))? {
        // Asked anew for each, since the last one may have cost the level or the budget.
        if !may_take_offers(desk)? {
            break;
        }
        journal.note(ticket::on_poll(desk, &issue, Offers::Taken))?;
    }
    Ok(())
}

fn oldest_first(desk: &Desk, filter: IssueFilter) -> Result<Vec<Issue>> {
    let mut issues = desk.forge.issues(filter)?;
    issues.sort_by_key(|issue| issue.number);
    Ok(issues)
}

fn may_take_offers(desk: &Desk) -> Result<bool> {
    let (ledger, config) = (desk.project.ledger()?, &desk.project.config);
    let agent = config.agent_identity()?;
    let standing = ledger.standing(&agent)?;
    if !standing.takes_unassigned() {
        log::info!(
            "Leaving `{OFFERED}` issues alone at autonomy level {}",
            standing.level
        );
        return Ok(false);
    }
    let enough = Budget::new(&ledger, config, &agent).remaining()? >= TOKENS_TO_START;
    if !enough {
        log::warn!(
            "`{OFFERED}` issues wait until the budget has {TOKENS_TO_START} tokens left: see `deputy budget`"
        );
    }
    Ok(enough)
}
