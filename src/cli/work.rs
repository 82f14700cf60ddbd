//! `deputy work`

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Output, Status, input};
use crate::jobs::Project;
use crate::jobs::work::{self, Outcome, Worked};
use crate::ledger::{Action, Entry, grouped};
use crate::policy::Ticket;
use crate::proof;
use crate::refusal::Refusal;

#[derive(clap::Args)]
pub struct Args {
    /// Markdown files, or - for standard input. Each starts from the base branch
    #[arg(required = true, value_name = "TICKET")]
    tickets: Vec<PathBuf>,
    /// The branch to start from
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The command that must pass, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(args.base.as_deref())?;
    project.discard_report(work::REPORT)?;
    let agent = project.config.agent_identity()?;
    let tickets: Vec<Ticket> = args
        .tickets
        .iter()
        .map(|path| input::ticket(path))
        .try_collect()
        .or_else(|error| {
            if error.is::<Refusal>() {
                project.ledger()?.record(
                    &agent,
                    Entry::new(Action::Refusal, format!("work: {error:#}")),
                )?;
            }
            Err(error)
        })?;
    let command = project.test_command(&args.command)?;

    let mut all_ready = true;
    for ticket in &tickets {
        let worked = work::work(&project, ticket, &command)?;
        print(&project, &worked, Some(ticket), out)?;
        all_ready &= worked.outcome == Outcome::Ready;
    }
    Ok(Status::done_if(all_ready))
}

pub(super) fn print(
    project: &Project,
    worked: &Worked,
    ticket: Option<&Ticket>,
    out: &Output,
) -> Result<()> {
    out.result(&to_json(worked, ticket)?, || {
        project.redactor.redact(&to_text(worked)).into()
    })
}

fn to_json(worked: &Worked, ticket: Option<&Ticket>) -> Result<Value> {
    let mut value = match &worked.proof {
        Some(proof) => serde_json::to_value(proof)?,
        None => {
            let criteria = ticket.iter().flat_map(|ticket| &ticket.criteria).map(|criterion| {
                json!({"text": criterion.text, "status": if criterion.manual { "manual" } else { "unproven" }, "tests": []})
            });
            json!({"holds": false, "findings": worked.obstacle.as_slice(), "criteria": criteria.collect::<Value>()})
        }
    };
    value["outcome"] = json!(worked.outcome);
    value["branch"] = json!(worked.branch);
    value["commit"] = json!(worked.commit);
    value["tokens"] = json!({"input": worked.tokens.all_input(), "output": worked.tokens.output});
    Ok(value)
}

fn to_text(worked: &Worked) -> String {
    let detail = worked
        .proof
        .iter()
        .map(proof::summary)
        .chain(
            worked
                .obstacle
                .iter()
                .map(|finding| finding.message.clone()),
        )
        .join("\n");
    let (outcome, tokens) = (worked.outcome.name(), grouped(worked.tokens.total()));
    match &worked.branch {
        Some(branch) => format!(
            "{}\n\n{outcome}: {branch}, for {tokens} tokens. The description is in .deputy/{}.\nNext: deputy review {branch}",
            detail.trim_end(),
            work::REPORT
        ),
        None => format!(
            "{}\n\n{outcome}: nothing was committed, after {tokens} tokens.",
            detail.trim_end()
        ),
    }
}
