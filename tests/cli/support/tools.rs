//! Tests that need a tool fail without it in CI, and are visibly skipped elsewhere.

use std::io::Write;

/// Returns from the test unless every program is on PATH. `"$NAME"` asks for a variable.
macro_rules! needs {
    ($($tool:expr),+) => {
        if !($($crate::support::tools::have($tool))&&+) {
            return;
        }
    };
}

pub fn have(tool: &str) -> bool {
    let found = match tool.strip_prefix('$') {
        Some(variable) => std::env::var_os(variable).is_some(),
        None => which::which(tool).is_ok(),
    };
    if !found {
        assert!(
            std::env::var_os("CI").is_none(),
            "{tool} is missing, and CI skips nothing"
        );
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Unlike `eprintln!`, this is not captured.
        let line = format!("SKIPPED {test}: needs {tool}\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    found
}
