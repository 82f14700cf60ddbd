//! Reads Vitest's terminal output.

use super::result::block_after;
use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let failure = pattern!(r"^ FAIL +(?:\S+ +)?(\S+\.[cm]?[jt]sx?)(?: > (.+)| \[ .* \])$");
    // Since version 4, lines that are indented further leave out their outer titles.
    let test = pattern!(
        r"^ {1,3}([✓×↓□]) +(?:(?:\S+ +)?(\S+\.[cm]?[jt]sx?) > )?(.+?)(?: +\d+ms)?(?: \(retry x\d+\))?$"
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
    results
}
