//! `deputy trial`

use anyhow::Result;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::policy::TestCommand;
use crate::trial::{Origin, Trial};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to run on. Uncommitted work is never part of a trial
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// Leave the sandbox out, to see whether it is what breaks the command
    #[arg(long)]
    unconfined: bool,
    /// The command, if not the project's test command
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let commit = project.repo.resolve(&args.rev)?;
    let command = TestCommand {
        argv: args.command,
        dir: project.repo.prefix().to_owned(),
    };
    let lab = project.lab()?;
    let trial = Trial::new(&commit, &command);
    log::info!("Running {command} on {}", commit.short());
    let (outcome, sandbox) = if args.unconfined {
        (
            lab.run_unconfined(&trial.origin(Origin::Team))?,
            "none".to_owned(),
        )
    } else {
        (lab.run(&trial)?, lab.describe())
    };
    let log = project.redactor.redact(&outcome.log).to_string();
    let value = json!({
        "passed": outcome.passed(),
        "exit": outcome.exit,
        "sandbox": sandbox,
        "seconds": outcome.duration.as_secs_f64(),
        "log": log,
    });
    out.result(&value, || {
        let summary = format!(
            "The command {} after {:.1?}. Sandbox: {sandbox}.",
            outcome.exit, outcome.duration
        );
        format!("{}\n\n{summary}", log.trim_end())
            .trim_start_matches('\n')
            .to_owned()
    })?;
    Ok(Status::done_if(outcome.passed()))
}
