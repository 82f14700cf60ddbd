//! Redacted copies of what was sent and received, kept in `.git/deputy/transcripts/` for debugging.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::git::Repo;
use crate::logs::Redactor;

/// One file for the run, with a line for each call.
pub(super) struct Transcript {
    folder: PathBuf,
    name: String,
}

impl Transcript {
    pub fn new(repo: &Repo) -> Self {
        let started = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        Self {
            folder: repo.common_dir().join("deputy/transcripts"),
            name: format!("{started}-{}.jsonl", std::process::id()),
        }
    }

    /// `hash` is the one in the ledger. A copy that cannot be written does not stop the run.
    pub fn add(&self, redactor: &Redactor, hash: &str, request: &Value, reply: &Value) {
        let mut line = json!({"hash": hash, "request": request, "reply": reply});
        redactor.redact_json(&mut line["reply"]);
        redactor.redact_json(&mut line["request"]);
        let written = fs::create_dir_all(&self.folder)
            .and_then(|()| {
                OpenOptions::new()
                    .create(true)
                    .append(true)
                    .open(self.folder.join(&self.name))
            })
            .and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        if let Err(error) = written {
            log::warn!(
                "cannot keep a transcript in {}: {error}",
                self.folder.display()
            );
        }
    }
}
