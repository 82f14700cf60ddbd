//! `deputy init`

use anyhow::Result;
use itertools::Itertools;

use super::{Output, Status};
use crate::forge::Kind;
use crate::jobs::{Project, init};

#[derive(clap::Args)]
pub struct Args {
    /// Also write workflows for github, gitlab or gitea
    #[arg(long, value_name = "FORGE")]
    ci: Option<Kind>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let done = init::init(&Project::open(None)?, args.ci)?;
    out.result(&done, || {
        let written = done.written.iter().map(|path| format!("wrote  {path}"));
        let kept = done.kept.iter().map(|path| format!("kept   {path}"));
        let next = (1..)
            .zip(&done.next)
            .map(|(number, step)| format!("  {number}. {step}"));
        format!(
            "{}\n\nNext\n{}",
            written.chain(kept).format("\n"),
            next.format("\n")
        )
    })?;
    Ok(Status::Done)
}
