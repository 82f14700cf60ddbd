//! `deputy run`

use anyhow::Result;
use serde_json::json;

use super::step::Step;
use super::triage::{Options, print};
use super::{Output, Status};
use crate::git::Oid;
use crate::interrupt;
use crate::jobs::Project;
use crate::jobs::events::PullStep;
use crate::jobs::triage::{self, Request, Triaged};
use crate::logs::Redactor;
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

/// The checkout as it was before the command, which may change it.
struct Start {
    project: Project,
    commit: Oid,
    uncommitted: Vec<String>,
}

impl Start {
    fn survey() -> Result<Self> {
        let project = triage::open_project(None)?;
        Ok(Self {
            commit: project.repo.resolve("HEAD")?,
            uncommitted: project.repo.uncommitted()?,
            project,
        })
    }
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    // Nothing that is wrong with deputy's set-up may stop the build or change its status.
    let start = Start::survey();
    interrupt::check()?;
    let redactor = start.as_ref().map_or_else(
        |_| Redactor::default(),
        |start| start.project.redactor.clone(),
    );
    let mut step = Step::start(&args.command, out.json)?;
    let log = RedLog::read(&mut step, None, &redactor);
    let status = step.finish()?;
    if interrupt::requested() {
        return Ok(Status::Code(status));
    }
    if status == 0 {
        if let Err(error) = start.and_then(|start| record(&start, &args)) {
            log::warn!("This green run was not recorded: {error:#}");
        }
        report(&args, out, step_on_pull(&args, out), None);
        if out.json {
            drop(out.result(&json!({ "passed": true }), String::new));
        }
    } else if let Err(error) = start.and_then(|start| diagnose(start, &args, log?, out)) {
        out.error("no triage", &format!("{error:#}"));
    }
    Ok(Status::Code(status))
}

/// A pass with uncommitted changes says nothing about the commit.
fn record(start: &Start, args: &Args) -> Result<()> {
    if !start.uncommitted.is_empty() {
        return Ok(());
    }
    let command = start.project.test_command(&args.command)?;
    triage::record_green(&start.project, &command, &start.commit)
}

fn diagnose(start: Start, args: &Args, log: RedLog, out: &Output) -> Result<()> {
    let project = &start.project;
    let mut request = Request {
        commit: Some(start.commit),
        uncommitted: start.uncommitted,
        command: Some(project.test_command(&args.command)?),
        is_the_step: true,
        ..args.options.request(log)?
    };
    let step = step_on_pull(args, out);
    if let Some(step) = &step {
        step.prepare(&mut request);
    }
    let triaged = triage::triage(step.as_ref().map_or(project, PullStep::project), &request)?;
    print(project, &triaged, false, out)?;
    report(args, out, step, Some(&triaged));
    Ok(())
}

/// A forge that is out of reach costs the comment, and not the verdict.
fn step_on_pull(args: &Args, out: &Output) -> Option<PullStep> {
    let step = PullStep::open(args.pr?);
    step.map_err(|error| out.error("no comment", &format!("{error:#}")))
        .ok()
}

fn report(args: &Args, out: &Output, step: Option<PullStep>, triaged: Option<&Triaged>) {
    if let Some(Err(error)) = step.map(|step| step.report(&args.command.join(" "), triaged)) {
        out.error("no comment", &format!("{error:#}"));
    }
}
