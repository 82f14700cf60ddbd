//! `deputy review`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::jobs::review::{self, Examined};
use crate::ledger::Decision;
use crate::proof;

#[derive(clap::Args)]
pub struct Args {
    branch: String,
    /// Approve the branch's current head
    #[arg(long, group = "decision")]
    approve: bool,
    /// Block the merge until you approve
    #[arg(long, group = "decision")]
    request_changes: bool,
    /// Why. `deputy revise` hands this to the model
    #[arg(short, long, value_name = "TEXT", value_parser = super::input::note, requires = "decision")]
    message: Option<String>,
    /// The SSH key that signs the decision
    #[arg(long, value_name = "FILE", requires = "decision")]
    key: Option<PathBuf>,
    /// The branch that it would merge into
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The command that must pass, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(args.base.as_deref())?;
    let decision = match (args.approve, args.request_changes) {
        (true, _) => Some(Decision::Approve),
        (_, true) => Some(Decision::RequestChanges),
        _ => None,
    };
    let human = decision.map(|_| project.repo.user()).transpose()?;
    let examined = review::examine(&project, &args.branch, &args.command)?;
    if let Some((decision, human)) = decision.zip(human) {
        let note = args
            .message
            .as_deref()
            .filter(|note| !note.trim().is_empty());
        review::decide(
            &project,
            &examined.submission,
            &human,
            decision,
            note,
            args.key.as_deref(),
        )?;
    }

    let mut value = serde_json::to_value(&examined.proof)?;
    value["branch"] = json!(examined.submission.branch);
    value["commit"] = json!(examined.submission.head);
    value["diff"] = json!(examined.diff);
    value["decision"] = json!(decision);
    out.redacted(&project.redactor, value, || describe(&examined, decision))?;
    Ok(Status::done_if(
        decision.is_some() || examined.proof.holds(),
    ))
}

fn describe(examined: &Examined, decision: Option<Decision>) -> String {
    let Examined {
        submission,
        target,
        proof,
        diff,
        reviews,
    } = examined;
    let (branch, head) = (&submission.branch, submission.head.short());
    let mut text = format!("{branch} at {head}, into {}\n", target.name);
    if let Some(ticket) = &submission.ticket {
        text += &format!("Ticket {}: {}\n", ticket.id, ticket.title);
    }
    text += &format!("\n{diff}\n\n{}\n\n", proof::summary(proof).trim_end());
    for review in reviews {
        let commit = review.commit.as_ref().map_or("", |commit| commit.short());
        let verb = match review.decision() {
            Some(Decision::Approve) => "approved",
            _ => "asked for changes to",
        };
        text += &format!("{} {verb} {commit}: {}\n", review.identity, review.detail);
    }
    text + &match decision {
        None => format!("Next: deputy review {branch} --approve, or --request-changes -m TEXT"),
        Some(Decision::Approve) if proof.holds() => {
            format!("You approved {head}.\nNext: deputy merge {branch}")
        }
        Some(Decision::Approve) => {
            format!("You approved {head}, but it cannot be merged while its proof fails.")
        }
        Some(Decision::RequestChanges) => {
            format!("You asked for changes to {head}.\nNext: deputy revise {branch}")
        }
    }
}
