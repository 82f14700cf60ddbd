//! Reads Gradle's output, which names passing tests only where the build asks for that.

use itertools::Itertools;

use super::result::block_after;
use super::{TestResult, TestStatus, jvm};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let test = pattern!(
        r"^(?:Gradle Test .* \d+ > )?((?:[a-z_]\w*\.)*[A-Z][\w$]*) > (.+) (PASSED|FAILED|SKIPPED)$"
    );
    let compilation = pattern!(r"^Execution failed for task '\S*:compile\w*'");
    let mut results = Vec::new();
    let mut compiler_errors = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some((_, [class, path, word])) = test.captures(line).map(|found| found.extract()) {
            // Nested classes come first, then the method, then the row.
            let mut steps = path.split(" > ").collect_vec();
            let nested = steps[..steps.len() - 1]
                .iter()
                .take_while(|step| !step.contains('('));
            let nested = nested.count();
            let class = [class].into_iter().chain(steps.drain(..nested)).join("$");
            let id = jvm::id_of(&class, &steps.concat());
            results.push(match word {
                "PASSED" => TestResult::new(id, TestStatus::Passed, ""),
                "SKIPPED" => TestResult::new(id, TestStatus::Skipped, ""),
                _ => jvm::failure(id, &block_after(lines, at, |line| !line.starts_with(' '))),
            });
        } else if line.contains(".java:") && line.contains(": error: ") || line.starts_with("e: ") {
            compiler_errors.push(*line);
        } else if compilation.is_match(line) {
            results.push(jvm::failure(
                jvm::id_of("", ""),
                &compiler_errors.drain(..).join("\n"),
            ));
        }
    }
    results
}
