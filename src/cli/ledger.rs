//! `deputy ledger`

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use jiff::civil::Date;
use serde_json::json;

use super::{Output, Status};
use crate::count::counted;
use crate::jobs::Project;
use crate::ledger::{Event, Health, Ledger};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Show only the last N events that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Show only this action, such as verdict or scope_refusal
    #[arg(long)]
    action: Option<String>,
    /// Show only events about this branch
    #[arg(long)]
    branch: Option<String>,
    /// Show only events from this UTC day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Look for edited, dropped or reordered events, and a rewound or deleted branch
    Verify,
    /// As a human, mend a ledger that fails verification, so that spending can resume
    Accept {
        /// Why it is safe to go on; this is recorded
        #[arg(long, short, value_name = "REASON", value_parser = NonEmptyStringValueParser::new())]
        message: String,
        /// An SSH key to sign with, in place of git's user.signingkey
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
}

impl Args {
    fn selects(&self, event: &Event) -> bool {
        self.action
            .as_ref()
            .is_none_or(|action| *action == event.action.name())
            && (self.branch.is_none() || self.branch == event.branch)
            && self.since.is_none_or(|since| event.day() >= since)
    }
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let ledger = project.ledger()?;
    match &args.command {
        None => list(&args, &ledger, out)?,
        Some(Command::Verify) => return verify(&ledger, out),
        Some(Command::Accept { message, key }) => {
            let damage = ledger.accept(&project.repo.user()?, message, key.as_deref())?;
            out.result(&json!({ "accepted": damage }), || {
                let problems = damage.iter().map(|damage| &damage.problem).join("; ");
                format!("Accepted on the record: {problems}.\nThe ledger keeps every event that could be read, and spending can resume.")
            })?;
        }
    }
    Ok(Status::Done)
}

fn list(args: &Args, ledger: &Ledger, out: &Output) -> Result<()> {
    let print = |event: &Event| out.result(event, || line(event));
    let (mut held, mut matches, mut printing) = (VecDeque::new(), 0, Ok(()));
    ledger.each(|event| {
        let wanted = args.selects(&event);
        matches += usize::from(wanted);
        match args.last {
            Some(last) if wanted => {
                held.push_back(event);
                held.drain(..held.len().saturating_sub(last));
            }
            None if wanted && printing.is_ok() => printing = print(&event),
            _ => {}
        }
    })?;
    if matches == 0 && !out.json {
        out.result(&(), || "No events.".to_owned())?;
    }
    printing.and_then(|()| held.iter().try_for_each(print))
}

fn line(event: &Event) -> String {
    let about = [
        event.branch.as_deref(),
        event.commit.as_ref().map(|commit| commit.short()),
    ];
    let about = about
        .into_iter()
        .flatten()
        .filter(|name| !event.detail.contains(name))
        .join(" ");
    let mut text = format!(
        "{}  {:<12}  {:<16}  {}",
        event.ts.strftime("%F %TZ"),
        event.identity,
        event.action.name(),
        event.detail,
    );
    if !about.is_empty() {
        text += &format!(" ({about})");
    }
    // No text may pass for an event of its own.
    text.replace(['\n', '\r'], " ")
}

fn verify(ledger: &Ledger, out: &Output) -> Result<Status> {
    let health = ledger.verify()?;
    if let Some(why) = &health.unreachable
        && health.sound
        && health.events == 0
    {
        bail!(
            "nothing was verified: this clone has no copy of the ledger, and its remote failed: {why}"
        );
    }
    out.result(&health, || describe(&health))?;
    Ok(Status::done_if(health.sound))
}

fn describe(health: &Health) -> String {
    if !health.sound {
        let damage = health.damage.iter();
        return damage
            .map(|damage| format!("Damaged: {damage}."))
            .join("\n");
    }
    let reach = match &health.unreachable {
        Some(why) => format!("Only this clone's copy is vouched for, as the remote failed: {why}"),
        None if health.shared => "The remote has the same events.".to_owned(),
        None => "It is kept in this clone alone.".to_owned(),
    };
    let events = counted(health.events, "event");
    format!("The ledger is sound: {events}. {reach}")
}
