//! `deputy work`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Output, Status, input};
use crate::count::grouped;
use crate::forge::Pull;
use crate::jobs::Project;
use crate::jobs::events::{self, Delivery, Desk};
use crate::jobs::work::{self, Outcome, Worked};
use crate::ledger::{Action, Entry};
use crate::policy::Ticket;
use crate::proof;
use crate::refusal::Refusal;

#[derive(clap::Args)]
pub struct Args {
    /// Markdown files, - for standard input, or the numbers or URLs of issues. Each starts from the base branch
    #[arg(required = true, value_name = "TICKET")]
    tickets: Vec<PathBuf>,
    /// The branch to start from
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Make the branch here, and neither push it nor open a pull request
    #[arg(long)]
    local: bool,
    /// The command that must pass, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(args.base.as_deref())?;
    project.discard_report(work::REPORT)?;
    let agent = project.config.agent_identity()?;
    let mut all_ready = true;
    let mut sources = Vec::new();
    // One ticket's refusal is no reason to leave the others undone.
    let pass_over = |path: &Path, error: anyhow::Error, project: &Project| {
        if args.tickets.len() == 1 || !error.is::<Refusal>() {
            return Err(error);
        }
        let reason = project.redactor.redact(&format!("{error:#}"));
        let value =
            json!({"outcome": "refused", "ticket": path.to_string_lossy(), "error": reason});
        out.result(&value, || format!("{}: refused: {reason}", path.display()))
    };
    for path in &args.tickets {
        match Source::read(path) {
            Ok(source) => sources.push((path, source)),
            Err(error) => {
                if error.is::<Refusal>() {
                    let entry = Entry::new(Action::Refusal, format!("work: {error:#}"));
                    project.ledger()?.record(&agent, entry)?;
                }
                pass_over(path, error, &project)?;
                all_ready = false;
            }
        }
    }
    if sources.is_empty() {
        return Ok(Status::Refused);
    }
    let has_issues = sources
        .iter()
        .any(|(_, source)| matches!(source, Source::Issue(_)));
    let publishes = !args.local && Desk::is_within_reach(&project)?;
    let desk = match (has_issues, &args.base) {
        (true, None) => Some(Desk::open_on_forge_base(Project::open(None)?)?),
        _ if has_issues || publishes => Some(Desk::open(Project::open(args.base.as_deref())?)?),
        _ => None,
    };
    let project = desk
        .as_ref()
        .filter(|_| publishes)
        .map_or(&project, |desk| &desk.project);
    let command = project.test_command(&args.command)?;

    let is_ready = |source| -> Result<bool> {
        let (ticket, issue) = match source {
            Source::File(ticket) => (*ticket, None),
            Source::Issue(name) => {
                events::issue_ticket(desk.as_ref().context("an issue takes a forge")?, &name)?
            }
        };
        let Delivery { worked, pull } = match desk.as_ref().filter(|_| publishes) {
            Some(desk) => events::deliver(desk, &ticket, issue, &command)?,
            None => Delivery {
                worked: Some(work::work(project, &ticket, &command)?),
                pull: None,
            },
        };
        match (&worked, &pull) {
            (Some(worked), _) => print(project, worked, Some(&ticket), pull.as_ref(), out)?,
            (None, Some(pull)) => {
                let value = json!({"outcome": "open", "branch": pull.branch, "commit": pull.head, "pull_request": link(pull)});
                out.result(&value, || {
                    format!(
                        "Ticket {} already has a pull request: {}",
                        ticket.id, pull.url
                    )
                })?;
            }
            (None, None) => {}
        }
        Ok(worked.is_none_or(|worked| worked.outcome == Outcome::Ready))
    };
    for (path, source) in sources {
        all_ready &=
            is_ready(source).or_else(|error| pass_over(path, error, project).map(|()| false))?;
    }
    Ok(Status::done_if(all_ready))
}

enum Source {
    File(Box<Ticket>),
    Issue(String),
}

impl Source {
    fn read(path: &Path) -> Result<Self> {
        Ok(
            match path
                .to_str()
                .filter(|name| events::names_thread(name) && !path.is_file())
            {
                Some(name) => Self::Issue(name.to_owned()),
                None => Self::File(Box::new(input::ticket(path)?)),
            },
        )
    }
}

fn link(pull: &Pull) -> Value {
    json!({"number": pull.number, "url": pull.url})
}

pub(super) fn print(
    project: &Project,
    worked: &Worked,
    ticket: Option<&Ticket>,
    pull: Option<&Pull>,
    out: &Output,
) -> Result<()> {
    let mut value = to_json(worked, ticket)?;
    value["pull_request"] = pull.map(link).into();
    project.redactor.redact_json(&mut value);
    out.result(&value, || {
        project.redactor.redact(&to_text(worked, pull)).into()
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

fn to_text(worked: &Worked, pull: Option<&Pull>) -> String {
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
            "{}\n\n{outcome}: {branch}, for {tokens} tokens. The description is in .deputy/{}.\nNext: {}",
            detail.trim_end(),
            work::REPORT,
            pull.map_or(format!("deputy review {branch}"), |pull| format!(
                "review {}",
                pull.url
            ))
        ),
        None => format!(
            "{}\n\n{outcome}: nothing was committed, after {tokens} tokens.",
            detail.trim_end()
        ),
    }
}
