//! `deputy generate`

use anyhow::Result;
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::{Cli, Output, Status};
use crate::policy::Config;

#[derive(clap::Args)]
pub struct Args {
    what: What,
}

#[derive(Clone, Copy, ValueEnum)]
enum What {
    Bash,
    Zsh,
    Fish,
    /// The manual page
    Man,
    /// The JSON schema of deputy.toml
    Schema,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let mut bytes = Vec::new();
    let mut complete =
        |shell: Shell| clap_complete::generate(shell, &mut Cli::command(), "deputy", &mut bytes);
    match args.what {
        What::Bash => complete(Shell::Bash),
        What::Zsh => complete(Shell::Zsh),
        What::Fish => complete(Shell::Fish),
        What::Man => clap_mangen::Man::new(Cli::command()).render(&mut bytes)?,
        What::Schema => serde_json::to_writer_pretty(&mut bytes, &schemars::schema_for!(Config))?,
    }
    out.print(String::from_utf8(bytes)?.trim_end())?;
    Ok(Status::Done)
}
