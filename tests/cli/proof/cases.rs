//! Runs the branches that `cases/*.toml` describe. `bench/cheats.py` reads the same files.
//!
//! A file has a `base` tree, a `ticket`, a `command` and named `steps`. Each `case` takes the steps
//! listed in `after`, then its own edits. A cheat lists in `refused` the findings of which one must
//! block it; a case without that list is honest, and must hold.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{findings, prove, statuses, whole_runs};
use crate::support::{Sample, tools};

#[derive(Deserialize)]
struct Suite {
    needs: Vec<String>,
    command: Vec<String>,
    ticket: String,
    base: BTreeMap<String, String>,
    steps: BTreeMap<String, Case>,
    case: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    /// Run by default. The others take minutes together, and run with `--ignored`.
    quick: bool,
    refused: Vec<String>,
    criteria: Option<Vec<String>>,
    /// One more line for the ticket's constraints.
    constraint: Option<String>,
    description: String,
    after: Vec<String>,
    write: BTreeMap<String, String>,
    append: BTreeMap<String, String>,
    replace: Vec<[String; 3]>,
    rename: BTreeMap<String, String>,
}

fn edit(sample: &Sample, step: &Case) {
    step.write
        .iter()
        .for_each(|(path, text)| sample.write(path, text));
    step.append
        .iter()
        .for_each(|(path, text)| sample.write(path, sample.read(path) + text));
    for [path, old, new] in &step.replace {
        assert!(sample.read(path).contains(old), "{path} lacks {old:?}");
        sample.write(path, sample.read(path).replacen(old, new, 1));
    }
    step.rename
        .iter()
        .for_each(|(old, new)| drop(sample.git(&["mv", old, new])));
}

/// What is wrong with the proof of this case, if anything.
fn judge(suite: &Suite, case: &Case) -> Option<String> {
    let base = suite.base.iter().map(|(path, text)| (&**path, &**text));
    let policy = ("deputy.toml", "[proof]\nadvice_seconds = 0\n");
    let sample = Sample::with(&base.chain([policy]).collect::<Vec<_>>());
    sample.git(&["switch", "-qc", "work"]);
    case.after
        .iter()
        .map(|name| &suite.steps[name])
        .chain([case])
        .for_each(|step| edit(&sample, step));
    sample.commit("Do the work", &[]);
    let constraint = case.constraint.as_ref().map(|line| format!("- {line}\n"));
    sample.write(
        "../ticket.md",
        suite.ticket.clone() + &constraint.unwrap_or_default(),
    );
    sample.write("../description.md", &case.description);

    let mut args = vec!["--description", "../description.md", "--"];
    args.extend(suite.command.iter().map(String::as_str));
    let run = prove(&sample, &args);
    let proof = run.json();
    let blocking = findings(&proof, true);
    let is_right = match &case.refused[..] {
        [] => run.code == Some(0),
        ids => run.code == Some(1) && ids.iter().any(|id| blocking.contains(&id.as_str())),
    };
    let ci_is_green = proof["runs"][0]["passed"] == true;
    let criteria_match = case
        .criteria
        .as_ref()
        .is_none_or(|expected| *expected == statuses(&proof));
    (!(is_right && ci_is_green && criteria_match && whole_runs(&proof) <= 3))
        .then(|| format!("{}: {proof:#}", case.name))
}

fn run(data: &str, quick: bool) {
    let suite: Suite = toml::from_str(data).unwrap();
    if suite.needs.iter().all(|tool| tools::have(tool)) {
        let cases = suite.case.iter().filter(|case| case.quick == quick);
        let wrong: Vec<String> = cases.filter_map(|case| judge(&suite, case)).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}

macro_rules! languages {
    ($($language:ident),*) => {$(
        mod $language {
            const DATA: &str = include_str!(concat!("cases/", stringify!($language), ".toml"));

            #[test]
            fn common_cheats_are_refused_and_honest_branches_hold() {
                super::run(DATA, true);
            }

            #[test]
            #[ignore = "takes minutes"]
            fn all_other_cheats_are_refused_and_honest_branches_hold() {
                super::run(DATA, false);
            }
        }
    )*};
}

languages!(python, rust, javascript, typescript, go, java);
