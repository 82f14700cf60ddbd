//! Prints results to standard output and errors to standard error.

use std::cell::Cell;
use std::io::Write;
use std::path::Path;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::progress;
use crate::git::Repo;
use crate::logs::Redactor;
use crate::policy::Config;
use crate::quote;

pub struct Output {
    pub json: bool,
    printed: Cell<bool>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            printed: Cell::new(false),
        }
    }

    /// Prints one result: a line of JSON, or the text.
    pub fn result(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json {
            // A CI runner obeys `##[` anywhere in a line. The escape reads back as the same text.
            self.print(&serde_json::to_string(value)?.replace("##[", "#\\u0023["))
        } else {
            self.print(quote::terminal(&text()).trim_end())
        }
    }

    /// As [`Self::result`], for a result that may hold a secret.
    pub fn redacted(
        &self,
        redactor: &Redactor,
        mut value: Value,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        redactor.redact_json(&mut value);
        self.result(&value, || redactor.redact(&text()).into())
    }

    /// With `--json`, an error that comes before any result is also printed as the result.
    pub fn error(&self, kind: &str, message: &str) {
        let style = AnsiColor::Red.on_default().bold();
        // The policy may be what could not be read, so only the environment names secrets here.
        let message = Redactor::from_env(&Config::default()).redact(message);
        let text = quote::terminal(message.trim_end());
        // With standard error gone, nobody is left to tell.
        drop(writeln!(
            anstream::stderr(),
            "{style}{kind}:{style:#} {text}"
        ));
        if self.json && !self.printed.get() {
            drop(self.result(&serde_json::json!({ "error": message }), String::new));
        }
    }

    /// Prints text that holds nothing from outside this program, or that is already quoted.
    pub fn print(&self, text: &str) -> Result<()> {
        progress::clear();
        self.printed.set(true);
        match writeln!(std::io::stdout(), "{text}") {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write the result to standard output"),
        }
    }
}

/// What to put before a path from the repository's root, so that it works where the user stands.
pub fn way_to_root(repo: &Repo) -> String {
    "../".repeat(Path::new(repo.prefix()).components().count())
}
