//! The results that the hooks for Python, Node and Gradle write: one JSON object a line.

use std::collections::HashMap;

use serde::Deserialize;

use super::{Runner, TestId, TestResult, TestStatus};

#[derive(Deserialize)]
struct Record {
    file: Option<String>,
    suite: Option<String>,
    name: String,
    /// Absent in the record that is written when a test starts.
    status: Option<TestStatus>,
    #[serde(default)]
    message: String,
}

pub(super) fn read(runner: Runner, text: &str) -> Vec<TestResult> {
    let mut results = Vec::new();
    let mut running: HashMap<TestId, bool> = HashMap::new();
    // A run that is killed may leave half a line.
    let records = text
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok());
    for record in records {
        let id = TestId {
            runner,
            file: record.file,
            suite: record.suite,
            name: record.name,
        };
        running.insert(id.clone(), record.status.is_none());
        results.extend(
            record
                .status
                .map(|status| TestResult::new(id, status, &record.message)),
        );
    }
    let unfinished = running.into_iter().filter(|(_, running)| *running);
    results.extend(unfinished.map(|(id, _)| TestResult::unfinished(id)));
    results
}
