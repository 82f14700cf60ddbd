//! What a verdict is asked about.

use std::time::Duration;

use super::RedLog;
use crate::git::{Oid, Repo};
use crate::policy::{Config, Identity, TestCommand};
use crate::trial::{Origin, TestId};

pub struct Case<'a> {
    pub repo: &'a Repo,
    pub config: &'a Config,
    pub agent: &'a Identity,
    pub log: &'a RedLog,
    pub command: &'a TestCommand,
    /// Whether `command` is known to be the step that failed, and not just the project's tests.
    pub is_the_step: bool,
    pub commit: &'a Oid,
    /// Whether the log is known to come from this commit, with any uncommitted changes.
    pub certain: bool,
    /// A commit on top of `commit` that holds the checkout's uncommitted changes.
    pub uncommitted: Option<Oid>,
    pub baseline: Option<Baseline>,
    /// Where the failing branch left the base branch.
    pub fork: Option<Oid>,
    pub origin: Origin,
    pub time_limit: Duration,
    /// How many earlier verdicts found a test flaky.
    pub earlier_flakes: &'a dyn Fn(&TestId) -> usize,
}

/// The commit that the failing one is compared with.
#[derive(Debug, Clone)]
pub struct Baseline {
    pub commit: Oid,
    /// False for a merge base, which may have been red already.
    pub was_green: bool,
}

impl Case<'_> {
    pub(super) fn allows_control_runs(&self) -> bool {
        self.origin == Origin::Team && self.config.triage.control_runs
    }
}
