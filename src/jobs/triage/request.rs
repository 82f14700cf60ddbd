//! What a triage is asked to do.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::git::Oid;
use crate::jobs::Project;
use crate::policy::{Scope, TestCommand};
use crate::trial::Origin;
use crate::verdict::RedLog;

pub struct Request {
    pub log: RedLog,
    /// The commit that failed. Without it, the one that the log names, else HEAD.
    pub commit: Option<Oid>,
    /// The branch that failed, for the ledger. Without it, the current one.
    pub branch: Option<String>,
    /// Files that were changed in the checkout, and so may have had a part in the failure.
    pub uncommitted: Vec<String>,
    /// A revision. Without it, the ledger's last green run, else the merge base.
    pub last_green: Option<String>,
    /// The step that failed. Without it, nothing is run.
    pub command: Option<TestCommand>,
    /// Whether `command` is surely that step. If not, that it passes here makes no flake.
    pub is_the_step: bool,
    /// Overrides the policy's autofix scope.
    pub scope: Option<Scope>,
    /// Overrides the policy's time limit for the experiments.
    pub time_limit: Option<Duration>,
    /// Whose code the commit is. The agent's unmerged commits are untrusted whatever this says.
    pub origin: Origin,
    /// Whether to look for a fix.
    pub fix: bool,
    /// What the caller has to say about the limits of this triage.
    pub notes: Vec<String>,
}

impl Request {
    /// A verdict on the log alone.
    pub fn new(log: RedLog) -> Self {
        Self {
            log,
            commit: None,
            branch: None,
            uncommitted: Vec::new(),
            last_green: None,
            command: None,
            is_the_step: false,
            scope: None,
            time_limit: None,
            origin: Origin::Team,
            fix: true,
            notes: Vec::new(),
        }
    }

    /// Lets the triage run `given`, or else the test command. Unless a commit was named, the checkout's
    /// changes are suspects too, but for the files that hold the `logs`.
    pub fn allow_trials(
        &mut self,
        project: &Project,
        given: &[String],
        logs: &[PathBuf],
    ) -> Result<()> {
        self.is_the_step = !given.is_empty();
        match project.test_command(given) {
            Ok(command) => self.command = Some(command),
            Err(error) => self.notes.push(format!("Nothing was run: {error:#}.")),
        }
        if self.commit.is_none() {
            let logs = logs
                .iter()
                .flat_map(|path| path.canonicalize())
                .collect_vec();
            self.uncommitted = project.repo.uncommitted()?;
            self.uncommitted
                .retain(|path| !logs.contains(&project.repo.root().join(path)));
        }
        Ok(())
    }
}
