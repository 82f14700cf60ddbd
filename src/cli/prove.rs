//! `deputy prove`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Output, Status, input};
use crate::git::Oid;
use crate::jobs::prove::{self, Request};
use crate::jobs::{Project, events};
use crate::policy::Ticket;
use crate::proof::{self, Narrative, Proof};

const MAX_DESCRIPTION_BYTES: usize = 256 * 1024;
const REPORT: &str = "proof.md";

#[derive(clap::Args)]
pub struct Args {
    /// The branch or commit to check, or the number or URL of a pull request
    branch: String,
    /// The ticket that it answers: a Markdown file, or - for standard input
    #[arg(long, value_name = "FILE")]
    ticket: Option<PathBuf>,
    /// The pull request's description, which says what changed and which tests cover each criterion
    #[arg(long, value_name = "FILE")]
    description: Option<PathBuf>,
    /// What to check it against, in place of the base branch
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The test command, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let is_stdin = |path: &Option<PathBuf>| path.as_deref() == Some(Path::new("-"));
    ensure!(
        !(is_stdin(&args.ticket) && is_stdin(&args.description)),
        "only one of --ticket and --description can be standard input: name a file for the other"
    );
    let project = Project::open(args.base.as_deref())?;
    project.discard_report(REPORT)?;
    let is_pull = args.base.is_none()
        && events::names_thread(&args.branch)
        && project.repo.try_resolve(&args.branch)?.is_none();
    let (project, proof) = if is_pull {
        prove_pull(project, &args)?
    } else {
        prove_branch(project, &args)?
    };

    let redact = |text: String| project.redactor.redact(&text).to_string();
    let narrative = Narrative {
        title: format!("Proof of {}", args.branch),
        summary: String::new(),
    };
    project.write_report(REPORT, &redact(proof::describe(&proof, &narrative)))?;
    let mut value = serde_json::to_value(&proof)?;
    project.redactor.redact_json(&mut value);
    out.result(&value, || redact(proof::summary(&proof)))?;
    Ok(Status::done_if(proof.holds()))
}

fn prove_branch(project: Project, args: &Args) -> Result<(Project, Proof)> {
    let head = match project.repo.known_branch(&args.branch)? {
        // `origin/HEAD` is not what anyone means by HEAD.
        Some(head) if !args.branch.starts_with("HEAD") => head,
        _ => project.repo.resolve(&args.branch)?,
    };
    let request = Request {
        branch: &args.branch,
        ticket: args
            .ticket
            .as_ref()
            .map(|file| ticket(&project, &head, file))
            .transpose()?,
        description: description(args)?,
        command: project.test_command(&args.command)?,
        head,
    };
    let proof = prove::prove(&project, request)?;
    Ok((project, proof))
}

fn prove_pull(project: Project, args: &Args) -> Result<(Project, Proof)> {
    let (project, branch, mut claim) = events::read_claim(project, &args.branch, &args.command)?;
    if let Some(file) = &args.ticket {
        (claim.ticket, claim.map) = (Some(ticket(&project, &claim.head, file)?), None);
    }
    claim.description = description(args)?.or(claim.description);
    let proof = prove::prove_claim(&project, &branch, &claim)?;
    Ok((project, proof))
}

fn description(args: &Args) -> Result<Option<String>> {
    args.description
        .as_ref()
        .map(|file| input::text(file, MAX_DESCRIPTION_BYTES))
        .transpose()
}

fn ticket(project: &Project, head: &Oid, file: &Path) -> Result<Ticket> {
    let Some(bytes) = prove::ticket_on_base(project, head, file)? else {
        return input::ticket(file);
    };
    let text = String::from_utf8(bytes).context("the ticket on base is not UTF-8 text")?;
    Ticket::parse(
        &text,
        &file.file_stem().unwrap_or_default().to_string_lossy(),
    )
}
