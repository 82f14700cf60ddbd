//! `deputy distill`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Output, Status, input};
use crate::git::Repo;
use crate::logs::{self, Distilled, Excerpt, Hint, Options, Redactor};
use crate::policy::{Config, POLICY_FILE};

#[derive(clap::Args)]
pub struct Args {
    /// The log of a failed build, or - for standard input
    file: PathBuf,
    /// The most bytes of log text to print
    #[arg(long, value_name = "N", default_value_t = 8000, value_parser = clap::value_parser!(u32).range(1..))]
    max_bytes: u32,
    /// The log of a passing run. Lines that it also has rank low
    #[arg(long, value_name = "FILE")]
    green_log: Option<PathBuf>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let green = input::green_log(args.green_log.as_deref(), &args.file)?;
    let options = Options {
        max_bytes: args.max_bytes as usize,
        green,
        redactor: Redactor::from_env(&policy()?),
    };
    let distilled = input::stream(&args.file, move |log| logs::distill(log, &options))?;
    if distilled.excerpts.is_empty() {
        log::warn!(
            "The log is empty. If the build wrote to standard error, capture that too, with 2>&1."
        );
    }
    out.result(&distilled, || describe(&distilled))?;
    Ok(Status::Done)
}

/// The policy can name more secret variables, but no repository is needed.
fn policy() -> Result<Config> {
    let file = Repo::discover(Path::new(".")).map(|repo| repo.root().join(POLICY_FILE));
    match file {
        Ok(file) if file.exists() => {
            Config::parse(&input::text(&file, Config::MAX_BYTES)?).context(POLICY_FILE)
        }
        _ => Ok(Config::default()),
    }
}

fn describe(distilled: &Distilled) -> String {
    let step = distilled
        .failing_step
        .iter()
        .map(|step| format!("Failing step: {step}\n"));
    let outside = distilled
        .causes
        .iter()
        .filter(|cause| cause.hint == Hint::Outside);
    let causes = outside.take(1).map(|cause| {
        format!(
            "Line {} suggests that {}. {}\n",
            cause.line, cause.kind, cause.next_step
        )
    });
    let heading: String = step.chain(causes).collect();
    let gap = if heading.is_empty() { "" } else { "\n" };
    format!("{heading}{gap}{}", Excerpt::numbered(&distilled.excerpts))
}
