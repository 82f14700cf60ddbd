//! Takes the failures of a build one by one, and groups those that have one cause.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::examine::{Finding, examine};
use super::experiments::{MOST_WATCHED, Way};
use super::probe::{Probe, Target};
use super::red_log::may_be_outside;
use super::report::Verdict;
use super::subject::{Reading, Subject};
use super::summing_up::{Findings, Group};
use super::suspicion::own_causes;
use crate::interrupt;
use crate::trial::{Lab, TestResult};

const MOST_CAUSES: usize = 6;
/// Runs in which the whole command must pass once, for a retry to be worth it.
const TRIES_FOR_GREEN: usize = 24;
/// Where a hang is suspected, a run may take this many times as long as before the change, and the
/// margin besides.
const SLOWDOWN: u32 = 4;
const MARGIN: Duration = Duration::from_secs(10);

/// Decides by experiment. An error means that no experiment could be started.
pub fn judge(case: &Case, lab: &Lab) -> Result<Verdict> {
    let mut judge = Judge {
        case,
        probe: Probe::new(case, lab),
        pending: VecDeque::new(),
        groups: Vec::new(),
        notes: Vec::new(),
    };
    judge.watch(&case.log.failures);
    if case.log.suggests_a_hang() {
        judge.shorten_leash()?;
    }
    judge.choose_tree()?;
    if judge.pending.is_empty() {
        judge.queue_what_fails()?;
    }
    judge.examine_pending()?;
    let can_pass = judge.only_flakes() && judge.whole_command_passes()?;
    let findings = Findings {
        case,
        probe: judge.probe,
        groups: judge.groups,
        unexamined: judge.pending.len(),
        can_pass,
    };
    findings.verdict(judge.notes)
}

struct Judge<'a> {
    case: &'a Case<'a>,

    probe: Probe<'a>,
    pending: VecDeque<Target>,
    groups: Vec<Group>,
    notes: Vec<String>,
}

impl Judge<'_> {
    fn watch(&mut self, failures: &[TestResult]) {
        let experiments = &mut self.probe.experiments;
        for test in failures {
            let index = experiments.watched.len();
            if index < MOST_WATCHED && !experiments.watches(test) {
                self.pending.push_back(Target::Test(index));
                experiments.watched.push(test.id.clone());
            }
        }
    }

    /// Times the command before the change, so that each run of a hang costs seconds.
    fn shorten_leash(&mut self) -> Result<()> {
        let before = match &self.case.baseline {
            Some(baseline) => Some(baseline.commit.clone()),
            None => self.probe.parent(self.case.commit)?,
        };
        let experiments = &mut self.probe.experiments;
        let usual = experiments.leash;
        if let Some(before) = before {
            experiments.leash = usual.min(self.case.time_limit / SLOWDOWN);
            let run = experiments.run(&before, Way::WHOLE)?;
            if !run.hung {
                experiments.leash = usual.min(run.duration * SLOWDOWN + MARGIN);
            }
        }
        Ok(())
    }

    /// Judges the commit if it has the failure, and else the uncommitted changes on top of it.
    fn choose_tree(&mut self) -> Result<()> {
        let Some(snapshot) = &self.case.uncommitted else {
            return Ok(());
        };
        let target = self.pending.front().copied().unwrap_or(Target::Command);
        let narrow = target != Target::Command;
        self.probe.aim(
            target,
            Way {
                narrow,
                ..Way::WHOLE
            },
        );
        if self.probe.read(self.case.commit)? == Reading::Fail {
            let note = "The checkout has uncommitted changes. The commit fails without them, so it was judged alone.";
            self.notes.push(note.to_owned());
            return Ok(());
        }
        self.probe.head = snapshot.clone();
        if !self.case.certain && self.probe.read(snapshot)? != Reading::Fail {
            self.probe.head = self.case.commit.clone();
        }
        Ok(())
    }

    /// Queues the tests that a run of the whole command shows failing, or else the command itself.
    fn queue_what_fails(&mut self) -> Result<()> {
        let head = self.probe.head.clone();
        self.probe.aim(Target::Command, Way::WHOLE);
        self.probe.read(&head)?;
        let failures = self
            .probe
            .runs_of(&head)
            .flat_map(|run| run.failures().cloned());
        self.watch(&failures.collect_vec());
        if self.pending.is_empty() {
            self.pending.push_back(Target::Command);
        }
        Ok(())
    }

    fn examine_pending(&mut self) -> Result<()> {
        while !self.stopped()
            && self.groups.len() < MOST_CAUSES
            && let Some(lead) = self.pending.pop_front()
        {
            self.probe.aim(lead, Way::WHOLE);
            self.probe.has_flaked = self.probe.test().map_or(0, self.case.earlier_flakes) > 0;
            let examined = examine(self.case, &mut self.probe)?;
            let group = Group {
                targets: self.followers(lead)?,
                way: self.probe.way,
                examined,
            };
            self.add(group);
        }
        Ok(())
    }

    fn stopped(&self) -> bool {
        self.groups
            .iter()
            .any(|group| group.examined.stopped.is_some())
    }

    /// The lead, and the pending targets that no run so far tells apart from it.
    fn followers(&mut self, lead: Target) -> Result<Vec<Target>> {
        let mut behaviour = |target| {
            self.probe.target = target;
            let probe = &self.probe;
            let readings = probe
                .comparable()
                .map(|run| probe.reading(run))
                .collect_vec();
            let outside = own_causes(self.case, probe)?.iter().any(may_be_outside);
            anyhow::Ok((readings, outside))
        };
        let leading = behaviour(lead)?;
        let mut targets = vec![lead];
        for target in self.pending.clone() {
            if behaviour(target)? == leading {
                targets.push(target);
            }
        }
        self.pending.retain(|target| !targets.contains(target));
        Ok(targets)
    }

    /// A commit that breaks several tests in several places is still one culprit.
    fn add(&mut self, group: Group) {
        if let Finding::Broken(cut) = &group.examined.finding {
            for earlier in &mut self.groups {
                if let Finding::Broken(known) = &mut earlier.examined.finding
                    && known.boundary == cut.boundary
                {
                    known.absorb(cut);
                    earlier.targets.extend(group.targets);
                    earlier.examined.stopped = group.examined.stopped;
                    return;
                }
            }
        }
        self.groups.push(group);
    }

    fn only_flakes(&self) -> bool {
        self.groups
            .iter()
            .all(|group| match &group.examined.finding {
                Finding::Flaky(flake) => !flake.introduced,
                _ => false,
            })
    }

    /// A build that stops at its first failure can hide a defect behind a flake, so a retry is only
    /// recommended once the whole command has passed on this tree.
    fn whole_command_passes(&mut self) -> Result<bool> {
        let head = self.probe.head.clone();
        let way = Way {
            narrow: false,
            sandboxed: self.groups.iter().all(|group| group.way.sandboxed),
        };
        let mut command_examined = self.probe.experiments.watched.is_empty();
        loop {
            self.probe.aim(Target::Command, way);
            let runs = self.probe.runs_of(&head).collect_vec();
            if runs.iter().any(|run| run.passed) {
                return Ok(true);
            }
            let nameless = runs.iter().any(|run| run.failures().next().is_none());
            let failures = runs
                .iter()
                .flat_map(|run| run.failures().cloned())
                .collect_vec();
            let tries = runs.len();
            self.watch(&failures);
            if nameless && !command_examined {
                command_examined = true;
                self.pending.push_back(Target::Command);
            }
            self.examine_pending()?;
            if !self.only_flakes() || tries >= TRIES_FOR_GREEN {
                return Ok(false);
            }
            if let Err(error) = self.probe.experiments.run(&head, way) {
                interrupt::check()?;
                self.notes.push(format!(
                    "The whole command was not seen to pass: {error:#}."
                ));
                return Ok(false);
            }
        }
    }
}
