//! Triage of a red build: a verdict, a remedy if the code is at fault, a comment and a record.
//!
//! Once there is a log, only an interrupt ends a triage without a verdict. Whatever else goes
//! wrong, with the sandbox, the model or the ledger, becomes a note.

mod back_out;
mod comment;
mod follow_up;
mod green;
mod record;
mod remedy;
mod setting;

use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use serde::Serialize;

pub use self::green::record_green;
pub use self::remedy::{Fix, FixKind, Remedy};
use super::Project;
use crate::git::{Oid, Repo};
use crate::interrupt;
use crate::ledger::Ledger;
use crate::logs::Redacted;
use crate::model::Model;
use crate::policy::{Identity, Scope, TestCommand};
use crate::trial::{Lab, Origin};
use crate::verdict::{self, Basis, Class, RedLog, Verdict};

pub const COMMENT: &str = "review-comment.md";
const TICKET: &str = "ticket.md";

pub struct Request {
    pub log: RedLog,
    /// The commit that failed. Without it, the one that the log names, else HEAD.
    pub commit: Option<Oid>,
    /// The branch that failed, for the ledger. Without it, the current one.
    pub branch: Option<String>,
    /// Files that were changed in the checkout, and so may have had a part in the failure.
    pub uncommitted: Vec<String>,
    /// A revision. Without it, the ledger's last green run, else the merge base.
    pub last_green: Option<String>,
    /// The step that failed. Without it, nothing is run.
    pub command: Option<TestCommand>,
    /// Whether `command` is surely that step. If not, that it passes here makes no flake.
    pub is_the_step: bool,
    /// Overrides the policy's autofix scope.
    pub scope: Option<Scope>,
    /// Overrides the policy's time limit for the experiments.
    pub time_limit: Option<Duration>,
    /// Whose code the commit is. The agent's unmerged commits are untrusted whatever this says.
    pub origin: Origin,
    /// Whether to look for a fix.
    pub fix: bool,
    /// What the caller has to say about the limits of this triage.
    pub notes: Vec<String>,
}

impl Request {
    /// A verdict on the log alone.
    pub fn new(log: RedLog) -> Self {
        Self {
            log,
            commit: None,
            branch: None,
            uncommitted: Vec::new(),
            last_green: None,
            command: None,
            is_the_step: false,
            scope: None,
            time_limit: None,
            origin: Origin::Team,
            fix: true,
            notes: Vec::new(),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Triaged {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(flatten)]
    pub remedy: Remedy,
    pub tokens: Tokens,
    /// Markdown, also written to `.deputy/review-comment.md`.
    #[serde(skip)]
    pub comment: Redacted,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Tokens {
    /// With those read from and written to a cache.
    pub input: u64,
    pub output: u64,
}

impl Triaged {
    /// One line of plain text, with names in backticks.
    pub fn headline(&self) -> String {
        comment::headline(&self.verdict, &self.remedy)
    }
}

/// Opens the project. The last triage's reports go first, because even this can fail.
pub fn open_project(base: Option<&str>) -> Result<Project> {
    let repo = Repo::discover(&env::current_dir()?)?;
    discard_reports(&repo);
    Project::of(repo, base)
}

pub fn triage(project: &Project, request: &Request) -> Result<Triaged> {
    discard_reports(&project.repo);
    let mut job = Job {
        project,
        request,
        agent: project.config.agent_identity()?,
        ledger: None,
        lab: None,
        model: None,
        notes: request.notes.clone(),
    };
    job.ledger = job.attempt("The ledger cannot be used", project.ledger())?;
    let commit = job.failing_commit()?;
    let mut verdict = match job.by_experiment(&commit)? {
        Some(verdict) => verdict,
        None => verdict::from_log(&request.log, &commit),
    };
    let main = &verdict.main;
    if (main.classification, main.basis) == (Class::Unknown, Basis::Log) && !request.log.is_empty()
    {
        job.consult_model(&mut verdict)?;
    }
    job.record_verdict(&verdict)?;
    let remedy = job.remedy(&verdict)?;
    verdict.notes.append(&mut job.notes);
    let tokens = job
        .model
        .map(|model| model.usage())
        .map_or_else(Tokens::default, |usage| Tokens {
            input: usage.all_input(),
            output: usage.output,
        });
    let comment = project
        .redactor
        .redact(&comment::markdown(&verdict, &remedy, tokens));
    if let Err(error) = project.write_report(COMMENT, &comment) {
        log::warn!("{error:#}");
    }
    Ok(Triaged {
        verdict,
        remedy,
        tokens,
        comment,
    })
}

/// One triage. Its steps are in the neighbouring files.
struct Job<'a> {
    project: &'a Project,
    request: &'a Request,
    agent: Identity,
    ledger: Option<Ledger>,
    lab: Option<Lab>,
    model: Option<Model>,
    notes: Vec<String>,
}

impl Job<'_> {
    /// Turns the failure of a step into a note.
    fn attempt<T>(&mut self, failure: &str, result: Result<T>) -> Result<Option<T>> {
        interrupt::check()?;
        let note = |error| format!("{failure}: {}.", format!("{error:#}").trim_end_matches('.'));
        Ok(result.map_err(|error| self.notes.push(note(error))).ok())
    }

    /// Looks for a model only when one is needed, since that may take a request.
    fn find_model(&mut self, commit: &Oid) -> Result<()> {
        if let (None, Some(ledger)) = (&self.model, &self.ledger) {
            let found = self.project.model(ledger, commit, None);
            self.model = self.attempt("No model could be used", found)?.flatten();
        }
        Ok(())
    }

    fn consult_model(&mut self, verdict: &mut Verdict) -> Result<()> {
        self.find_model(&verdict.commit)?;
        let Some(model) = &self.model else {
            return Ok(());
        };
        let answer = verdict::ask_model(model, verdict);
        if let Some(Err(denied)) = self.attempt("The model gave no opinion", answer)? {
            self.notes.push(format!("No model was asked: {denied}."));
        }
        Ok(())
    }
}

fn discard_reports(repo: &Repo) {
    let folder = repo.root().join(super::project::REPORTS);
    for name in [COMMENT, TICKET]
        .into_iter()
        .filter(|_| !folder.is_symlink())
    {
        // One that cannot be removed cannot be replaced either, and that is reported.
        drop(fs::remove_file(folder.join(name)));
    }
}
