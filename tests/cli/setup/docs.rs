//! The manual agrees with the program.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::support::{Run, Sample};

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let walk =
        walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).into_iter();
    let paths = walk
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|found| found == extension));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    [files("docs", "md"), files("README.md", "md")].concat()
}

#[test]
fn every_setting_is_in_the_manual() {
    let schema = Sample::empty()
        .deputy(&["generate", "schema"])
        .exits(0)
        .json();
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let sections = schema["$defs"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    let keys: Vec<_> = sections
        .filter_map(|section| section.get("properties").and_then(Value::as_object))
        .flat_map(|keys| keys.keys())
        .collect();
    assert!(keys.len() > 40);
    let missing: Vec<_> = keys
        .into_iter()
        .filter(|key| !manual.contains(*key))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_policy_in_the_manual_is_accepted() {
    let block = Regex::new(r"(?s)```toml\n(.*?)```").unwrap();
    for (path, text) in pages() {
        for policy in block.captures_iter(&text) {
            deputy::policy::Config::parse(&policy[1])
                .unwrap_or_else(|error| panic!("{}: {error:#}", path.display()));
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    let link = Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    for (path, text) in pages() {
        for target in link.captures_iter(&text) {
            assert!(
                path.with_file_name(&target[1]).exists(),
                "{}: {}",
                path.display(),
                &target[1]
            );
        }
    }
}

#[test]
fn every_test_that_the_security_page_cites_exists() {
    let source: String = [files("tests", "rs"), files("src", "rs")]
        .concat()
        .into_iter()
        .map(|(_, text)| text)
        .collect();
    let (_, page) = files("docs/security.md", "md").remove(0);
    let cited: Vec<_> = Regex::new(r"`([a-z]+(?:_[a-z0-9]+){3,})`")
        .unwrap()
        .captures_iter(&page)
        .map(|name| name[1].to_owned())
        .collect();
    assert!(cited.len() > 20);
    for name in cited {
        assert!(source.contains(&format!("fn {name}(")), "{name}");
    }
}

#[test]
fn completions_and_the_manual_page_know_the_commands() {
    needs!("bash");
    let sample = Sample::empty();
    sample.deputy(&["generate", "man"]).exits(0).says("triage");
    sample.write(
        "completions",
        sample
            .deputy(&["generate", "bash"])
            .exits(0)
            .says("--last-green")
            .stdout,
    );
    Run::from(
        sample
            .command("bash")
            .args(["-n", "completions"])
            .output()
            .unwrap(),
    )
    .exits(0);
}
