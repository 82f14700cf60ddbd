//! `deputy init`

use anyhow::Result;
use itertools::Itertools;

use super::output::way_to_root;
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
    let project = Project::open(None)?;
    let done = init::init(&project, args.ci)?;
    out.result(&done, || {
        let line = |verb, path: &String| format!("{verb:7}{}{path}", way_to_root(&project.repo));
        let written = done.written.iter().map(|path| line("wrote", path));
        let kept = done.kept.iter().map(|path| line("kept", path));
        let test = done
            .test
            .iter()
            .map(|command| format!("\n\nThe tests run with `{command}`."));
        let next = (1..)
            .zip(&done.next)
            .map(|(number, step)| format!("  {number}. {step}"));
        format!(
            "{}{}\n\nNext\n{}",
            written.chain(kept).format("\n"),
            test.format(""),
            next.format("\n")
        )
    })?;
    Ok(Status::Done)
}
