//! `deputy demo`: the real commands, run on a sample repository in a temporary folder.

mod sample;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::sample::Sample;
use super::{Output, Status};
use crate::git::Repo;
use crate::model::Choice;
use crate::policy::Config;
use crate::trial::Scratch;
use crate::{interrupt, pattern};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the sample repository, to look around in
    #[arg(long)]
    keep: bool,
}

struct Stage<'a> {
    folder: &'a Path,
    model: Option<&'a str>,
    out: &'a Output,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let sample = Sample::for_this_machine()?;
    let model = Choice::of(&Config::default().overridden_by(crate::environment::variable)?)?;
    let scratch = Scratch::inside(&env::temp_dir())?;
    let folder = if args.keep {
        tempfile::TempDir::with_prefix("deputy-demo-")?.keep()
    } else {
        scratch.folder.child("shop")?
    };
    sample.build(&folder)?;
    let stage = Stage {
        folder: &folder,
        model: model.as_ref().map(Choice::name),
        out,
    };

    stage.say(&format!(
        "A sample shop has four new commits on `{}`, and its build is red. Which lines broke it?",
        sample::BRANCH
    ))?;
    let triage = stage.deputy(&["run"], sample.command)?;
    let mut work = Value::Null;
    if let Some(model) = stage.model {
        let ticket = sample.ticket();
        fs::write(folder.join(".deputy/0001.md"), &ticket)?;
        stage.say(&format!("\nNow a ticket, for {model}:\n\n{ticket}"))?;
        work = stage.deputy(&["work", ".deputy/0001.md"], &[])?;
    }
    stage.say("\nEvery action is on the record:")?;
    stage.deputy(&["ledger"], &[])?;
    ensure!(
        Repo::discover(&folder)?
            .branch(crate::ledger::BRANCH)?
            .is_some(),
        "the demo reached no verdict: the messages above say why"
    );

    let kept = args.keep.then(|| folder.display().to_string());
    out.result(&json!({"triage": triage, "work": work, "folder": kept}), || {
        let more = "\nThat took no model. With ANTHROPIC_API_KEY set or Ollama running, the demo goes on to a repair and a ticket.";
        let place = kept.as_ref().map_or("The sample is removed now. `deputy demo --keep` keeps it, with the branch and the comment.".to_owned(), |path| format!("The sample is in {path}"));
        format!("{}\n{place}", if model.is_none() { more } else { "" })
    })?;
    Ok(Status::Done)
}

impl Stage<'_> {
    fn say(&self, text: &str) -> Result<()> {
        if self.out.json {
            Ok(())
        } else {
            self.out.result(&(), || text.to_owned())
        }
    }

    /// Runs this program in the sample. With `--json`, returns the result that it printed.
    fn deputy(&self, args: &[&str], step: &[&str]) -> Result<Value> {
        let line = [args, if step.is_empty() { &[] } else { &["--"] }, step].concat();
        self.say(&format!("\n$ deputy {}", line.join(" ")))?;
        let mut command = self.command()?;
        command.args(self.out.json.then_some("--json")).args(line);
        let output = command
            .stdout(if self.out.json {
                Stdio::piped()
            } else {
                Stdio::inherit()
            })
            .output()?;
        interrupt::check()?;
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        // In CI these would lead the sample's run to the real project's forge and branches.
        let foreign =
            pattern!("^(CI$|CI_|GITHUB_|GITLAB_|GITEA_|FORGEJO_|DEPUTY_FORGE|CARGO_TARGET_DIR$)");
        for (name, _) in
            env::vars_os().filter(|(name, _)| foreign.is_match(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        command
            .current_dir(self.folder)
            .env("DEPUTY_MODEL", self.model.unwrap_or("none"))
            .stderr(Stdio::inherit());
        Ok(command)
    }
}
