//! One failure in a real repository: what each trial says about it.

use std::time::Duration;

use anyhow::Result;

use super::case::Case;
use super::chance;
use super::experiments::{Experiments, Run, Way};
use super::history::History;
use super::subject::{Line, Reading, Subject};
use crate::git::{Oid, Repo};
use crate::pattern;
use crate::trial::{Lab, TestId, TestResult, TestStatus, runner};

const QUICK: Duration = Duration::from_secs(2);

/// What failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// One of the watched tests, by its index.
    Test(usize),
    /// The command, with no test to name.
    Command,
}

pub struct Probe<'a> {
    pub repo: &'a Repo,
    pub experiments: Experiments<'a>,
    pub history: History<'a>,
    pub head: Oid,
    pub target: Target,
    pub way: Way,
    /// Whether the ledger knows the target as a flake.
    pub has_flaked: bool,
}

impl<'a> Probe<'a> {
    pub fn new(case: &'a Case<'a>, lab: &'a Lab) -> Self {
        Self {
            repo: case.repo,
            experiments: Experiments::new(case, lab),
            history: History::new(case.repo, case.commit),
            head: case.commit.clone(),
            target: Target::Command,
            way: Way::WHOLE,
            has_flaked: false,
        }
    }

    pub fn aim(&mut self, target: Target, way: Way) {
        (self.target, self.way) = (target, way);
    }

    pub fn test(&self) -> Option<&TestId> {
        self.test_of(self.target)
    }

    pub fn test_of(&self, target: Target) -> Option<&TestId> {
        match target {
            Target::Test(index) => self.experiments.watched.get(index),
            Target::Command => None,
        }
    }

    /// The runs that were made in this probe's way, and so can be compared.
    pub fn comparable(&self) -> impl Iterator<Item = &Run> {
        self.experiments.runs.iter().filter(|run| {
            run.sandboxed == self.way.sandboxed
                && match self.target {
                    Target::Test(index) if self.way.narrow => index < run.asked,
                    _ => !run.narrowed,
                }
        })
    }

    pub fn runs_of<'s>(&'s self, tree: &'s Oid) -> impl Iterator<Item = &'s Run> {
        self.comparable().filter(move |run| run.tree == *tree)
    }

    /// The first run in which the head showed the failure.
    pub fn specimen(&self) -> Option<&Run> {
        self.runs_of(&self.head).find(|run| match self.test() {
            Some(_) => self.status(run).is_some_and(|status| status.is_failure()),
            None => !run.passed,
        })
    }

    /// Whether the target was really exercised on this tree, and not missing or skipped.
    pub fn exercised(&self, tree: &Oid) -> bool {
        self.test().is_none()
            || self.runs_of(tree).any(|run| match self.status(run) {
                Some(status) => status == TestStatus::Passed || status.is_failure(),
                None => !run.lists_passes && !run.narrowed && !self.predates_test(tree),
            })
    }

    /// Whether the target's name is in the head's files and not in this tree's. Where a runner lists
    /// failures only, nothing else tells a test that passed from one that is not yet written.
    fn predates_test(&self, tree: &Oid) -> bool {
        let last_word = pattern!(r"(\w+)(?:\[.*)?$");
        let Some(word) = self.test().and_then(|id| last_word.captures(&id.name)) else {
            return false;
        };
        let has = |tree| {
            let files = self.repo.files_containing(tree, &[&word[1]]);
            files.map(|files| !files.is_empty()).ok()
        };
        *tree != self.head && has(tree) == Some(false) && has(&self.head) == Some(true)
    }

    /// What the target said on the head, each time that it failed.
    pub fn messages(&self) -> impl Iterator<Item = &str> {
        let own = |result: &&TestResult| self.test().is_some_and(|id| id.selects(&result.id));
        let results = self
            .runs_of(&self.head)
            .filter_map(move |run| run.failures().find(own));
        results.map(|result| result.message.as_str())
    }

    pub fn reading(&self, run: &Run) -> Reading {
        let specimen = self.specimen();
        let same_way = || {
            let alike = |head: &Run| {
                head.hung == run.hung && (run.hung || head.fingerprint.matches(&run.fingerprint))
            };
            if run.tree == self.head || specimen.is_none_or(alike) {
                Reading::Fail
            } else {
                Reading::Unclear
            }
        };
        let Some(test) = self.test() else {
            return if run.passed {
                Reading::Pass
            } else {
                same_way()
            };
        };
        let on_head = specimen.and_then(|head| self.status(head));
        match self.status(run) {
            // The target is a file that did not load, and here it does.
            Some(TestStatus::Failed) if test.name.is_empty() && run.tree != self.head => {
                Reading::Pass
            }
            Some(TestStatus::Failed) => Reading::Fail,
            Some(TestStatus::Errored) if test.name.is_empty() => same_way(),
            Some(TestStatus::Errored) if on_head == Some(TestStatus::Errored) => Reading::Fail,
            Some(TestStatus::Errored) => Reading::Unclear,
            Some(_) => Reading::Pass,
            None if run.passed || self.only_watched_fail(run) => Reading::Pass,
            None => Reading::Unclear,
        }
    }

    fn status(&self, run: &Run) -> Option<TestStatus> {
        runner::status_of(&run.tests, self.test()?)
    }

    /// Whether failures that are examined on their own are all that made the run red.
    fn only_watched_fail(&self, run: &Run) -> bool {
        !run.hung
            && run.failures().next().is_some()
            && run.failures().all(|test| self.experiments.watches(test))
    }
}

impl Subject for Probe<'_> {
    type Commit = Oid;

    fn run(&mut self, tree: &Oid) -> Result<Reading> {
        self.experiments.run(tree, self.way)?;
        let newest = self.runs_of(tree).last();
        Ok(newest.map_or(Reading::Unclear, |run| self.reading(run)))
    }

    fn readings(&self, tree: &Oid) -> Vec<Reading> {
        self.runs_of(tree).map(|run| self.reading(run)).collect()
    }

    fn line(&mut self, tip: &Oid, floor: Option<&Oid>) -> Result<Line<Oid>> {
        self.history.line(tip, floor)
    }

    fn merged_in(&mut self, commit: &Oid) -> Result<Vec<Oid>> {
        self.history.merged_in(commit)
    }

    fn smells_of_chance(&mut self, good: &Oid, bad: &Oid) -> Result<bool> {
        if self.specimen().is_some_and(|run| run.hung) {
            return Ok(false);
        }
        Ok(self.has_flaked
            || chance::in_messages(self.messages())
            || chance::in_change(self.repo, good, bad)?)
    }

    fn is_quick(&self) -> bool {
        self.comparable().any(|run| run.duration < QUICK)
    }

    fn patient(&self) -> bool {
        self.experiments.patient()
    }
}
