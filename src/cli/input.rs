//! Reads the files that the user names. `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;

use crate::count::grouped;
use crate::ledger::LONGEST_DETAIL;
use crate::logs::GreenLog;
use crate::policy::Ticket;
use crate::{bounded, interrupt};

fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    ensure!(
        !path.is_dir(),
        "{} is a folder: name a file",
        path.display()
    );
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(Box::new(file))
}

/// Reads on another thread, so that Ctrl-C also ends a wait for standard input.
pub fn stream<T: Send + 'static>(
    path: &Path,
    reader: impl FnOnce(Box<dyn Read + Send>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let input = open(path)?;
    interrupt::detached(|| reader(input))?
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The log of a passing run, if one was named beside the `red` one.
pub fn green_log(green: Option<&Path>, red: &Path) -> Result<Option<GreenLog>> {
    let stdin = Path::new("-");
    ensure!(
        red != stdin || green != Some(stdin),
        "only one log can come from standard input: name a file for the other"
    );
    green.map(|path| stream(path, GreenLog::read)).transpose()
}

/// A file's text, in UTF-8 or in the encoding that its byte order mark names.
pub fn text(path: &Path, max_bytes: usize) -> Result<String> {
    decode(open(path)?, path, max_bytes)
}

pub fn ticket(path: &Path) -> Result<Ticket> {
    ticket_in(open(path)?, path)
}

/// The ticket in `content`, which is some version of the file at `path`.
pub fn ticket_in(content: impl Read + Send + 'static, path: &Path) -> Result<Ticket> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    Ticket::parse(&decode(content, path, Ticket::MAX_BYTES)?, &name)
}

/// A note for the ledger, which would cut a longer one short.
pub fn note(text: &str) -> Result<String> {
    ensure!(
        text.chars().count() <= LONGEST_DETAIL,
        "it is over the limit of {} characters: shorten it",
        grouped(LONGEST_DETAIL)
    );
    Ok(text.to_owned())
}

fn decode(content: impl Read + Send + 'static, path: &Path, max_bytes: usize) -> Result<String> {
    let name = path.display();
    let read = move || bounded::read(DecodeReaderBytes::new(content), max_bytes);
    let bytes = interrupt::detached(read)?
        .with_context(|| format!("cannot read {name}"))?
        .with_context(|| {
            let limit = max_bytes / 1024;
            format!(
                "{name} is over the limit of {} KiB: shorten it",
                grouped(limit)
            )
        })?;
    String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8 text: save it as UTF-8"))
}
