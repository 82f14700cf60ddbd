//! Tells the ledger, and so the autonomy ladder, what became of the agent's pull requests.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::desk::Desk;
use super::handled::Handled;
use crate::forge::{Account, Pull, PullState};
use crate::jobs::rework::Rework;
use crate::ledger::{Action, Change, Changes, Entry, Ledger};
use crate::pattern;
use crate::policy::Identity;

/// Each revert that names a pull request takes a request to the forge.
const RECENT_REVERTS: u32 = 10;

pub(super) fn record(desk: &Desk, pull: &Pull) -> Result<Option<Handled>> {
    record_among(desk, &desk.project.ledger()?.changes()?, pull)
}

/// Records a merge or a close, once.
pub(super) fn record_among(desk: &Desk, changes: &Changes, pull: &Pull) -> Result<Option<Handled>> {
    let Some(change) = unmerged_change(changes, pull) else {
        return Ok(None);
    };
    if pull.state == PullState::Closed && change.closed.is_some() {
        return Ok(None);
    }
    let name = desk.name(pull);
    let (action, who, detail) = match desk.forge.pull(pull.number)?.state {
        PullState::Open => return Ok(None),
        PullState::Closed => (
            Action::Closed,
            change.agent.clone(),
            format!("{name} was closed without a merge"),
        ),
        PullState::Merged { commit, by } => {
            let merger = identity(desk, by);
            let detail = format!("{name} was merged by {}", merger.name);
            (Action::Merged { merge: commit }, merger, detail)
        }
    };
    let is_merged = matches!(action, Action::Merged { .. });
    let handled = Handled::new("record", name, action.name(), &detail);
    let entry = Entry {
        ticket: change.ticket.clone(),
        ..Entry::new(action, detail)
            .branch(&pull.branch)
            .commit(&pull.head)
    };
    let ledger = desk.project.ledger()?;
    // A force push may have taken the agent's commits away, and the merge counts all the same.
    if is_merged && let Err(error) = notice_rework(desk, &ledger, &who, change, pull) {
        log::warn!("cannot measure the rework of {}: {error:#}", pull.branch);
    }
    ledger.record(&who, entry)?;
    Ok(Some(handled))
}

fn unmerged_change<'a>(changes: &'a Changes, pull: &Pull) -> Option<&'a Change> {
    // A person may have pushed last. A branch's name can be used again, so it counts only second.
    let by_name =
        |change: &&Change| change.branch == pull.branch && change.proposed <= pull.updated;
    let change = changes
        .with_commit(&pull.head)
        .or_else(|| changes.all().iter().rfind(by_name))?;
    (!pull.from_fork && change.branch == pull.branch && change.merged.is_none()).then_some(change)
}

fn identity(desk: &Desk, account: Option<Account>) -> Identity {
    let name = account.map_or("unknown".into(), |account| account.login);
    let host = desk.address.site.rsplit("://").next().unwrap_or_default();
    Identity {
        email: format!("{name}@{host}"),
        name,
    }
}

/// Records what people changed in the agent's files before they merged.
fn notice_rework(
    desk: &Desk,
    ledger: &Ledger,
    who: &Identity,
    change: &Change,
    pull: &Pull,
) -> Result<()> {
    let (first, offered) =
        (change.commits.first().zip(change.commits.last())).context("it has no commit")?;
    if change.commits.contains(&pull.head) {
        return Ok(());
    }
    let repo = &desk.project.repo;
    desk.fetch_head(pull)?;
    desk.fetch_recent_history(&pull.head)?;
    let start = repo.resolve(&format!("{first}^"))?;
    let rework = Rework::measure(repo, &start, offered, &pull.head)?;
    // Bringing the branch up to date with its target is no rework.
    if rework.touches_own_files {
        ledger.record(who, rework.entry.branch(&pull.branch))?;
    }
    Ok(())
}

pub(super) fn notice_reverts(desk: &Desk) -> Result<()> {
    let base = &desk.project.base.commit;
    desk.fetch_recent_history(base)?;
    let ledger = desk.project.ledger()?;
    ledger.notice_reverts(base)?;
    notice_reverted_pulls(desk, &ledger)
}

/// GitLab's Revert button names the merge request and no commit. So does GitHub's description of a
/// revert, which a squash can make the commit's message.
fn notice_reverted_pulls(desk: &Desk, ledger: &Ledger) -> Result<()> {
    let selection = [
        "--grep=^This reverts merge request !",
        "--grep=^Reverts .*#",
        &format!("--max-count={RECENT_REVERTS}"),
    ];
    let changes = ledger.changes()?;
    let reverts = ledger.since_merges(&changes, &desk.project.base.commit, &selection)?;
    let named = pattern!(r"(?m)^(?:This reverts merge request !|Reverts (\S*)#)([0-9]+)");
    let numbers = reverts.iter().filter_map(|revert| {
        let found = named.captures(&revert.message)?;
        let path = found.get(1).map_or("", |path| path.as_str());
        let is_here = path.is_empty() || path.eq_ignore_ascii_case(&desk.address.path);
        Some((
            found[2].parse::<u64>().ok().filter(|_| is_here)?,
            &revert.id,
        ))
    });
    for (number, revert) in numbers.unique_by(|(number, _)| *number) {
        // A commit's message can name anything.
        let Ok(Pull {
            state: PullState::Merged { commit, .. },
            ..
        }) = desk.forge.pull(number)
        else {
            continue;
        };
        let is_sound = |change: &&Change| change.merged.is_some() && change.defect.is_none();
        if let Some(change) = changes.with_commit(&commit).filter(is_sound) {
            ledger.record_revert(change, &commit, revert)?;
        }
    }
    Ok(())
}
