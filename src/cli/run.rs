//! `deputy run`

use anyhow::Result;
use serde_json::json;

use super::output::way_to_root;
use super::triage::{Options, print};
use super::{Output, Status, job_page};
use crate::interrupt;
use crate::jobs::events::PullStep;
use crate::jobs::run::{Echo, Run};
use crate::jobs::triage::Triaged;
use crate::verdict::RedLog;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Keep the verdict in one comment on this pull request, and offer the fix there
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// The build step
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let echo = if out.json {
        Echo::AllToStderr
    } else {
        Echo::Unchanged
    };
    let (run, log) = Run::execute(&args.command, echo)?;
    let status = Status::Code(run.status);
    if interrupt::requested() {
        return Ok(status);
    }
    // A forge that is out of reach costs the comment, and not the verdict.
    let pull = args.pr.map(PullStep::open);
    let mut triaged = None;
    if run.status == 0 {
        pass(run, out);
    } else {
        let pull = pull.as_ref().and_then(|pull| pull.as_ref().ok());
        match diagnose(run, log, &args.options, pull, out) {
            Ok(verdict) => triaged = Some(verdict),
            Err(error) => {
                out.error("no triage", &format!("{error:#}"));
                return Ok(status);
            }
        }
    }
    if let Some(Err(error)) = pull.map(|pull| comment(&pull?, &args, triaged.as_ref())) {
        out.error("no comment", &format!("{error:#}"));
    }
    Ok(status)
}

fn pass(run: Run, out: &Output) {
    if let Err(error) = run.record_green() {
        log::warn!("This green run was not recorded: {error:#}");
    }
    if out.json {
        drop(out.result(&json!({ "passed": true }), String::new));
    }
}

fn diagnose(
    run: Run,
    log: Result<RedLog>,
    options: &Options,
    pull: Option<&PullStep>,
    out: &Output,
) -> Result<Triaged> {
    let redactor = run.redactor.clone();
    let root = run.repo().map(way_to_root).unwrap_or_default();
    let triaged = run.triage(options.request(log?)?, pull)?;
    // The reader has just seen the log, and needs no evidence from it.
    print(&triaged, &[], &redactor, &root, out)?;
    Ok(triaged)
}

fn comment(pull: &PullStep, args: &Args, triaged: Option<&Triaged>) -> Result<()> {
    match pull.report(&args.command.join(" "), triaged)? {
        Some(handled) => job_page::show(&[handled], &[], &pull.project().redactor),
        None => Ok(()),
    }
}
