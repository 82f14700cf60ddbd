//! Trials on each Linux back end: the tree that they see, what is kept from them, and their limits.

mod confinement;
mod limits;
mod machine;
mod tree;

use std::process::Command;

use deputy::git::{Oid, Repo};
use deputy::policy::{Config, TestCommand};
use deputy::trial::{Lab, Outcome, Trial};

use crate::support::Sample;

/// The back ends that must work here.
fn backends() -> Vec<&'static str> {
    if cfg!(target_os = "macos") {
        return vec!["sandbox-exec"];
    }
    let bubblewrap = crate::support::tools::have("bwrap").then_some("bubblewrap");
    bubblewrap
        .into_iter()
        .chain(["landlock", "landlock-only"])
        .collect()
}

/// A lab on one back end.
struct Rig {
    lab: Lab,
    repo: Repo,
}

impl Rig {
    /// `policy` continues the `[sandbox]` section.
    fn new(sample: &Sample, backend: &str, policy: &str) -> Self {
        let config = Config::parse(&format!("[sandbox]\nbackend = '{backend}'\n{policy}")).unwrap();
        let repo = Repo::discover(&sample.dir).unwrap();
        Self {
            lab: Lab::open(&repo, &config).unwrap(),
            repo,
        }
    }

    fn each<'a>(sample: &'a Sample, policy: &'a str) -> impl Iterator<Item = Self> + 'a {
        backends()
            .into_iter()
            .map(move |backend| Self::new(sample, backend, policy))
    }

    fn trial(&self, revision: &str, script: &str) -> Trial {
        let tree: Oid = revision
            .parse()
            .or_else(|_| self.repo.resolve(revision))
            .unwrap();
        Trial::new(
            &tree,
            &TestCommand {
                argv: ["sh", "-ec", script].map(str::to_owned).to_vec(),
                dir: String::new(),
            },
        )
    }

    #[track_caller]
    fn run(&self, revision: &str, script: &str) -> Outcome {
        self.lab.run(&self.trial(revision, script)).unwrap()
    }

    /// The log of a trial that must pass.
    #[track_caller]
    fn log_of(&self, trial: &Trial) -> String {
        let outcome = self.lab.run(trial).unwrap();
        assert!(
            outcome.passed(),
            "on {}, the command {}:\n{}",
            self.lab.describe(),
            outcome.exit,
            outcome.log
        );
        outcome.log.trim_end().to_owned()
    }

    #[track_caller]
    fn log(&self, revision: &str, script: &str) -> String {
        self.log_of(&self.trial(revision, script))
    }

    #[track_caller]
    fn prints(&self, revision: &str, script: &str, expected: &str) {
        assert_eq!(
            self.log(revision, script),
            expected,
            "on {}",
            self.lab.describe()
        );
    }
}

/// Runs a script in the checkout, as the user.
#[track_caller]
fn shell(sample: &Sample, script: &str) -> String {
    let output = sample.command("sh").args(["-ec", script]).output().unwrap();
    crate::support::Run::from(output).exits(0).stdout
}

/// Whether a process has this text in its command line.
fn is_running(marker: &str) -> bool {
    let all = Command::new("ps")
        .args(["-axww", "-o", "args"])
        .output()
        .unwrap();
    String::from_utf8_lossy(&all.stdout).contains(marker)
}
