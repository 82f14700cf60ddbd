//! `deputy event`

use anyhow::Result;
use itertools::Itertools;

use super::{Output, Status, job_page};
use crate::forge::Trigger;
use crate::jobs::events::{self, Handled, Journal};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, out: &Output) -> Result<Status> {
    let triggers = Trigger::from_ci()?;
    if let [Trigger::Nothing(why)] = &triggers[..] {
        out.result(&Journal::default(), || format!("Nothing to do: {why}."))?;
        return Ok(Status::Done);
    }
    let (journal, redactor) = events::respond(triggers)?;
    if let Err(error) = job_page::show(&journal.handled, &journal.errors, &redactor) {
        log::warn!("{error:#}");
    }
    out.result(&journal, || describe(&journal))?;
    for error in &journal.errors {
        out.error("error", error);
    }
    Ok(if journal.errors.is_empty() {
        Status::Done
    } else {
        Status::Broken
    })
}

fn describe(journal: &Journal) -> String {
    let line = |done: &Handled| {
        format!(
            "{} {}: {}: {}",
            done.flow, done.subject, done.outcome, done.message
        )
    };
    match (&journal.handled[..], &journal.errors[..]) {
        ([], []) => "Nothing to do.".to_owned(),
        ([], _) => "Nothing was done.".to_owned(),
        (handled, _) => handled.iter().map(line).join("\n"),
    }
}
