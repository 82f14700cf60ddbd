//! What became of a test.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::TestId;
use crate::pattern;

const MAX_MESSAGE_BYTES: usize = 4000;

/// Ordered so that the greatest of several statuses speaks for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestStatus {
    Skipped,
    /// Marked as known to fail, or as still to do.
    ExpectedFailure,
    Passed,
    /// It failed, and then passed when the runner tried it again.
    Flaky,
    /// It never reached the code under test: import, collection, compilation or set-up failed.
    Errored,
    /// It ran, and an assertion failed, an exception escaped or the run ended inside it.
    Failed,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Errored)
    }
}

impl fmt::Display for TestStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skipped => "skipped",
            Self::ExpectedFailure => "expected failure",
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Errored => "errored",
            Self::Failed => "failed",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub id: TestId,
    pub status: TestStatus,
    /// Why it failed, as the runner put it, in at most 4,000 bytes. Empty unless it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl TestResult {
    pub(super) fn new(id: TestId, status: TestStatus, message: &str) -> Self {
        let message = if status >= TestStatus::Flaky {
            shortened(&strip_ansi_escapes::strip_str(
                message.replace('\t', "    "),
            ))
        } else {
            String::new()
        };
        // Dynamic languages find a missing name only inside the test, and call that a failure.
        let missing_name = pattern!(
            r"(?m)^(?:E?\s*|.*: )(?:(?:ImportError|ModuleNotFoundError|(?:java\.lang\.)?(?:NoClassDefFoundError|NoSuchMethodError))\b|AttributeError: module '|Cannot find module ')"
        );
        let status = match status {
            TestStatus::Failed if missing_name.is_match(&message) => TestStatus::Errored,
            status => status,
        };
        Self {
            id,
            status,
            message,
        }
    }

    /// A test that started, and then hung or took its process down.
    pub(super) fn unfinished(id: TestId) -> Self {
        Self::new(id, TestStatus::Failed, "The run ended during this test.")
    }
}

/// Keeps both ends of a long message, since runners differ on which end names the error.
fn shortened(message: &str) -> String {
    let message = message.trim();
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.to_owned();
    }
    let half = MAX_MESSAGE_BYTES / 2 - 4;
    let head = (0..=half).rev().find_map(|end| message.get(..end));
    let tail = (message.len() - half..=message.len()).find_map(|start| message.get(start..));
    format!("{}\n…\n{}", head.unwrap_or(""), tail.unwrap_or(""))
}

/// One result for each id, sorted: the worst status, with the fullest message.
pub(super) fn merged(results: impl IntoIterator<Item = TestResult>) -> Vec<TestResult> {
    let mut by_id: BTreeMap<TestId, (TestStatus, String)> = BTreeMap::new();
    for result in results {
        let kept = by_id
            .entry(result.id)
            .or_insert((result.status, String::new()));
        // A bare progress line says "failed" of a test whose report then shows it errored.
        let rank = |status: TestStatus, message: &str| {
            (
                status.is_failure(),
                !message.is_empty(),
                status,
                message.len(),
            )
        };
        if rank(result.status, &result.message) > rank(kept.0, &kept.1) {
            *kept = (result.status, result.message);
        }
    }
    by_id
        .into_iter()
        .map(|(id, (status, message))| TestResult {
            id,
            status,
            message,
        })
        .collect()
}

/// What became of the tests that `wanted` selects, taken together; `None` if none of them ran.
///
/// A test whose file, package or build could not be loaded has errored.
pub fn status_of(results: &[TestResult], wanted: &TestId) -> Option<TestStatus> {
    let selected = results.iter().filter(|result| wanted.selects(&result.id));
    selected.map(|result| result.status).max().or_else(|| {
        let homes = results.iter().filter(|result| result.id.may_hold(wanted));
        match homes.map(|home| home.status).max()? {
            TestStatus::Failed | TestStatus::Errored => Some(TestStatus::Errored),
            TestStatus::Skipped => Some(TestStatus::Skipped),
            _ => None,
        }
    })
}

/// The lines after `lines[at]`, up to the first that `ends` the block.
pub(super) fn block_after(lines: &[&str], at: usize, ends: impl Fn(&str) -> bool) -> String {
    // The cap keeps reading linear when a log is cut before its blocks end.
    const MAX_LINES: usize = 300;
    let block = lines.iter().skip(at + 1).take(MAX_LINES);
    itertools::join(block.take_while(|line| !ends(line)), "\n")
}
