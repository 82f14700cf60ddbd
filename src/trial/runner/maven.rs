//! Reads the output of Maven's Surefire and Failsafe, which names only the tests that failed.

use super::result::block_after;
use super::{TestResult, jvm};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<TestResult> {
    let totals = pattern!(r"Tests run: \d+.* in ([\w.$]+)$");
    let failure =
        pattern!(r"^(?:\[ERROR\] )?(.+?)(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!$");
    let mut results = Vec::new();
    let mut class = "";
    for (at, line) in lines.iter().enumerate() {
        if let Some((_, [name])) = totals.captures(line).map(|found| found.extract()) {
            class = name;
        } else if line.starts_with("[ERROR] COMPILATION ERROR") {
            let errors = block_after(lines, at + 1, |line| line.starts_with("[INFO]"));
            results.push(jvm::failure(jvm::id_of("", ""), &errors));
        } else if !line.contains("Tests run: ")
            && let Some(found) = failure.captures(line)
        {
            let (class, name) = split_name(found.extract::<1>().1[0], class);
            let ends = |line: &str| line.starts_with('[') || line.contains("Time elapsed: ");
            results.push(jvm::failure(
                jvm::id_of(class, name),
                &block_after(lines, at, ends),
            ));
        }
    }
    results
}

/// Surefire writes `method(a.Class)`, `method` or `a.Class.method`, by version and provider.
fn split_name<'a>(text: &'a str, running: &'a str) -> (&'a str, &'a str) {
    let class_last = pattern!(r"^(.+)\(((?:\w+\.)+[\w$]+)\)$");
    let class_first = pattern!(r"^((?:[a-z_]\w*\.)*[A-Z][\w$]*)\.(.+)$");
    if let Some((_, [name, class])) = class_last.captures(text).map(|found| found.extract()) {
        return (class, name);
    }
    let found = class_first.captures(text).map(|found| found.extract());
    found.map_or((running, text), |(_, [class, name])| (class, name))
}
