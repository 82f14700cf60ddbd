//! GitHub, GitLab and Gitea behind one trait.
//!
//! The trait has no way to approve or merge, so no job can. Every text that it publishes is
//! [`Redacted`].

mod address;
mod client;
mod command;
mod event;
mod fit;
mod gitlab;
mod hint;
mod hub;
mod types;

use std::fs::File;

use anyhow::Result;
use jiff::Timestamp;

pub(crate) use address::Address;
pub use command::Command;
pub use event::Trigger;
pub use fit::fit;
pub use types::Thread;
pub(crate) use types::*;

use crate::logs::Redacted;
pub use crate::policy::settings::forge::Kind;

/// The name of the commit status that branch rules should require.
pub const GATE: &str = "deputy/gate";

/// A list that is fetched page by page, as far as it is read.
pub(crate) type Pages<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

/// One repository on a forge, as one token sees it.
pub(crate) trait Forge {
    /// The account that the token belongs to.
    fn account(&self) -> Result<Account>;
    /// The repository's default branch and the token's rights in it.
    fn repository(&self) -> Result<Repository>;
    /// Whether this account may push to the repository.
    fn can_write(&self, account: &Account) -> Result<bool>;
    /// Whether this account is a bot, for a forge that does not say so wherever it names one.
    fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.bot)
    }
    /// What the forge's own rules let the token do to a branch.
    fn branch_rules(&self, branch: &str) -> Result<BranchRules>;

    fn issue(&self, number: u64) -> Result<Issue>;
    /// Open issues, without pull requests.
    fn issues(&self, filter: IssueFilter) -> Result<Vec<Issue>>;
    /// Who assigned and labelled an issue, oldest first.
    fn handovers(&self, issue: u64) -> Result<Vec<Handover>>;
    /// Whether the title or the text may have changed since `time`.
    fn edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool>;
    fn open_issue(&self, title: &Redacted, body: &Redacted) -> Result<Issue>;

    /// What people and bots wrote, oldest first.
    fn comments(&self, thread: Thread) -> Result<Vec<Comment>>;
    fn add_comment(&self, thread: Thread, body: &Redacted) -> Result<Comment>;
    fn edit_comment(&self, thread: Thread, id: u64, body: &Redacted) -> Result<()>;
    fn delete_comment(&self, thread: Thread, id: u64) -> Result<()>;

    fn pull(&self, number: u64) -> Result<Pull>;
    /// Pull requests, the most recently updated first. Only [`Forge::pull`] is sure to name who merged.
    fn pulls<'a>(&'a self, filter: PullFilter<'a>) -> Pages<'a, Pull>;
    fn open_pull(&self, branch: &str, target: &str, text: &PullText) -> Result<Pull>;
    fn edit_pull(&self, number: u64, text: &PullText) -> Result<()>;
    /// Approvals, requests for changes and their withdrawals, oldest first.
    fn reviews(&self, pull: u64) -> Result<Vec<Review>>;
    /// The remarks that were submitted with a review, other than its body.
    fn remarks(&self, pull: u64, review: &Review) -> Result<Vec<Remark>>;

    /// The latest [`GATE`] status of the pull request's head.
    fn gate(&self, pull: &Pull) -> Result<Option<PostedStatus>>;
    fn set_gate(&self, pull: &Pull, state: GateState, description: &Redacted) -> Result<()>;

    fn build(&self, id: u64) -> Result<Build>;
    /// The ids of the latest builds of a pull request's head, or of a branch's.
    fn builds(&self, of: BuildsOf) -> Result<Vec<u64>>;
    /// Recent passes of the same job, the latest first.
    fn green_runs(&self, build: &Build, job: &Job) -> Result<Vec<GreenRun>>;
    /// A job's log in a temporary file, or `None` if the forge no longer has it.
    fn job_log(&self, job: u64) -> Result<Option<File>>;
    /// Starts failed jobs again. `false` if this forge has no way to.
    fn retry(&self, build: &Build, jobs: &[&Job]) -> Result<bool>;
}

/// Chooses the adapter. Nothing is sent until a method is called.
pub(crate) fn connect(address: &Address) -> Result<Box<dyn Forge>> {
    let client = client::Client::new(address)?;
    Ok(match address.kind {
        Kind::Github => Box::new(hub::Hub::<hub::GitHub>::new(client, address)),
        Kind::Gitea => Box::new(hub::Hub::<hub::Gitea>::new(client, address)),
        Kind::Gitlab => Box::new(gitlab::GitLab::new(client)),
    })
}
