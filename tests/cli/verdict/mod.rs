//! `deputy triage` and `deputy run` on real red builds.

mod culprits;
mod environment;
mod fixes;
mod flakes;
mod log_only;
mod run;

use serde_json::Value;

use crate::support::{Run, Sample};

const SUITE: &[&str] = &["python3", "-B", "-m", "unittest"];

const PRICE: &str = "def apply_discount(price, percent):
    discount = price * percent / 100
    return price - discount


def tax(price):
    return price / 5
";

const TEST_PRICE: &str = "import unittest

from src.price import apply_discount, tax


class Price(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(apply_discount(200, 10), 180)

    def test_tax(self):
        self.assertEqual(tax(100), 20)
";

fn broken_price() -> String {
    PRICE.replace("price - discount", "discount")
}

/// A test module with one test, `test_it`.
fn test_module(body: &str) -> String {
    format!(
        "import os, unittest\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    )
}

/// A project of one commit: a green one, unless `files` break it.
fn shop(files: &[(&str, &str)]) -> Sample {
    let usual = [
        (".gitignore", "local/\n"),
        ("src/price.py", PRICE),
        ("tests/__init__.py", ""),
        ("tests/test_price.py", TEST_PRICE),
    ];
    Sample::with(&[&usual, files].concat())
}

impl Sample {
    fn start_feature(&self) {
        self.git(&["checkout", "-q", "-b", "feature"]);
    }

    fn chores(&self, count: usize) {
        for _ in 0..count {
            let head = self.git(&["rev-parse", "HEAD"]);
            self.commit("Do a chore", &[(&format!("notes/{head}"), "")]);
        }
    }

    fn break_discount(&self) -> String {
        self.commit("Simplify", &[("src/price.py", &broken_price())])
    }

    fn save_log(&self, text: &str) {
        std::fs::write(self.outside("build.log"), text).unwrap();
    }

    /// Runs the command as CI would until it fails, and keeps the log.
    fn go_red(&self, command: &[&str]) {
        let build = || {
            Run::from(
                self.command(command[0])
                    .args(&command[1..])
                    .output()
                    .unwrap(),
            )
        };
        let red = (0..100).map(|_| build()).find(|run| run.code != Some(0));
        let red = red.expect("the build stays green");
        self.save_log(&(red.stdout + &red.stderr));
    }

    /// Triages the kept log.
    #[track_caller]
    fn triage_log(&self, options: &[&str], command: &[&str]) -> Value {
        let log = self.outside("build.log");
        let start = ["triage", "--json", "--log", log.to_str().unwrap()];
        self.deputy(&[&start, options, &["--"], command].concat())
            .exits(0)
            .json()
    }

    #[track_caller]
    fn triage(&self, options: &[&str]) -> Value {
        self.go_red(SUITE);
        self.triage_log(options, SUITE)
    }

    fn run_step(&self, options: &[&str], command: &[&str]) -> Run {
        self.deputy(&[&["run"], options, &["--"], command].concat())
    }

    fn comment(&self) -> String {
        self.read(".deputy/review-comment.md")
    }
}

#[track_caller]
fn assert_verdict(verdict: &Value, class: &str, basis: &str, retry: bool) {
    let found = (
        verdict["classification"].as_str(),
        verdict["basis"].as_str(),
        verdict["retry_recommended"].as_bool(),
    );
    assert_eq!(
        found,
        (Some(class), Some(basis), Some(retry)),
        "{verdict:#}"
    );
}

/// `places` are `path:first_line`.
#[track_caller]
fn assert_culprit(verdict: &Value, commit: &str, places: &[&str]) {
    assert_verdict(verdict, "code", "experiment", false);
    assert_eq!(verdict["culprit"]["commit"], commit, "{verdict:#}");
    let place = |hunk: &Value| format!("{}:{}", hunk["path"].as_str().unwrap(), hunk["first_line"]);
    let hunks = verdict["culprit"]["hunks"].as_array().unwrap();
    assert_eq!(
        hunks.iter().map(place).collect::<Vec<_>>(),
        places,
        "{verdict:#}"
    );
}

#[track_caller]
fn assert_has(text: &(impl ToString + ?Sized), wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
