//! A project on a forge, the maintainer's clone of it, and CI jobs that each start from nothing.

use std::collections::VecDeque;
use std::fs;
use std::process::Command;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use deputy::forge::Kind;
use itertools::Itertools;
use serde_json::Value;

use super::hosts::{AGENT, Event, Fake, Gitea, HELPER, Host, MAINTAINER, PullView};
use super::shop;
use crate::support::model::{Say, ScriptedModel};
use crate::support::{Run, Sample};

pub struct Stage {
    pub host: Rc<dyn Host>,
    /// The maintainer's clone. Its variables are every job's too.
    pub clone: Sample,
    pub model: ScriptedModel,
    script: Arc<Mutex<VecDeque<Say>>>,
}

impl Stage {
    pub fn on_gitea() -> (Self, Rc<Gitea>) {
        let host = Rc::new(Gitea::start());
        let policy = format!("{}[forge]\nbots = [\"{HELPER}\"]\n", shop::POLICY);
        (Self::new(host.clone(), &policy, &Gitea::WORKFLOWS), host)
    }

    pub fn on_fake(kind: Kind) -> (Self, Rc<Fake>) {
        let host = Rc::new(Fake::start(kind));
        (Self::new(host.clone(), shop::POLICY, &[]), host)
    }

    fn new(host: Rc<dyn Host>, policy: &str, workflows: &[(&str, &str)]) -> Self {
        let mut clone =
            Sample::with(&[&shop::FILES, workflows, &[("deputy.toml", policy)]].concat());
        let script = Arc::new(Mutex::new(VecDeque::new()));
        let replies = Arc::clone(&script);
        let model = ScriptedModel::answering(move |_| {
            replies
                .lock()
                .unwrap()
                .pop_front()
                .unwrap_or_else(Say::give_up)
        });
        model.serve(&mut clone);
        clone.env("DEPUTY_FORGE_TOKEN", &host.token(AGENT));
        clone.env("DEPUTY_FORGE", &host.kind().to_string());
        clone.git(&[
            "remote",
            "add",
            "origin",
            &format!("{}/{}.git", host.site(), host.path()),
        ]);
        let stage = Self {
            host,
            clone,
            model,
            script,
        };
        stage.push("main");
        stage.host.protect();
        stage
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.host.kind() == kind
    }

    pub fn model_says(&self, reply: Say) {
        self.script.lock().unwrap().push_back(reply);
    }

    /// A repository's URL, with this account's token in it.
    pub fn url(&self, who: &str, path: &str) -> String {
        format!(
            "{}/{path}.git",
            self.host
                .site()
                .replace("://", &format!("://{who}:{}@", self.host.token(who)))
        )
    }

    /// Pushes the clone's HEAD as the maintainer.
    pub fn push(&self, branch: &str) {
        self.clone.git(&[
            "push",
            "-q",
            &self.url(MAINTAINER, &self.host.path()),
            &format!("HEAD:refs/heads/{branch}"),
        ]);
    }

    pub fn commit_to(&self, branch: &str, message: &str, files: &[(&str, &str)]) -> String {
        let commit = self.clone.commit(message, files);
        self.push(branch);
        commit
    }

    pub fn add_policy(&self, lines: &str) {
        self.commit_to(
            "main",
            "Change the policy",
            &[("deputy.toml", &(self.clone.read("deputy.toml") + lines))],
        );
    }

    /// Checks out the forge's head of a branch in the clone, and returns it.
    pub fn check_out(&self, branch: &str) -> String {
        self.clone.git(&[
            "fetch",
            "-q",
            &self.url(MAINTAINER, &self.host.path()),
            branch,
        ]);
        self.clone
            .git(&["checkout", "-q", "--detach", "FETCH_HEAD"]);
        self.clone.git(&["rev-parse", "HEAD"])
    }

    pub fn agent_branches(&self) -> Vec<String> {
        let refs = self.clone.git(&[
            "ls-remote",
            &self.url(MAINTAINER, &self.host.path()),
            "refs/heads/agent/*",
            "refs/heads/deputy/*",
        ]);
        refs.lines()
            .map(|line| line.split_once("refs/heads/").unwrap().1.to_owned())
            .collect()
    }

    #[track_caller]
    pub fn only_pull(&self) -> PullView {
        self.host.pulls().into_iter().exactly_one().unwrap()
    }

    #[track_caller]
    pub fn only_comment(&self, thread: deputy::forge::Thread) -> String {
        self.host
            .agent_comments(thread)
            .into_iter()
            .exactly_one()
            .unwrap()
    }

    #[track_caller]
    pub fn expect_gate(&self, commit: &str, green: bool, words: &str) {
        let (state, description) = self.host.gate(commit).expect("the commit has no gate");
        assert!(
            (state == "success") == green && description.contains(words),
            "{state}: {description}"
        );
    }

    /// The shared ledger's events with this action.
    pub fn recorded(&self, action: &str) -> Vec<Value> {
        self.clone
            .ledger()
            .into_iter()
            .filter(|event| event["action"] == action)
            .collect()
    }

    /// `deputy event` in a fresh clone of depth 1 that holds no credentials, not started yet.
    pub fn job(&self, event: &Event) -> Command {
        let folder = tempfile::tempdir_in(self.clone.outside("")).unwrap().keep();
        let (site, path, checkout) = (self.host.site(), self.host.path(), folder.join("shop"));
        let checkout_name = checkout.to_str().unwrap();
        self.clone.git(&[
            "clone",
            "-q",
            "--depth=1",
            &self.url(AGENT, &path),
            checkout_name,
        ]);
        self.clone.git(&[
            "-C",
            checkout_name,
            "remote",
            "set-url",
            "origin",
            &format!("{site}/{path}.git"),
        ]);
        let mut job = self.clone.deputy_command(&["event"]);
        job.current_dir(checkout)
            .env("CI", "true")
            .env_remove("DEPUTY_FORGE");
        if self.is(Kind::Gitlab) {
            job.envs([
                ("GITLAB_CI", "true"),
                ("CI_PIPELINE_SOURCE", "schedule"),
                ("CI_SERVER_URL", &site),
                ("CI_PROJECT_PATH", &path),
            ]);
            return job;
        }
        fs::write(folder.join("event.json"), event.payload.to_string()).unwrap();
        job.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", &event.name),
            ("GITHUB_SERVER_URL", &site),
            ("GITHUB_REPOSITORY", &path),
        ])
        .env("GITHUB_EVENT_PATH", folder.join("event.json"))
        .env("GITHUB_STEP_SUMMARY", self.clone.outside("summary.md"))
        .envs(self.is(Kind::Gitea).then_some(("GITEA_ACTIONS", "true")));
        job
    }

    pub fn attempt(&self, event: &Event) -> Run {
        self.job(event).output().unwrap().into()
    }

    #[track_caller]
    pub fn ci(&self, event: &Event) -> Run {
        self.attempt(event).exits(0)
    }

    /// Runs the project's tests in the clone as its CI would, and ends the commit's build with that.
    pub fn build(&self, branch: &str, commit: &str) -> Event {
        let run = Run::from(
            self.clone
                .command("python3")
                .args(["-B", "-m", "unittest"])
                .output()
                .unwrap(),
        );
        self.host
            .finish_build(branch, commit, run.code == Some(0), &run.stderr)
    }
}

#[track_caller]
pub fn expect(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
