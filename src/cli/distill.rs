//! `deputy distill`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Output, Status, input};
use crate::git::Repo;
use crate::interrupt;
use crate::logs::{self, Distilled, GreenLog, Hint, Options, Redactor};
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
    let stdin = Path::new("-");
    ensure!(
        args.file != stdin || args.green_log.as_deref() != Some(stdin),
        "only one log can come from standard input: name a file for the other"
    );
    let options = Options {
        max_bytes: args.max_bytes as usize,
        green: args
            .green_log
            .as_deref()
            .map(|path| read(path, GreenLog::read))
            .transpose()?,
        redactor: Redactor::from_env(&policy()?),
    };
    let distilled = read(&args.file, move |log| logs::distill(log, &options))?;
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
            Config::parse(&input::text(&file, 1 << 20)?).context(POLICY_FILE)
        }
        _ => Ok(Config::default()),
    }
}

/// Reads on another thread, so that Ctrl-C also ends a wait for standard input.
fn read<T: Send + 'static>(
    path: &Path,
    reader: impl FnOnce(Box<dyn std::io::Read + Send>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let log = input::open(path)?;
    interrupt::detached(|| reader(log))?.with_context(|| format!("cannot read {}", path.display()))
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
    let width = distilled
        .excerpts
        .last()
        .map_or(0, |last| last.last_line.to_string().len());
    let excerpts = distilled.excerpts.iter().map(|excerpt| {
        let numbered = (excerpt.first_line..).zip(excerpt.text.split('\n'));
        numbered
            .map(|(number, text)| format!("{number:>width$} | {text}").trim_end().to_owned())
            .join("\n")
    });
    let gap = if heading.is_empty() { "" } else { "\n" };
    format!(
        "{heading}{gap}{}",
        { excerpts }.join(&format!("\n{:>width$} :\n", ""))
    )
}
