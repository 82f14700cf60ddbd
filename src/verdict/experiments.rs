//! Runs the trials of one triage within its time limit, and remembers what each showed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::case::Case;
use super::fingerprint::Fingerprint;
use super::red_log::causes_in;
use super::report::Runs;
use crate::git::Oid;
use crate::logs::Cause;
use crate::trial::{Backend, Exit, Lab, TestId, TestResult, Trial};

/// The most tests that are rerun by name. More than this have few causes between them.
pub const MOST_WATCHED: usize = 50;
/// Runs that only add confidence may start within this share of the time limit.
const PATIENCE: u32 = 5;

#[derive(Debug, thiserror::Error)]
#[error("the time limit of {0} s ran out (`seconds` under [triage] in deputy.toml)")]
pub struct OutOfTime(u64);

/// How a trial is run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Way {
    /// Only the watched tests, where the runner can be told so.
    pub narrow: bool,
    pub sandboxed: bool,
}

impl Way {
    pub const WHOLE: Self = Self {
        narrow: false,
        sandboxed: true,
    };
}

/// What is kept of one trial.
pub struct Run {
    pub tree: Oid,
    /// How many of the watched tests it was made for. Zero for a run of the whole command.
    pub asked: usize,
    pub narrowed: bool,
    pub sandboxed: bool,
    pub passed: bool,
    /// Whether it was stopped at a limit on time, output or memory.
    pub hung: bool,
    /// The results of the watched tests, and every failure.
    pub tests: Vec<TestResult>,
    /// Whether the runner lists the tests that pass, too.
    pub lists_passes: bool,
    pub causes: Vec<Cause>,
    pub fingerprint: Fingerprint,
    pub duration: Duration,
}

impl Run {
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.status.is_failure())
    }
}

pub struct Experiments<'a> {
    lab: &'a Lab,
    case: &'a Case<'a>,
    started: Instant,
    /// After how long a run counts as hung.
    pub leash: Duration,
    /// The tests that narrowed runs are made of. Only ever added to.
    pub watched: Vec<TestId>,
    /// The trees that are a culprit with some hunks taken out. Their ids are in no history.
    pub cut_trees: Vec<Oid>,
    pub runs: Vec<Run>,
}

impl<'a> Experiments<'a> {
    pub fn new(case: &'a Case<'a>, lab: &'a Lab) -> Self {
        Self {
            lab,
            case,
            started: Instant::now(),
            leash: Duration::from_secs(case.config.trial.timeout_seconds.get()),
            watched: Vec::new(),
            cut_trees: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub fn has_sandbox(&self) -> bool {
        self.lab.backend() != Backend::None
    }

    pub fn patient(&self) -> bool {
        self.started.elapsed() < self.case.time_limit / PATIENCE
    }

    pub fn watches(&self, test: &TestResult) -> bool {
        self.watched.iter().any(|id| id.selects(&test.id))
    }

    pub fn run(&mut self, tree: &Oid, way: Way) -> Result<&Run> {
        let out_of_time = OutOfTime(self.case.time_limit.as_secs());
        let left = self.case.time_limit.saturating_sub(self.started.elapsed());
        ensure!(!left.is_zero(), out_of_time);
        self.announce(tree, way);
        let only = if way.narrow { &self.watched[..] } else { &[] };
        let trial = Trial::new(tree, self.case.command)
            .only(only.to_vec())
            .timeout(left.min(self.leash))
            .origin(self.case.origin);
        let mut outcome = if way.sandboxed {
            self.lab.run(&trial)?
        } else {
            self.lab.run_unconfined(&trial)?
        };
        ensure!(
            outcome.exit != Exit::TimedOut || self.leash <= left,
            out_of_time
        );
        let passed = outcome.passed();
        let log = if passed { "" } else { &outcome.log };
        let causes = causes_in(log)?;
        let lists_passes = outcome.tests.iter().any(|test| !test.status.is_failure());
        outcome
            .tests
            .retain(|test| test.status.is_failure() || self.watches(test));
        self.runs.push(Run {
            tree: tree.clone(),
            asked: only.len(),
            narrowed: outcome.narrowed,
            sandboxed: way.sandboxed,
            passed,
            hung: !matches!(outcome.exit, Exit::Code(_) | Exit::Signal(_)),
            fingerprint: Fingerprint::of(log, &causes),
            causes,
            tests: outcome.tests,
            lists_passes,
            duration: outcome.duration,
        });
        let last = self.runs.len() - 1;
        Ok(&self.runs[last])
    }

    fn announce(&self, tree: &Oid, Way { narrow, sandboxed }: Way) {
        let what = if narrow {
            "the failing tests"
        } else {
            "the whole command"
        };
        let place = if sandboxed {
            ""
        } else {
            ", outside the sandbox"
        };
        let alike =
            |run: &&Run| (&run.tree, run.asked > 0, run.sandboxed) == (tree, narrow, sandboxed);
        let earlier = self.runs.iter().filter(alike).count();
        let tree = if self.cut_trees.contains(tree) {
            "the culprit with hunks taken out"
        } else {
            tree.short()
        };
        match earlier {
            0 => log::info!("Running {what} on {tree}{place}"),
            2 => log::info!("Repeating {what} on {tree}{place}, to rule out chance"),
            _ => {}
        }
    }

    /// The runs in groups, each named for what its trees were to the triage.
    pub fn table(&self, name: impl Fn(&Oid) -> String) -> Vec<Runs> {
        let key = |run: &Run| (name(&run.tree), run.narrowed, run.sandboxed);
        let row = |group: (String, bool, bool)| {
            let runs = self
                .runs
                .iter()
                .filter(|run| key(run) == group)
                .collect_vec();
            let time: Duration = runs.iter().map(|run| run.duration).sum();
            Runs {
                what: group.0,
                narrowed: group.1,
                sandboxed: group.2,
                runs: runs.len(),
                failed: runs.iter().filter(|run| !run.passed).count(),
                seconds: time.as_millis() as f64 / 1000.0,
            }
        };
        self.runs.iter().map(key).unique().map(row).collect()
    }
}
