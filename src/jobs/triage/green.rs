//! The ledger's record of green runs, which a later failure is compared with.

use std::collections::HashSet;

use anyhow::Result;

use crate::git::{Oid, Repo};
use crate::jobs::Project;
use crate::ledger::{Action, Entry, Ledger};
use crate::policy::TestCommand;

/// How many green runs, and how many commits, are looked at.
const RECENT: usize = 1000;

pub fn record_green(project: &Project, command: &TestCommand, commit: &Oid) -> Result<()> {
    let detail = format!("{command} passed on {}", commit.short());
    let command = command.to_string();
    let entry = Entry {
        branch: project.repo.current_branch()?,
        ..Entry::new(Action::GreenRun { command }, detail).commit(commit)
    };
    project
        .ledger()?
        .record(&project.config.agent_identity()?, entry)
}

/// The newest commit in the history of `commit` on which the same command passed.
pub(super) fn nearest(
    repo: &Repo,
    ledger: &Ledger,
    commit: &Oid,
    command: &TestCommand,
) -> Result<Option<Oid>> {
    let wanted = Action::GreenRun {
        command: command.to_string(),
    };
    let runs = ledger
        .green_runs(RECENT)?
        .into_iter()
        .filter(|run| run.action == wanted);
    let green: HashSet<Oid> = runs.filter_map(|run| run.commit).collect();
    if green.is_empty() {
        return Ok(None);
    }
    let history = repo.log(&[
        "--date-order",
        &format!("--max-count={RECENT}"),
        commit.as_str(),
    ])?;
    Ok(history
        .into_iter()
        .map(|commit| commit.id)
        .find(|id| green.contains(id)))
}
