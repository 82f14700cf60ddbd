//! Tells the ledger, and so the autonomy ladder, what became of the agent's pull requests.

use anyhow::Result;

use super::desk::{Desk, REMOTE};
use super::handled::Handled;
use crate::forge::{Pull, PullState};
use crate::ledger::{Action, Change, Changes, Entry};
use crate::policy::Identity;

/// How far back a shallow clone looks for reverts. Each push and each poll looks again.
const RECENT_COMMITS: u32 = 200;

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
    let handled = Handled::new("record", name, action.name(), &detail);
    let mut entry = Entry::new(action, detail)
        .branch(&pull.branch)
        .commit(&pull.head);
    if let Some(ticket) = &change.ticket {
        entry = entry.ticket(ticket);
    }
    desk.project.ledger()?.record(&who, entry)?;
    Ok(Some(handled))
}

pub(super) fn notice_reverts(desk: &Desk) -> Result<()> {
    let (repo, base) = (&desk.project.repo, &desk.project.base.commit);
    if repo.is_shallow() {
        repo.deepen(REMOTE, base, RECENT_COMMITS)?;
    }
    desk.project.ledger()?.notice_reverts(base)
}
