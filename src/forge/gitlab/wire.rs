//! The JSON of GitLab's API.

use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::{self, Account, PullState};
use crate::git::Oid;

#[derive(Clone, Deserialize)]
pub struct User {
    pub id: i64,
    username: String,
    /// Only in the reply about one user.
    #[serde(default)]
    bot: bool,
}

pub fn account(user: Option<User>) -> Account {
    user.map_or_else(Account::default, |User { id, username, bot }| Account {
        login: username,
        id,
        bot,
    })
}

#[derive(Deserialize)]
pub struct Project {
    pub default_branch: String,
    #[serde(default)]
    pub only_allow_merge_if_pipeline_succeeds: bool,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
}

#[derive(Deserialize)]
pub struct Issue {
    iid: u64,
    title: String,
    description: Option<String>,
    author: Option<User>,
    state: String,
    labels: Vec<String>,
    assignees: Vec<Option<User>>,
    updated_at: Timestamp,
}

impl From<Issue> for forge::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.iid,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            author: account(issue.author),
            open: issue.state == "opened",
            labels: issue.labels,
            assignees: issue.assignees.into_iter().map(account).collect(),
            updated: issue.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct LabelEvent {
    pub user: Option<User>,
    pub created_at: Timestamp,
    pub action: String,
    pub label: Option<Label>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

/// A comment, or with `system` a line of history that only GitLab can write.
#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    pub author: Option<User>,
    pub body: String,
    pub system: bool,
    pub created_at: Timestamp,
    pub position: Option<Position>,
    pub resolved: Option<bool>,
}

#[derive(Deserialize)]
pub struct Position {
    pub new_path: Option<String>,
    pub new_line: Option<u32>,
}

impl From<Note> for forge::Comment {
    fn from(note: Note) -> Self {
        Self {
            id: note.id,
            author: account(note.author),
            body: note.body,
            created: note.created_at,
        }
    }
}

#[derive(Deserialize)]
pub struct MergeRequest {
    pub iid: u64,
    description: Option<String>,
    author: Option<User>,
    state: String,
    pub sha: Option<Oid>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    pub target_project_id: u64,
    merge_commit_sha: Option<Oid>,
    squash_commit_sha: Option<Oid>,
    merge_user: Option<User>,
    updated_at: Timestamp,
    web_url: String,
    pub head_pipeline: Option<Pipeline>,
}

impl MergeRequest {
    /// `None` while the merge request has no commit.
    pub fn read(self) -> Option<forge::Pull> {
        let head = self.sha?;
        let state = match self.state.as_str() {
            "opened" | "locked" => PullState::Open,
            // A fast-forward merge has neither commit.
            "merged" => PullState::Merged {
                commit: self
                    .merge_commit_sha
                    .or(self.squash_commit_sha)
                    .unwrap_or_else(|| head.clone()),
                by: self.merge_user.map(|user| account(Some(user))),
            },
            _ => PullState::Closed,
        };
        Some(forge::Pull {
            number: self.iid,

            body: self.description.unwrap_or_default(),
            author: account(self.author),
            state,
            head,
            branch: self.source_branch,
            target: self.target_branch,
            from_fork: self.source_project_id != Some(self.target_project_id),
            updated: self.updated_at,
            url: self.web_url,
        })
    }
}

/// One head that a merge request has had.
#[derive(Deserialize)]
pub struct Version {
    pub head_commit_sha: Option<Oid>,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Approvals {
    pub approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
pub struct Approval {
    pub user: User,
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: Oid,
    #[serde(rename = "ref")]
    pub reference: String,
    pub source: Option<String>,
}

impl Pipeline {
    /// A merged-results pipeline runs on a commit whose second parent is the head.
    pub fn on_merge(&self) -> bool {
        self.reference.starts_with("refs/merge-requests/") && self.reference.ends_with("/merge")
    }
}

#[derive(Deserialize)]
pub struct Commit {
    pub parent_ids: Vec<Oid>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub allow_failure: bool,
    pub tag_list: Option<Vec<String>>,
    pub web_url: String,
    pub pipeline: Pipeline,
}

#[derive(Deserialize)]
pub struct Status {
    pub id: u64,
    pub description: Option<String>,
    pub author: Option<User>,
    pub created_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct ProtectedBranch {
    pub name: String,
    pub push_access_levels: Vec<Access>,
    pub merge_access_levels: Vec<Access>,
    pub allow_force_push: bool,
}

#[derive(Deserialize)]
pub struct Access {
    pub access_level: Option<u32>,
    pub user_id: Option<i64>,
    pub group_id: Option<u64>,
    pub deploy_key_id: Option<u64>,
}
