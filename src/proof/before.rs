//! What the branch's tests do on base's code.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::change::defines;
use super::description::Map;
use super::finding::listed;
use super::outcomes::{failing, family, names_tests, passing};
use super::report::{Before, TestProof};
use super::trials::{MAX_NARROWED_TESTS, Purpose, Trials};
use super::written::Written;
use super::{Change, Finding, Harness};
use crate::git::Oid;
use crate::syntax::is_test_path;
use crate::trial::runner::{Runner, status_of};
use crate::trial::{Outcome, TestId};

/// Runners that stop at the first failure need one run for each file or target.
const MAX_ROUNDS: usize = 6;

pub struct Baseline<'a> {
    change: &'a Change<'a>,
    written: &'a Written<'a>,
    map: &'a Map,
    /// The first file of a ticket's branch whose program differs from base's.
    changed_program: Option<&'a str>,
    /// Base's code with the branch's tests.
    tree: Oid,
    statuses: BTreeMap<TestId, Before>,
    /// A run of the whole suite on that tree, if there was one.
    whole: Option<Arc<Outcome>>,
    base: Option<Arc<Outcome>>,
}

impl<'a> Baseline<'a> {
    /// Runs the tests that the branch wrote or that a criterion names.
    pub fn start(
        change: &'a Change,
        written: &'a Written,
        harness: &Harness<'a>,
        map: &'a Map,
        trials: &mut Trials,
    ) -> Result<Self> {
        let mut baseline = Self {
            change,
            written,
            map,
            changed_program: change.claim.ticket.as_ref().and(harness.changed_program()),
            tree: harness.tests_on_base_code()?,
            statuses: BTreeMap::new(),
            whole: None,
            base: None,
        };
        let head = trials.head.clone();
        let wanted = passing(&head)
            .filter(|id| written.is_touched(id) || map.names(id))
            .collect_vec();
        if wanted.is_empty() && baseline.changed_program.is_some() {
            // Only data changed, or the tests are in a language that deputy cannot read.
            baseline.whole = trials.whole(&baseline.tree, Purpose::BranchTests)?;
        }
        baseline.ask(wanted, trials)?;
        Ok(baseline)
    }

    pub fn whole_run(&self) -> Option<&Outcome> {
        self.whole.as_deref()
    }

    /// Adds what base's own run shows, and runs the tests that only it reveals as new.
    pub fn complete(&mut self, base: Option<Arc<Outcome>>, trials: &mut Trials) -> Result<()> {
        let (head, written) = (trials.head.clone(), self.written);
        if let Some(whole) = self.whole.clone() {
            self.take(&whole, passing(&head), Before::is_red);
        }
        if let Some(base) = &base {
            self.take_from_base(base, &head);
            self.try_generated(base, trials)?;
        }
        self.base = base;
        if self.change.claim.ticket.is_some() && !self.shows_change() {
            // A table or a helper may have changed outside the test that uses it.
            let beside = passing(&head).filter(|id| written.after.iter().any(|test| test.is(id)));
            self.ask(beside.take(MAX_NARROWED_TESTS).collect(), trials)?;
        }
        for (id, before) in &mut self.statuses {
            if *before == Before::Errored && written.is_hollow(id) {
                *before = Before::NotRun;
            }
        }
        Ok(())
    }

    fn take_from_base(&mut self, base: &Outcome, head: &Outcome) {
        // An old test is not to blame if a new import keeps its file from loading.
        let doubtful = (self.statuses.iter())
            .filter(|(_, before)| matches!(before, Before::Errored | Before::NotRun))
            .map(|(id, _)| id.clone())
            .filter(|id| !self.written.is_touched(id))
            .collect_vec();
        self.take(base, &doubtful, |_| true);
        let unasked = passing(head).filter(|id| !self.statuses.contains_key(id));
        self.take(base, unasked.collect_vec(), Before::is_red);
    }

    /// Tries the tests that base's run lacks, which a macro or the documentation may have made.
    fn try_generated(&mut self, base: &Outcome, trials: &mut Trials) -> Result<()> {
        let head = trials.head.clone();
        let known: HashSet<&TestId> = base.tests.iter().map(|test| &test.id).collect();
        let fresh = passing(&head).filter(|id| !known.contains(id));
        let (doctests, mut fresh): (Vec<_>, Vec<_>) =
            fresh.partition(|id| is_doctest(self.change, id));
        // A documentation test cannot be parted from its item, so only a new item's is red.
        for id in doctests {
            if documents_new_item(self.change, id) {
                self.statuses.insert(id.clone(), Before::Errored);
            }
        }
        fresh.truncate(MAX_NARROWED_TESTS);
        match base.passed() {
            true => self.ask(fresh, trials),
            false => Ok(()),
        }
    }

    /// Runs those of the wanted tests whose status is not known yet.
    fn ask(&mut self, mut wanted: Vec<&TestId>, trials: &mut Trials) -> Result<()> {
        wanted.retain(|id| !self.statuses.contains_key(id));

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
        for id in wanted {
            let unseen = match self.is_in_new_module(id) {
                true => Before::Errored,
                false => Before::NotRun,
            };
            self.statuses.insert(id.clone(), unseen);
        }
        Ok(())
    }

    /// An inline test of a new module cannot be compiled without that module.
    fn is_in_new_module(&self, id: &TestId) -> bool {
        let is_new_module = |path: &str| {
            path.ends_with(".rs") && self.change.before(path).is_none() && !is_test_path(path)
        };
        let paths = || self.change.files.iter().map(|file| file.path());
        self.written.added().filter(|test| test.is(id)).any(|test| {
            is_new_module(&test.path) || paths().any(|it| is_new_module(it) && id.may_be_in(it))
        })
    }

    /// Notes what a run shows of each test, where `keep` agrees.
    fn take<'t>(
        &mut self,
        outcome: &Outcome,
        ids: impl IntoIterator<Item = &'t TestId>,
        keep: impl Fn(Before) -> bool,
    ) {
        let results = || outcome.tests.iter();
        let exact: BTreeMap<_, _> = results().map(|test| (&test.id, test.status)).collect();
        let homes = results()
            .filter(|it| it.id.is_whole())
            .cloned()
            .collect_vec();
        for id in ids {
            // A test that failed before its subtests began stands for them.
            let parent = exact.get(&family(id)).filter(|status| status.is_failure());
            let own = exact.get(id).or(parent).copied();
            let status = own.or_else(|| status_of(&homes, id));
            if let Some(before) = status.map(Before::of).filter(|before| keep(*before)) {
                self.statuses.insert(id.clone(), before);
            }
        }
    }

    fn shows_change(&self) -> bool {
        let mut statuses = self.statuses.iter();
        statuses.any(|(id, before)| before.is_red() && !self.written.is_hollow(id))
    }

    /// A ticket's change to code needs a test that fails without it.
    pub fn red_to_green(&self, head: &Outcome) -> Option<Finding> {
        let path = self.changed_program?;
        // Without tests to name, or where another step such as a linter was red, the status decides.
        let step_was_red = |run: &Outcome| {
            !run.passed()
                && (!names_tests(head) || names_tests(run) && failing(run).next().is_none())
        };
        let run = self.whole_run().or(self.base.as_deref());
        if self.shows_change() || run.is_some_and(step_was_red) {
            return None;
        }
        let mut message =
            "The code changes, but no test fails without the change and passes with it.".to_owned();
        let unseen = self
            .statuses
            .iter()
            .filter(|(_, it)| **it != Before::Passed);
        let unseen = listed(unseen.map(|(id, _)| id));
        if !unseen.is_empty() {
            message += &format!(
                " These run none of the code, or could not be run on base's code: {unseen}."
            );
        }
        Some(Finding::blocking("no-red-to-green", message).at(path, None))
    }

    /// The tests that are new, edited, named by a criterion, or red on base.
    pub fn tests(&self, head: &Outcome) -> Vec<TestProof> {
        let Self { written, map, .. } = self;
        let on_base = self.base.iter().flat_map(|base| &base.tests);
        let on_base: HashSet<&TestId> = on_base.map(|test| &test.id).collect();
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
    change
        .paths()
        .any(|path| defines(path, change.after(path), item))
        && !change
            .paths()
            .any(|path| defines(path, change.before(path), item))
}
