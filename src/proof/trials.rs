//! Runs a proof's trials within its allowance: three of the whole suite, and a time for the rest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::Change;
use super::outcomes::names_tests;
use crate::git::Oid;
use crate::trial::{Exit, Lab, Origin, Outcome, TestId, TestStatus, Trial};

const WHOLE_RUNS: usize = 3;
/// A narrowed run may take this many times as long as the suite, and this much more, so that only
/// a test which hangs gets there, even after a cold build.
const PATIENCE: u32 = 10;
const COLD_BUILD: Duration = Duration::from_secs(60);
/// Runners take no longer filters than this.
pub const MAX_NARROWED_TESTS: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Branch,
    Base,
    BaseTests,
    BranchTests,
    Canary,
    Rerun,
    HunkRemoved,
}

impl Purpose {
    fn subject(self) -> &'static str {
        match self {
            Self::Branch => "the suite on the branch",
            Self::Base => "the suite on base",
            Self::BaseTests => "base's tests on the new code",
            Self::BranchTests => "the branch's tests on base's code",
            Self::Canary => "tests that are broken on purpose, to see that it is noticed",
            Self::Rerun => "the new tests again",
            Self::HunkRemoved => "the new tests with one hunk taken out",
        }
    }
}

/// One trial, for the record.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    pub purpose: Purpose,
    pub whole: bool,
    pub passed: bool,
    pub seconds: f64,
}

impl Run {
    fn whole(purpose: Purpose, outcome: &Outcome) -> Self {
        Self {
            purpose,
            whole: true,
            passed: outcome.passed(),
            seconds: outcome.duration.as_secs_f64(),
        }
    }
}

pub struct Trials<'a> {
    lab: &'a Lab,
    change: &'a Change<'a>,
    pub head: Arc<Outcome>,
    /// Whole runs by tree. Often two of a proof's trees are the same.
    known: HashMap<Oid, Arc<Outcome>>,
    /// None until a run has shown it.
    narrows: Option<bool>,
    time_left: Duration,
    pub runs: Vec<Run>,
    /// What was left out, and why.
    pub not_possible: Vec<String>,
}

impl<'a> Trials<'a> {
    /// Runs the suite on the branch.
    pub fn start(lab: &'a Lab, change: &'a Change) -> Result<Self> {
        let claim = &change.claim;
        log::info!("Running the suite on {}", claim.head.short());
        let head = Arc::new(lab.run_cached(&Trial::new(&claim.head, &claim.command))?);
        Ok(Self {
            lab,
            change,
            known: HashMap::from([(change.repo.tree_of(&claim.head)?, head.clone())]),
            narrows: (!names_tests(&head)).then_some(false),
            time_left: Duration::from_secs(change.config.proof.narrowed_seconds),
            runs: vec![Run::whole(Purpose::Branch, &head)],
            not_possible: Vec::new(),
            head,
        })
    }

    /// The suite on base.
    pub fn base(&mut self) -> Result<Option<Arc<Outcome>>> {
        self.whole(&self.change.claim.base, Purpose::Base)
    }

    /// Whether base's run would cost time and show nothing, if the tests are unchanged. So it is
    /// for an autofix, whose base is known to be red, when every test passes and none is skipped.
    pub fn can_spare_base(&self) -> bool {
        let claim = &self.change.claim;
        let on_base = Trial::new(&claim.base, &claim.command);
        claim.scope.is_some()
            && names_tests(&self.head)
            && self
                .head
                .tests
                .iter()
                .all(|it| it.status == TestStatus::Passed)
            && self.lab.cached(&on_base).is_none()
    }

    /// Only the wanted tests on base, if the command is known to allow that.
    pub fn some_on_base(&mut self, wanted: &[TestId]) -> Result<Option<Arc<Outcome>>> {
        match self.narrows == Some(true) && (1..=MAX_NARROWED_TESTS).contains(&wanted.len()) {
            true => self.narrowed(&self.change.claim.base, wanted, Purpose::Base),
            false => Ok(None),
        }
    }

    /// The whole suite, unless its runs are used up.
    pub fn whole(&mut self, tree: &Oid, purpose: Purpose) -> Result<Option<Arc<Outcome>>> {
        let key = self.change.repo.tree_of(tree)?;
        if let Some(known) = self.known.get(&key) {
            return Ok(Some(known.clone()));
        }
        if !self.has_whole_run() {
            // With no test to name, base's run has nothing to add to the three that were made.
            if purpose == Purpose::Base && !names_tests(&self.head) {
                return Ok(None);
            }
            return Ok(self.leave_out(purpose, "a proof runs the whole suite at most three times"));
        }
        let claim = &self.change.claim;
        let is_base = key == self.change.repo.tree_of(&claim.base)?;
        let (tree, purpose) = if is_base {
            (&claim.base, Purpose::Base)
        } else {
            (tree, purpose)
        };
        // The red commit under an autofix may be anyone's.
        let origin = if is_base && claim.scope.is_none() {
            Origin::Team
        } else {
            Origin::Untrusted
        };
        log::info!("Running {}", purpose.subject());
        let trial = Trial::new(tree, &claim.command).origin(origin);
        let outcome = Arc::new(self.lab.run_cached(&trial)?);
        self.runs.push(Run::whole(purpose, &outcome));
        self.known.insert(key, outcome.clone());
        Ok(Some(outcome))
    }

    /// At least the wanted tests: by narrowing where the command allows it, else by a whole run.
    pub fn some(
        &mut self,
        tree: &Oid,
        wanted: &[TestId],
        purpose: Purpose,
    ) -> Result<Option<Arc<Outcome>>> {
        let may_narrow = self.narrows.unwrap_or(self.has_whole_run());
        let is_base = *tree == self.change.repo.tree_of(&self.change.claim.base)?;
        let is_known = self.known.contains_key(tree);
        if !may_narrow || is_base || is_known || wanted.len() > MAX_NARROWED_TESTS {
            return self.whole(tree, purpose);
        }
        self.narrowed(tree, wanted, purpose)
    }

    fn narrowed(
        &mut self,
        tree: &Oid,
        wanted: &[TestId],
        purpose: Purpose,
    ) -> Result<Option<Arc<Outcome>>> {
        if self.time_left.is_zero() {
            return Ok(self.leave_out(purpose, "`proof.narrowed_seconds` is used up"));
        }
        log::info!("Running {}", purpose.subject());
        let patience = self.head.duration * PATIENCE + COLD_BUILD;
        let trial = Trial::new(tree, &self.change.claim.command)
            .only(wanted.to_vec())
            .timeout(patience.min(self.time_left));
        let outcome = Arc::new(match purpose {
            Purpose::Rerun => self.lab.run(&trial)?,
            _ => self.lab.run_cached(&trial)?,
        });
        let ran_out = outcome.exit == Exit::TimedOut && self.time_left < patience;
        self.time_left = self.time_left.saturating_sub(outcome.duration);
        // A run that ends before its first test shows nothing about narrowing.
        let whole = !outcome.narrowed && names_tests(&outcome);
        if whole || outcome.narrowed {
            self.narrows = Some(outcome.narrowed);
        }
        self.runs.push(Run {
            whole,
            ..Run::whole(purpose, &outcome)
        });
        if ran_out {
            return Ok(self.leave_out(purpose, "its time ran out"));
        }
        if whole {
            self.known.insert(tree.clone(), outcome.clone());
        }
        Ok(Some(outcome))
    }

    /// Whether a run has shown that the command can be narrowed, or that it cannot.
    pub fn knows_narrowing(&self) -> bool {
        self.narrows.is_some()
    }

    /// Cuts the time that is left for narrowed runs.
    pub fn limit(&mut self, time: Duration) {
        self.time_left = self.time_left.min(time);
    }

    /// Whether another narrowed run is likely to end in time.
    pub fn has_time_to_narrow(&self) -> bool {
        let last = self.runs.iter().rfind(|run| !run.whole);
        self.narrows == Some(true)
            && last.is_some_and(|run| run.seconds < self.time_left.as_secs_f64())
    }

    fn has_whole_run(&self) -> bool {
        self.runs.iter().filter(|run| run.whole).count() < WHOLE_RUNS
    }

    fn leave_out(&mut self, purpose: Purpose, reason: &str) -> Option<Arc<Outcome>> {
        self.not_possible
            .push(format!("Running {}: {reason}.", purpose.subject()));
        None
    }
}
