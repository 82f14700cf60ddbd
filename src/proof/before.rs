//! What the branch's tests do on base's code.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::criteria::Map;
use super::finding::listed;
use super::harness::Harness;
use super::suite::{failing, passing};
use super::trials::{MAX_NARROWED_TESTS, Purpose, Trials, names_tests};
use super::written::{Written, family};
use super::{Change, Finding, TestProof};
use crate::git::Oid;
use crate::syntax::{Source, is_test_path};
use crate::trial::runner::{Runner, status_of};
use crate::trial::{Outcome, TestId, TestStatus};

/// Runners that stop at the first failure need one run for each file or target.
const MAX_ROUNDS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Before {
    Passed,
    NotRun,
    /// It could not be imported, compiled or set up, which says less than a failed assertion.
    Errored,
    Failed,
}

impl Before {
    pub fn is_red(self) -> bool {
        self >= Self::Errored
    }

    fn of(status: TestStatus) -> Self {
        match status {
            TestStatus::Passed | TestStatus::Flaky => Self::Passed,
            TestStatus::Failed => Self::Failed,
            TestStatus::Errored => Self::Errored,
            TestStatus::Skipped | TestStatus::ExpectedFailure => Self::NotRun,
        }
    }
}

pub struct Baseline {
    /// Base's code with the branch's tests.
    tree: Oid,
    statuses: BTreeMap<TestId, Before>,
    /// A run of the whole suite on that tree, if there was one.
    whole: Option<Arc<Outcome>>,
    base: Option<Arc<Outcome>>,
}

impl Baseline {
    pub fn new(tree: Oid) -> Self {
        Self {
            tree,
            statuses: BTreeMap::new(),
            whole: None,
            base: None,
        }
    }

    pub fn whole_run(&self) -> Option<&Outcome> {
        self.whole.as_deref()
    }

    /// Runs the tests that the branch wrote or that a criterion names.
    pub fn try_branch_tests(
        &mut self,
        change: &Change,
        written: &Written,
        harness: &Harness,
        map: &Map,
        trials: &mut Trials,
    ) -> Result<()> {
        let head = trials.head.clone();
        let wanted = passing(&head)
            .filter(|id| written.is_touched(id) || map.names(id))
            .collect_vec();
        if wanted.is_empty() && change.claim.ticket.is_some() && harness.changed_program().is_some()
        {
            // Only data changed, or the tests are in a language that deputy cannot read.
            self.whole = trials.whole(&self.tree, Purpose::BranchTests)?;
        }
        self.ask(change, written, wanted, trials)
    }

    /// Adds what base's own run shows, and runs the tests that only it reveals as new.
    pub fn complete(
        &mut self,
        change: &Change,
        written: &Written,
        base: Option<Arc<Outcome>>,
        trials: &mut Trials,
    ) -> Result<()> {
        let head = trials.head.clone();
        if let Some(whole) = self.whole.clone() {
            self.take(&whole, passing(&head), Before::is_red);
        }
        self.base = base;
        if let Some(base) = self.base.clone() {
            // An old test is not to blame if a new import keeps its file from loading.
            let asked = self
                .statuses
                .iter()
                .filter(|(_, before)| matches!(before, Before::Errored | Before::NotRun));
            let doubtful = asked
                .map(|(id, _)| id.clone())
                .filter(|id| !written.is_touched(id))
                .collect_vec();
            self.take(&base, &doubtful, |_| true);
            let unasked = passing(&head)
                .filter(|id| !self.statuses.contains_key(id))
                .collect_vec();
            self.take(&base, unasked, Before::is_red);

            let known: HashSet<TestId> = base.tests.iter().map(|test| test.id.clone()).collect();
            let fresh = passing(&head).filter(|id| !known.contains(id));
            let (doctests, fresh): (Vec<_>, Vec<_>) = fresh.partition(|id| is_doctest(change, id));
            // A documentation test cannot be parted from its item, so only a new item's is red.
            let of_new_items = doctests
                .into_iter()
                .filter(|id| documents_new_item(change, id));
            self.statuses
                .extend(of_new_items.map(|id| (id.clone(), Before::Errored)));
            if base.passed() {
                self.ask(
                    change,
                    written,
                    fresh.into_iter().take(MAX_NARROWED_TESTS).collect(),
                    trials,
                )?;
            }
        }
        if change.claim.ticket.is_some() && !self.has_red() {
            // A table or a helper may have changed outside the test that uses it.
            let beside = passing(&head).filter(|id| written.after.iter().any(|test| test.is(id)));
            self.ask(
                change,
                written,
                beside.take(MAX_NARROWED_TESTS).collect(),
                trials,
            )?;
        }
        for (id, before) in &mut self.statuses {
            if *before == Before::Errored && written.is_hollow(id) {
                *before = Before::NotRun;
            }
        }
        Ok(())
    }

    fn ask(
        &mut self,
        change: &Change,
        written: &Written,
        mut wanted: Vec<&TestId>,
        trials: &mut Trials,
    ) -> Result<()> {
        wanted.retain(|id| !self.statuses.contains_key(id));
        let asked = wanted.clone();
        for _ in 0..MAX_ROUNDS {
            if wanted.is_empty() {
                break;
            }
            let filter = wanted.iter().map(|id| family(id)).unique().collect_vec();
            let Some(outcome) = trials.some(&self.tree, &filter, Purpose::BranchTests)? else {
                break;
            };
            if !outcome.narrowed {
                self.whole = Some(outcome.clone());
            }
            if !outcome.passed() && outcome.tests.is_empty() {
                // A compiler or a type checker stopped it before any test.
                self.statuses
                    .extend(wanted.iter().map(|id| ((*id).clone(), Before::Errored)));
            }
            self.take(&outcome, wanted.iter().copied(), |_| true);
            let count = wanted.len();
            wanted.retain(|id| !self.statuses.contains_key(id));
            if wanted.len() == count || outcome.passed() {
                break;
            }
        }
        // An inline test of a new module cannot be compiled without that module.
        let is_new_module = |path: &str| {
            path.ends_with(".rs") && change.before(path).is_none() && !is_test_path(path)
        };
        let in_new_module = |id: &TestId| {
            let mut homes = written.added().filter(|test| test.is(id));
            homes.any(|test| {
                is_new_module(&test.path)
                    || change
                        .files
                        .iter()
                        .any(|file| is_new_module(file.path()) && id.may_be_in(file.path()))
            })
        };
        for id in asked {
            let unseen = if in_new_module(id) {
                Before::Errored
            } else {
                Before::NotRun
            };
            self.statuses.entry(id.clone()).or_insert(unseen);
        }
        Ok(())
    }

    /// Notes what a run shows of each test, where `keep` agrees.
    fn take<'a>(
        &mut self,
        outcome: &Outcome,
        ids: impl IntoIterator<Item = &'a TestId>,
        keep: impl Fn(Before) -> bool,
    ) {
        let exact: BTreeMap<_, _> = outcome
            .tests
            .iter()
            .map(|test| (&test.id, test.status))
            .collect();
        let homes = outcome
            .tests
            .iter()
            .filter(|test| test.id.is_whole())
            .cloned()
            .collect_vec();
        for id in ids {
            // A test that failed before its subtests began stands for them.
            let parent = || {
                exact
                    .get(&family(id))
                    .copied()
                    .filter(|status| status.is_failure())
            };
            let status = exact
                .get(id)
                .copied()
                .or_else(parent)
                .or_else(|| status_of(&homes, id));
            if let Some(before) = status.map(Before::of).filter(|before| keep(*before)) {
                self.statuses.insert(id.clone(), before);
            }
        }
    }

    fn has_red(&self) -> bool {
        self.statuses.values().any(|before| before.is_red())
    }

    /// A ticket's change to code needs a test that fails without it.
    pub fn red_to_green(
        &self,
        change: &Change,
        harness: &Harness,
        head: &Outcome,
    ) -> Option<Finding> {
        let path = change
            .claim
            .ticket
            .as_ref()
            .and(harness.changed_program())?;
        // Without tests to name, or where another step such as a linter was red, the status decides.
        let step_was_red = |run: &Outcome| {
            !run.passed()
                && (!names_tests(head) || names_tests(run) && failing(run).next().is_none())
        };
        if self.has_red()
            || self
                .whole
                .as_deref()
                .or(self.base.as_deref())
                .is_some_and(step_was_red)
        {
            return None;
        }
        let mut message =
            "The code changes, but no test fails without the change and passes with it.".to_owned();
        let unseen = self
            .statuses
            .iter()
            .filter(|(_, before)| **before == Before::NotRun);
        let unseen = unseen.map(|(id, _)| id).collect_vec();
        if !unseen.is_empty() {
            message += &format!(
                " These check nothing, or could not be run on base's code: {}.",
                listed(unseen)
            );
        }
        Some(Finding::blocking("no-red-to-green", message).at(path, None))
    }

    /// The tests that are new, edited, named by a criterion, or red on base.
    pub fn tests(&self, written: &Written, map: &Map, head: &Outcome) -> Vec<TestProof> {
        let on_base: HashSet<&TestId> = self
            .base
            .iter()
            .flat_map(|base| &base.tests)
            .map(|test| &test.id)
            .collect();
        let tests = passing(head).filter_map(|id| {
            let before = *self.statuses.get(id)?;
            let new = written.is_touched(id) || !on_base.is_empty() && !on_base.contains(id);
            (new || before.is_red() || map.names(id)).then(|| TestProof {
                id: id.clone(),
                before,
                new,
                hollow: written.is_hollow(id),
            })
        });
        tests.collect()
    }
}

fn is_doctest(change: &Change, id: &TestId) -> bool {
    match (id.runner, &id.file) {
        (Runner::Cargo, _) => id.name.contains(".rs - "),
        (Runner::Pytest, Some(file)) => {
            file.ends_with(".py") && !is_test_path(file) && change.after(file).is_some()
        }
        _ => false,
    }
}

fn documents_new_item(change: &Change, id: &TestId) -> bool {
    let item = id.name.rsplit([':', '.', ' ']).next().unwrap_or_default();
    let defines = |path: &str, bytes: Option<&[u8]>| {
        let source = bytes.and_then(|bytes| Source::parse(path, bytes));
        source.is_some_and(|source| source.symbols().iter().any(|symbol| symbol.name == item))
    };
    let paths = || change.files.iter().flat_map(|file| file.paths());
    paths().any(|path| defines(path, change.after(path)))
        && !paths().any(|path| defines(path, change.before(path)))
}
