//! One name for a JVM test, however Maven, Gradle and their reports spell it.

use super::{Runner, TestId, TestResult, TestStatus};
use crate::pattern;

/// `adds()`, `adds(int)[2]` and `adds{int}[2]` become `adds` and `adds[2]`. A row keeps its number
/// only, since its label may hold values that differ from run to run.
pub(super) fn id_of(class: &str, name: &str) -> TestId {
    let method = pattern!(r"^([\w$]+)(?:[({][\w\s,.\[\]]*[)}])? ?(?:\[(\d+)[\]:].*)?$");
    let name = match method.captures(name) {
        // A class that fails outside any test is reported under one of these names.
        _ if name == class || matches!(name, "initializationError" | "classMethod") => {
            String::new()
        }
        Some(found) => match found.get(2) {
            Some(row) => format!("{}[{}]", &found[1], row.as_str()),
            None => found[1].to_owned(),
        },
        None => name.to_owned(),
    };
    TestId::in_suite(Runner::Jvm, class, &name)
}

/// Renames a result that the hook for Gradle recorded.
pub(super) fn recorded(result: TestResult) -> TestResult {
    let id = id_of(result.id.suite.as_deref().unwrap_or(""), &result.id.name);
    match result.status {
        TestStatus::Failed => failure(id, &result.message),
        _ => TestResult { id, ..result },
    }
}

pub(super) fn failure(id: TestId, message: &str) -> TestResult {
    let status = if id.is_whole() {
        TestStatus::Errored
    } else {
        TestStatus::Failed
    };
    TestResult::new(id, status, message)
}
