//! Reads the output of `cargo nextest`, naming tests as `cargo test` does.

use std::collections::HashMap;

use super::result::block_after;
use super::{TestId, TestResult, TestStatus, cargo};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let status_line = pattern!(
        r"^\s*(TRY \d+ )?(PASS|LEAK|SKIP|FLAKY|FAIL|XFAIL|TIMEOUT|TMT|ABORT|SIG[A-Z]+|LEAK-FAIL|FL\+LK|FAIL \+ LEAK)(?: \d+/\d+)? \[[ >\d.s]+\] +(?:\([^)]*\) +)?(\S+) +(\S+)$"
    );
    let ends = |line: &str| status_line.is_match(line) || line.starts_with("────");
    let mut results: HashMap<TestId, TestResult> = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(found) = status_line.captures(line) else {
            continue;
        };
        let id = id_of(&found[3], &found[4]);
        let status = match &found[2] {
            "PASS" | "LEAK" if found.get(1).is_none() => TestStatus::Passed,
            "PASS" | "LEAK" | "FLAKY" => TestStatus::Flaky,
            "SKIP" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        // The summary repeats each failure without its output, and a retry follows a failure.
        let message = match results.remove(&id) {
            Some(earlier) if !earlier.message.is_empty() => earlier.message,
            _ => block_after(lines, at, ends),
        };
        let panic = message
            .split_once("stderr ───")
            .map_or(&*message, |parts| parts.1);
        results.insert(id.clone(), TestResult::new(id, status, panic));
    }
    results.into_values().collect()
}

/// A binary is called `package`, `package::test` or `package::bin/name`.
pub(super) fn id_of(binary: &str, name: &str) -> TestId {
    cargo::id_of(binary.rsplit([':', '/']).next().unwrap_or(binary), name)
}
