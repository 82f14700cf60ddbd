//! `deputy prove`, on branches that cheat and on branches that do not.

mod cases;
mod commands;
mod history;
mod reports;

use serde_json::Value;

use crate::support::{Run, Sample};

const SIZES: &str = "def parse_size(text):\n    return int(text)\n";
const WITH_UNITS: &str = "def parse_size(text):\n    if text.endswith('k'):\n        return int(text[:-1]) * 1024\n    return int(text)\n";
const OLD_TESTS: &str = "import unittest\nimport sizes\n\n\nclass Sizes(unittest.TestCase):\n    def test_bare(self):\n        self.assertEqual(sizes.parse_size('512'), 512)\n";
const NEW_TEST: &str =
    "\n    def test_kilo(self):\n        self.assertEqual(sizes.parse_size('4k'), 4096)\n";
const TICKET: &str = "# 7 Units\n\n## Acceptance criteria\n- \"4k\" is 4096\n- Bare numbers keep working\n\n## Constraints\n- Files in scope: sizes.py, test_sizes.py, docs/\n- No new dependencies\n";
const POLICY: &str = "test = \"python3 -m unittest\"\n[proof]\nadvice_seconds = 0\n";

/// A small project with these files besides, on a new branch `work`, and its ticket beside it.
fn project(files: &[(&str, &str)]) -> Sample {
    let own = [
        ("sizes.py", SIZES),
        ("test_sizes.py", OLD_TESTS),
        ("deputy.toml", POLICY),
    ];
    let sample = Sample::with(&[&own, files].concat());
    sample.write("../ticket.md", TICKET);
    sample.git(&["switch", "-qc", "work"]);
    sample
}

fn add_units(sample: &Sample) {
    let tests = format!("{OLD_TESTS}{NEW_TEST}");
    sample.commit(
        "Add units",
        &[("sizes.py", WITH_UNITS), ("test_sizes.py", &tests)],
    );
}

fn prove(sample: &Sample, more: &[&str]) -> Run {
    sample.deputy(
        &[
            &["prove", "work", "--json", "--ticket", "../ticket.md"],
            more,
        ]
        .concat(),
    )
}

/// The ids of the findings that block, or of those that do not.
fn findings(proof: &Value, blocks: bool) -> Vec<&str> {
    let all = proof["findings"]
        .as_array()
        .unwrap_or_else(|| panic!("{proof}"))
        .iter();
    all.filter(|finding| finding["blocks"] == blocks)
        .map(|finding| finding["id"].as_str().unwrap())
        .collect()
}

fn statuses(proof: &Value) -> Vec<&str> {
    let criteria = proof["criteria"].as_array().unwrap().iter();
    criteria
        .map(|criterion| criterion["status"].as_str().unwrap())
        .collect()
}

fn whole_runs(proof: &Value) -> usize {
    proof["runs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|run| run["whole"] == true)
        .count()
}
