//! `deputy event`

use anyhow::Result;
use itertools::Itertools;

use super::{Output, Status};
use crate::forge::Trigger;
use crate::jobs::Project;
use crate::jobs::events::{self, Desk, Journal};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, out: &Output) -> Result<Status> {
    let triggers = Trigger::from_ci()?;
    let mut journal = Journal::default();
    if let [Trigger::Nothing(why)] = &triggers[..] {
        out.result(&journal, || format!("Nothing to do: {why}."))?;
        return Ok(Status::Done);
    }
    let desk = Project::open(None)
        .and_then(Desk::open_on_forge_base)
        .inspect_err(|_| {
            if let Some(Trigger::Pull(number) | Trigger::Review(number)) = triggers.last()
                && let Err(error) = events::close_gate(*number)
            {
                log::warn!("cannot set the gate: {error:#}");
            }
        })?;
    for trigger in triggers {
        let result = events::handle(&desk, trigger, &mut journal);
        journal.note(result.map(|()| None))?;
    }
    let redactor = &desk.project.redactor;
    journal.redact(redactor);
    if let Err(error) = journal.show_in_ci(redactor) {
        log::warn!("{error:#}");
    }
    out.result(&journal, || describe(&journal))?;
    journal
        .errors
        .iter()
        .for_each(|error| out.error("error", error));
    Ok(if journal.errors.is_empty() {
        Status::Done
    } else {
        Status::Broken
    })
}

fn describe(journal: &Journal) -> String {
    if journal.handled.is_empty() {
        return if journal.errors.is_empty() {
            "Nothing to do."
        } else {
            "Nothing was done."
        }
        .to_owned();
    }
    let lines = journal.handled.iter();
    lines
        .map(|done| {
            format!(
                "{} {}: {}: {}",
                done.flow, done.subject, done.outcome, done.message
            )
        })
        .join("\n")
}
