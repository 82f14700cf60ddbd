//! Tells the ledger, and so the autonomy ladder, what became of the agent's pull requests.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::desk::{Desk, REMOTE};
use super::handled::Handled;
use crate::forge::{Pull, PullState};
use crate::jobs::submission::record_rework;
use crate::ledger::{Action, Change, Changes, Entry, Ledger};
use crate::pattern;
use crate::policy::Identity;

/// How far back a shallow clone looks for reverts. Each push and each poll looks again.
const RECENT_COMMITS: u32 = 200;
/// Each revert that names a pull request takes a request to the forge.
const RECENT_REVERTS: u32 = 10;

pub(super) fn record(desk: &Desk, pull: &Pull) -> Result<Option<Handled>> {
    record_among(desk, &desk.project.ledger()?.changes()?, pull)
}

/// Records a merge or a close, once.
pub(super) fn record_among(desk: &Desk, changes: &Changes, pull: &Pull) -> Result<Option<Handled>> {
    // A person may have pushed last. A branch's name can be used again, so it counts only second.
    let by_name =
        |change: &&Change| change.branch == pull.branch && change.proposed <= pull.updated;
    let change = changes
        .with_commit(&pull.head)
        .or_else(|| changes.all().iter().rfind(by_name));
    let Some(change) = change.filter(|change| {
        !pull.from_fork && change.branch == pull.branch && change.merged.is_none()
    }) else {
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
            let login = by.map_or("unknown".into(), |by| by.login);
            let host = desk.address.site.rsplit("://").next().unwrap_or_default();
            let detail = format!("{name} was merged by {login}");
            (
                Action::Merged { merge: commit },
                Identity {
                    email: format!("{login}@{host}"),
                    name: login,
                },
                detail,
            )
        }
    };
    let is_merged = matches!(action, Action::Merged { .. });
    let handled = Handled::new("record", name, action.name(), &detail);
    let mut entry = Entry::new(action, detail)
        .branch(&pull.branch)
        .commit(&pull.head);
    if let Some(ticket) = &change.ticket {
        entry = entry.ticket(ticket);
    }
    let ledger = desk.project.ledger()?;
    // A force push may have taken the agent's commits away, and the merge counts all the same.
    if is_merged && let Err(error) = notice_rework(desk, &ledger, &who, change, pull) {
        log::warn!("cannot measure the rework of {}: {error:#}", pull.branch);
    }
    ledger.record(&who, entry)?;
    Ok(Some(handled))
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
    if repo.is_shallow() {
        repo.deepen(REMOTE, &pull.head, RECENT_COMMITS)?;
    }
    let start = repo.resolve(&format!("{first}^"))?;
    let own = repo.changed_files(&start, offered)?;
    let later = repo.changed_files(offered, &pull.head)?;
    // Bringing the branch up to date with its target is no rework.
    if later
        .iter()
        .any(|file| own.iter().any(|mine| mine.path() == file.path()))
    {
        record_rework(
            &desk.project,
            ledger,
            who,
            &pull.branch,
            &start,
            offered,
            &pull.head,
        )?;
    }
    Ok(())
}

pub(super) fn notice_reverts(desk: &Desk) -> Result<()> {
    let (repo, base) = (&desk.project.repo, &desk.project.base.commit);
    if repo.is_shallow() {
        repo.deepen(REMOTE, base, RECENT_COMMITS)?;
    }
    let ledger = desk.project.ledger()?;
    ledger.notice_reverts(base)?;
    notice_reverted_pulls(desk, &ledger)
}

/// GitLab's Revert button names the merge request and no commit. So does GitHub's description of a
/// revert, which a squash can make the commit's message.
fn notice_reverted_pulls(desk: &Desk, ledger: &Ledger) -> Result<()> {
    let reverts = desk.project.repo.log(&[
        "--grep=^This reverts merge request !",
        "--grep=^Reverts .*#",
        &format!("--max-count={RECENT_REVERTS}"),
        desk.project.base.commit.as_str(),
    ])?;
    if reverts.is_empty() {
        return Ok(());
    }
    let changes = ledger.changes()?;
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
            let detail = format!("{} was reverted by {}", change.branch, revert.short());
            let entry = Entry::new(Action::Defect, detail)
                .branch(&change.branch)
                .commit(&commit);
            ledger.record(&change.agent, entry)?;
        }
    }
    Ok(())
}
