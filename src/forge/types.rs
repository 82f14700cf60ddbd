//! What the forges have in common, in words that belong to none of them.

use jiff::Timestamp;

use crate::git::Oid;
use crate::logs::Redacted;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    /// Empty for an account that was deleted.
    pub login: String,
    pub id: i64,
    /// As far as the forge says: Gitea does not mark bots.
    pub bot: bool,
}

impl Account {
    /// Logins are compared without regard to case on every forge.
    pub fn is(&self, login: &str) -> bool {
        !login.is_empty() && self.login.eq_ignore_ascii_case(login)
    }
}

#[derive(Clone, Debug)]
pub struct Repository {
    pub default_branch: String,
    /// `None` where the forge does not tell, as for the token of a GitHub App.
    pub can_push: Option<bool>,
    /// An administrator can change the rules that are meant to hold it back.
    pub is_admin: Option<bool>,
}

/// What a branch's rules allow. `None` means that the token may not read the rule.
#[derive(Clone, Debug, Default)]
pub struct BranchRules {
    /// The branch does not exist, and the forge shows no rules until it does.
    pub awaits_branch: bool,
    /// The token can push to the branch directly.
    pub can_push: Option<bool>,
    /// The token can merge a pull request that no one else has approved.
    pub can_merge_alone: Option<bool>,
    /// The branch can be force-pushed or deleted.
    pub can_rewrite: Option<bool>,
    /// A merge needs the gate's status to be green.
    pub requires_gate: Option<bool>,
    pub requires_signatures: Option<bool>,
}

impl BranchRules {
    pub(super) fn unprotected() -> Self {
        Self {
            awaits_branch: false,
            can_push: Some(true),
            can_merge_alone: Some(true),
            can_rewrite: Some(true),
            requires_gate: Some(false),
            requires_signatures: Some(false),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: Account,
    pub open: bool,
    pub labels: Vec<String>,
    pub assignees: Vec<Account>,
    pub updated: Timestamp,
}

impl Issue {
    pub fn has_label(&self, label: &str) -> bool {
        self.labels
            .iter()
            .any(|name| name.eq_ignore_ascii_case(label))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum IssueFilter<'a> {
    Labelled(&'a str),
    UpdatedSince(Timestamp),
    OpenedBy(&'a Account),
}

/// An entry in an issue's history that may hand it to someone.
#[derive(Clone, Debug)]
pub struct Handover {
    pub by: Account,
    pub at: Timestamp,
    pub kind: HandoverKind,
}

#[derive(Clone, Debug)]
pub enum HandoverKind {
    Assigned(String),
    Labelled(String),
}

/// Where comments go. GitLab numbers issues and merge requests apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Thread {
    Issue(u64),
    Pull(u64),
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: Account,
    pub body: String,
    pub created: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub body: String,
    pub author: Account,
    pub state: PullState,
    pub head: Oid,
    /// The source branch. For a fork it is only a name: it means nothing in this repository.
    pub branch: String,
    pub target: String,
    pub from_fork: bool,
    pub updated: Timestamp,
    pub url: String,
}

impl Pull {
    /// The branch's name in the ledger. A fork's must not pass for one of this repository's.
    pub fn ledger_name(&self) -> String {
        if self.from_fork {
            format!("fork:{}", self.number)
        } else {
            self.branch.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    /// `commit` is the merge commit, the squashed commit, or the last of the rebased ones.
    Merged {
        commit: Oid,
        by: Option<Account>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum PullFilter<'a> {
    Open,
    /// Merged ones too.
    Closed,
    /// In any state, from this branch of this repository.
    From(&'a str),
}

impl PullFilter<'_> {
    /// Not every forge filters on its side, so adapters apply this to what comes back.
    pub(super) fn admits(self, pull: &Pull) -> bool {
        match self {
            Self::Open => pull.state == PullState::Open,
            Self::Closed => pull.state != PullState::Open,
            Self::From(branch) => !pull.from_fork && pull.branch == branch,
        }
    }
}

pub struct PullText {
    pub title: Redacted,
    pub body: Redacted,
    pub draft: bool,
}

impl PullText {
    /// The title for a forge that knows a draft by a prefix.
    pub(super) fn title_with(&self, draft_prefix: &str) -> String {
        format!(
            "{}{}",
            if self.draft { draft_prefix } else { "" },
            self.title
        )
    }
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: Account,
    pub decision: Decision,
    /// The head that was reviewed, if the forge still knows it.
    pub commit: Option<Oid>,
    pub body: String,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Approved,
    ChangesRequested,
    Withdrawn,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateState {
    Checking,
    /// Proven, and not yet approved.
    Waiting,
    Passed,
    Failed,
}

#[derive(Clone, Debug)]
pub struct PostedStatus {
    pub by: Account,
    pub description: String,
    pub at: Option<Timestamp>,
}

/// One run of a workflow, or one pipeline.
#[derive(Clone, Debug)]
pub struct Build {
    pub id: u64,
    /// Identifies the workflow across runs. Empty on GitLab, which has one pipeline.
    pub workflow: String,
    pub cause: BuildCause,
    /// The head of the branch or pull request that was built.
    pub commit: Oid,
    /// The build ran on a merge of `commit` into its target, not on `commit` itself.
    pub on_merge: bool,
    pub branch: Option<String>,
    /// The latest attempt of each job that passed or failed.
    pub jobs: Vec<Job>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildCause {
    Push,
    Pull,
    /// A review: the run only relays that event to a workflow that has a token.
    Review,
    /// Anything else, which includes the agent's own runs.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum BuildsOf<'a> {
    Pull(&'a Pull),
    Branch(&'a str, &'a Oid),
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub failed: bool,
    /// From 1.
    pub attempt: u32,
    /// The labels or tags that chose its runner.
    pub runner: Vec<String>,
    pub url: String,
}

#[derive(Clone, Debug)]
pub struct GreenRun {
    pub commit: Oid,
    /// The build to ask for the job's log, if the token may know it.
    pub build: Option<u64>,
}
