//! Reads pytest's terminal output, and the names in its JUnit report.

use std::collections::HashMap;

use itertools::Itertools;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let progress = pattern!(
        r"^(\S+\.(?:py|rst|md|txt|ya?ml|ipynb)::\S+?(?:\[.*\])?)(?: <- \S+)? (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)\b"
    );
    let summary = pattern!(
        r"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(?:SUB)?(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)(?:[(\[].*?[)\]])? (\S+?\.(?:py|(?:py|rst|md|txt|ya?ml|ipynb)::[^\s\[]+(?:\[.*?\])?))(?: - (.*)| ?)$"
    );
    let details = details(lines);
    let mut results = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with("ImportError while loading conftest '") {
            let message = block_after(lines, at, str::is_empty);
            results.push(TestResult::new(id_of(""), TestStatus::Errored, &message));
        }
        let (node, word, reason) = match (summary.captures(line), progress.captures(line)) {
            (Some(found), _) => (found.get(2), found.get(1), found.get(3)),
            (_, Some(found)) => (found.get(1), found.get(2), None),
            _ => continue,
        };
        let [node, word, reason] = [node, word, reason].map(|m| m.map_or("", |m| m.as_str()));
        let status = match word {
            "PASSED" => TestStatus::Passed,
            "RERUN" => TestStatus::Flaky,
            "FAILED" => TestStatus::Failed,
            "ERROR" => TestStatus::Errored,
            "SKIPPED" => TestStatus::Skipped,
            _ => TestStatus::ExpectedFailure,
        };
        let id = id_of(node);
        let detail = detail_of(&details, &id).unwrap_or(reason);
        results.push(TestResult::new(id, status, detail));
    }
    if !results.iter().any(|result| result.status.is_failure()) {
        results.extend(unlisted_failures(&details));
    }
    results
}

fn id_of(node: &str) -> TestId {
    let (file, name) = node.split_once("::").unwrap_or((node, ""));
    TestId::in_file(Runner::Pytest, file, name)
}

/// The tracebacks under each heading, which names a test but not its file.
fn details<'a>(lines: &[&'a str]) -> HashMap<&'a str, Vec<String>> {
    let heading = pattern!(r"^_+ (?:ERROR (?:collecting|at \w+ of) )?([^_ ].*?|_\w.*?) _+$");
    let ends = |line: &str| {
        heading.is_match(line) || pattern!(r"^(?:={3,}|-{3,}) .* [=-]{3,}$").is_match(line)
    };
    let mut details: HashMap<&str, Vec<String>> = HashMap::new();
    let mut in_failures = false;
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with("===") {
            in_failures = line.contains("= FAILURES =") || line.contains("= ERRORS =");
        } else if in_failures && let Some(found) = heading.captures(line) {
            let title = found.get(1).map_or("", |title| title.as_str());
            details
                .entry(title)
                .or_default()
                .push(block_after(lines, at, ends));
        }
    }
    details
}

fn detail_of<'a>(details: &'a HashMap<&str, Vec<String>>, id: &TestId) -> Option<&'a str> {
    let file = id.file.as_deref()?;
    let title = if id.is_whole() {
        file.to_owned()
    } else {
        id.name.replace("::", ".")
    };
    let blocks = details.get(title.as_str())?;
    let own = blocks.iter().take(100).find(|block| block.contains(file));
    own.or(blocks.first()).map(String::as_str)
}

/// With `-rN`, and before version 5.4, only the tracebacks tell what failed.
fn unlisted_failures(details: &HashMap<&str, Vec<String>>) -> Vec<TestResult> {
    let failure = |title: &str, block: &String| {
        if title.ends_with(".py") {
            return Some(TestResult::new(id_of(title), TestStatus::Errored, block));
        }
        let place = pattern!(r"(?m)^(\S+\.py):\d+:").captures(block)?;
        let (test, row) = super::naming::split_row(title);
        let id = id_of(&format!("{}::{}{row}", &place[1], test.replace('.', "::")));
        Some(TestResult::new(id, TestStatus::Failed, block))
    };
    let blocks = details
        .iter()
        .flat_map(|(title, all)| all.iter().map(move |b| (title, b)));
    blocks
        .filter_map(|(title, block)| failure(title, block))
        .collect()
}

/// The report joins the path and the classes with dots. Classes are told by their capital.
pub(super) fn id_from_report(classname: &str, name: &str) -> TestId {
    if classname.is_empty() {
        return id_of(&format!("{}.py", name.replace('.', "/")));
    }
    let steps: Vec<&str> = classname.split('.').collect();
    let last_lowercase = steps
        .iter()
        .rposition(|step| !step.starts_with(char::is_uppercase));
    let (path, classes) = steps.split_at(last_lowercase.unwrap_or(0) + 1);
    let name = classes.iter().chain([&name]).join("::");
    id_of(&format!("{}.py::{name}", path.join("/")))
}
