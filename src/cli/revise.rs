//! `deputy revise`

use anyhow::Result;

use super::{Output, Status};
use crate::jobs::Project;
use crate::jobs::events::{self, Desk};
use crate::jobs::work::Outcome;

#[derive(clap::Args)]
pub struct Args {
    /// A branch that `deputy work` made
    branch: String,
    /// Answer the review in the ledger, and leave the forge alone
    #[arg(long)]
    local: bool,
    /// The command that must pass, in place of the policy's
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let mut revised = None;
    if !args.local && Desk::is_within_reach(&project)? {
        let desk = Desk::open_on_forge_base(Project::open(None)?)?;
        revised = events::revise_branch(&desk, &args.branch, &args.command)?;
    }
    let (worked, pull) = match revised {
        Some((worked, pull)) => (worked, Some(pull)),
        None => (
            events::revise_locally(&project, &args.branch, &args.command)?,
            None,
        ),
    };
    super::work::print(&project, &worked, None, pull.as_ref(), out)?;
    Ok(Status::done_if(worked.outcome == Outcome::Ready))
}
