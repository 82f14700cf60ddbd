//! `deputy revise`

use anyhow::Result;

use super::{Output, Status};
use crate::jobs::{Project, revise};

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
    let revised = if args.local {
        revise::locally(&project, &args.branch, &args.command)?
    } else {
        revise::wherever_reviewed(&project, &args.branch, &args.command)?
    };
    super::work::print(&project, &revised, None, out)?;
    Ok(Status::done_if(revised.is_ready()))
}
