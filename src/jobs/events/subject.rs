//! What was built: whose code it is, whether it may get a fix, and where its verdicts go.

use anyhow::Result;

use super::desk::Desk;
use super::notes::Notes;
use crate::forge::{IssueFilter, Pull, Thread};
use crate::git::Oid;
use crate::jobs::branch;
use crate::logs::Redacted;
use crate::quote;

pub(super) const FLOW: &str = "triage";

/// The head of a pull request or of a branch.
pub(super) struct Subject {
    pub head: Oid,
    pub branch: String,
    pub pull: Option<Pull>,
}

impl Subject {
    pub fn of(pull: &Pull) -> Self {
        Self {
            pull: Some(pull.clone()),
            ..Self::of_branch(&pull.branch, &pull.head)
        }
    }

    pub fn of_branch(branch: &str, head: &Oid) -> Self {
        Self {
            head: head.clone(),
            branch: branch.to_owned(),
            pull: None,
        }
    }

    pub fn name(&self, desk: &Desk) -> String {
        self.pull
            .as_ref()
            .map_or(self.branch.clone(), |pull| desk.name(pull))
    }

    pub fn ledger_name(&self) -> String {
        self.pull
            .as_ref()
            .map_or(self.branch.clone(), Pull::ledger_name)
    }

    pub fn is_base(&self, desk: &Desk) -> bool {
        self.pull.is_none() && self.branch == desk.project.base.name
    }

    /// Whether the team wrote it, and not a stranger or the agent.
    pub fn is_teams(&self) -> bool {
        let from_fork = self.pull.as_ref().is_some_and(|pull| pull.from_fork);
        !from_fork && !branch::is_agents(&self.branch)
    }

    /// The agent never fixes its own fix, and a branch has one open fix at a time.
    pub fn may_fix(&self, desk: &Desk) -> Result<bool> {
        Ok(
            self.is_teams()
                && !desk.is_agents_commit(&self.head)?
                && self.open_fix(desk)?.is_none(),
        )
    }

    pub fn open_fix(&self, desk: &Desk) -> Result<Option<Pull>> {
        desk.find_open_pull(|pull| {
            !pull.from_fork && pull.target == self.branch && pull.branch.starts_with(branch::FIX)
        })
    }

    /// Where verdicts go: the pull request, or the base branch's issue if it has one. Other branches
    /// have the step summary alone, as an issue for each would be noise.
    pub fn notes<'a>(&self, desk: &'a Desk) -> Result<Option<Notes<'a>>> {
        let thread = match &self.pull {
            Some(pull) => Some(Thread::Pull(pull.number)),
            None if self.is_base(desk) => self.find_issue(desk)?.map(Thread::Issue),
            None => None,
        };
        thread
            .map(|thread| Notes::read(desk, thread, FLOW))
            .transpose()
    }

    /// As [`Self::notes`], and opens the base branch's issue if it has none.
    pub fn notes_of_failure<'a>(&self, desk: &'a Desk) -> Result<Option<Notes<'a>>> {
        let notes = self.notes(desk)?;
        if notes.is_some() || !self.is_base(desk) {
            return Ok(notes);
        }
        let body = desk.outgoing(&format!(
            "The comment below is kept up to date with the verdict on each job of {}.",
            quote::code(&self.branch)
        ));
        let issue = desk.forge.open_issue(&self.issue_title(desk), &body)?;
        Notes::read(desk, Thread::Issue(issue.number), FLOW).map(Some)
    }

    fn find_issue(&self, desk: &Desk) -> Result<Option<u64>> {
        let title = self.issue_title(desk);
        let mut issues = desk.forge.issues(IssueFilter::OpenedBy(&desk.me))?;
        issues.retain(|issue| issue.title == *title && issue.author.is(&desk.me.login));
        Ok(issues.iter().map(|issue| issue.number).min())
    }

    fn issue_title(&self, desk: &Desk) -> Redacted {
        let title = format!("Red build on {}", self.branch);
        desk.project.redactor.redact(&title)
    }
}
