//! The trial: run this command on this git tree in a sandbox, and return the outcome of each test.
//!
//! A [`Lab`] lays the tree over the user's checkout (`tree`), adds the machine's toolchains
//! (`host`), and hands both to the launcher (`launch`). `docs/sandbox.md` states the guarantees.

mod bench;
mod host;
mod lab;
mod launch;
mod method;
mod outcome;
mod ports;
mod process;
pub mod runner;
mod scratch;
mod tree;

use std::time::Duration;

pub use lab::Lab;
pub use launch::launch_if_asked;
pub use outcome::{Exit, Outcome};
pub use runner::{TestId, TestResult, TestStatus};
pub use scratch::Scratch;

use crate::git::Oid;
use crate::policy::TestCommand;
pub use crate::policy::settings::sandbox::Backend;

/// Who wrote the code that a trial runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Code that the team already runs. What it compiles is reused by later trials.
    Team,
    /// A model's or a stranger's. It never runs unconfined, and no other tree reuses its builds.
    Untrusted,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Trial {
    /// A commit or a tree.
    pub tree: Oid,
    pub command: TestCommand,
    /// The tests to run, where the runner allows choosing. Empty means all.
    pub only: Vec<TestId>,
    /// Shortens the policy's time limit.
    pub timeout: Option<Duration>,
    pub origin: Origin,
    /// Whether to record the lines that each test runs, where the runner can.
    pub covered: bool,
}

impl Trial {
    /// The whole command, as untrusted code.
    pub fn new(tree: &Oid, command: &TestCommand) -> Self {
        Self {
            tree: tree.clone(),
            command: command.clone(),
            only: Vec::new(),
            timeout: None,
            origin: Origin::Untrusted,
            covered: false,
        }
    }

    pub fn only(self, tests: impl IntoIterator<Item = TestId>) -> Self {
        Self {
            only: tests.into_iter().collect(),
            ..self
        }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    pub fn covered(self) -> Self {
        Self {
            covered: true,
            ..self
        }
    }

    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }
}
