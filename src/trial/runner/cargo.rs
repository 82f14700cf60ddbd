//! Reads the output of `cargo test`.

use std::collections::HashSet;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let running = pattern!(r"^\s*Running .*[/\\]([\w-]+)-[0-9a-f]{16}(?:\.exe)?(?:[)` ]|$)");
    let mut results = Vec::new();
    let mut target = "";
    let mut first_error = None;
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        if let Some(found) = running.captures(line).and_then(|found| found.get(1)) {
            target = found.as_str();
        } else if let Some(name) = line.trim_start().strip_prefix("Doc-tests ") {
            target = name;
        } else if starts_run(line) {
            // A test may start a test binary, whose output then stands within its own.
            let mut depth = 0;
            let ends = |line: &&str| {
                depth += i32::from(starts_run(line)) - i32::from(line.starts_with("test result: "));
                depth == 0 || running.is_match(line)
            };
            let length = lines[at..]
                .iter()
                .position(ends)
                .unwrap_or(lines.len() - at);
            let finished = lines
                .get(at + length)
                .is_some_and(|end| end.starts_with("test result"));
            results.extend(read_run(target, &lines[at..at + length], finished));
            at += length.max(1);
            continue;
        } else if line.starts_with("error: could not compile `") {
            let first = first_error.take().unwrap_or(at);
            let message = format!(
                "{}\n{}",
                lines[first],
                block_after(lines, first, str::is_empty)
            );
            results.push(TestResult::new(
                id_of("", ""),
                TestStatus::Errored,
                &message,
            ));
        } else if line.starts_with("error[E") || line.starts_with("error: ") {
            first_error.get_or_insert(at);
        }
        at += 1;
    }
    results
}

fn starts_run(line: &str) -> bool {
    pattern!(r"^running \d+ tests?$").is_match(line)
}

/// A doc test's line number is left out, so that an edit above it does not make it a new test.
pub(super) fn id_of(target: &str, name: &str) -> TestId {
    let decoration = pattern!(r"(?: -)? \(line \d+\).*$| - should panic$");
    let name = decoration.replace(name, "");
    TestId::in_suite(Runner::Cargo, &target.replace('-', "_"), &name)
}

/// The output of one test binary.
fn read_run(target: &str, lines: &[&str], finished: bool) -> Vec<TestResult> {
    // Past this point is what the tests printed, which can look like anything.
    let captured = lines
        .iter()
        .position(|line| matches!(*line, "failures:" | "successes:"));
    let (progress, report) = lines.split_at(captured.unwrap_or(lines.len()));
    let (mut results, mut unfinished) = read_progress(target, progress);

    let listed = report.iter().rev().skip_while(|line| line.is_empty());
    let failed: HashSet<&str> = listed.map_while(|line| line.strip_prefix("    ")).collect();
    let heading = pattern!(r"^---- (.+) stdout ----$");
    let ends = |line: &str| heading.is_match(line) || line == "failures:";
    if report.contains(&"failures:") {
        let failure = |name, text: &str| TestResult::new(id_of(target, name), status(text), text);
        results.extend(failed.iter().map(|name| failure(name, "")));
        for (at, line) in report.iter().enumerate() {
            let name = heading.captures(line).and_then(|found| found.get(1));
            if let Some(name) = name.filter(|name| failed.contains(name.as_str())) {
                results.push(failure(name.as_str(), &block_after(report, at, ends)));
            }
        }
    }
    if !finished {
        let done: HashSet<&TestId> = results.iter().map(|result| &result.id).collect();
        unfinished.retain(|id| !done.contains(id));
        if unfinished.is_empty() && lines.iter().any(|line| line.contains("exit successfully")) {
            unfinished.push(id_of(target, ""));
        }
        results.extend(unfinished.into_iter().map(TestResult::unfinished));
    }
    results
}

/// Doc tests are compiled one by one, as they run.
fn status(message: &str) -> TestStatus {
    if message.contains("Couldn't compile the test.") {
        TestStatus::Errored
    } else {
        TestStatus::Failed
    }
}

/// The results, and the tests that were seen to be running.
fn read_progress(target: &str, lines: &[&str]) -> (Vec<TestResult>, Vec<TestId>) {
    let started = pattern!(r"test (\S+(?: - .+?)?) \.\.\.(?: (.*))?$|^(\S+) --- (FAILED)$");
    let stuck = pattern!(r"^(?:test (\S+) has been running for|thread '(\S+)' .*has overflowed)");
    let (mut results, mut seen) = (Vec::new(), Vec::new());
    let mut running = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(found) = stuck.captures(line) {
            seen.push(id_of(target, found.extract::<1>().1[0]));
        }
        let mut verdict = *line;
        if let Some(found) = started.captures(line) {
            let text = |a, b| found.get(a).or(found.get(b)).map_or("", |m| m.as_str());
            running = Some((id_of(target, text(1, 3)), at));
            verdict = text(2, 4);
        }
        // What a test prints moves its verdict to a later line.
        let status = match verdict.split([',', ' ']).next() {
            Some("ok") => TestStatus::Passed,
            Some("FAILED") => TestStatus::Failed,
            Some("ignored") => TestStatus::Skipped,
            _ => continue,
        };
        if let Some((id, since)) = running.take() {
            let output = lines.get(since + 1..at).unwrap_or_default().join("\n");
            results.push(TestResult::new(id, status, &output));
        }
    }
    seen.extend(running.map(|(id, _)| id));
    (results, seen)
}
