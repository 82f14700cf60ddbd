//! Runs a build step, and then records that it passed or triages its failure.
//!
//! Nothing that is wrong with deputy's set-up may stop the step or change its status, so such
//! errors are kept until it has ended.

mod step;

use anyhow::Result;

pub use self::step::Echo;
use self::step::Step;
use super::Project;
use super::events::PullStep;
use super::triage::{self, Request, Triaged};
use crate::git::{Oid, Repo};
use crate::interrupt;
use crate::logs::Redactor;
use crate::verdict::RedLog;

/// A step that has ended.
pub struct Run<'a> {
    argv: &'a [String],
    start: Result<Start>,
    /// As a shell would report it.
    pub status: u8,
    pub redactor: Redactor,
}

/// The checkout as it was before the step, which may change it.
struct Start {
    project: Project,
    commit: Oid,
    uncommitted: Vec<String>,
}

impl Start {
    fn survey() -> Result<Self> {
        let project = triage::open_project()?;
        Ok(Self {
            commit: project.repo.resolve("HEAD")?,
            uncommitted: project.repo.uncommitted()?,
            project,
        })
    }
}

impl<'a> Run<'a> {
    /// Runs the step to its end, and reads its log as it comes.
    pub fn execute(argv: &'a [String], echo: Echo) -> Result<(Self, Result<RedLog>)> {
        let start = Start::survey();
        interrupt::check()?;
        let redactor = match &start {
            Ok(start) => start.project.redactor.clone(),
            Err(_) => Redactor::default(),
        };
        let mut step = Step::start(argv, echo)?;
        let log = RedLog::read(&mut step, None, &redactor);
        let status = step.finish()?;
        let run = Self {
            argv,
            start,
            status,
            redactor,
        };
        Ok((run, log))
    }

    pub fn repo(&self) -> Option<&Repo> {
        self.start.as_ref().ok().map(|start| &start.project.repo)
    }

    /// A pass with uncommitted changes says nothing about the commit.
    pub fn record_green(self) -> Result<()> {
        let start = self.start?;
        if !start.uncommitted.is_empty() {
            return Ok(());
        }
        let command = start.project.test_command(self.argv)?;
        triage::record_green(&start.project, &command, &start.commit)
    }

    /// `request` holds the log and the operator's options.
    pub fn triage(self, request: Request, pull: Option<&PullStep>) -> Result<Triaged> {
        let start = self.start?;
        let request = Request {
            commit: Some(start.commit),
            uncommitted: start.uncommitted,
            command: Some(start.project.test_command(self.argv)?),
            is_the_step: true,
            ..request
        };
        match pull {
            Some(pull) => triage::triage(pull.project(), &pull.adapt(request)),
            None => triage::triage(&start.project, &request),
        }
    }
}
