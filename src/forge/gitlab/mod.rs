//! GitLab, hosted or self-managed.

mod history;
mod pipelines;
mod rules;
mod wire;

use std::fs::File;

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Client, Tolerate, encode, pause};
use super::types::*;
use super::{Forge, Pages};
use crate::interrupt;
use crate::logs::Redacted;

const DEVELOPER: u32 = 30;
const MAINTAINER: u32 = 40;
const RECENT_JOBS: usize = 300;
/// How often a new merge request is read again, while it has no head.
const LOOKS_FOR_HEAD: u32 = 6;

pub struct GitLab {
    client: Client,
}

impl GitLab {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    fn access_level(&self, account: &Account) -> Result<u32> {
        let member = self
            .client
            .get::<wire::Member>(&format!("members/all/{}", account.id))
            .unless(&[404])?;
        Ok(member.map_or(0, |member| member.access_level))
    }
}

fn notes_path(thread: Thread) -> String {
    match thread {
        Thread::Issue(number) => format!("issues/{number}/notes"),
        Thread::Pull(number) => format!("merge_requests/{number}/notes"),
    }
}

/// GitLab runs a line that starts with `/` as a quick action, with the token's rights. Code blocks
/// are exempt, but its idea of where one ends has changed between releases, so no line is left so.
fn inert(text: &str) -> String {
    let guarded = format!("\n{}", text.replace('\r', "")).replace("\n/", "\n\u{2060}/");
    guarded[1..].to_owned()
}

fn pull_fields(text: &PullText) -> Value {
    json!({"title": text.title_with("Draft: "), "description": inert(&text.body)})
}

fn read_pull(request: wire::MergeRequest) -> Result<Pull> {
    request
        .read()
        .context("GitLab names no head commit for the merge request yet: try again in a moment")
}

impl Forge for GitLab {
    fn account(&self) -> Result<Account> {
        Ok(wire::account(self.client.get("/user")?))
    }

    fn repository(&self) -> Result<Repository> {
        let project: wire::Project = self.client.get("")?;
        let level = self.access_level(&self.account()?)?;
        Ok(Repository {
            default_branch: project.default_branch,
            can_push: Some(level >= DEVELOPER),
            is_admin: Some(level >= MAINTAINER),
        })
    }

    fn can_write(&self, account: &Account) -> Result<bool> {
        Ok(self.access_level(account)? >= DEVELOPER)
    }

    fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(wire::account(self.client.get(&format!("/users/{}", account.id))?).bot)
    }

    fn branch_rules(&self, branch: &str) -> Result<BranchRules> {
        self.read_rules(branch)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue: wire::Issue = self.client.get(&format!("issues/{number}"))?;
        Ok(issue.into())
    }

    fn issues(&self, filter: IssueFilter) -> Result<Vec<Issue>> {
        let query = match filter {
            IssueFilter::Labelled(label) => format!("labels={}", encode(label)),
            IssueFilter::UpdatedSince(time) => format!("updated_after={time:.0}"),
            IssueFilter::OpenedBy(account) => format!("author_id={}", account.id),
        };
        self.client
            .pages::<wire::Issue>(&format!("issues?state=opened&{query}"), None)
            .map_ok(Issue::from)
            .collect()
    }

    fn handovers(&self, issue: u64) -> Result<Vec<Handover>> {
        self.read_handovers(issue)
    }

    fn edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        let is_edit = |body: &str| {
            body.starts_with("changed the description") || body.contains("changed title from")
        };
        let notes = self.notes(Thread::Issue(issue.number))?;
        Ok(notes
            .iter()
            .any(|note| note.system && note.created_at > time && is_edit(&note.body)))
    }

    fn open_issue(&self, title: &Redacted, body: &Redacted) -> Result<Issue> {
        let fields = json!({"title": &**title, "description": inert(body)});
        let issue: wire::Issue = self.client.send(Method::POST, "issues", fields)?;
        Ok(issue.into())
    }

    fn comments(&self, thread: Thread) -> Result<Vec<Comment>> {
        Ok(self
            .notes(thread)?
            .into_iter()
            .filter(|note| !note.system)
            .map(Comment::from)
            .collect())
    }

    fn add_comment(&self, thread: Thread, body: &Redacted) -> Result<Comment> {
        let (path, fields) = (notes_path(thread), json!({"body": inert(body)}));
        let note: wire::Note = self.client.send(Method::POST, &path, fields)?;
        Ok(note.into())
    }

    fn edit_comment(&self, thread: Thread, id: u64, body: &Redacted) -> Result<()> {
        let path = format!("{}/{id}", notes_path(thread));
        self.client
            .change(Method::PUT, &path, json!({"body": inert(body)}))
    }

    fn delete_comment(&self, thread: Thread, id: u64) -> Result<()> {
        self.client.delete(&format!("{}/{id}", notes_path(thread)))
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        read_pull(self.client.get(&format!("merge_requests/{number}"))?)
    }

    fn pulls<'a>(&'a self, filter: PullFilter<'a>) -> Pages<'a, Pull> {
        let query = match filter {
            PullFilter::Open => "state=opened".to_owned(),
            // `closed` would leave out the merged ones.
            PullFilter::Closed => "state=all".to_owned(),
            PullFilter::From(branch) => format!("state=all&source_branch={}", encode(branch)),
        };
        let requests = self.client.pages(
            &format!("merge_requests?{query}&order_by=updated_at&sort=desc"),
            None,
        );
        Box::new(
            requests
                .filter_map_ok(wire::MergeRequest::read)
                .filter_ok(move |pull| filter.admits(pull)),
        )
    }

    fn open_pull(&self, branch: &str, target: &str, text: &PullText) -> Result<Pull> {
        let mut fields = pull_fields(text);
        fields["source_branch"] = branch.into();
        fields["target_branch"] = target.into();
        let mut request: wire::MergeRequest =
            self.client.send(Method::POST, "merge_requests", fields)?;
        // GitLab may answer before it has looked at the branch.
        let path = format!("merge_requests/{}", request.iid);
        for attempt in 0..LOOKS_FOR_HEAD {
            if request.sha.is_some() {
                break;
            }
            interrupt::sleep(pause(attempt))?;
            request = self.client.get(&path)?;
        }
        read_pull(request)
    }

    fn edit_pull(&self, number: u64, text: &PullText) -> Result<()> {
        self.client.change(
            Method::PUT,
            &format!("merge_requests/{number}"),
            pull_fields(text),
        )
    }

    fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        self.read_reviews(pull)
    }

    fn remarks(&self, pull: u64, review: &Review) -> Result<Vec<Remark>> {
        self.read_remarks(pull, review)
    }

    fn gate(&self, pull: &Pull) -> Result<Option<PostedStatus>> {
        self.read_gate(pull)
    }

    fn set_gate(&self, pull: &Pull, state: GateState, description: &Redacted) -> Result<()> {
        self.post_gate(pull, state, description)
    }

    fn build(&self, id: u64) -> Result<Build> {
        self.read_build(id)
    }

    fn builds(&self, of: BuildsOf) -> Result<Vec<u64>> {
        let pipeline = match of {
            BuildsOf::Pull(pull) => self.head_pipeline(pull)?,
            BuildsOf::Branch(branch, commit) => {
                let path = format!("pipelines?source=push&ref={}&sha={commit}", encode(branch));
                self.client.pages(&path, None).next().transpose()?
            }
        };
        Ok(pipeline
            .into_iter()
            .map(|pipeline: wire::Pipeline| pipeline.id)
            .collect())
    }

    fn green_runs(&self, _: &Build, job: &Job) -> Result<Vec<GreenRun>> {
        let passed = self
            .client
            .pages::<wire::Job>("jobs?scope=success", None)
            .take(RECENT_JOBS);
        passed
            .filter_ok(|other| other.name == job.name && !other.pipeline.on_merge())
            .map_ok(|other| GreenRun {
                commit: other.pipeline.sha,
                build: Some(other.pipeline.id),
            })
            .collect()
    }

    fn job_log(&self, job: u64) -> Result<Option<File>> {
        self.client
            .download(&format!("jobs/{job}/trace"))
            .unless(&[404])
    }

    fn retry(&self, _: &Build, jobs: &[&Job]) -> Result<bool> {
        for job in jobs {
            self.client
                .change(Method::POST, &format!("jobs/{}/retry", job.id), json!({}))?;
        }
        Ok(true)
    }
}
