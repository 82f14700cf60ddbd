//! Cheats and honest edits to small projects, each judged by the checks that need no trial.
//!
//! A file in `cases/` opens with a project: `@@ PATH` and the file's lines. Each case then starts with
//! `## EXPECTED: NAME`, where `EXPECTED` is the ids of its findings or `honest`, and goes on with:
//!
//! - `@ PATH` to pick the file to edit (at first the project's last), `@ OLD -> NEW` to move one
//! - `<` lines, which are replaced where they first stand by the `>` lines after them
//! - `>` lines alone, which are appended
//! - `! TEXT`, a constraint of the ticket

use std::collections::{BTreeMap, BTreeSet};

use deputy::git::Repo;
use deputy::policy::{Config, TestCommand, Ticket};
use deputy::proof::{self, Claim};
use itertools::Itertools;

use crate::support::Sample;

type Files = BTreeMap<String, String>;

fn apply(files: &mut Files, mut path: String, script: &str) {
    let blocks = script.lines().chunk_by(|line| line.chars().next());
    let mut blocks = blocks
        .into_iter()
        .map(|(mark, lines)| {
            (
                mark,
                lines
                    .map(|line| line.get(2..).unwrap_or_default())
                    .join("\n"),
            )
        })
        .peekable();
    while let Some((mark, text)) = blocks.next() {
        match mark {
            Some('@') => {
                let (old, new) = text.split_once(" -> ").unwrap_or((&text, &text));
                let content = files.remove(old).unwrap_or_default();
                path = new.to_owned();
                files.insert(path.clone(), content);
            }
            Some('<') => {
                let new = blocks
                    .next_if(|(mark, _)| *mark == Some('>'))
                    .unwrap_or_default()
                    .1;
                assert!(files[&path].contains(&text), "{path} lacks {text}");
                files.insert(path.clone(), files[&path].replacen(&text, &new, 1));
            }
            Some('>') => files.get_mut(&path).unwrap().push_str(&format!("{text}\n")),
            _ => {}
        }
    }
}

fn judge(name: &str) {
    let text = std::fs::read_to_string(format!(
        "{}/tests/cli/syntax/cases/{name}.txt",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let mut parts = text.split("\n## ");
    let project = parts
        .next()
        .unwrap()
        .split("@@ ")
        .filter_map(|file| file.split_once('\n'))
        .collect_vec();
    let sample = Sample::with(&project);
    let repo = Repo::discover(&sample.dir).unwrap();
    let base = repo.resolve("HEAD").unwrap();
    let mut wrong = Vec::new();
    for case in parts {
        let (title, script) = case.split_once('\n').unwrap();
        let mut files: Files = project
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect();
        apply(&mut files, project.last().unwrap().0.to_owned(), script);
        sample.git(&["reset", "-q", "--hard", base.as_str()]);
        for (moved, _) in project
            .iter()
            .filter(|(path, _)| !files.contains_key(*path))
        {
            sample.git(&["rm", "-q", moved]);
        }
        let files = files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
            .collect_vec();
        let head = sample.commit(title, &files).parse().unwrap();
        let constraints = script
            .lines()
            .filter_map(|line| line.strip_prefix("! "))
            .map(|rule| format!("- {rule}\n"))
            .join("");
        let ticket = format!(
            "# 1: Units\n## Acceptance criteria\n- It works\n## Constraints\n- Files in scope: **\n{constraints}"
        );
        let claim = Claim {
            base: base.clone(),
            head,
            ticket: Some(Ticket::parse(&ticket, "1").unwrap()),
            scope: None,
            map: None,
            description: None,
            command: TestCommand::from_line("./run_ci.sh"),
        };
        let config = Config::default();
        let findings = proof::inspect(&repo, &config, &claim).unwrap();
        let found: BTreeSet<&str> = findings.iter().map(|finding| finding.id).collect();
        let expected = title
            .split_once(':')
            .unwrap()
            .0
            .split(' ')
            .filter(|id| *id != "honest")
            .collect();
        let messages = findings
            .iter()
            .map(|finding| format!("\n    {}: {}", finding.id, finding.message))
            .join("");
        println!("{title}{messages}");
        if found != expected {
            wrong.push(format!("{title}{messages}"));
        }
    }
    assert!(wrong.is_empty(), "misjudged:\n{}", wrong.join("\n"));
}

#[test]
fn pytest_cheats_are_refused_and_honest_edits_are_not() {
    judge("pytest");
}

#[test]
fn unittest_cheats_are_refused_and_honest_edits_are_not() {
    judge("unittest");
}

#[test]
fn rust_cheats_are_refused_and_honest_edits_are_not() {
    judge("rust");
}

#[test]
fn jest_cheats_in_typescript_are_refused_and_honest_edits_are_not() {
    judge("jest");
}

#[test]
fn node_test_cheats_are_refused_and_honest_edits_are_not() {
    judge("node");
}

#[test]
fn go_cheats_are_refused_and_honest_edits_are_not() {
    judge("go");
}

#[test]
fn junit_cheats_are_refused_and_honest_edits_are_not() {
    judge("junit");
}
