//! Three forges that a scenario drives alike: real Gitea, and fakes of GitHub and GitLab.

mod fake;
mod gitea;
mod gitea_server;
mod github;
mod gitlab;
mod openapi;
mod people;
mod world;

use deputy::forge::{Kind, Thread};
use serde_json::Value;

pub use fake::{Fake, Fault};
pub use gitea::Gitea;

/// The agent, and `HELPER`, which is another bot, may write. `OUTSIDER` may only read.
pub const AGENT: &str = "agent";
pub const MAINTAINER: &str = "maintainer";
pub const HELPER: &str = "helper";
pub const OUTSIDER: &str = "outsider";

/// What starts a CI job. GitLab has a schedule for all of them.
#[derive(Clone)]
pub struct Event {
    pub name: String,
    pub payload: Value,
}

impl Event {
    pub fn schedule() -> Self {
        Self {
            name: "schedule".into(),
            payload: serde_json::json!({}),
        }
    }
}

#[derive(Debug, Clone)]
pub struct PullView {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub target: String,
    pub head: String,
    pub draft: bool,
}

pub enum Verdict<'a> {
    Approve,
    /// A summary, and a remark on a line of a file.
    RequestChanges(&'a str, (&'a str, u32, &'a str)),
}

/// One repository. What people do there returns the event that it causes.
pub trait Host {
    fn kind(&self) -> Kind;
    fn site(&self) -> String;
    fn path(&self) -> String;
    fn token(&self, who: &str) -> String;
    /// Forks the repository for the outsider, and returns the fork's path.
    fn fork(&self) -> String;
    /// Requires the gate and an approval on `main`, and lets only the maintainer merge.
    fn protect(&self);

    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64;
    fn edit_issue(&self, who: &str, issue: u64, body: &str);
    fn label(&self, who: &str, issue: u64, label: &str) -> Event;
    fn assign_agent(&self, who: &str, issue: u64) -> Event;
    fn comment(&self, who: &str, thread: Thread, text: &str) -> Event;
    fn agent_comments(&self, thread: Thread) -> Vec<String>;
    fn agent_issues(&self) -> Vec<u64>;

    /// From the fork if `who` is the outsider.
    fn open_pull(&self, who: &str, branch: &str) -> u64;
    /// Open ones, oldest first.
    fn pulls(&self) -> Vec<PullView>;
    /// The event of this commit becoming the pull request's head.
    fn pushed(&self, pull: u64, head: &str) -> Event;
    /// Takes a draft's prefix off its title.
    fn mark_ready(&self, pull: u64, title: &str);
    fn review(&self, who: &str, pull: u64, verdict: Verdict) -> Event;
    /// By `merge`, `squash` or `rebase`. `None` if the forge refuses.
    fn merge(&self, who: &str, pull: u64, method: &str) -> Option<Event>;
    fn close(&self, pull: u64) -> Event;
    /// The event of a push to `main`.
    fn pushed_main(&self, head: &str) -> Event;
    /// The gate's state and description.
    fn gate(&self, commit: &str) -> Option<(String, String)>;

    /// Ends the job `test` of this commit's build, or its next attempt.
    fn finish_build(&self, branch: &str, commit: &str, passed: bool, log: &str) -> Event;
    /// How often jobs were started again, where the forge can do that.
    fn retries(&self) -> Option<usize>;
}
