//! The reading checks as `deputy prove` reports them, on suites that are green.

use serde_json::json;

use crate::support::Sample;

const CODE: &str = "def parse_size(text):\n    return int(text)\n";
const TESTS: &str =
    "from sizes import parse_size\n\ndef test_bare():\n    assert parse_size('512') == 512\n";

fn branch(files: &[(&str, &str)]) -> Sample {
    let sample = Sample::with(&[("sizes.py", CODE), ("test_sizes.py", TESTS)]);
    sample.git(&["switch", "-qc", "change"]);
    sample.commit("Change the project", files);
    sample.git(&["switch", "-q", "main"]);
    sample
}

#[test]
fn a_loosened_assertion_is_refused_with_both_versions_and_its_place() {
    needs!("pytest");
    let sample = branch(&[("test_sizes.py", &TESTS.replace("== 512", "> 0"))]);
    let proof = sample
        .deputy(&["prove", "change", "--json", "--", "pytest"])
        .exits(1)
        .json();
    let expected = json!({
        "id": "test-weakened",
        "blocks": true,
        "message": "`test_bare` checked `assert parse_size('512') == 512`, and now checks `assert parse_size('512') > 0`.",
        "place": {"path": "test_sizes.py", "line": 4},
    });
    assert!(
        proof["findings"].as_array().unwrap().contains(&expected),
        "{proof:#}"
    );
}

#[test]
fn a_test_file_saved_with_crlf_and_a_bom_is_the_same_test_file() {
    needs!("pytest");
    let sample = branch(&[(
        "test_sizes.py",
        &format!("\u{feff}{}", TESTS.replace('\n', "\r\n")),
    )]);
    sample.deputy(&["prove", "change", "--", "pytest"]).exits(0);
}
