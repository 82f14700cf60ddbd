//! `deputy check`

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Output, Status, input};
use crate::policy::Ticket;

#[derive(clap::Args)]
pub struct Args {
    /// A Markdown file, or - for standard input
    ticket: PathBuf,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let ticket = input::ticket(&args.ticket)?;
    let criteria = || ticket.criteria.iter();
    let value = json!({
        "id": ticket.id,
        "title": ticket.title,
        "criteria": criteria().map(|criterion| &criterion.text).collect_vec(),
        "manual": criteria().filter(|criterion| criterion.manual).map(|criterion| &criterion.text).collect_vec(),
        "scope": ticket.scope,
        "constraints": ticket.constraints,
        "changeable_tests": ticket.changeable_tests,
        "branch": ticket.branch(),
    });
    out.result(&value, || describe(&ticket))?;
    Ok(Status::Done)
}

fn describe(ticket: &Ticket) -> String {
    let criteria = ticket
        .criteria
        .iter()
        .map(|criterion| criterion.text.clone())
        .collect_vec();
    let lists = [
        ("Acceptance criteria", &criteria[..]),
        ("Files in scope", ticket.scope.patterns()),
        ("Constraints", &ticket.constraints),
        ("Tests that may change", &ticket.changeable_tests),
    ];
    let mut text = format!(
        "Ticket {}: {}\nBranch: {}\n",
        ticket.id,
        ticket.title,
        ticket.branch()
    );
    for (label, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
        text += &format!("\n{label}\n  - {}\n", items.join("\n  - "));
    }
    text
}
