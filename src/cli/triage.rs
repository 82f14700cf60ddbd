//! `deputy triage`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::output::way_to_root;
use super::{Output, Status, input};
use crate::jobs::triage::{self, Request, Triaged};
use crate::logs::{Excerpt, Redactor};
use crate::policy::Scope;
use crate::verdict::RedLog;

#[derive(clap::Args)]
pub struct Args {
    /// The log of the failed build, or - for standard input
    #[arg(long, value_name = "FILE")]
    log: PathBuf,
    /// The log of a passing run. Lines that it also has are not taken for the cause
    #[arg(long, value_name = "FILE")]
    green_log: Option<PathBuf>,
    /// The commit that failed [default: the one that the log names, else HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// Decide from the log alone, and run nothing
    #[arg(long)]
    no_trials: bool,
    #[command(flatten)]
    options: Options,
    /// The step that failed [default: the test command]
    #[arg(last = true)]
    command: Vec<String>,
}

/// What `triage` and `run` have in common.
#[derive(clap::Args)]
pub struct Options {
    /// A commit on which the command passed [default: the ledger's last green run, else the merge base]
    #[arg(long, value_name = "REV")]
    last_green: Option<String>,
    /// A file, folder or glob that a fix may change. May be repeated [default: src/ and tests/]
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Give the verdict, and look for no fix
    #[arg(long)]
    no_fix: bool,
    /// How long the experiments may take [default: 900]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: Option<u32>,
}

impl Options {
    pub fn request(&self, log: RedLog) -> Result<Request> {
        Ok(Request {
            last_green: self.last_green.clone(),
            scope: (!self.scope.is_empty())
                .then(|| Scope::new(&self.scope))
                .transpose()?,
            fix: !self.no_fix,
            time_limit: self
                .time_limit
                .map(|seconds| Duration::from_secs(seconds.into())),
            ..Request::new(log)
        })
    }
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = triage::open_project()?;
    project.config.agent_identity()?;
    let green = input::green_log(args.green_log.as_deref(), &args.log)?;
    let redactor = project.redactor.clone();
    let log = input::stream(&args.log, move |log| RedLog::read(log, green, &redactor))?;
    let mut request = args.options.request(log)?;
    request.commit = args
        .commit
        .as_deref()
        .map(|rev| project.repo.resolve(rev))
        .transpose()?;
    if !args.no_trials {
        let logs = [args.log].into_iter().chain(args.green_log).collect_vec();
        request.allow_trials(&project, &args.command, &logs)?;
    }
    let triaged = triage::triage(&project, &request)?;
    print(
        &triaged,
        &triaged.verdict.evidence,
        &project.redactor,
        &way_to_root(&project.repo),
        out,
    )?;
    Ok(Status::Done)
}

/// `evidence` is the part of the log to show in the text, and `root` the way to the repository's root.
pub fn print(
    triaged: &Triaged,
    evidence: &[Excerpt],
    redactor: &Redactor,
    root: &str,
    out: &Output,
) -> Result<()> {
    // A culprit's hunks and a test's name can hold a secret as well as a log can.
    let value = serde_json::to_value(triaged)?;
    out.redacted(redactor, value, || describe(triaged, evidence, root))
}

fn describe(triaged: &Triaged, evidence: &[Excerpt], root: &str) -> String {
    let verdict = &triaged.verdict;
    let indent = |text: &str| text.lines().map(|line| format!("    {line}")).join("\n");
    let mut parts = vec![triaged.headline()];
    for (index, failure) in verdict.failures().enumerate() {
        if index > 0 {
            parts.push(format!(
                "Separately ({}): {}",
                failure.classification, failure.summary
            ));
        }
        parts.extend(failure.culprit.iter().map(|culprit| {
            indent(&format!(
                "{} {}\n{}",
                culprit.commit.short(),
                culprit.subject,
                culprit.diff()
            ))
        }));
        parts.push(failure.explanation.clone());
    }
    if !evidence.is_empty() {
        parts.push(indent(&Excerpt::numbered(evidence)));
    }
    parts.extend(triaged.remedy.remarks(root));
    parts.extend(verdict.notes.iter().map(|note| format!("Note: {note}")));
    let reproduce = verdict
        .reproduce
        .iter()
        .map(|command| format!("Reproduce: {command}\n"));
    parts.push(format!(
        "{}Comment:   {root}.deputy/{}",
        reproduce.format(""),
        triage::COMMENT
    ));
    parts.join("\n\n")
}
