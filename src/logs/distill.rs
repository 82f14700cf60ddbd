//! The lines of a log that explain its failure, within a number of bytes.

use std::io::Read;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::causes::{self, Cause};
use super::clean::Line;
use super::excerpts::{self, Excerpt, clip};
use super::green::GreenLog;
use super::reading::Reading;
use super::redact::Redactor;
use super::{rank, sieve};

const LONGEST_STEP_NAME: usize = 200;

#[derive(Clone, Debug)]
pub struct Options {
    /// The most bytes that the text of all excerpts may have together.
    pub max_bytes: usize,
    /// A passing run of the same job. What it printed too ranks low.
    pub green: Option<GreenLog>,
    /// Applied before any line is cut or counted, so no part of a secret is left and the cap holds.
    pub redactor: Redactor,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_bytes: 8000,
            green: None,
            redactor: Redactor::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Distilled {
    /// In the log's order. There are none only if the log has no text.
    pub excerpts: Vec<Excerpt>,
    /// Known kinds of failure that the log shows, the most telling first.
    pub causes: Vec<Cause>,
    /// The number of lines in the whole log.
    pub lines: usize,
    /// The command or title of the step that failed, where the log marks steps.
    pub failing_step: Option<String>,
}

/// Reads a log of any size in bounded memory, and picks the lines that explain its failure.
pub fn distill(log: impl Read, options: &Options) -> Result<Distilled> {
    let (mut lines, count) = sieve::sift(log, options.green.as_ref())?;
    redact(&mut lines, &options.redactor);
    let reading = Reading::of(lines, options.green.as_ref());
    let causes = causes::find(&reading);
    let scores = rank::scores(&reading, &causes);
    Ok(Distilled {
        excerpts: excerpts::fill(&reading.lines, &scores, options.max_bytes),
        causes,
        lines: count,
        failing_step: reading
            .steps
            .name
            .map(|name| clip(&name, LONGEST_STEP_NAME)),
    })
}

/// All at once, because a private key spans lines.
fn redact(lines: &mut [Line], redactor: &Redactor) {
    let redacted = redactor.redact(&lines.iter().map(|line| &line.text).join("\n"));
    for (line, text) in lines.iter_mut().zip(redacted.split('\n')) {
        text.clone_into(&mut line.text);
    }
}
