//! Reads the output of `go test`: plain, `-v` or `-json`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    #[serde(default)]
    package: String,
    output: String,
}

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    // The events carry the verbose text, with the packages interleaved.
    let mut by_package: BTreeMap<String, String> = BTreeMap::new();
    let events = lines
        .iter()
        .filter(|line| line.starts_with('{') && line.contains("\"Action\""));
    for event in events.filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        by_package
            .entry(event.package)
            .or_default()
            .push_str(&event.output);
    }
    let mut all = lines.to_vec();
    all.extend(by_package.values().flat_map(|text| text.lines()));
    read_text(&all)
}

fn read_text(lines: &[&str]) -> Vec<TestResult> {
    let closing =
        pattern!(r"^(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s\b|\(cached\)|\[(build|setup) failed\])");
    let mut results = Vec::new();
    let mut build_errors = HashMap::new();
    let mut start = 0;
    for (at, line) in lines.iter().enumerate() {
        if let Some(package) = line
            .strip_prefix("# ")
            .and_then(|rest| rest.split(' ').next())
        {
            let ends = |line: &str| pattern!(r"^(?:FAIL\s|ok\s|# |=== |--- )").is_match(line);
            if lines.get(at + 1).is_some_and(|next| next.contains(".go:")) {
                build_errors.insert(package, block_after(lines, at, ends));
            }
        }
        let Some(found) = closing.captures(line) else {
            continue;
        };
        let (package, output) = (&found[2], &lines[start..at]);
        let whole = TestId::in_suite(Runner::Go, package, "");
        let mut tests = read_package(package, output);
        if found.get(3).is_some() {
            // The error may be in a package that this one imports.
            let errors = build_errors.get(package).or(build_errors.values().min());
            tests = vec![TestResult::new(
                whole,
                TestStatus::Errored,
                errors.map_or("", |e| e),
            )];
        } else if &found[1] == "FAIL" && !tests.iter().any(|test| test.status.is_failure()) {
            tests.push(TestResult::new(
                whole,
                TestStatus::Errored,
                &output.join("\n"),
            ));
        }
        results.extend(tests);
        start = at + 1;
    }
    results.extend(read_package("", &lines[start..]));
    results
}

fn read_package(package: &str, lines: &[&str]) -> Vec<TestResult> {
    let event = pattern!(
        r"(?:^=== (RUN|CONT|NAME|PAUSE) +|--- (PASS|FAIL|SKIP): )((?:Test|Example|Fuzz)\S*)"
    );
    // A test has no status while it runs, and counts as skipped while it waits for its turn.
    let mut tests: HashMap<&str, (Option<TestStatus>, Vec<&str>)> = HashMap::new();
    let mut current = None;
    for line in lines
        .iter()
        .filter(|line| !matches!(**line, "FAIL" | "PASS"))
    {
        let Some((_, [word, name])) = event.captures(line).map(|found| found.extract()) else {
            if let Some(test) = current.and_then(|name| tests.get_mut(name)) {
                test.1.push(line);
            }
            continue;
        };
        current = Some(name);
        let (status, _) = tests.entry(name).or_default();
        // With -count, one failure among the repeats stands.
        if *status != Some(TestStatus::Failed) && word != "NAME" {
            *status = match word {
                "PASS" => Some(TestStatus::Passed),
                "FAIL" => Some(TestStatus::Failed),
                "SKIP" | "PAUSE" => Some(TestStatus::Skipped),
                _ => None,
            };
        }
    }
    let result = |(name, (status, output)): (&str, (Option<TestStatus>, Vec<&str>))| {
        let id = TestId::in_suite(Runner::Go, package, name);
        match status {
            None if output.is_empty() => TestResult::unfinished(id),
            _ => TestResult::new(id, status.unwrap_or(TestStatus::Failed), &output.join("\n")),
        }
    };
    tests.into_iter().map(result).collect()
}
