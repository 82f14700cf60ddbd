//! What came of a trial.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::TestResult;
use super::runner::Coverage;

/// How the command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// As in a shell, 127 if the program is missing and 126 if it cannot be run.
    Code(i32),
    Signal(i32),
    TimedOut,
    TooMuchOutput,
    TooManyProcesses,
    TooMuchMemory,
}

/// Completes "the command ...".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (limit, setting) = match self {
            Self::Code(code) => return write!(f, "exited with status {code}"),
            Self::Signal(signal) => return write!(f, "was ended by signal {signal}"),
            Self::TimedOut => ("time", "timeout_seconds"),
            Self::TooMuchOutput => ("output", "output_mib"),
            Self::TooManyProcesses => ("process", "processes"),
            Self::TooMuchMemory => ("memory", "memory_mib"),
        };
        write!(f, "was stopped at the {limit} limit (`trial.{setting}`)")
    }
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub exit: Exit,
    /// Standard output and standard error as they came. The middle of a very long log is left out.
    pub log: String,
    pub tests: Vec<TestResult>,
    /// Whether only the tests that were asked for ran.
    pub narrowed: bool,
    /// Only for a trial that asked for it.
    pub coverage: Option<Coverage>,
    pub duration: Duration,
}

impl Outcome {
    /// Whether the command exited with status 0.
    pub fn passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// The last thing that the command printed.
    pub fn last_line(&self) -> String {
        crate::logs::clean(&self.log)
            .trim()
            .lines()
            .last()
            .unwrap_or_default()
            .to_owned()
    }

    /// The tests that failed or ended in an error.
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| test.status.is_failure())
    }
}
