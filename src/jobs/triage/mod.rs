//! Triage of a red build: a verdict, a remedy if the code is at fault, a comment and a record.
//!
//! Once there is a log, only an interrupt ends a triage without a verdict. Whatever else goes
//! wrong, with the sandbox, the model or the ledger, becomes a note.

mod back_out;
mod comment;
mod fixer;
mod follow_up;
mod green;
mod record;
mod remedy;
mod request;
mod setting;

use std::{env, fs};

use anyhow::Result;
use serde::Serialize;

pub use self::green::record_green;
pub use self::remedy::{Fix, FixKind, Remedy};
pub use self::request::Request;
use super::Project;
use crate::git::{Oid, Repo};
use crate::interrupt;
use crate::ledger::Ledger;
use crate::logs::Redacted;
use crate::model::Model;
use crate::policy::Identity;
use crate::trial::Lab;
use crate::verdict::{self, Basis, Class, Verdict};

pub const COMMENT: &str = "review-comment.md";
const TICKET: &str = "ticket.md";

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
pub fn open_project() -> Result<Project> {
    let repo = Repo::discover(&env::current_dir()?)?;
    discard_reports(&repo);
    Project::of(repo, None)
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
    job.consult_model(&mut verdict)?;
    job.record_verdict(&verdict)?;
    let remedy = job.remedy(&verdict)?;
    verdict.notes.append(&mut job.notes);
    let tokens = job.tokens();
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

    fn tokens(&self) -> Tokens {
        let usage = self.model.as_ref().map(Model::usage).unwrap_or_default();
        Tokens {
            input: usage.all_input(),
            output: usage.output,
        }
    }

    /// Asks a model about a log that neither experiments nor signatures explain.
    fn consult_model(&mut self, verdict: &mut Verdict) -> Result<()> {
        let is_open =
            verdict.main.classification == Class::Unknown && verdict.main.basis == Basis::Log;
        if !is_open || self.request.log.is_empty() {
            return Ok(());
        }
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
    if folder.is_symlink() {
        return;
    }
    for name in [COMMENT, TICKET] {
        // One that cannot be removed cannot be replaced either, and that is reported.
        drop(fs::remove_file(folder.join(name)));
    }
}
