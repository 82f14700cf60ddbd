//! Reads the output of Python's unittest. A subtest counts towards its test.

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let started = pattern!(r"^([\w.]+) \(([\w.]+\.\w+)\)(?:$| \.\.\.)");
    let failure = pattern!(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+) \(([\w.]+)\)");
    let verdict = pattern!(r"(?:^|\.\.\. )(ok|skipped ['\x22].*|expected failure|FAIL|ERROR)$");
    let mut results = Vec::new();
    let mut running = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(found) = failure.captures(line) {
            let (id, ran) = id_of(&found[1], &found[2]);
            let status = if ran {
                TestStatus::Failed
            } else {
                TestStatus::Errored
            };
            results.push(TestResult::new(id, status, &traceback(lines, at)));
            running = None;
            continue;
        }
        if let Some(found) = started.captures(line) {
            running = Some(id_of(&found[1], &found[2]).0);
        }
        // A docstring, or what the test prints, moves the verdict to a later line.
        if running.is_some()
            && let Some(found) = verdict.captures(line)
        {
            let status = match &found[1] {
                "ok" => TestStatus::Passed,
                "expected failure" => TestStatus::ExpectedFailure,
                "FAIL" | "ERROR" => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            results.extend(running.take().map(|id| TestResult::new(id, status, "")));
        }
    }
    results
}

fn traceback(lines: &[&str], at: usize) -> String {
    let is_rule = |line: &str| line.starts_with("----------") || line.starts_with("==========");
    let rule = lines.iter().skip(at).take(3).position(|line| is_rule(line));
    block_after(lines, at + rule.unwrap_or(0), is_rule)
}

/// The id behind `method (place)`, and whether that is a test rather than an import or a fixture.
pub(super) fn id_of(method: &str, place: &str) -> (TestId, bool) {
    let id = |module: &str, name: &str| TestId::in_suite(Runner::Unittest, module, name);
    if place.starts_with("unittest.loader.") {
        return (id(method, ""), false);
    }
    // Since Python 3.11 the place ends with the method.
    let class = place
        .strip_suffix(method)
        .and_then(|rest| rest.strip_suffix('.'));
    let class = class.unwrap_or(place);
    let (module, class) = class.rsplit_once('.').unwrap_or(("", class));
    match method {
        "setUpModule" | "tearDownModule" => (id(place, ""), false),
        "setUpClass" | "tearDownClass" => (id(module, class), false),
        _ => (id(module, &format!("{class}.{method}")), true),
    }
}
