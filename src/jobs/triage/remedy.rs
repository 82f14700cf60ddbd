//! What is done about a defect: a proven fix, or else a ticket.

use anyhow::Result;
use serde::Serialize;

use super::fixer::Fixer;
use super::{Job, TICKET, back_out, follow_up};
use crate::git::Oid;
use crate::policy::Scope;
use crate::verdict::Verdict;

#[derive(Debug, Default, Serialize)]
pub struct Remedy {
    pub fix: Option<Fix>,
    /// Files outside the scope that a fix would have to change, which is left to a human.
    pub escalated: Vec<String>,
    /// Why there is no repair, or no fix at all.
    pub obstacles: Vec<String>,
    /// A ticket for `deputy work`, by its path from the repository's root.
    pub ticket: Option<String>,
    /// The failing commit, where work on the ticket must start from there and not from base.
    #[serde(skip)]
    pub ticket_base: Option<Oid>,
    #[serde(skip)]
    pub ticket_text: Option<String>,
}

/// A commit on its own branch, with which the failing command was seen to pass.
#[derive(Debug, Clone, Serialize)]
pub struct Fix {
    pub kind: FixKind,
    pub branch: String,
    pub commit: Oid,
    pub title: String,
    pub files: Vec<String>,
    /// Whether an earlier triage of the same failure made the branch.
    pub reused: bool,
    /// Markdown for its pull request.
    #[serde(skip)]
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    Repair,
    BackOut,
}

impl std::fmt::Display for FixKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Job<'_> {
    pub(super) fn remedy(&mut self, verdict: &Verdict) -> Result<Remedy> {
        let mut remedy = Remedy::default();
        if verdict.defects().next().is_none() || !self.request.fix {
            return Ok(remedy);
        }
        if verdict.uncommitted {
            let why = "No fix is offered, because it would have to commit your uncommitted work.";
            remedy.obstacles.push(why.to_owned());
            return Ok(remedy);
        }
        let (project, request) = (self.project, self.request);
        let scope = request
            .scope
            .as_ref()
            .unwrap_or(&project.config.autofix.scope);
        let commit = project.repo.show(&verdict.commit)?;
        if project.config.is_agent(&commit.author) && commit.message.contains(back_out::TRAILER) {
            let why = "The failing commit is itself an automatic fix, so it gets no further one.";
            remedy.obstacles.push(why.to_owned());
        } else if let Some(command) = &request.command
            && verdict.provable
            && !scope.patterns().is_empty()
        {
            remedy = Fixer::new(self, verdict, command, scope).run()?;
        }
        if remedy.fix.is_none() {
            let written = self.write_ticket(verdict, scope, &mut remedy);
            self.attempt("No ticket was written", written)?;
        }
        Ok(remedy)
    }

    fn write_ticket(&self, verdict: &Verdict, scope: &Scope, remedy: &mut Remedy) -> Result<()> {
        let project = self.project;
        let text = follow_up::ticket(project, self.request, verdict, scope, &remedy.escalated)?;
        let text = project.redactor.redact(&text);
        let path = project.write_report(TICKET, &text)?;
        let path = path.strip_prefix(project.repo.root())?;
        remedy.ticket = Some(path.display().to_string());
        remedy.ticket_base = Some(verdict.commit.clone()).filter(|at| *at != project.base.commit);
        remedy.ticket_text = Some(text.into());
        Ok(())
    }
}
