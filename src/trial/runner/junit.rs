//! Reads JUnit XML. There is no standard, so this takes any nesting and names each test as its
//! runner's own output would.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use itertools::Itertools;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Runner, TestId, TestResult, TestStatus, jvm, nextest, pytest, result, unittest};
use crate::pattern;

/// The results in a report, sorted by id. A report that is cut short is an error, so that a lost
/// failure is never taken for a pass.
pub fn read_junit(xml: &[u8]) -> Result<Vec<TestResult>> {
    let mut bytes = Vec::new();
    DecodeReaderBytes::new(xml).read_to_end(&mut bytes)?;
    let results = parse(&String::from_utf8_lossy(&bytes));
    results
        .map(result::merged)
        .context("cannot read the JUnit report")
}

fn parse(xml: &str) -> Result<Vec<TestResult>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut results = Vec::new();
    let mut suites = Vec::new();
    let mut is_report = false;
    let mut case: Option<Case> = None;
    loop {
        match (reader.read_event()?, &mut case) {
            (Event::Start(tag), open) => match (tag.local_name().as_ref(), open) {
                ("testsuites" | "testsuite", _) => {
                    is_report = true;
                    suites.push(attribute(&tag, "name"));
                }
                ("testcase", open) => *open = Some(Case::new(&tag)),
                (_, Some(case)) => case.enter(&tag),
                // A suite can fail outside any of its tests.
                ("error" | "failure", None) => {
                    let id = TestId::in_suite(Runner::Other, suites.last().map_or("", |s| s), "");
                    let message = attribute(&tag, "message");
                    results.push(TestResult::new(id, TestStatus::Errored, &message));
                }
                _ => {}
            },
            (Event::End(tag), open) => match (tag.local_name().as_ref(), open) {
                ("testsuites" | "testsuite", _) => drop(suites.pop()),
                ("testcase", open) => results.extend(open.take().map(|case| case.finish(&suites))),
                (_, Some(case)) => case.in_failure = false,
                _ => {}
            },
            (Event::Text(text), Some(case)) => case.add_text(&text.xml10_content()),
            (Event::CData(text), Some(case)) => case.add_text(&text.xml10_content()),
            (Event::GeneralRef(name), Some(case)) => {
                case.add_text(
                    &unescape(&format!("&{};", name.xml10_content())).unwrap_or_default(),
                );
            }
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    ensure!(is_report, "it has no <testsuite> element");
    ensure!(suites.is_empty(), "it ends before its last </testsuite>");
    Ok(results)
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = tag.try_get_attribute(name) else {
        return String::new();
    };
    // Writers put escapes here that XML forbids.
    let value = found.normalized_value(XmlVersion::Explicit1_1);
    value.unwrap_or(found.value.clone()).into_owned()
}

struct Case {
    class: String,
    name: String,
    file: String,
    status: TestStatus,
    /// The `message` attribute of the failure, which its text often repeats.
    summary: String,
    text: String,
    in_failure: bool,
}

impl Case {
    fn new(tag: &BytesStart) -> Self {
        Self {
            class: attribute(tag, "classname"),
            name: attribute(tag, "name"),
            file: attribute(tag, "file"),
            status: match attribute(tag, "status").as_str() {
                "notrun" | "skipped" | "disabled" => TestStatus::Skipped,
                "fail" | "failed" => TestStatus::Failed,
                _ => TestStatus::Passed,
            },
            summary: String::new(),
            text: String::new(),
            in_failure: false,
        }
    }

    fn enter(&mut self, tag: &BytesStart) {
        let status = match tag.local_name().as_ref() {
            "failure" => TestStatus::Failed,
            "error" => TestStatus::Errored,
            "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" => TestStatus::Flaky,
            "skipped" if self.status == TestStatus::Passed => {
                self.status = match attribute(tag, "type").as_str() {
                    "pytest.xfail" | "todo" => TestStatus::ExpectedFailure,
                    _ => TestStatus::Skipped,
                };
                return;
            }
            _ => return,
        };
        // Surefire lists the failed retries of a test that never passed under this name.
        let never_passed = tag.local_name().as_ref().starts_with("rerun");
        let status = if never_passed && !self.status.is_failure() {
            TestStatus::Failed
        } else {
            status
        };
        if status >= self.status {
            (self.status, self.in_failure) = (status, true);
            self.summary = attribute(tag, "message");
        }
    }

    fn add_text(&mut self, text: &str) {
        if self.in_failure {
            self.text.push_str(text);
        }
    }

    fn finish(self, suites: &[String]) -> TestResult {
        let id = self.id(suites);
        let repeated = self
            .summary
            .lines()
            .next()
            .is_none_or(|line| self.text.contains(line));
        let message = if repeated {
            self.text
        } else {
            format!("{}\n{}", self.summary, self.text)
        };
        let status = match (self.status, id.runner) {
            (TestStatus::Failed | TestStatus::Errored, _) if id.is_whole() => TestStatus::Errored,
            // These call any exception but a failed assertion an error.
            (TestStatus::Errored, Runner::Jvm | Runner::Unittest) => TestStatus::Failed,
            (status, _) => status,
        };
        TestResult::new(id, status, &message)
    }

    fn id(&self, suites: &[String]) -> TestId {
        let (class, name) = (self.class.as_str(), self.name.as_str());
        let written_by = |writer: &str| suites.iter().take(2).any(|suite| suite == writer);
        if written_by("pytest") || written_by("pytest tests") {
            pytest::id_from_report(class, name)
        } else if written_by("nextest-run") {
            nextest::id_of(class, name)
        } else if written_by("vitest tests") {
            TestId::in_file(Runner::Vitest, class, if name == class { "" } else { name })
        } else if written_by("jest tests") {
            TestId::in_file(Runner::Jest, &self.file, name.trim())
        } else if class == "test" {
            let titles = suites
                .iter()
                .chain([&self.name])
                .filter(|title| !title.is_empty());
            TestId::in_file(Runner::NodeTest, "", &titles.format(" > ").to_string())
        } else if self.file.ends_with(".py") {
            unittest::id_of(name, class).0
        } else if class.contains('/') && pattern!(r"^(?:Test|Example|Fuzz)\S*$").is_match(name) {
            TestId::in_suite(Runner::Go, class, name)
        } else if self.file.is_empty() && pattern!(r"^(?:[a-z_]\w*\.)*[A-Z][\w$]*$").is_match(class)
        {
            jvm::id_of(class, name)
        } else {
            let home = [class]
                .into_iter()
                .chain(suites.iter().rev().map(String::as_str));
            let home = home.into_iter().find(|home| !home.is_empty());
            TestId::in_suite(Runner::Other, home.unwrap_or(""), name)
        }
    }
}
