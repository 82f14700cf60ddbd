//! Reads the TAP and spec output of `node --test`. Neither names the file of a test that passed,
//! so ids from a log have none.

use std::collections::HashMap;

use itertools::Itertools;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let mut results = read_tap(lines);
    results.extend(read_spec(lines));
    results
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// `None` for a file that appears as a passing test because it holds no tests.
fn result_of(titles: &[&str], passed: bool, directive: &str, message: &str) -> Option<TestResult> {
    let name = titles.join(" > ");
    if titles.len() == 1 && pattern!(r"^\S+\.[cm]?[jt]s$").is_match(&name) {
        let id = TestId::in_file(Runner::NodeTest, &name, "");
        return (!passed).then(|| TestResult::new(id, TestStatus::Errored, message));
    }
    let status = match directive {
        "SKIP" => TestStatus::Skipped,
        "TODO" => TestStatus::ExpectedFailure,
        _ if passed => TestStatus::Passed,
        _ => TestStatus::Failed,
    };
    Some(TestResult::new(
        TestId::in_file(Runner::NodeTest, "", &name),
        status,
        message,
    ))
}

fn read_tap(lines: &[&str]) -> Vec<TestResult> {
    let verdict = pattern!(r"^ *(ok|not ok) \d+ - .*?(?: # (SKIP|TODO)\b.*)?$");
    let mut results = Vec::new();
    let mut titles: Vec<String> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let depth = indent(line) / 4;
        if let Some(title) = line.trim_start().strip_prefix("# Subtest: ") {
            titles.truncate(depth);
            titles.push(pattern!(r"\\([#\\])").replace_all(title, "$1").into_owned());
        } else if depth < titles.len()
            && let Some(found) = verdict.captures(line)
        {
            let ends = |next: &str| !next.is_empty() && indent(next) <= indent(line);
            let details = block_after(lines, at, ends);
            let (passed, directive) = (&found[1] == "ok", found.get(2).map_or("", |d| d.as_str()));
            let failed_itself = !passed && !details.contains("'subtestsFailed'");
            if !details.contains(" type: 'suite'") || failed_itself {
                let titles = titles[..=depth].iter().map(String::as_str).collect_vec();
                let error = details.find("error: ").map_or("", |at| &details[at..]);
                results.extend(result_of(&titles, passed, directive, error));
            }
        }
    }
    results
}

fn read_spec(lines: &[&str]) -> Vec<TestResult> {
    let verdict = pattern!(r"^ *([✔✖﹣⚠▶]) (.+) \([\d.]+ms\)(?: # (.*))?$");
    // The marks are common, so only this runner's totals show that they are its own.
    if !lines.iter().any(|line| line.starts_with("ℹ duration_ms ")) {
        return Vec::new();
    }
    let mut results = Vec::new();
    let mut titles: Vec<&str> = Vec::new();
    let mut in_recap = false;
    let mut recap = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        let depth = indent(line) / 2;
        if line.starts_with("✖ failing tests:") || line.starts_with("> ") {
            in_recap = line.starts_with('✖');
        } else if let Some(found) = verdict.captures(line) {
            let title = found.get(2).map_or("", |title| title.as_str());
            let ends = |next: &str| !next.is_empty() && indent(next) <= indent(line);
            let message = block_after(lines, at, ends);
            let directive = match (&found[1], found.get(3)) {
                ("﹣", _) => "SKIP",
                (_, Some(_)) => "TODO",
                _ => "",
            };
            // A group's title comes again after its members.
            let closes_group = titles.get(depth) == Some(&title);
            titles.truncate(depth);
            if in_recap {
                recap.insert(title, message);
            } else if !closes_group {
                let path = [titles.as_slice(), &[title]].concat();
                results.extend(result_of(&path, &found[1] != "✖", directive, &message));
            }
        } else if let Some(title) = line.trim_start().strip_prefix("▶ ") {
            titles.truncate(depth);
            titles.push(title);
        }
    }
    // Since Node 22 only the recap has the errors.
    for result in results
        .iter_mut()
        .filter(|r| r.status.is_failure() && r.message.is_empty())
    {
        if let Some(message) = result
            .id
            .name
            .rsplit(" > ")
            .next()
            .and_then(|t| recap.get(t))
        {
            *result = TestResult::new(result.id.clone(), result.status, message);
        }
    }
    results
}
