//! All that a triage takes from the log of the failed build, read in one pass.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc::{self, Sender};
use std::{mem, thread};

use anyhow::{Result, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use itertools::Itertools;

use crate::logs::{self, Cause, CauseKind, Distilled, GreenLog, Hint, Options, Place, Redactor};
use crate::pattern;
use crate::trial::{TestResult, runner};

/// Enough for a reader, and small beside a model's window and a budget of a few thousand tokens.
const EVIDENCE_BYTES: usize = 3000;
/// CI systems name the commit at the start of a log, and runners list failures at its end.
const HEAD_BYTES: usize = 128 * 1024;
const TAIL_BYTES: usize = 4 * 1024 * 1024;

#[derive(Debug, Clone, Default)]
pub struct RedLog {
    pub distilled: Distilled,
    /// The tests that it reports as failed.
    pub failures: Vec<TestResult>,
    /// Whether it reports tests, none of which failed, and shows no other sign of failure.
    pub looks_green: bool,
    /// The commits that it says were checked out, perhaps abbreviated.
    pub checkouts: Vec<String>,
    /// The operating system that it comes from, if it shows one and that is not this one.
    pub other_platform: Option<&'static str>,
}

impl RedLog {
    /// Reads a log of any size in bounded memory. `green` is the log of a run that passed.
    pub fn read(log: impl Read, green: Option<GreenLog>, redactor: &Redactor) -> Result<Self> {
        let (sender, ends) = mpsc::channel();
        let log = Ends {
            source: DecodeReaderBytes::new(log),
            head: Vec::new(),
            tail: VecDeque::new(),
            sender: Some(sender),
        };
        let options = Options {
            max_bytes: EVIDENCE_BYTES,
            green,
            redactor: redactor.clone(),
        };
        // Most of distilling comes after the last byte, and reading the ends takes about as long.
        let reader = thread::spawn(move || ends.recv().map(|ends: Vec<u8>| Self::of_ends(&ends)));
        let distilled = logs::distill(log, &options)?;
        let read = reader.join();
        let read = read.map_err(|_| anyhow!("a worker thread panicked"))??;
        Ok(Self {
            looks_green: read.looks_green && distilled.causes.is_empty(),
            distilled,
            ..read
        })
    }

    /// All that needs no distilling.
    fn of_ends(ends: &[u8]) -> Self {
        let (failures, others): (Vec<_>, Vec<_>) = runner::read_log(&String::from_utf8_lossy(ends))
            .into_iter()
            .partition(|test| test.status.is_failure());
        let start = String::from_utf8_lossy(&ends[..ends.len().min(HEAD_BYTES)]);
        let text = logs::clean(&start);
        let checkout = pattern!(
            r"(?m)(?:^HEAD is now at |^Checking out (?:Revision )?|git checkout -qf )([0-9a-f]{7,64})"
        );
        let checkouts = checkout.captures_iter(&text).map(|at| at[1].to_owned());
        Self {
            distilled: Distilled::default(),
            looks_green: failures.is_empty() && !others.is_empty(),
            checkouts: checkouts.unique().take(8).collect(),
            other_platform: platform(&text).filter(|os| *os != std::env::consts::OS),
            failures,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.distilled.excerpts.is_empty()
    }

    /// The lines that explain the failure.
    pub fn text(&self) -> String {
        let excerpts = self.distilled.excerpts.iter();
        excerpts.map(|excerpt| &excerpt.text).join("\n...\n")
    }

    pub fn places(&self) -> Vec<Place> {
        logs::places(&self.text())
    }

    pub(super) fn causes(&self) -> &[Cause] {
        &self.distilled.causes
    }

    /// Whether the build may have hung: it was cut off, or ends without a word of why.
    pub(super) fn suggests_a_hang(&self) -> bool {
        let cut_off = |cause: &Cause| matches!(cause.kind, CauseKind::Timeout | CauseKind::Killed);
        self.failures.is_empty() && self.causes().iter().all(cut_off)
    }
}

fn platform(log: &str) -> Option<&'static str> {
    let named = pattern!(
        r"(?m)^(?:platform (win32|darwin|linux) -- |\s*Image: (windows|macos|ubuntu)-)|(D:\\a\\)|/(Users)/runner/work/"
    );
    Some(
        match named.captures(log)?.iter().flatten().last()?.as_str() {
            "linux" | "ubuntu" => "linux",
            "darwin" | "macos" | "Users" => "macos",
            _ => "windows",
        },
    )
}

/// Whether a cause may lie outside the repository. A missing module does as often as not.
pub(super) fn may_be_outside(cause: &Cause) -> bool {
    cause.hint == Hint::Outside || cause.kind == CauseKind::Dependency
}

/// Whether a cause is of a kind that does not come and go.
pub(super) fn is_steady(cause: &Cause) -> bool {
    matches!(cause.kind, CauseKind::Compile | CauseKind::Lint)
}

/// The causes that a trial's output or a test's message shows.
pub(super) fn causes_in(text: &str) -> Result<Vec<Cause>> {
    Ok(logs::distill(text.as_bytes(), &Options::default())?.causes)
}

/// Keeps both ends of what is read through it, and sends them on as one when it ends.
struct Ends<R> {
    source: R,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    sender: Option<Sender<Vec<u8>>>,
}

impl<R: Read> Read for Ends<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let (head, tail) = buffer[..count].split_at(count.min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail
            .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if let Some(sender) = self.sender.take_if(|_| count == 0 && !buffer.is_empty()) {
            self.head.extend(mem::take(&mut self.tail));
            drop(sender.send(mem::take(&mut self.head)));
        }
        Ok(count)
    }
}
