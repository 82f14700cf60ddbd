//! One step of any CI, run for a pull request by `deputy run --pr`.

use anyhow::{Context, Result};

use super::desk::Desk;
use super::handled::Handled;
use super::subject::Subject;
use super::verdict;
use crate::jobs::Project;
use crate::jobs::triage::{Request, Triaged};
use crate::quote;
use crate::trial::Origin;

const LONGEST_NAME: usize = 200;

pub struct PullStep {
    desk: Desk,
    subject: Subject,
}

impl PullStep {
    pub fn open(number: u64) -> Result<Self> {
        let desk = Desk::open(Project::open(None)?)?;
        let subject = Subject::of(&desk.forge.pull(number)?);
        Ok(Self { desk, subject })
    }

    pub fn project(&self) -> &Project {
        &self.desk.project
    }

    /// Fits the triage of this checkout to the pull request.
    pub fn adapt(&self, mut request: Request) -> Request {
        let subject = &self.subject;
        request.branch = Some(subject.ledger_name());
        if !subject.is_teams() {
            request.origin = Origin::Untrusted;
        }
        // CI may have checked out a merge with the target. A fix on top of that would bring it along.
        if request.commit.as_ref() == Some(&subject.head) {
            request.fix &= subject.may_fix(&self.desk).unwrap_or(false);
        } else if std::mem::take(&mut request.fix) {
            let head = subject.head.short();
            request.notes.push(format!(
                "No fix is offered, because this checkout is not the pull request's head, `{head}`."
            ));
        }
        request
    }

    /// Brings the step's part of the comment up to date, and returns the verdict as published.
    /// With no triage, the step has passed.
    pub fn report(&self, command: &str, triaged: Option<&Triaged>) -> Result<Option<Handled>> {
        let (desk, subject) = (&self.desk, &self.subject);
        let mut notes = subject
            .notes(desk)?
            .context("the pull request has no thread")?;
        let name = format!("{:.LONGEST_NAME$}", desk.project.redactor.redact(command));
        let Some(triaged) = triaged else {
            verdict::clear(desk, subject, &mut notes, &name, &name)?;
            return Ok(None);
        };
        let source = format!(
            "{} on {}",
            quote::code(&name),
            triaged.verdict.commit.short()
        );
        let handled = verdict::publish(desk, subject, triaged, &source)?;
        let text = handled.report.as_deref().unwrap_or_default();
        notes.keep(&name, subject.head.as_str(), text)?;
        Ok(Some(handled))
    }
}
