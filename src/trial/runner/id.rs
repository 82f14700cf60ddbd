//! The identity of a test, which is the same whether it was read from a log or from a report.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The family of runners whose naming a test follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runner {
    Pytest,
    Unittest,
    /// `cargo test` and nextest.
    Cargo,
    Go,
    Jest,
    Vitest,
    NodeTest,
    Mocha,
    /// JUnit and TestNG, under Maven or Gradle.
    Jvm,
    /// A JUnit report of some other runner.
    Other,
    /// No runner's id, but a name as someone wrote it. See [`TestId::named`].
    Any,
}

impl Runner {
    pub(super) fn is_javascript(self) -> bool {
        matches!(
            self,
            Self::Jest | Self::Vitest | Self::NodeTest | Self::Mocha
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    pub runner: Runner,
    /// From the repository root, for the runners that name tests by their file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The unittest module, Cargo target, Go package or Java class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// As the runner names it. Empty for a file, suite or build as a whole.
    pub name: String,
}

impl TestId {
    pub fn in_file(runner: Runner, file: &str, name: &str) -> Self {
        Self {
            runner,
            file: non_empty(file.trim_start_matches("./")),
            suite: None,
            name: name.to_owned(),
        }
    }

    pub fn in_suite(runner: Runner, suite: &str, name: &str) -> Self {
        Self {
            runner,
            file: None,
            suite: non_empty(suite),
            name: name.to_owned(),
        }
    }

    /// Whether this stands for a whole file, suite or build, as when that could not be loaded.
    pub fn is_whole(&self) -> bool {
        self.name.is_empty()
    }
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = match self.runner {
            Runner::Pytest | Runner::Cargo | Runner::Any => "::",
            Runner::Unittest | Runner::Go | Runner::Other => ".",
            Runner::Jest | Runner::Vitest | Runner::NodeTest | Runner::Mocha => " > ",
            Runner::Jvm => "#",
        };
        match (self.suite.as_ref().or(self.file.as_ref()), &*self.name) {
            (None, "") => f.write_str("(the build)"),
            (None, name) => f.write_str(name),
            (Some(home), "") => f.write_str(home),
            (Some(home), name) => write!(f, "{home}{separator}{name}"),
        }
    }
}
