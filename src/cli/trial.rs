//! `deputy trial`

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::trial::{Origin, Trial};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to run on. Uncommitted work is never part of a trial
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// Leave the sandbox out, to see whether it is what breaks the command
    #[arg(long)]
    unconfined: bool,
    /// How many times to run it
    #[arg(long, default_value = "1", value_name = "N")]
    repeat: NonZeroU32,
    /// The command, if not the project's test command
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let commit = project.repo.resolve(&args.rev)?;
    let command = project.test_command(&args.command)?;
    let lab = project.lab()?;
    let trial = Trial::new(&commit, &command);
    let mut all_passed = true;
    for _ in 0..args.repeat.get() {
        log::info!("Running {command} on {}", commit.short());
        let started = Instant::now();
        let (outcome, sandbox) = if args.unconfined {
            (
                lab.run_unconfined(&trial.clone().origin(Origin::Team))?,
                "none".to_owned(),
            )
        } else {
            (lab.run(&trial)?, lab.describe())
        };
        let seconds = started.elapsed().as_secs_f64();
        let log = project.redactor.redact(&outcome.log).to_string();
        let tests = outcome.tests.iter().map(|test| json!({ "name": project.redactor.redact(&test.id.to_string()).to_string(), "status": test.status }));
        let value = json!({
            "passed": outcome.passed(),
            "exit": outcome.exit,
            "tests": tests.collect::<Vec<_>>(),
            "sandbox": sandbox,
            "seconds": seconds,
            "log": log,
        });
        out.result(&value, || {
            let summary = format!(
                "The command {} after {seconds:.2} s. Sandbox: {sandbox}.",
                outcome.exit
            );
            format!("{}\n\n{summary}", log.trim_end())
                .trim_start_matches('\n')
                .to_owned()
        })?;
        all_passed &= outcome.passed();
    }
    Ok(Status::done_if(all_passed))
}
