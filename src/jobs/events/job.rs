//! Turns one failed CI job into a triage: its log, its command, its commit and its last green run.

use std::io::{self, Read};

use anyhow::Result;

use super::desk::{Desk, RECENT_COMMITS};
use super::subject::Subject;
use crate::forge::{Build, GreenRun, Job};
use crate::jobs::branch::REMOTE;
use crate::jobs::triage::Request;
use crate::logs::GreenLog;
use crate::pattern;
use crate::policy::TestCommand;
use crate::trial::{Origin, Trial};
use crate::verdict::RedLog;

pub(super) fn request(desk: &Desk, subject: &Subject, build: &Build, job: &Job) -> Result<Request> {
    let project = &desk.project;
    log::info!("Reading the log of {}", job.name);
    let green = last_green(desk, build, job)?;
    let green_log = match green.as_ref().and_then(|run| run.build) {
        Some(passed) => log_in(desk, passed, &job.name)?,
        None => None,
    };
    let log: Box<dyn Read> = match desk.forge.job_log(job.id)? {
        Some(file) => Box::new(file),
        None => Box::new(io::empty()),
    };
    let log = RedLog::read(log, green_log, &project.redactor)?;
    let command = command(desk, job, &log);
    let mut request = Request {
        commit: Some(subject.head.clone()),
        branch: Some(subject.ledger_name()),
        last_green: green.map(|run| run.commit.to_string()),
        // This job holds the agent's token, which a branch that nobody has merged must not get near.
        origin: if subject.is_base(desk) {
            Origin::Team
        } else {
            Origin::Untrusted
        },
        fix: subject.may_fix(desk)?,
        notes: command.as_ref().err().into_iter().cloned().collect(),
        is_the_step: command.is_ok(),
        command: command.ok(),
        ..Request::new(log)
    };
    if build.on_merge {
        move_to_merge(desk, subject, &mut request)?;
    }
    Ok(request)
}

/// The command that reproduces the job, or why there is none. A wrong one would pass, and make a
/// real failure look like a flake.
fn command(desk: &Desk, job: &Job, log: &RedLog) -> Result<TestCommand, String> {
    let runner = format!("{} {}", job.name, job.runner.join(" "));
    let system = pattern!(r"(?i)\b(windows|macos|ubuntu|linux)\b").find(&runner);
    let system = system.map(|name| name.as_str().to_lowercase().replace("ubuntu", "linux"));
    if let Some(system) = system.filter(|system| system != std::env::consts::OS) {
        return Err(format!(
            "Nothing was run, because the job ran on another system ({system})."
        ));
    }
    let family = pattern!(r" \(.*\)$|: \[.*\]$| [0-9]+/[0-9]+$").replace(&job.name, "");
    let named = &desk.project.config.forge.jobs;
    if let Some(line) = named.get(&job.name).or(named.get(&*family)) {
        return Ok(TestCommand::from_line(line));
    }
    let failing_step = log.distilled.failing_step.as_deref().unwrap_or_default();
    let is_tests = |command: &TestCommand| {
        !log.failures.is_empty() || failing_step.contains(&command.to_string())
    };
    let command = desk.project.test_command(&[]).ok();
    command.filter(is_tests).ok_or_else(|| {
        format!("Nothing was run, because this job's command is not known. Add `\"{family}\" = \"COMMAND\"` under `[forge.jobs]` in `deputy.toml`.")
    })
}

/// The pass of the job on the latest ancestor that has one.
fn last_green(desk: &Desk, build: &Build, job: &Job) -> Result<Option<GreenRun>> {
    desk.fetch_recent_history(&build.commit)?;
    let ancestors = desk.project.repo.log(&[
        &format!("--max-count={RECENT_COMMITS}"),
        &format!("{}^@", build.commit),
    ])?;
    let runs = desk.forge.green_runs(build, job)?;
    let run = ancestors
        .iter()
        .find_map(|commit| runs.iter().find(|run| run.commit == commit.id));
    Ok(run.cloned())
}

fn log_in(desk: &Desk, build: u64, name: &str) -> Result<Option<GreenLog>> {
    let jobs = desk.forge.build(build)?.jobs;
    let Some(job) = jobs.iter().find(|job| job.name == name && !job.failed) else {
        return Ok(None);
    };
    desk.forge.job_log(job.id)?.map(GreenLog::read).transpose()
}

/// The build ran on a merge with the target. If the head alone passes, that is not a flake: the
/// merge is what has to be examined.
fn move_to_merge(desk: &Desk, subject: &Subject, request: &mut Request) -> Result<()> {
    let (repo, Some(pull), Some(command)) = (&desk.project.repo, &subject.pull, &request.command)
    else {
        return Ok(());
    };
    let target = desk.fetch_branch(&pull.target)?;
    if target.map_or(Ok(true), |target| repo.is_ancestor(&target, &pull.head))? {
        return Ok(());
    }
    // Without a sandbox nothing is run at all, and the triage says so.
    let alone = desk
        .project
        .lab()
        .and_then(|lab| lab.run_cached(&Trial::new(&pull.head, command)));
    if !alone.is_ok_and(|outcome| outcome.passed()) {
        return Ok(());
    }
    let merge = repo.fetch(
        REMOTE,
        &desk.address.merge_ref(pull.number),
        &format!("refs/deputy/merge/{}", pull.number),
    );
    let merge = merge
        .and_then(|merge| repo.show(&merge))
        .ok()
        .filter(|merge| merge.parents.contains(&pull.head));
    request.fix = false;
    let note = match merge {
        Some(merge) => {
            request.commit = Some(merge.id);
            "so that merge was examined"
        }
        None => {
            request.command = None;
            "which the forge no longer has"
        }
    };
    request.notes.push(format!(
        "The branch passes by itself. The build ran on its merge with `{}`, {note}.",
        pull.target
    ));
    Ok(())
}
