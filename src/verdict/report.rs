//! A verdict, as data. Its sentences are plain text, with names in backticks.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::odds::Tally;
use crate::git::Oid;
use crate::logs::Excerpt;
use crate::trial::TestId;

const SHOWN_HUNKS: usize = 5;

/// In the order in which failures are reported. A flake comes last, so that it hides nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Code,
    Env,
    Unknown,
    Flake,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Experiment,
    Log,
    Model,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// The failure to deal with first.
    #[serde(flatten)]
    pub main: Failure,
    /// Failures with other causes.
    pub other_failures: Vec<Failure>,
    pub retry_recommended: bool,
    pub evidence: Vec<Excerpt>,
    pub commit: Oid,
    /// Whether it took the checkout's uncommitted changes, on top of `commit`, to get the failure.
    pub uncommitted: bool,
    pub runs: Vec<Runs>,
    /// A command that showed the failure.
    pub reproduce: Option<String>,
    /// What limits the verdict.
    pub notes: Vec<String>,
    /// Whether the sandbox shows the failure as it is, and so can tell a fix.
    #[serde(skip)]
    pub provable: bool,
}

/// Failing tests that have one cause, or a command that fails as a whole.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub classification: Class,
    pub basis: Basis,
    /// What happened and what to do, in one line.
    pub summary: String,
    pub explanation: String,
    #[serde(serialize_with = "names")]
    pub tests: Vec<TestId>,
    pub culprit: Option<Culprit>,
    pub flake: Option<Flake>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Culprit {
    pub commit: Oid,
    pub subject: String,
    pub hunks: Vec<CulpritHunk>,
    /// Whether the commit was already on the base branch when the failing branch left it.
    pub on_base: bool,
    /// A commit on top of the first one that fails, with the hunks taken out. No ref points to it.
    #[serde(skip)]
    pub cure: Oid,
}

/// Lines as the culprit commit numbers them.
#[derive(Clone, Debug, Serialize)]
pub struct CulpritHunk {
    pub path: String,
    pub first_line: u32,
    pub last_line: u32,
    pub diff: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Flake {
    /// The reruns. The build's own failure is not among them.
    #[serde(flatten)]
    pub reruns: Tally,
    /// Whether the change under test brought the flake in.
    pub introduced: bool,
    pub introduced_by: Option<Oid>,
    /// Earlier verdicts in the ledger that found the same test flaky.
    pub earlier: usize,
}

/// The runs that were made for one purpose.
#[derive(Clone, Debug, Serialize)]
pub struct Runs {
    pub what: String,
    /// Whether only the failing tests were run.
    pub narrowed: bool,
    pub sandboxed: bool,
    pub runs: usize,
    pub failed: usize,
    pub seconds: f64,
}

impl Verdict {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        [&self.main].into_iter().chain(&self.other_failures)
    }

    pub fn defects(&self) -> impl Iterator<Item = &Failure> {
        self.failures()
            .filter(|failure| failure.classification == Class::Code)
    }

    /// The tests that its defects make fail.
    pub fn broken_tests(&self) -> impl Iterator<Item = &TestId> {
        self.defects().flat_map(|failure| &failure.tests)
    }

    pub fn culprits(&self) -> impl Iterator<Item = &Culprit> {
        self.defects().flat_map(|failure| &failure.culprit)
    }
}

impl Failure {
    pub(super) fn new(class: Class, summary: String, explanation: String) -> Self {
        Self {
            classification: class,
            basis: Basis::Experiment,
            summary,
            explanation,
            tests: Vec::new(),
            culprit: None,
            flake: None,
        }
    }
}

impl Culprit {
    /// The first few hunks, each under its place.
    pub fn diff(&self) -> String {
        let hunks = self.hunks.iter().take(SHOWN_HUNKS);
        hunks
            .map(|hunk| format!("@@ {hunk} @@\n{}", hunk.diff))
            .collect()
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for CulpritHunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.first_line)?;
        if self.last_line > self.first_line {
            write!(f, "-{}", self.last_line)?;
        }
        Ok(())
    }
}

fn names<S: Serializer>(tests: &[TestId], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tests.iter().map(ToString::to_string))
}
