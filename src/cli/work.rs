//! `deputy work`

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::output::way_to_root;
use super::{Output, Status, input};
use crate::count::grouped;
use crate::forge::Pull;
use crate::jobs::Project;
use crate::jobs::events::{self, Delivered, Delivery};
use crate::jobs::intake::{self, Intake, Source};
use crate::jobs::work::{self, Worked};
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
    project.config.agent_identity()?;
    // One ticket's refusal is no reason to leave the others undone.
    let pass_over = |path: &Path, error: anyhow::Error| {
        if args.tickets.len() == 1 || !error.is::<Refusal>() {
            return Err(error);
        }
        let (path, reason) = (path.to_string_lossy(), format!("{error:#}"));
        let value = json!({"outcome": "refused", "ticket": path, "error": reason});
        out.redacted(&project.redactor, value, || {
            format!("{path}: refused: {reason}")
        })
    };

    let (mut paths, mut sources) = (Vec::new(), Vec::new());
    for path in &args.tickets {
        match read(path) {
            Ok(source) => {
                paths.push(path);
                sources.push(source);
            }
            Err(error) => {
                intake::record_unread(&project, &error)?;
                pass_over(path, error)?;
            }
        }
    }
    if sources.is_empty() {
        return Ok(Status::Refused);
    }

    let options = intake::Options {
        base: args.base.as_deref(),
        local: args.local,
        command: &args.command,
    };
    let intake = Intake::open(&project, &sources, &options)?;
    let mut ready = 0;
    for (path, source) in paths.into_iter().zip(sources) {
        match intake.take(source) {
            Ok((ticket, Delivery::Found(pull))) => {
                print_found(&ticket, &pull, out)?;
                ready += 1;
            }
            Ok((ticket, Delivery::Made(made))) => {
                print(intake.project(), &made, Some(&ticket), out)?;
                ready += usize::from(made.is_ready());
            }
            Err(error) => pass_over(path, error)?,
        }
    }
    Ok(Status::done_if(ready == args.tickets.len()))
}

fn read(path: &Path) -> Result<Source> {
    Ok(match path.to_str() {
        Some(name) if events::names_thread(name) && !path.is_file() => {
            Source::Issue(name.to_owned())
        }
        _ => Source::File(Box::new(input::ticket(path)?)),
    })
}

fn print_found(ticket: &Ticket, pull: &Pull, out: &Output) -> Result<()> {
    let value = json!({"outcome": "open", "branch": pull.branch, "commit": pull.head, "pull_request": link(pull)});
    let text = format!(
        "Ticket {} already has a pull request: {}",
        ticket.id, pull.url
    );
    out.result(&value, || text)
}

pub(super) fn print(
    project: &Project,
    made: &Delivered,
    ticket: Option<&Ticket>,
    out: &Output,
) -> Result<()> {
    let (worked, pull) = (&made.worked, made.pull.as_ref());
    let mut value = to_json(worked, ticket)?;
    value["pull_request"] = pull.map(link).into();
    out.redacted(&project.redactor, value, || {
        to_text(worked, pull, &way_to_root(&project.repo))
    })
}

fn link(pull: &Pull) -> Value {
    json!({"number": pull.number, "url": pull.url})
}

fn to_json(worked: &Worked, ticket: Option<&Ticket>) -> Result<Value> {
    let mut value = match &worked.proof {
        Some(proof) => serde_json::to_value(proof)?,
        None => {
            let criteria = ticket.iter().flat_map(|ticket| &ticket.criteria);
            let criteria = criteria.map(|criterion| {
                let status = if criterion.manual {
                    "manual"
                } else {
                    "unproven"
                };
                json!({"text": criterion.text, "status": status, "tests": []})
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

fn to_text(worked: &Worked, pull: Option<&Pull>, root: &str) -> String {
    let obstacle = worked
        .obstacle
        .iter()
        .map(|finding| finding.message.clone());
    let detail = worked
        .proof
        .iter()
        .map(proof::summary)
        .chain(obstacle)
        .join("\n");
    let (detail, outcome) = (detail.trim_end(), worked.outcome.name());
    let tokens = grouped(worked.tokens.total());
    let Some(branch) = &worked.branch else {
        return format!("{detail}\n\n{outcome}: nothing was committed, after {tokens} tokens.");
    };
    let next = match pull {
        Some(pull) => format!("review {}", pull.url),
        None => format!("deputy review {branch}"),
    };
    format!(
        "{detail}\n\n{outcome}: {branch}, for {tokens} tokens. The description is in {root}.deputy/{}.\nNext: {next}",
        work::REPORT,
    )
}
