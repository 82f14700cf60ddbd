//! `deputy autonomy`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::ledger::Standing;

const STEPS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Whose level is meant [default: the agent's, else that of the last agent to act]
    #[arg(long, global = true, value_name = "NAME")]
    identity: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// As a human, confirm the level that the agent has earned
    Promote {
        /// An SSH key to sign with, in place of git's user.signingkey
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Report a defect in a change that was merged; the streak starts again
    Defect {
        /// The agent's branch, its commit, or the commit that merged it
        change: String,
        /// What went wrong; this is recorded
        #[arg(long, short, value_name = "TEXT", value_parser = super::input::note)]
        message: String,
    },
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let ledger = project.ledger()?;
    ledger.notice_reverts(&project.base.commit)?;
    let mut agent = ledger.agent(args.identity.as_deref())?;
    match args.command {
        None => {}
        Some(Command::Promote { key }) => {
            let standing = ledger.standing(&agent)?;
            standing.promote(&ledger, &project.repo.user()?, key.as_deref())?;
        }
        Some(Command::Defect { change, message }) => {
            agent = ledger
                .report_defect(&project.repo.user()?, &change, &message)?
                .agent;
        }
    }
    let standing = ledger.standing(&agent)?;
    let allows = standing.level.allows(&project.config.autonomy);
    let mut value = serde_json::to_value(&standing)?;
    value["allows"] = json!(allows);
    value["missing"] = json!(standing.missing());
    value["next"] = json!(standing.next_step());
    out.result(&value, || describe(&standing, &allows))?;
    Ok(Status::Done)
}

fn describe(standing: &Standing, allows: &str) -> String {
    let mut text = format!(
        "{} is at level {}: {allows}.\n  Why:     {}.\n  Streak:  {} merged in a row.\n  Next:    {}.\nNo level lets the agent approve or merge.\n",
        standing.identity,
        standing.level,
        standing.reason,
        standing.streak,
        standing.next_step(),
    );
    if !standing.history.is_empty() {
        text += "\nLately\n";
    }
    for step in &standing.history[standing.history.len().saturating_sub(STEPS_SHOWN)..] {
        text += &format!(
            "  {}  level {}, streak {:<3} {}\n",
            step.ts.strftime("%F"),
            step.level,
            step.streak,
            step.reason
        );
    }
    text
}
