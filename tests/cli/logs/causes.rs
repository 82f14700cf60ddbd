//! Outside causes, and the logs that only look as if they had one.

use itertools::Itertools;

use super::distill;
use crate::support::{Run, Sample};

/// The kinds of cause that point outside the code, and those that point to it.
fn causes(sample: &Sample, log: &str) -> [String; 2] {
    let result = distill(sample, log, 2000, &[]);
    let all = result["causes"].as_array().unwrap();
    ["outside", "defect"].map(|hint| {
        all.iter()
            .filter(|cause| cause["hint"] == hint)
            .map(|cause| cause["kind"].as_str().unwrap())
            .join(" ")
    })
}

/// The causes in what a real command prints about one file.
fn causes_of(file: (&str, &str), command: &str) -> [String; 2] {
    let sample = Sample::with(&[file]);
    let run = Run::from(
        sample
            .command("sh")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .output()
            .unwrap(),
    );
    assert_ne!(run.code, Some(0), "{}", run.stdout);
    causes(&sample, &run.stdout)
}

#[test]
fn each_outside_cause_is_named_and_its_consequences_are_not_defects() {
    let sample = Sample::empty();
    for (log, kind) in [
        (
            "error: failed to write: No space left on device (os error 28)\nerror: could not compile `a` (lib) due to 1 previous error",
            "disk",
        ),
        (
            "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
            "memory",
        ),
        (
            "ci.sh: line 3:  9576 Killed                  make\n##[error]Process completed with exit code 137.",
            "killed",
        ),
        (
            "a.go:3:2: m@v1: Get \"https://proxy.example/m\": dial tcp: lookup proxy.example: no such host",
            "dns",
        ),
        (
            "WARNING: Retrying (Retry(total=0)) after 'Name or service not known'\nERROR: No matching distribution found for a",
            "dns",
        ),
        (
            "npm error code E503\nnpm error 503 Service Unavailable - GET https://packages.example/a",
            "registry",
        ),
        (
            "fatal: Authentication failed for 'https://git.example/a.git/'",
            "credentials",
        ),
        ("write error: disk full", "disk"),
        ("error: credentials expired, log in again", "credentials"),
        ("ci.sh: 2: DB_URL: parameter not set", "missing-variable"),
        ("#7 0.412 /bin/sh: 1: protoc: not found", "missing-tool"),
    ] {
        assert_eq!(causes(&sample, log), [kind, ""], "{log}");
    }
    sample
        .deputy(&["distill", "build.log"])
        .exits(0)
        .says("Install it on the runner");
}

#[test]
fn a_problem_that_the_build_got_past_is_no_cause() {
    let sample = Sample::empty();
    for log in [
        "WARNING: Retrying after 'Name or service not known'\nSuccessfully installed a-1.0\nlicence check: 1 file lacks a header",
        "warning: Connection refused by the cache server\nFAIL: golden files differ",
        "error: Could not resolve host: mirror.example, falling back\nFAIL: golden files differ",
        "ERROR No space left on device\ntest full_disk ... ok\ntest total ... FAILED",
        "--- FAIL: TestTotal (0.00s)\n    a_test.go:4: got \"no such host\", want \"ok\"",
        "a.ts(1,7): error TS2322: Type '\"Connection refused\"' is not assignable to type 'number'.",
        "##[group]Run probe\nshell: bash\n##[endgroup]\nerror: Connection refused\n##[group]Run check\nshell: bash\n##[endgroup]\n##[error]Process completed with exit code 1.",
    ] {
        assert_eq!(causes(&sample, log)[0], "", "{log}");
    }
}

#[test]
fn pytest_names_sources_assertions_and_captured_output_only_look_like_causes() {
    needs!("pytest");
    let tests = r#"
import pytest

@pytest.mark.parametrize("message", ["No space left on device", "Connection refused"])
def test_explains(message):
    print("OSError: [Errno 12] Cannot allocate memory")
    advice = {"Connection refused": "Out of memory"}
    assert advice.get(message) is None
"#;
    assert_eq!(
        causes_of(("test_a.py", tests), "pytest -v"),
        ["", "assertion"]
    );
}

#[test]
fn pytest_shows_a_missing_service_and_a_missing_tool_beside_a_defect() {
    needs!("pytest");
    let tests = r#"
import socket, subprocess

def test_service():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        socket.create_connection(silent.getsockname())

def test_tool():
    subprocess.run(["a-tool-that-is-not-installed"])

def test_total():
    assert 41 == 42
"#;
    assert_eq!(
        causes_of(("test_a.py", tests), "pytest"),
        ["missing-service missing-tool", "assertion"]
    );
    assert_eq!(
        causes_of(
            ("test_a.py", "def test_file():\n    open('data.csv')\n"),
            "pytest"
        ),
        ["", ""]
    );
}

#[test]
fn an_error_that_a_node_test_logs_or_compares_is_no_cause() {
    needs!("node");
    let tests = "const test = require('node:test'), assert = require('node:assert');\n\
        test('reports ECONNREFUSED', () => console.error('Error: connect ECONNREFUSED'));\n\
        test('out of memory', () => assert.strictEqual('Connection refused', 'No space left on device'));";
    assert_eq!(
        causes_of(("a.test.js", tests), "node --test"),
        ["", "assertion"]
    );
}

#[test]
fn a_rust_test_that_dies_of_an_error_differs_from_one_that_prints_it() {
    needs!("rustc");
    let run = |body: &str| {
        let source = format!(
            "#[test] fn a() {{ let full = std::io::Error::from_raw_os_error(28); {body} }}"
        );
        causes_of(("a.rs", &source), "rustc --test a.rs && ./a")
    };
    assert_eq!(run("Err::<(), _>(full).unwrap();"), ["disk", ""]);
    let call = r#"std::process::Command::new("sh").args(["-c", "no-such-tool"]).status().unwrap().success()"#;
    assert_eq!(run(&format!("assert!({call});"))[0], "missing-tool");
    assert_eq!(
        run(&format!("assert!(!{call}); assert_eq!(1, 2);")),
        ["", "assertion"]
    );
    assert_eq!(
        run("eprintln!(\"error: {full}\"); assert_eq!(full.to_string(), \"\");"),
        ["", "assertion"]
    );
}
