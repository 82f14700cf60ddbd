//! `deputy trial`

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::{Output, Status};
use crate::jobs::Project;
use crate::trial::runner::status_of;
use crate::trial::{Origin, Outcome, TestId, TestResult, Trial};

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
    let sandbox = if args.unconfined {
        "none".to_owned()
    } else {
        lab.describe()
    };
    let mut all_passed = true;
    for _ in 0..args.repeat.get() {
        log::info!("Running {command} on {}", commit.short());
        let started = Instant::now();
        let outcome = if args.unconfined {
            lab.run_unconfined(&trial.clone().origin(Origin::Team))?
        } else {
            lab.run(&trial)?
        };
        let elapsed = started.elapsed();
        let passed = all_ran(&trial.only, &outcome.tests) && outcome.passed();
        let tests = outcome.tests.iter().map(|test| {
            json!({"id": test.id.to_string(), "status": test.status, "message": test.message})
        });
        let value = json!({
            "passed": passed,
            "tests": tests.collect_vec(),
            "narrowed": outcome.narrowed,
            "exit": outcome.exit,
            "sandbox": sandbox,
            "seconds": elapsed.as_secs_f64(),
            "log": outcome.log,
        });
        out.redacted(&project.redactor, value, || {
            describe(&outcome, elapsed, &sandbox)
        })?;
        all_passed &= passed;
    }
    Ok(Status::done_if(all_passed))
}

fn all_ran(wanted: &[TestId], results: &[TestResult]) -> bool {
    let missing = wanted
        .iter()
        .filter(|test| status_of(results, test).is_none())
        .collect_vec();
    for test in &missing {
        log::warn!("No test named {test} ran");
    }
    missing.is_empty()
}

fn describe(outcome: &Outcome, elapsed: Duration, sandbox: &str) -> String {
    let (log, exit, totals) = (
        outcome.log.trim_end(),
        &outcome.exit,
        totals(&outcome.tests),
    );
    let text =
        format!("{log}\n\nThe command {exit} after {elapsed:.1?}.{totals} Sandbox: {sandbox}.");
    text.trim_start_matches('\n').to_owned()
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
