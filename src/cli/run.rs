//! `deputy run`

use anyhow::Result;
use serde_json::json;

use super::step::Step;
use super::triage::{Options, print};
use super::{Output, Status};
use crate::git::Oid;
use crate::interrupt;
use crate::jobs::Project;
use crate::jobs::triage::{self, Request};
use crate::logs::Redactor;
use crate::verdict::RedLog;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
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
    let request = Request {
        commit: Some(start.commit),
        uncommitted: start.uncommitted,
        command: Some(project.test_command(&args.command)?),
        ..args.options.request(log)?
    };
    print(project, &triage::triage(project, &request)?, false, out)
}
