//! SSH signatures on human decisions, through `ssh-keygen -Y`, which reaches agents and
//! hardware keys.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Ledger;
use super::event::{Action, Event};
use crate::refusal::Refusal;
use crate::trial::Scratch;

/// Keeps a signature made for a commit or a file from passing as a decision, and the reverse.
const NAMESPACE: &str = "deputy-decision";

impl Ledger {
    /// Signs `event` if a key is given, or if the policy asks for a signature.
    pub(super) fn sign(&self, mut event: Event, key: Option<&Path>) -> Result<Event> {
        let required = self.config.review.needs_signature();
        if !required && key.is_none() {
            return Ok(event);
        }
        let scratch = Scratch::new(self.repo.root())?;
        let folder = &*scratch.folder;
        let key = match key {
            Some(key) => key.to_owned(),
            None => self.git_signing_key(folder)?,
        };
        // From a file, so that standard input stays the terminal, where it asks for a passphrase.
        let statement = write_statement(&event, folder)?;
        let output = run(ssh_keygen("sign")
            .arg("-f")
            .args([&key, &statement])
            .stdin(Stdio::inherit()))?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "cannot sign with {}: {}",
            key.display(),
            said.trim()
        );
        event.signature = Some(fs::read_to_string(statement.with_extension("sig"))?);
        if required && !self.is_signed(&event)? {
            bail!(Refusal::new(format!(
                "this decision would not count: [review.keys] in deputy.toml does not list the key {} for {}. \
                 Sign with a listed key (--key FILE), or have yours added on the base branch",
                key.display(),
                event.email
            )));
        }
        Ok(event)
    }

    /// The decisions among `events` that count: a human's, signed if the policy lists keys, and
    /// not a copy of an earlier one.
    pub(super) fn vouched(&self, events: Vec<Event>) -> Result<Vec<Event>> {
        let mut ids = HashSet::new();
        let mut counting = Vec::new();
        for event in events {
            if self.counts(&event)? && ids.insert(event.id.clone()) {
                counting.push(event);
            }
        }
        Ok(counting)
    }

    pub(super) fn counts(&self, event: &Event) -> Result<bool> {
        Ok(!self.config.is_agent(&event.author())
            && (!self.config.review.needs_signature() || self.is_signed(event)?))
    }

    /// Whether `event` is signed with a key that the policy lists for its author.
    fn is_signed(&self, event: &Event) -> Result<bool> {
        let Some(signature) = &event.signature else {
            return Ok(false);
        };
        let scratch = Scratch::new(self.repo.root())?;
        let folder = &*scratch.folder;
        let (signers, signature_file) = (folder.join("signers"), folder.join("signature"));
        let keys = self.config.review.keys_of(&event.email);
        fs::write(
            &signers,
            keys.map(|key| format!("reviewer {}\n", key.as_str()))
                .collect::<String>(),
        )?;
        fs::write(&signature_file, signature)?;
        let mut command = ssh_keygen("verify");
        command.stdin(File::open(write_statement(event, folder)?)?);
        command
            .args(["-I", "reviewer", "-f"])
            .arg(signers)
            .arg("-s")
            .arg(signature_file);
        Ok(run(&mut command)?.status.success())
    }

    /// The SSH key that git signs commits with. A key given as text is written into `folder`.
    fn git_signing_key(&self, folder: &Path) -> Result<PathBuf> {
        let is_ssh = self.repo.setting("gpg.format")?.as_deref() == Some("ssh");
        let Some(key) = self.repo.setting("user.signingkey")?.filter(|_| is_ssh) else {
            bail!(Refusal::new(
                "the policy lists reviewers' keys, so this decision must be signed: pass --key FILE, \
                 or set git's gpg.format to ssh and user.signingkey to your key"
            ));
        };
        if let Some(public) = key
            .strip_prefix("key::")
            .or(key.starts_with("ssh-").then_some(&key))
        {
            let path = folder.join("user.signingkey.pub");
            fs::write(&path, public)?;
            return Ok(path);
        }
        Ok(match key.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.repo.root().join(key),
        })
    }
}

/// What is signed. It names the event, so a signature fits no other decision, commit or time.
fn statement(event: &Event) -> String {
    let decided = match &event.action {
        Action::Review { decision } => json!([decision]),
        Action::Promotion {
            agent,
            level,
            streak,
        } => json!([agent, level, streak]),
        Action::LedgerAccepted { damaged } => json!([damaged]),
        _ => json!([]),
    };
    json!([
        event.id,
        event.ts.as_millisecond(),
        event.identity,
        event.email,
        event.repository,
        event.branch,
        event.commit,
        event.detail,
        event.action.name(),
        decided
    ])
    .to_string()
}

fn write_statement(event: &Event, folder: &Path) -> Result<PathBuf> {
    let path = folder.join("statement");
    fs::write(&path, statement(event))?;
    Ok(path)
}

fn ssh_keygen(operation: &str) -> Command {
    let mut command = Command::new("ssh-keygen");
    command.args(["-Y", operation, "-n", NAMESPACE]);
    command
}

fn run(command: &mut Command) -> Result<Output> {
    command
        .output()
        .context("cannot run ssh-keygen, which signed decisions need: install OpenSSH 8.2 or later")
}
