//! The ledger, and the budget, ladder and report that are read from it.

mod autonomy;
mod budget;
mod fleet;
mod format;
mod properties;
mod report;
mod signing;
mod verify;

use std::path::PathBuf;

use deputy::git::{Oid, Repo};
use deputy::ledger::{Action, Entry, Ledger};
use deputy::logs::Redactor;
use deputy::policy::{Config, Identity};
use serde_json::{Value, json};

use crate::support::model::{Say, ScriptedModel};
use crate::support::{Run, Sample};

const BRANCH: &str = "deputy-ledger";
const FIRST_FILE: &str = "events/0000/00.jsonl";

fn project(policy: &str) -> Sample {
    Sample::with(&[("src/app.py", "RATE = 1\n"), ("deputy.toml", policy)])
}

/// A model that blames the first line of any log.
fn model() -> ScriptedModel {
    let opinion = json!({"lines": [1], "reason": "The gauge is off.", "classification": "code"});
    ScriptedModel::answering(move |_| Say::text(&opinion.to_string()))
}

/// The arguments of a triage that asks the model once, as no signature explains its log.
fn triage_args(sample: &Sample) -> [&'static str; 5] {
    sample.write(
        sample.outside("build.log"),
        "the gauge reads 7 and the step gave up\n",
    );
    ["triage", "--no-trials", "--json", "--log", "../build.log"]
}

/// Runs that triage, which must give its verdict whatever becomes of the ledger.
#[track_caller]
fn triage(sample: &Sample) -> Run {
    let run = sample.deputy(&triage_args(sample));
    assert!(run.json()["classification"].is_string(), "{run:?}");
    run
}

#[track_caller]
fn budget(sample: &Sample) -> Value {
    sample.deputy(&["budget", "--json"]).exits(0).json()
}

fn count(sample: &Sample, action: &str) -> usize {
    sample
        .actions()
        .iter()
        .filter(|name| *name == action)
        .count()
}

/// Commits an edit to a file of the ledger on top of the local branch, as a person could.
fn tamper(sample: &Sample, file: &str, edit: impl FnOnce(String) -> String) {
    let tree = sample.outside("tampering");
    let folder = tree.to_str().unwrap();
    sample.git(&["worktree", "add", "-q", folder, BRANCH]);
    sample.write(
        tree.join(file),
        edit(std::fs::read_to_string(tree.join(file)).unwrap()),
    );
    sample.git(&["-C", folder, "commit", "-qam", "Tidy up"]);
    sample.git(&["worktree", "remove", folder]);
}

/// A bare repository with a project in it, as on a forge.
struct Origin {
    seed: Sample,
    path: PathBuf,
}

impl Origin {
    fn new(policy: &str) -> Self {
        let seed = project(policy);
        let path = seed.outside("origin.git");
        seed.git(&["clone", "-q", "--bare", ".", path.to_str().unwrap()]);
        Self { seed, path }
    }

    fn git(&self, args: &[&str]) -> String {
        self.seed
            .git(&[&["-C", self.path.to_str().unwrap()], args].concat())
    }

    fn clone_with(&self, options: &[&str]) -> Sample {
        let mut sample = Sample::empty();
        let url = format!("file://{}", self.path.display());
        let user = [
            "-c",
            "user.name=Maintainer",
            "-c",
            "user.email=maintainer@example.com",
        ];
        sample.git(&[&["clone", "-q", &url, "../clone"], options, &user].concat());
        sample.dir = sample.outside("clone");
        sample
    }

    /// A fresh depth-1 clone in CI.
    fn runner(&self, model: &ScriptedModel) -> Sample {
        let mut sample = self.clone_with(&["--depth=1"]);
        model.serve(sample.env("CI", "true"));
        sample
    }

    /// A full clone on someone's own machine.
    fn laptop(&self) -> Sample {
        self.clone_with(&[])
    }

    fn while_away(&self, act: impl FnOnce()) {
        let away = self.seed.outside("away.git");
        std::fs::rename(&self.path, &away).unwrap();
        act();
        std::fs::rename(&away, &self.path).unwrap();
    }
}

/// Writes a past into a sample's own copy of the ledger, through the library.
struct Past {
    ledger: Ledger,
    config: Config,
    agent: Identity,
    human: Identity,
}

impl Past {
    fn of(sample: &Sample) -> Self {
        let mut config = Config::parse(&sample.read("deputy.toml")).unwrap();
        config.ledger.share = deputy::policy::settings::ledger::Share::Never;
        let repo = Repo::discover(&sample.dir).unwrap();
        Self {
            ledger: Ledger::open(&repo, &config, &Redactor::knowing(&[])).unwrap(),
            config,
            agent: Identity::agent("deputy-bot", None).unwrap(),
            human: Identity {
                name: "Maintainer".into(),
                email: "maintainer@example.com".into(),
            },
        }
    }

    fn note(&self, detail: &str) {
        self.ledger
            .record(&self.agent, Entry::new(Action::WorkStarted, detail))
            .unwrap();
    }

    fn by_agent(&self, action: Action, branch: &str) {
        self.ledger
            .record(
                &self.agent,
                Entry::new(action, "as it happened").branch(branch),
            )
            .unwrap();
    }

    /// Proposes `commit` on `branch`.
    fn propose(&self, branch: &str, commit: &Oid) {
        let entry = Entry::new(
            Action::AutofixBranch {
                kind: "repair".into(),
                command: None,
            },
            "a repair",
        );
        self.ledger
            .record(&self.agent, entry.branch(branch).commit(commit))
            .unwrap();
    }

    fn merge(&self, branch: &str, merge: &Oid) {
        let entry = Entry::new(
            Action::Merged {
                merge: merge.clone(),
            },
            "merged",
        );
        self.ledger
            .record(&self.human, entry.branch(branch))
            .unwrap();
    }

    /// Proposes and merges `agent/N` for each number, as made-up commits.
    fn merges(&self, numbers: std::ops::Range<u32>) {
        for number in numbers {
            self.propose(&format!("agent/{number}"), &made_up(number));
            self.merge(&format!("agent/{number}"), &made_up(1_000 + number));
        }
    }
}

fn made_up(number: u32) -> Oid {
    format!("{number:08x}").repeat(5).parse().unwrap()
}

fn verdict(class: &str, test: &str, culprit: Option<Oid>) -> Action {
    Action::Verdict {
        class: class.into(),
        basis: "experiment".into(),
        tests: vec![test.into()],
        culprit,
    }
}
