//! `deputy prove`

use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Output, Status, input};
use crate::jobs::prove::Subject;
use crate::policy::Ticket;
use crate::proof;

const MAX_DESCRIPTION_BYTES: usize = 256 * 1024;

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
    let subject = Subject::find(&args.branch, args.base.as_deref(), &args.command)?;
    let ticket = args
        .ticket
        .map(|file| ticket(&subject, &file))
        .transpose()?;
    let description = args
        .description
        .map(|file| input::text(&file, MAX_DESCRIPTION_BYTES));
    let proof = subject.prove(ticket, description.transpose()?)?;
    let value = serde_json::to_value(&proof)?;
    out.redacted(&subject.project.redactor, value, || proof::summary(&proof))?;
    Ok(Status::done_if(proof.holds()))
}

fn ticket(subject: &Subject, file: &Path) -> Result<Ticket> {
    match subject.ticket_on_base(file)? {
        Some(bytes) => input::ticket_in(Cursor::new(bytes), file),
        None => input::ticket(file),
    }
}
