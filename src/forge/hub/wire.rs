//! The JSON of GitHub's API, which Gitea follows but for the differences noted here.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::forge::{self, Account, BuildCause, Decision, PullState};
use crate::git::Oid;

#[derive(Deserialize)]
pub struct User {
    login: String,
    id: i64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// GitHub writes null for a deleted account.
pub fn account(user: Option<User>) -> Account {
    user.map_or_else(Account::default, |User { login, id, kind }| {
        // Gitea's built-in accounts, such as the one that its Actions use, have negative ids.
        Account {
            bot: kind.as_deref() == Some("Bot") || id < 0,
            login,
            id,
        }
    })
}

#[derive(Deserialize)]
pub struct Repository {
    pub default_branch: String,
    pub permissions: Option<Permissions>,
}

#[derive(Deserialize)]
pub struct Permissions {
    pub admin: bool,
    pub push: bool,
    pub pull: bool,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

impl Permission {
    pub fn writes(&self) -> bool {
        matches!(self.permission.as_str(), "write" | "admin" | "owner")
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: Option<String>,
    labels: Option<Vec<Label>>,
    assignees: Option<Vec<Option<User>>>,
    updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }
}

impl From<Issue> for forge::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            author: account(issue.user),
            open: issue.state.as_deref() == Some("open"),
            labels: issue
                .labels
                .into_iter()
                .flatten()
                .map(|label| label.name)
                .collect(),
            assignees: issue.assignees.into_iter().flatten().map(account).collect(),
            updated: issue.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    created_at: Timestamp,
}

impl From<Comment> for forge::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: comment.id,
            author: account(comment.user),
            body: comment.body.unwrap_or_default(),
            created: comment.created_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    body: Option<String>,
    user: Option<User>,
    state: String,
    head: Side,
    base: Side,
    merged_at: Option<Timestamp>,
    merged_by: Option<User>,
    merge_commit_sha: Option<String>,
    updated_at: Timestamp,
    html_url: String,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    label: Option<String>,
    sha: String,
    repo: Option<Identified>,
}

#[derive(Deserialize, PartialEq)]
struct Identified {
    id: i64,
}

impl Pull {
    /// `None` for a pull request whose commits the forge has lost.
    pub fn read(self) -> Option<forge::Pull> {
        let head: Oid = self.head.sha.parse().ok()?;
        let state = match (self.state.as_str(), self.merged_at) {
            ("open", _) => PullState::Open,
            (_, None) => PullState::Closed,
            (_, Some(_)) => PullState::Merged {
                commit: commit(self.merge_commit_sha).unwrap_or_else(|| head.clone()),
                by: self.merged_by.map(|user| account(Some(user))),
            },
        };
        // Once the branch is deleted, Gitea gives the pull request's ref, and the name as the label.
        let deleted = self.head.branch.starts_with("refs/pull/");
        Some(forge::Pull {
            number: self.number,

            body: self.body.unwrap_or_default(),
            author: account(self.user),
            state,
            head,
            from_fork: self.head.repo != self.base.repo,
            branch: self
                .head
                .label
                .filter(|_| deleted)
                .unwrap_or(self.head.branch),
            target: self.base.branch,
            updated: self.updated_at,
            url: self.html_url,
        })
    }
}

/// GitHub writes null for a commit that it does not know, and Gitea an empty string.
fn commit(id: Option<String>) -> Option<Oid> {
    id?.parse().ok()
}

#[derive(Deserialize)]
pub struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    commit_id: Option<String>,
    body: Option<String>,
    submitted_at: Option<Timestamp>,
    /// Gitea's flag for what GitHub gives as a state.
    #[serde(default)]
    dismissed: bool,
}

impl Review {
    /// `None` for a review that decides nothing: a plain comment, or one not yet submitted.
    pub fn read(self) -> Option<forge::Review> {
        let decision = match self.state.as_str() {
            "APPROVED" => Decision::Approved,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Decision::ChangesRequested,
            "DISMISSED" => Decision::Withdrawn,
            _ => return None,
        };
        Some(forge::Review {
            id: self.id,
            author: account(self.user),
            decision: if self.dismissed {
                Decision::Withdrawn
            } else {
                decision
            },
            commit: commit(self.commit_id),
            body: self.body.unwrap_or_default(),
            at: self.submitted_at?,
        })
    }
}

#[derive(Deserialize)]
pub struct ReviewComment {
    pub pull_request_review_id: Option<u64>,
    pub path: String,
    pub body: String,
    /// The line in the file on GitHub.
    pub original_line: Option<u32>,
    /// The line in the file on Gitea, where 0 stands for none; on GitHub, an offset in the diff.
    pub position: Option<u32>,
}

#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    pub id: u64,
    pub description: Option<String>,
    pub creator: Option<User>,
    /// GitHub's schema does not promise a format for this one.
    pub created_at: Option<String>,
}

#[derive(Deserialize)]
pub struct Run {
    pub id: u64,
    path: String,
    pub event: String,
    pub head_sha: Oid,
    pub head_branch: Option<String>,
}

/// The file name in a workflow's path, which may be followed by `@` and a ref.
pub fn workflow_file(path: &str) -> &str {
    let path = path.split('@').next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default()
}

impl Run {
    pub fn workflow(&self) -> &str {
        workflow_file(&self.path)
    }

    pub fn cause(&self) -> BuildCause {
        match self.event.as_str() {
            "push" => BuildCause::Push,
            "pull_request" | "pull_request_sync" => BuildCause::Pull,
            event if event.starts_with("pull_request_review") => BuildCause::Review,
            _ => BuildCause::Other,
        }
    }
}

#[derive(Deserialize)]
pub struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
    run_attempt: Option<u32>,
    labels: Option<Vec<String>>,
    html_url: Option<String>,
}

impl Job {
    /// `None` for a job that neither passed nor failed.
    pub fn read(self) -> Option<forge::Job> {
        let failed = match self.conclusion?.as_str() {
            "success" => false,
            "failure" | "timed_out" => true,
            _ => return None,
        };
        Some(forge::Job {
            id: self.id,
            name: self.name,
            failed,
            attempt: self.run_attempt.unwrap_or(1),
            runner: self.labels.unwrap_or_default(),
            url: self.html_url.unwrap_or_default(),
        })
    }
}
