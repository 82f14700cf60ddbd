//! `deputy trial`

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::trial::runner::status_of;
use crate::trial::{Lab, Origin, TestId, TestResult, Trial};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to run on. Uncommitted work is never part of a trial
    #[arg(long, default_value = "HEAD")]
    rev: String,
    /// Leave the sandbox out, to see whether it is what breaks the command
    #[arg(long)]
    unconfined: bool,
    /// Run only this test, named as in a ticket; may be repeated
    #[arg(long, value_name = "TEST")]
    only: Vec<String>,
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
    let only = args.only.iter().map(|name| TestId::named(name, None));
    let trial = Trial::new(&commit, &command).only(only);
    let mut all_passed = true;
    for _ in 0..args.repeat.get() {
        log::info!("Running {command} on {}", commit.short());
        all_passed &= run_once(&project, &lab, &trial, args.unconfined, out)?;
    }
    Ok(Status::done_if(all_passed))
}

fn run_once(
    project: &Project,
    lab: &Lab,
    trial: &Trial,
    unconfined: bool,
    out: &Output,
) -> Result<bool> {
    let started = Instant::now();
    let (outcome, sandbox) = if unconfined {
        (
            lab.run_unconfined(&trial.clone().origin(Origin::Team))?,
            "none".to_owned(),
        )
    } else {
        (lab.run(trial)?, lab.describe())
    };
    let elapsed = started.elapsed();
    let log = project.redactor.redact(&outcome.log).to_string();
    let ran = |wanted: &&TestId| status_of(&outcome.tests, wanted).is_some();
    let missing = trial
        .only
        .iter()
        .filter(|wanted| !ran(wanted))
        .collect_vec();
    for wanted in &missing {
        log::warn!("No test named {wanted} ran");
    }
    let passed = outcome.passed() && missing.is_empty();
    let tests = outcome.tests.iter().map(|test| {
        json!({
            "id": project.redactor.redact(&test.id.to_string()).to_string(),
            "status": test.status,
            "message": project.redactor.redact(&test.message).to_string(),
        })
    });
    let value = json!({
        "passed": passed,
        "tests": tests.collect_vec(),
        "narrowed": outcome.narrowed,
        "exit": outcome.exit,
        "sandbox": sandbox,
        "seconds": elapsed.as_secs_f64(),
        "log": log,
    });
    out.result(&value, || {
        let summary = format!(
            "The command {} after {:.1?}.{} Sandbox: {sandbox}.",
            outcome.exit,
            elapsed,
            totals(&outcome.tests)
        );
        format!("{}\n\n{summary}", log.trim_end())
            .trim_start_matches('\n')
            .to_owned()
    })?;
    Ok(passed)
}

fn totals(tests: &[TestResult]) -> String {
    if tests.is_empty() {
        return String::new();
    }
    let counts = tests
        .iter()
        .counts_by(|test| test.status)
        .into_iter()
        .sorted()
        .rev();
    format!(
        " Tests: {}.",
        counts
            .map(|(status, count)| format!("{count} {status}"))
            .join(", ")
    )
}
