//! The manual agrees with the program.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Tag, TagEnd};
use regex::Regex;
use serde_json::Value;

use crate::support::model::ScriptedModel;
use crate::support::{Run, Sample};
use crate::work;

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

/// A `deputy` command that a page shows.
struct Shown {
    args: Vec<String>,
    /// In a sentence, a command may be named without all that it needs.
    in_prose: bool,
}

impl Shown {
    fn all_in(page: &str) -> Vec<Self> {
        let (mut found, mut in_shell) = (Vec::new(), false);
        for event in pulldown_cmark::Parser::new_ext(page, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    in_shell = matches!(&*language, "sh" | "console");
                }
                Event::End(TagEnd::CodeBlock) => in_shell = false,
                Event::Text(text) if in_shell => {
                    found.extend(text.lines().filter_map(|line| Self::read(line, false)));
                }
                Event::Code(text) => found.extend(Self::read(&text, true)),
                _ => {}
            }
        }
        found
    }

    /// Takes every optional part, the first of several choices, and a value for each placeholder.
    fn read(line: &str, in_prose: bool) -> Option<Self> {
        let command =
            deputy::pattern!(r"^(?:\$ |\w+=\S+ |.* \| )?(?:deputy|cargo run [-\w ]*--) (.*)");
        let rest = &command.captures(line)?[1];
        let rest = deputy::pattern!(r"[\[\]]|\|\w+| [|>] .*").replace_all(rest, "");
        let filled = shlex::split(&rest)
            .unwrap()
            .into_iter()
            .map(|word| match &*word {
                "N" => "1".to_owned(),
                "DAY" => "2026-03-01".to_owned(),
                "YYYY-MM" => "2026-03".to_owned(),
                _ => word,
            });
        Some(Self {
            args: filled.collect(),
            in_prose,
        })
    }

    fn args(&self) -> Vec<&str> {
        self.args.iter().map(String::as_str).collect()
    }

    /// What the argument parser has against it. With no program on PATH, nothing else happens.
    fn objection(&self, sample: &Sample) -> Option<String> {
        let run = sample
            .deputy_command(&self.args())
            .env("PATH", "/nowhere")
            .output();
        Some(Run::from(run.unwrap()).stderr).filter(|said| said.contains("--help"))
    }
}

#[test]
fn every_command_in_the_manual_is_accepted() {
    let (sample, mut count) = (Sample::empty(), 0);
    let partial = Regex::new("required arguments were not provided|a value is required").unwrap();
    for (path, text) in pages() {
        for shown in Shown::all_in(&text) {
            count += 1;
            if let Some(said) = shown.objection(&sample) {
                assert!(
                    shown.in_prose && partial.is_match(&said),
                    "{}: {:?}: {said}",
                    path.display(),
                    shown.args
                );
            }
        }
    }
    assert!(count > 60);
    let wrong = Shown::read("$ deputy ledger [--first N]", false).unwrap();
    assert!(wrong.objection(&sample).is_some());
}

/// Runs a page's whole commands in order. Each must succeed, unless it needs a forge.
fn follow(page: &str, sample: &Sample) -> Vec<String> {
    let shown = Shown::all_in(&files(page, "md")[0].1).into_iter();
    let run = |shown: Shown| {
        let args = shown.args();
        sample
            .deputy(&args)
            .exits(if args == ["event"] { 2 } else { 0 });
        args[0].to_owned()
    };
    shown
        .filter(|shown| shown.objection(sample).is_none())
        .map(run)
        .collect()
}

#[test]
fn the_commands_of_the_readme_and_of_getting_started_run_in_order() {
    needs!("python3", "pytest", "make");
    let mut sample = work::project();
    sample.commit(
        "Add a target",
        &[("Makefile", "test:\n\tpython3 window.py\n")],
    );
    sample.git(&["switch", "-qc", "BRANCH"]);
    sample.commit("Say what it is", &[("README.md", "Windows of time\n")]);
    sample.git(&["switch", "-q", "main"]);
    sample.write("ticket.md", work::TICKET);
    sample.write("build.log", "window.py:2: error: invalid literal\n");
    assert!(follow("README.md", &sample).contains(&"demo".to_owned()));

    let model = ScriptedModel::answering(|_| work::good_change());
    model.serve(&mut sample);
    let ran = follow("docs/getting-started.md", &sample);
    for command in ["init", "doctor", "run", "prove", "distill", "work"] {
        assert!(ran.iter().any(|name| name == command), "{command}");
    }
    assert_eq!(work::agent_branches(&sample), work::BRANCH);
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
