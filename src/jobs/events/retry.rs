//! The one retry of jobs that failed on a flake.

use anyhow::Result;
use itertools::Itertools;

use super::desk::Desk;
use super::subject::Subject;
use crate::forge::{Build, Job};
use crate::ledger::{Action, Entry};
use crate::quote;

/// Starts the jobs again if that is allowed, and returns a sentence that says what was done.
pub(super) fn retry(desk: &Desk, subject: &Subject, build: &Build, jobs: &[&Job]) -> String {
    if !desk.project.config.forge.retry_flakes {
        return "The policy leaves the retry to you.".to_owned();
    }
    if jobs.iter().any(|job| job.attempt > 1) {
        return "The job has had its one retry, so a further one is left to you.".to_owned();
    }
    start(desk, subject, build, jobs).unwrap_or_else(|error| {
        let why = quote::inline(&format!("{error:#}"));
        format!("I could not start the job again: {why}.")
    })
}

fn start(desk: &Desk, subject: &Subject, build: &Build, jobs: &[&Job]) -> Result<String> {
    if !desk.forge.retry(build, jobs)? {
        return Ok(format!(
            "This {} has no API to start a job again, so the retry is left to you.",
            desk.address.kind
        ));
    }
    let names = jobs.iter().map(|job| &job.name).join(", ");
    let entry = Entry::new(Action::Retry, format!("Retried {names} after a flake."));
    desk.record(entry.commit(&subject.head).branch(subject.ledger_name()))?;
    Ok("I have started the job again, once.".to_owned())
}
