//! Puts what was found about each failure together in one verdict.

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::examine::{Examined, Finding};
use super::experiments::{MOST_WATCHED, Way};
use super::from_log::by_signatures;
use super::probe::{Probe, Target};
use super::report::{Class, Failure, Verdict};
use super::wording;
use crate::git::Oid;
use crate::trial::{TestId, runner};

/// Failures with one cause. The first was examined, and the others did as it did in every run.
pub struct Group {
    pub targets: Vec<Target>,
    pub way: Way,
    pub examined: Examined,
}

pub struct Findings<'a> {
    pub case: &'a Case<'a>,
    pub probe: Probe<'a>,
    /// At least one.
    pub groups: Vec<Group>,
    pub unexamined: usize,
    /// Whether only old flakes were found, and the whole command has passed.
    pub can_pass: bool,
}

impl Findings<'_> {
    pub fn verdict(mut self, mut notes: Vec<String>) -> Result<Verdict> {
        let (case, can_pass) = (self.case, self.can_pass);
        let mut failures = Vec::new();
        for group in &self.groups {
            self.probe.aim(group.targets[0], group.way);
            let (probe, examined, tests) = (&self.probe, &group.examined, self.tests(group));
            failures.push(wording::failure(case, probe, examined, tests, can_pass)?);
            notes.extend(wording::notes(case, probe, examined));
        }
        failures.extend(self.unrepeated_step());
        notes.extend(self.limits());
        failures.sort_by_key(|failure| (failure.classification, failure.culprit.is_none()));
        let runs = self
            .probe
            .experiments
            .table(|tree| self.role(tree, &failures));
        let main = failures.remove(0);
        Ok(Verdict {
            retry_recommended: can_pass && main.classification == Class::Flake,
            evidence: case.log.distilled.excerpts.clone(),
            commit: case.commit.clone(),
            uncommitted: self.probe.head != *case.commit,
            runs,
            reproduce: Some(self.command_for(&main)),
            notes: notes.into_iter().unique().collect(),
            provable: self.groups.iter().all(|group| {
                group.way.sandboxed && !matches!(group.examined.finding, Finding::Untested(_))
            }),
            main,
            other_failures: failures,
        })
    }

    /// The step that failed may be one that the command does not repeat, such as an install.
    fn unrepeated_step(&self) -> Option<Failure> {
        let is_flaky = |group: &Group| matches!(group.examined.finding, Finding::Flaky(_));
        let unexplained = self.case.log.failures.is_empty() && self.groups.iter().all(is_flaky);
        let logged = by_signatures(self.case.log);
        (unexplained && logged.classification == Class::Env).then_some(logged)
    }

    /// Notes on what was left out.
    fn limits(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let (left, logged) = (self.unexamined, self.case.log.failures.len());
        if left > 0 && !self.can_pass {
            notes.push(format!("Failing tests that were not examined: {left}."));
        }
        if logged > MOST_WATCHED {
            notes.push(format!(
                "The log has {logged} failing tests, and at most {MOST_WATCHED} are followed."
            ));
        }
        if let Some(why) = &self.probe.history.cut_short {
            notes.push(format!(
                "The clone is shallow and older commits could not be fetched ({why}): check out the whole history."
            ));
        }
        notes
    }

    /// A command that shows the failure: its first test, if that was seen to fail alone.
    fn command_for(&self, failure: &Failure) -> String {
        let ran_alone = |group: &Group| group.way.narrow && self.tests(group) == failure.tests;
        match failure.tests.get(..1) {
            Some(first) if self.groups.iter().any(ran_alone) => {
                runner::rerun(self.case.command, first)
            }
            _ => self.case.command.to_string(),
        }
    }

    fn tests(&self, group: &Group) -> Vec<TestId> {
        let test = |target: &Target| self.probe.test_of(*target).cloned();
        group.targets.iter().filter_map(test).collect()
    }

    /// What a tree was to the triage, for the table of runs.
    fn role(&self, tree: &Oid, failures: &[Failure]) -> String {
        if self.case.uncommitted.as_ref() == Some(tree) {
            return "With the uncommitted changes".to_owned();
        }
        let mut culprits = failures.iter().flat_map(|failure| &failure.culprit);
        let mut cuts = self.groups.iter().flat_map(|it| it.examined.finding.cut());
        let role = match self.case.baseline.as_ref().filter(|at| at.commit == *tree) {
            _ if tree == self.case.commit && self.probe.head != *tree => "Without them",
            _ if tree == self.case.commit => "Failing commit",
            _ if culprits.any(|culprit| culprit.commit == *tree) => "Culprit",
            Some(baseline) if baseline.was_green => "Last green commit",
            Some(_) => "Merge base",
            None if cuts.any(|cut| cut.boundary.good == *tree) => "Before the culprit",
            None if self.probe.experiments.cut_trees.contains(tree) => {
                return "Culprit with hunks taken out".to_owned();
            }
            None => return "Other commits".to_owned(),
        };
        format!("{role} `{}`", tree.short())
    }
}
