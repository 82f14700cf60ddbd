//! Reads Vitest's terminal output.

use itertools::Itertools;

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let failure = pattern!(r"^ FAIL +(?:\S+ +)?(\S+\.[cm]?[jt]sx?)(?: > (.+)| \[ .* \])$");
    let test = pattern!(
        r"^ +([✓×↓□]) +(?:(?:\S+ +)?(\S+\.[cm]?[jt]sx?) > )?(.+?)(?: +\d+ms)?(?: \(retry x\d+\))?$"
    );
    let heading = pattern!(r"^ [❯✓↓] +(?:\S+ +)?(\S+\.[cm]?[jt]sx?) +\(\d+ tests?");
    let mut results = Vec::new();
    let mut file = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(found) = failure.captures(line) {
            let name = found.get(2).map_or("", |name| name.as_str());
            let status = if name.is_empty() {
                TestStatus::Errored
            } else {
                TestStatus::Failed
            };
            // Tests that failed alike are listed together, above one error.
            let alike = lines[at + 1..]
                .iter()
                .take(300)
                .take_while(|l| l.starts_with(" FAIL "));
            let message = block_after(lines, at + alike.count(), |line| line.starts_with('⎯'));
            let id = TestId::in_file(Runner::Vitest, &found[1], name);
            results.push(TestResult::new(id, status, &message));
        } else if let Some(found) = heading.captures(line) {
            file = found.get(1);
        } else if let Some(found) = test.captures(line) {
            let Some(path) = found.get(2).or(file) else {
                continue;
            };
            let status = match &found[1] {
                "✓" => TestStatus::Passed,
                "×" => TestStatus::Failed,
                "□" => TestStatus::ExpectedFailure,
                _ => TestStatus::Skipped,
            };
            let id = TestId::in_file(Runner::Vitest, path.as_str(), &found[3]);
            results.push(TestResult::new(id, status, ""));
        } else if !line.starts_with("  ") {
            file = None;
        }
    }
    without_short_names(results)
}

/// Since version 4 the list under a file may give a test its own title alone, and the report of
/// its failure the full one.
fn without_short_names(mut results: Vec<TestResult>) -> Vec<TestResult> {
    let last_title = |id: &TestId| {
        let (_, title) = id.name.rsplit_once(" > ")?;
        Some((id.file.clone(), title.to_owned()))
    };
    let reported = results.iter().filter(|result| !result.message.is_empty());
    let short_names = reported
        .filter_map(|result| last_title(&result.id))
        .counts();
    results.retain(|r| {
        let is_bare_failure = r.status.is_failure() && r.message.is_empty();
        !is_bare_failure || !short_names.contains_key(&(r.id.file.clone(), r.id.name.clone()))
    });
    results
}
