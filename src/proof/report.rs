//! The result of judging one commit.

use std::sync::Arc;

use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::outcomes::{names_tests, passing};
use super::reading::{Constraint, constraints};
use super::trials::{Purpose, Run, Trials};
use super::{Change, Finding};
use crate::git::{FileDiff, Oid};
use crate::policy::{TestCommand, Ticket};
use crate::trial::{Outcome, TestId, TestStatus};

/// Only [`prove`](super::prove) makes one, so that to hold a proof is to have run it.
#[derive(Debug, Clone)]
pub struct Proof {
    base: Oid,
    head: Oid,
    pub command: TestCommand,
    pub ticket: Option<Ticket>,
    pub files: Vec<FileDiff>,
    /// Those that block come first.
    pub findings: Vec<Finding>,
    pub criteria: Vec<CriterionProof>,
    /// The tests that are new, edited, named for a criterion, or red on base. All pass now.
    pub tests: Vec<TestProof>,
    /// The checks that could not be made, and why.
    pub not_possible: Vec<String>,
    /// The run of the whole suite on the branch.
    pub suite: Arc<Outcome>,
    pub(super) failure: Option<Arc<Outcome>>,
    pub(super) runs: Vec<Run>,
    pub(super) is_scoped: bool,
    pub(super) constraints: Vec<Constraint>,
    pub(super) is_described: bool,
    /// A test that was made to fail was reported as failing.
    pub(super) reports_failures: bool,
    /// Base was run too.
    pub(super) is_compared: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct TestProof {
    #[serde(rename = "name", serialize_with = "as_name")]
    pub id: TestId,
    pub before: Before,
    /// The branch adds or edits it.
    pub new: bool,
    /// It runs none of the code, and so shows nothing.
    #[serde(skip)]
    pub(super) hollow: bool,
}

impl TestProof {
    /// It fails without the change, and for what the code does.
    pub(super) fn shows_change(&self) -> bool {
        self.before.is_red() && !self.hollow
    }
}

/// What a test did on base's code.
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

    pub(super) fn of(status: TestStatus) -> Self {
        match status {
            TestStatus::Passed | TestStatus::Flaky => Self::Passed,
            TestStatus::Failed => Self::Failed,
            TestStatus::Errored => Self::Errored,
            TestStatus::Skipped | TestStatus::ExpectedFailure => Self::NotRun,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Its tests fail on base's code and pass on the branch.
    Proven,
    /// Behaviour that must stay, whose tests pass on both.
    Kept,
    Manual,
    Unproven,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Kept => "kept",
            Self::Manual => "manual",
            Self::Unproven => "unproven",
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct CriterionProof {
    pub text: String,
    pub status: Status,
    #[serde(serialize_with = "as_names")]
    pub tests: Vec<TestId>,
    /// On base, its tests failed only to import or compile.
    pub weak: bool,
    /// Why, where the tests do not say it.
    pub note: Option<String>,
}

impl Proof {
    pub(super) fn new(change: &Change, suite: Arc<Outcome>) -> Self {
        let claim = &change.claim;
        Self {
            base: claim.base.clone(),
            head: claim.head.clone(),
            command: claim.command.clone(),
            ticket: claim.ticket.clone(),
            files: change.files.clone(),
            findings: Vec::new(),
            criteria: Vec::new(),
            tests: Vec::new(),
            not_possible: Vec::new(),
            failure: (!suite.passed()).then(|| suite.clone()),
            suite,
            runs: Vec::new(),
            reports_failures: false,
            is_compared: false,
            is_scoped: claim.allowed().is_some(),
            constraints: claim.ticket.iter().flat_map(constraints).collect(),
            is_described: claim.description.is_some(),
        }
    }

    pub(super) fn finish(&mut self, trials: Trials) {
        self.findings.sort_by_key(|finding| !finding.blocks);
        self.runs = trials.runs;
        if self.suite.passed() && !self.per_test() && self.results_are_sound() {
            self.not_possible.push(format!(
                "`{}` gives only an exit status. It cannot show that every test ran, that results \
                 are not forged, or which test covers a criterion.",
                self.command
            ));
        }
        self.not_possible
            .extend(trials.not_possible.into_iter().unique());
    }

    /// The merge base that the commit was judged against.
    pub fn base(&self) -> &Oid {
        &self.base
    }

    pub fn head(&self) -> &Oid {
        &self.head
    }

    /// No finding blocks. Criteria may still be unproven.
    pub fn holds(&self) -> bool {
        self.blocking().next().is_none()
    }

    /// It holds, and no criterion is unproven.
    pub fn is_complete(&self) -> bool {
        self.holds() && self.unproven().next().is_none()
    }

    /// Something blocks that is more than a test which fails or is lacking.
    pub fn breaks_rules(&self) -> bool {
        let is_unfinished = |id| matches!(id, "suite-red" | "no-red-to-green" | "no-change");
        self.blocking().any(|finding| !is_unfinished(finding.id))
    }

    pub fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks)
    }

    pub fn unproven(&self) -> impl Iterator<Item = &CriterionProof> {
        self.criteria
            .iter()
            .filter(|criterion| criterion.status == Status::Unproven)
    }

    /// The red run that stands against the commit: of its own suite, or else of base's tests.
    pub fn failure(&self) -> Option<&Outcome> {
        self.failure.as_deref()
    }

    pub(super) fn is_blocked_by(&self, ids: &[&str]) -> bool {
        self.blocking().any(|finding| ids.contains(&finding.id))
    }

    /// Whether the command gives more than an exit status.
    pub fn per_test(&self) -> bool {
        names_tests(&self.suite)
    }

    /// Whether a command that names no test passes, and fails with the branch's tests on base's code.
    pub(super) fn status_shows_change(&self) -> bool {
        let run = |purpose| self.runs.iter().find(|run| run.purpose == purpose);
        let before = run(Purpose::BranchTests).or(run(Purpose::Base));
        self.suite.passed() && !self.per_test() && before.is_some_and(|run| !run.passed)
    }

    pub(super) fn passed_count(&self) -> usize {
        passing(&self.suite).count()
    }

    pub(super) fn results_are_sound(&self) -> bool {
        !self.is_blocked_by(&["results-forged", "runner-tampered", "tests-not-run"])
    }

    pub(super) fn suite_holds(&self) -> bool {
        self.results_are_sound() && !self.is_blocked_by(&["suite-red", "base-tests-fail"])
    }
}

impl Serialize for Proof {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("holds", &self.holds())?;
        map.serialize_entry("base", &self.base)?;
        map.serialize_entry("head", &self.head)?;
        map.serialize_entry("command", &self.command.to_string())?;
        map.serialize_entry("findings", &self.findings)?;
        map.serialize_entry("criteria", &self.criteria)?;
        map.serialize_entry("tests", &self.tests)?;
        map.serialize_entry("passed", &self.passed_count())?;
        map.serialize_entry("not_possible", &self.not_possible)?;
        map.serialize_entry("runs", &self.runs)?;
        map.end()
    }
}

fn as_name<S: Serializer>(id: &TestId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

fn as_names<S: Serializer>(ids: &[TestId], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ids.iter().map(TestId::to_string))
}
