//! Reads Jest's terminal output, and the JSON report that Jest and Vitest share.

use itertools::Itertools;
use serde::Deserialize;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let heading =
        pattern!(r"^ ?(?:PASS|FAIL) +(?:\S+ +)?(\S+\.[cm]?[jt]sx?)(?: \([\d.]+ ?m?s.*\))?$");
    let test = pattern!(r"^(?:([✓√✕×]) |(○) skipped |(✎) todo )(.*?)(?: \(\d+ ?m?s\))?$");
    let ends =
        |line: &str| line.starts_with("  ● ") || !(line.is_empty() || line.starts_with("  "));
    let mut results = Vec::new();
    let mut file = None;
    // The verbose tree of titles directly follows its file, and ends at the first empty line.
    let mut tree: Option<Vec<&str>> = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some((_, [path])) = heading.captures(line).map(|found| found.extract()) {
            (file, tree) = (Some(path), Some(Vec::new()));
            continue;
        }
        let Some(path) = file else { continue };
        let id = |name: &str| TestId::in_file(Runner::Jest, path, name);
        let text = line.trim_start();
        let depth = (line.len() - text.len()) / 2;
        if let Some(title) = line.strip_prefix("  ● ") {
            tree = None;
            let (name, status) = match title {
                "Console" => continue,
                "Test suite failed to run" => (String::new(), TestStatus::Errored),
                _ => (title.replace(" › ", " > "), TestStatus::Failed),
            };
            results.push(TestResult::new(
                id(&name),
                status,
                &block_after(lines, at, ends),
            ));
        } else if line.starts_with("Test Suites: ") {
            file = None;
        } else if depth == 0 {
            tree = None;
        } else if let Some(titles) = &mut tree {
            titles.truncate(depth - 1);
            let Some((_, [mark, title])) = test.captures(text).map(|found| found.extract()) else {
                titles.push(text);
                continue;
            };
            let status = match mark {
                "✓" | "√" => TestStatus::Passed,
                "○" => TestStatus::Skipped,
                "✎" => TestStatus::ExpectedFailure,
                _ => TestStatus::Failed,
            };
            let name = titles.iter().chain([&title]).join(" > ");
            results.push(TestResult::new(id(&name), status, ""));
        }
    }
    results
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    /// Jest: how often it ran.
    invocations: Option<u32>,
    /// Jest: marked with `test.failing`.
    #[serde(default)]
    failing: bool,
}

pub(super) fn read_json(runner: Runner, text: &str) -> Option<Vec<TestResult>> {
    let report: Report = serde_json::from_str(text).ok()?;
    let mut results = Vec::new();
    for file in report.test_results {
        let id = |name: &str| TestId::in_file(runner, &file.name, name);
        if file.status == "failed" && file.assertion_results.iter().all(|t| t.status != "failed") {
            results.push(TestResult::new(id(""), TestStatus::Errored, &file.message));
        }
        for test in &file.assertion_results {
            let message = test.failure_messages.iter().flatten().join("\n");
            let retried = test.invocations > Some(1) || !message.is_empty();
            let status = match test.status.as_str() {
                "passed" if test.failing => TestStatus::ExpectedFailure,
                "passed" if retried => TestStatus::Flaky,
                "passed" => TestStatus::Passed,
                "failed" => TestStatus::Failed,
                "todo" => TestStatus::ExpectedFailure,
                _ => TestStatus::Skipped,
            };
            let titles = test.ancestor_titles.iter().chain([&test.title]);
            let name = titles.filter(|title| !title.is_empty()).join(" > ");
            results.push(TestResult::new(id(&name), status, &message));
        }
    }
    Some(results)
}
