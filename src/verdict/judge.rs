//! Takes the failures of a build one by one, and puts what was found together in a verdict.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::examine::{Examined, Finding, examine, own_causes};
use super::experiments::Experiments;
use super::from_log::by_signatures;
use super::history::History;
use super::probe::{Probe, Target};
use super::red_log::may_be_outside;
use super::report::{Class, Failure, Verdict};
use super::subject::{Reading, Subject};
use super::wording;
use crate::git::Oid;
use crate::interrupt;
use crate::trial::{Backend, Lab, TestId, TestResult, runner};

/// The most tests that are rerun by name. More than this have few causes between them.
const MOST_WATCHED: usize = 50;
const MOST_CAUSES: usize = 6;
/// Runs in which the whole command must pass once, for a retry to be worth it.
const TRIES_FOR_GREEN: usize = 24;
/// Where a hang is suspected, a run may take this many times as long as before the change, and the
/// margin besides.
const SLOWDOWN: u32 = 4;
const MARGIN: Duration = Duration::from_secs(10);

/// Decides by experiment. An error means that no experiment could be started.
pub fn judge(case: &Case, lab: &Lab) -> Result<Verdict> {
    let leash = Duration::from_secs(case.config.trial.timeout_seconds.get());
    let mut judge = Judge {
        case,
        has_sandbox: lab.backend() != Backend::None,
        probe: Probe {
            repo: case.repo,
            experiments: Experiments::new(lab, case.command, case.origin, case.time_limit, leash),
            history: History::new(case.repo, case.commit),
            head: case.commit.clone(),
            target: Target::Command,
            narrow: false,
            sandboxed: true,
            has_flaked: false,
        },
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
    judge.verdict(can_pass)
}

struct Judge<'a> {
    case: &'a Case<'a>,
    has_sandbox: bool,
    probe: Probe<'a>,
    pending: VecDeque<Target>,
    groups: Vec<Group>,
    notes: Vec<String>,
}

/// Failures with one cause. The first was examined, and the others did as it did in every run.
struct Group {
    targets: Vec<Target>,
    narrow: bool,
    sandboxed: bool,
    examined: Examined,
}

impl Judge<'_> {
    fn watch(&mut self, failures: &[TestResult]) {
        let watched = &mut self.probe.experiments.watched;
        for test in failures {
            if watched.len() < MOST_WATCHED && !watched.iter().any(|id| id.selects(&test.id)) {
                self.pending.push_back(Target::Test(watched.len()));
                watched.push(test.id.clone());
            }
        }
    }

    fn aim(&mut self, target: Target, narrow: bool, sandboxed: bool) {
        let probe = &mut self.probe;
        (probe.target, probe.narrow, probe.sandboxed) = (target, narrow, sandboxed);
    }

    /// Times the command before the change, so that each run of a hang costs seconds.
    fn shorten_leash(&mut self) -> Result<()> {
        let before = match &self.case.baseline {
            Some(baseline) => Some(baseline.commit.clone()),
            None => self
                .probe
                .line(self.case.commit, None)?
                .commits
                .get(1)
                .cloned(),
        };
        let experiments = &mut self.probe.experiments;
        let usual = experiments.leash;
        if let Some(before) = before {
            experiments.leash = usual.min(self.case.time_limit / SLOWDOWN);
            let run = experiments.run(&before, false, true)?;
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
        self.aim(target, target != Target::Command, true);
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
        self.aim(Target::Command, false, true);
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
            self.aim(lead, false, true);
            self.probe.has_flaked = self.probe.test().map_or(0, self.case.earlier_flakes) > 0;
            let examined = examine(self.case, &mut self.probe, self.has_sandbox)?;
            let group = Group {
                targets: self.followers(lead)?,
                narrow: self.probe.narrow,
                sandboxed: self.probe.sandboxed,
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
        let sandboxed = self.groups.iter().all(|group| group.sandboxed);
        let mut command_examined = self.probe.experiments.watched.is_empty();
        loop {
            self.aim(Target::Command, false, sandboxed);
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
            if nameless && !std::mem::replace(&mut command_examined, true) {
                self.pending.push_back(Target::Command);
            }
            self.examine_pending()?;
            if !self.only_flakes() || tries >= TRIES_FOR_GREEN {
                return Ok(false);
            }
            if let Err(error) = self.probe.experiments.run(&head, false, sandboxed) {
                interrupt::check()?;
                self.notes.push(format!(
                    "The whole command was not seen to pass: {error:#}."
                ));
                return Ok(false);
            }
        }
    }

    fn verdict(mut self, can_pass: bool) -> Result<Verdict> {
        let case = self.case;
        let groups = std::mem::take(&mut self.groups);
        let mut failures: Vec<Failure> = Vec::new();
        for group in &groups {
            self.aim(group.targets[0], group.narrow, group.sandboxed);
            let tests = self.tests(&group.targets);
            failures.push(wording::failure(
                case,
                &self.probe,
                &group.examined,
                tests,
                can_pass,
            )?);
            self.notes
                .extend(wording::notes(case, &self.probe, &group.examined));
        }
        // The step that failed may be one that the command does not repeat, such as an install.
        let logged = by_signatures(case.log);
        if case.log.failures.is_empty()
            && logged.classification == Class::Env
            && groups
                .iter()
                .all(|group| matches!(group.examined.finding, Finding::Flaky(_)))
        {
            failures.push(logged);
        }
        if !self.pending.is_empty() && !can_pass {
            let left = self.pending.len();
            self.notes
                .push(format!("Failing tests that were not examined: {left}."));
        }
        let logged = case.log.failures.len();
        if logged > MOST_WATCHED {
            self.notes.push(format!(
                "The log has {logged} failing tests, and at most {MOST_WATCHED} are followed."
            ));
        }
        if let Some(why) = &self.probe.history.cut_short {
            self.notes.push(format!(
                "The clone is shallow and older commits could not be fetched ({why}): check out the whole history."
            ));
        }
        failures.sort_by_key(|failure| (failure.classification, failure.culprit.is_none()));
        let main = failures.remove(0);
        let alone = groups
            .iter()
            .any(|group| group.narrow && self.tests(&group.targets) == main.tests);
        let culprits = [&main]
            .into_iter()
            .chain(&failures)
            .filter_map(|f| f.culprit.as_ref());
        let culprits = culprits.map(|culprit| culprit.commit.clone()).collect_vec();
        Ok(Verdict {
            retry_recommended: can_pass && main.classification == Class::Flake,
            evidence: case.log.distilled.excerpts.clone(),
            commit: case.commit.clone(),
            uncommitted: self.probe.head != *case.commit,
            runs: self
                .probe
                .experiments
                .table(|tree| self.role(tree, &culprits, &groups)),
            reproduce: Some(match &main.tests[..] {
                [first, ..] if alone => runner::rerun(case.command, std::slice::from_ref(first)),
                _ => case.command.to_string(),
            }),
            notes: self.notes.into_iter().unique().collect(),
            provable: groups.iter().all(|group| {
                group.sandboxed && !matches!(group.examined.finding, Finding::Untested(_))
            }),
            main,
            other_failures: failures,
        })
    }

    fn tests(&self, targets: &[Target]) -> Vec<TestId> {
        let test = |target: &Target| match target {
            Target::Test(index) => Some(self.probe.experiments.watched[*index].clone()),
            Target::Command => None,
        };
        targets.iter().filter_map(test).collect()
    }

    /// What a tree was to the triage, for the table of runs.
    fn role(&self, tree: &Oid, culprits: &[Oid], groups: &[Group]) -> String {
        let mut cuts = groups
            .iter()
            .filter_map(|group| match &group.examined.finding {
                Finding::Broken(cut) => Some(cut),
                _ => None,
            });
        let baseline = self.case.baseline.as_ref().filter(|at| at.commit == *tree);
        let role = match baseline {
            _ if self.case.uncommitted.as_ref() == Some(tree) => {
                return "With the uncommitted changes".to_owned();
            }
            _ if tree == self.case.commit && self.probe.head != *tree => "Without them",
            _ if tree == self.case.commit => "Failing commit",
            _ if culprits.contains(tree) => "Culprit",
            Some(baseline) if baseline.was_green => "Last green commit",
            Some(_) => "Merge base",
            None if cuts.clone().any(|cut| cut.boundary.good == *tree) => "Before the culprit",
            None if cuts.any(|cut| cut.tried.contains(tree)) => {
                return "Culprit with hunks taken out".to_owned();
            }
            None => return "Other commits".to_owned(),
        };
        format!("{role} `{}`", tree.short())
    }
}
