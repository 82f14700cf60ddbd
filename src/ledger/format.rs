//! The stored form of the ledger: hash-chained lines, and the state that sums them up.
//!
//! `docs/governance.md` specifies it. Every later release must read what this one writes.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::event::Event;
use super::spending::Spending;

pub(super) const VERSION: u32 = 1;
pub(super) const STATE_FILE: &str = "state.json";
pub(super) const EVENT_FOLDER: &str = "events/";

/// With 100 files to a folder, an append rewrites only small objects however long the ledger is.
pub(super) const EVENTS_PER_FILE: u64 = 100;

/// The file of the event that has `before` events before it.
pub(super) fn file_after(before: u64) -> String {
    let file = before / EVENTS_PER_FILE;
    format!("{EVENT_FOLDER}{:04}/{:02}.jsonl", file / 100, file % 100)
}

/// An event with the text that it was written as. Merging copies the text, so that fields and
/// actions of later releases survive.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub event: Event,
    /// The event's JSON object, without its opening brace.
    text: String,
}

impl Record {
    pub fn new(event: Event) -> Result<Self> {
        let text = serde_json::to_string(&event)?.split_off(1);
        Ok(Self { event, text })
    }

    /// Reads a line without checking its place in the chain.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (_, text) = split(line)?;
        let event = serde_json::from_slice(line).ok()?;
        Some(Self {
            event,
            text: text.to_owned(),
        })
    }
}

/// A line's sequence number, and its text after the hash.
fn split(line: &[u8]) -> Option<(u64, &str)> {
    let rest = str::from_utf8(line).ok()?.strip_prefix("{\"seq\":")?;
    let (seq, rest) = rest.split_once(",\"hash\":\"")?;
    let (_, text) = rest.split_once("\",")?;
    Some((seq.parse().ok()?, text.trim_end()))
}

/// What the events so far add up to.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct State {
    pub format: u32,
    pub events: u64,
    /// The last event's hash, which covers every event before it.
    pub hash: String,
    pub spending: Spending,
}

impl Default for State {
    fn default() -> Self {
        Self {
            format: VERSION,
            events: 0,
            hash: String::new(),
            spending: Spending::default(),
        }
    }
}

impl State {
    /// Adds `record` to the chain, and returns its line.
    pub fn push(&mut self, record: &Record) -> String {
        let digest = Sha256::new()
            .chain_update(&self.hash)
            .chain_update("{")
            .chain_update(&record.text);
        self.hash = hex::encode(digest.finalize());
        self.events += 1;
        self.spending.apply(&record.event);
        format!(
            "{{\"seq\":{},\"hash\":\"{}\",{}\n",
            self.events, self.hash, record.text
        )
    }

    /// Adds a stored line to the chain if it is the one that must come next, or says why it is not.
    pub fn follow(&mut self, line: &[u8]) -> Result<Event, String> {
        let due = self.events + 1;
        if let Some((found, _)) = split(line).filter(|(seq, _)| *seq != due) {
            return Err(format!(
                "event {found} stands where event {due} belongs: events were dropped or reordered"
            ));
        }
        let record = Record::parse(line).ok_or_else(|| format!("event {due} cannot be read"))?;
        if self.push(&record).as_bytes() != line {
            return Err(format!(
                "event {due} was edited: it does not match its hash"
            ));
        }
        Ok(record.event)
    }

    /// The line in a commit message that fixes the chain as of that commit.
    pub fn mark(&self) -> String {
        format!("Ledger-Head: {} {}", self.events, self.hash)
    }
}

/// The event count and hash in a line that [`State::mark`] wrote.
pub(super) fn parse_mark(line: &str) -> Option<(u64, &str)> {
    let (events, hash) = line.strip_prefix("Ledger-Head: ")?.split_once(' ')?;
    Some((events.parse().ok()?, hash))
}
