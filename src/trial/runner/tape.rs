//! Reads tape's output, in which a comment names each test and its assertions follow.

use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

/// The lines of a failure that are kept.
const MOST_LINES: usize = 40;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let Some(start) = lines.iter().position(|line| *line == "TAP version 13") else {
        return Vec::new();
    };
    let lines = &lines[start + 1..];
    // Node's own runner writes subtests, and others open with a plan.
    let is_foreign = lines.iter().any(|line| line.contains("# Subtest"));
    if is_foreign || !lines.first().is_some_and(|line| line.starts_with("# ")) {
        return Vec::new();
    }
    let plan = lines
        .iter()
        .position(|line| pattern!(r"^1\.\.\d+$").is_match(line));
    let tests = lines[..plan.unwrap_or(lines.len())].chunk_by(|_, next| !next.starts_with("# "));
    let mut tests = tests.peekable();
    let mut results = Vec::new();
    while let Some([title, body @ ..]) = tests.next() {
        let title = &title["# ".len()..];
        // An exception ends the process, and no plan follows.
        let crashed = plan.is_none() && tests.peek().is_none();
        let fails = |line: &&str| line.starts_with("not ok ") && !line.contains(" # TODO");
        let failure = body.iter().position(fails).or(crashed.then_some(0));
        let status = match failure {
            Some(_) => TestStatus::Failed,
            None if title.starts_with("SKIP ") => TestStatus::Skipped,
            None if passed_whole(body) => TestStatus::Passed,
            // A test that only holds others, a comment, or one that the log has a gap in.
            None => continue,
        };
        let message = &body[failure.unwrap_or(body.len())..];
        let message = message[..message.len().min(MOST_LINES)].join("\n");
        let id = TestId::in_suite(Runner::Other, "", title.trim_start_matches("SKIP "));
        results.push(TestResult::new(id, status, &message));
    }
    results
}

fn passed_whole(body: &[&str]) -> bool {
    let is_gap = |line: &&str| pattern!(r"^\[.*(…|left out)\]$").is_match(line);
    body.iter().any(|line| line.starts_with("ok ")) && !body.iter().any(is_gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statuses(log: &str) -> Vec<String> {
        let results = read(&log.lines().collect::<Vec<_>>()).into_iter();
        results
            .map(|test| format!("{}: {:?}", test.id, test.status))
            .collect()
    }

    #[test]
    fn a_test_fails_by_any_of_its_assertions_or_by_a_crash() {
        let log = "TAP version 13\n# outer\n# adds\nok 1 equal\n# SKIP later\n# takes\nok 2 equal\nnot ok 3 equal\n";
        let expected = ["adds: Passed", "later: Skipped", "takes: Failed"];
        assert_eq!(
            statuses(&format!("{log}\n1..3\n# tests 3\n# fail  1\n")),
            expected
        );
        assert_eq!(
            statuses("TAP version 13\n# adds\nok 1 equal\nTypeError: no\n"),
            ["adds: Failed"]
        );
        assert!(statuses("TAP version 13\n# Subtest: adds\nok 1 - adds\n1..1\n").is_empty());
    }
}
