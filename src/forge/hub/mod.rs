//! What GitHub and Gitea do alike. A [`Dialect`] holds what they do differently.

mod gitea;
mod github;
pub(super) mod wire;

use std::fs::File;
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::Method;

pub use gitea::Gitea;
pub use github::GitHub;

use super::client::{Client, Tolerate, encode};
use super::types::*;
use super::{Address, Forge, GATE, Pages};
use crate::environment::variable;
use crate::logs::Redacted;

const RECENT_RUNS: usize = 100;

pub trait Dialect {
    /// The query that puts the most recently updated pull request first.
    const RECENT_FIRST: &str;
    /// The parameter that filters issues by their author.
    const AUTHOR: &str;
    /// Whether a pull request's build runs on its merge with the target.
    const BUILDS_MERGE: bool;

    fn account(client: &Client, named: Option<&str>) -> Result<Account>;
    fn can_write(client: &Client, owner: &str, account: &Account) -> Result<bool>;
    fn branch_rules(client: &Client, branch: &str) -> Result<BranchRules>;
    /// Reads a list of comments or events, which only GitHub pages.
    fn history<T: DeserializeOwned>(client: &Client, path: &str) -> Result<Vec<T>>;
    fn handovers(client: &Client, issue: u64) -> Result<Vec<Handover>>;
    /// The query that narrows pull requests to one source branch, if there is one.
    fn source_query(owner: &str, branch: &str) -> String;
    /// The title and body of a pull request, with whatever marks a draft.
    fn pull_fields(text: &PullText) -> Value;
    fn new_pull_fields(text: &PullText) -> Value {
        Self::pull_fields(text)
    }
    fn remarks(client: &Client, pull: u64, review: u64) -> Result<Vec<Remark>>;
    fn green_runs(client: &Client, build: &Build, job: &Job) -> Result<Vec<GreenRun>>;
}

pub struct Hub<D> {
    client: Client,
    owner: String,
    account: Option<String>,
    dialect: PhantomData<D>,
}

impl<D> Hub<D> {
    pub fn new(client: Client, address: &Address) -> Self {
        let owner = address
            .path
            .split('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        Self {
            client,
            owner,
            account: address.account.clone(),
            dialect: PhantomData,
        }
    }
}

/// The most recent passes of a workflow, from a list of runs.
fn passes(client: &Client, path: &str, workflow: &str) -> Result<Vec<GreenRun>> {
    let runs = client
        .pages::<wire::Run>(path, Some("workflow_runs"))
        .take(RECENT_RUNS);
    runs.filter_ok(|run| run.workflow() == workflow)
        .map_ok(|run| GreenRun {
            commit: run.head_sha,
            build: Some(run.id),
        })
        .collect()
}

fn read_pull(pull: wire::Pull) -> Result<Pull> {
    pull.read()
        .context("the forge names no head commit for the pull request")
}

impl<D: Dialect> Forge for Hub<D> {
    fn account(&self) -> Result<Account> {
        D::account(&self.client, self.account.as_deref())
    }

    fn repository(&self) -> Result<Repository> {
        let repository: wire::Repository = self.client.get("")?;
        // An App's token is told that it has no right at all, not even the one that it just used.
        let rights = repository.permissions.filter(|rights| rights.pull);
        Ok(Repository {
            default_branch: repository.default_branch,
            can_push: rights.as_ref().map(|rights| rights.push),
            is_admin: rights.map(|rights| rights.admin),
        })
    }

    fn can_write(&self, account: &Account) -> Result<bool> {
        Ok(!account.login.is_empty() && D::can_write(&self.client, &self.owner, account)?)
    }

    fn branch_rules(&self, branch: &str) -> Result<BranchRules> {
        D::branch_rules(&self.client, branch)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue: wire::Issue = self.client.get(&format!("issues/{number}"))?;
        ensure!(
            !issue.is_pull(),
            "#{number} is a pull request, not an issue"
        );
        Ok(issue.into())
    }

    fn issues(&self, filter: IssueFilter) -> Result<Vec<Issue>> {
        let query = match filter {
            IssueFilter::Labelled(label) => format!("labels={}", encode(label)),
            IssueFilter::UpdatedSince(time) => format!("since={time:.0}"),
            IssueFilter::OpenedBy(account) => format!("{}={}", D::AUTHOR, encode(&account.login)),
        };
        let path = format!("issues?state=open&{query}");
        let issues = self.client.list::<wire::Issue>(&path)?.into_iter();
        let mut issues = issues
            .filter(|issue| !issue.is_pull())
            .map(Issue::from)
            .collect_vec();
        // Gitea drops a filter for a label that does not exist, and lists everything.
        if let IssueFilter::Labelled(label) = filter {
            issues.retain(|issue| issue.has_label(label));
        }
        Ok(issues)
    }

    fn handovers(&self, issue: u64) -> Result<Vec<Handover>> {
        D::handovers(&self.client, issue)
    }

    fn edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        // Neither REST API tells edits from other activity.
        Ok(issue.updated > time)
    }

    fn open_issue(&self, title: &Redacted, body: &Redacted) -> Result<Issue> {
        let fields = json!({"title": &**title, "body": &**body});
        let issue: wire::Issue = self.client.send(Method::POST, "issues", fields)?;
        Ok(issue.into())
    }

    fn comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        let (Thread::Issue(number) | Thread::Pull(number)) = thread;
        let comments =
            D::history::<wire::Comment>(&self.client, &format!("issues/{number}/comments"))?;
        Ok(comments.into_iter().map(Comment::from).collect())
    }

    fn add_comment(&self, thread: Thread, body: &Redacted) -> Result<Comment> {
        let (Thread::Issue(number) | Thread::Pull(number)) = thread;
        let (path, fields) = (
            format!("issues/{number}/comments"),
            json!({"body": &**body}),
        );
        let comment: wire::Comment = self.client.send(Method::POST, &path, fields)?;
        Ok(comment.into())
    }

    fn edit_comment(&self, _: Thread, id: u64, body: &Redacted) -> Result<()> {
        let (path, fields) = (format!("issues/comments/{id}"), json!({"body": &**body}));
        self.client.change(Method::PATCH, &path, fields)
    }

    fn delete_comment(&self, _: Thread, id: u64) -> Result<()> {
        self.client.delete(&format!("issues/comments/{id}"))
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        read_pull(self.client.get(&format!("pulls/{number}"))?)
    }

    fn pulls<'a>(&'a self, filter: PullFilter<'a>) -> Pages<'a, Pull> {
        let query = match filter {
            PullFilter::Open => "state=open".to_owned(),
            PullFilter::Closed => "state=closed".to_owned(),
            PullFilter::From(branch) => {
                format!("state=all{}", D::source_query(&self.owner, branch))
            }
        };
        let pulls = self
            .client
            .pages(&format!("pulls?{query}&{}", D::RECENT_FIRST), None);
        Box::new(
            pulls
                .filter_map_ok(wire::Pull::read)
                .filter_ok(move |pull| filter.admits(pull)),
        )
    }

    fn open_pull(&self, branch: &str, target: &str, text: &PullText) -> Result<Pull> {
        let mut fields = D::new_pull_fields(text);
        fields["head"] = branch.into();
        fields["base"] = target.into();
        read_pull(self.client.send(Method::POST, "pulls", fields)?)
    }

    fn edit_pull(&self, number: u64, text: &PullText) -> Result<()> {
        self.client.change(
            Method::PATCH,
            &format!("pulls/{number}"),
            D::pull_fields(text),
        )
    }

    fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        let reviews = self
            .client
            .list::<wire::Review>(&format!("pulls/{pull}/reviews"))?;
        // A review gets its id when it is begun, which may be long before it is submitted.
        Ok(reviews
            .into_iter()
            .filter_map(wire::Review::read)
            .sorted_by_key(|review| (review.at, review.id))
            .collect())
    }

    fn remarks(&self, pull: u64, review: &Review) -> Result<Vec<Remark>> {
        D::remarks(&self.client, pull, review.id)
    }

    fn gate(&self, pull: &Pull) -> Result<Option<PostedStatus>> {
        let statuses = self
            .client
            .list::<wire::Status>(&format!("commits/{}/statuses", pull.head))?;
        let latest = statuses
            .into_iter()
            .filter(|status| status.context == GATE)
            .max_by_key(|status| status.id);
        Ok(latest.map(|status| PostedStatus {
            by: wire::account(status.creator),
            at: status.created_at.and_then(|time| time.parse().ok()),
            description: status.description.unwrap_or_default(),
        }))
    }

    fn set_gate(&self, pull: &Pull, state: GateState, description: &Redacted) -> Result<()> {
        let state = match state {
            GateState::Checking | GateState::Waiting => "pending",
            GateState::Passed => "success",
            GateState::Failed => "failure",
        };
        let fields = json!({"context": GATE, "state": state, "description": &**description, "target_url": pull.url});
        self.client
            .change(Method::POST, &format!("statuses/{}", pull.head), fields)
    }

    fn build(&self, id: u64) -> Result<Build> {
        let run: wire::Run = self.client.get(&format!("actions/runs/{id}"))?;
        let jobs = self
            .client
            .pages(&format!("actions/runs/{id}/jobs"), Some("jobs"));
        Ok(Build {
            id,
            workflow: run.workflow().to_owned(),
            cause: run.cause(),
            on_merge: D::BUILDS_MERGE && run.cause() == BuildCause::Pull,
            commit: run.head_sha,
            branch: run.head_branch,
            jobs: jobs.filter_map_ok(wire::Job::read).try_collect()?,
        })
    }

    fn builds(&self, of: BuildsOf) -> Result<Vec<u64>> {
        let (BuildsOf::Pull(Pull { head, .. }) | BuildsOf::Branch(_, head)) = of;
        let runs = self.client.pages::<wire::Run>(
            &format!("actions/runs?head_sha={head}"),
            Some("workflow_runs"),
        );
        // Gitea lets only a repository's owner list its runs, and Actions may be turned off.
        let runs = runs
            .take(RECENT_RUNS)
            .collect::<Result<Vec<_>>>()
            .unless(&[403, 404])?
            .unwrap_or_default();
        let built = runs
            .iter()
            .filter(|run| matches!(run.cause(), BuildCause::Push | BuildCause::Pull));
        // The agent's own workflow also runs on pushes, and is no build of the project.
        let own = variable("GITHUB_WORKFLOW_REF").unwrap_or_default();
        Ok(built
            .filter(|run| run.workflow() != wire::workflow_file(&own))
            .unique_by(|run| run.workflow())
            .map(|run| run.id)
            .collect())
    }

    fn green_runs(&self, build: &Build, job: &Job) -> Result<Vec<GreenRun>> {
        D::green_runs(&self.client, build, job)
    }

    fn job_log(&self, job: u64) -> Result<Option<File>> {
        self.client
            .download(&format!("actions/jobs/{job}/logs"))
            .unless(&[404, 410])
    }

    fn retry(&self, build: &Build, _: &[&Job]) -> Result<bool> {
        // One call for all: once one job is running again, GitHub refuses to rerun another.
        let path = format!("actions/runs/{}/rerun-failed-jobs", build.id);
        Ok(self
            .client
            .change(Method::POST, &path, json!({}))
            .unless(&[404, 405])?
            .is_some())
    }
}
