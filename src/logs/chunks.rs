//! Reads a log in pieces of bounded size, however long its lines are.

use std::io::Read;

use anyhow::Result;
use bstr::ByteSlice;
use memchr::{memchr_iter, memrchr};

use super::clues::first_clue;
use crate::interrupt;

const CHUNK_BYTES: usize = 32 * 1024;
/// What is kept of each end of a line that is longer than a chunk.
const LINE_END_BYTES: usize = 4 * 1024;

/// What a line costs in memory besides its bytes.
const LINE_UPKEEP: usize = 64;

/// Whole lines of the log.
pub(super) struct Chunk {
    pub first_line: usize,
    pub lines: usize,
    pub bytes: Vec<u8>,
}

impl Chunk {
    pub fn size(&self) -> usize {
        self.bytes.len() + self.lines * LINE_UPKEEP
    }

    pub fn halves(mut self) -> [Self; 2] {
        let lines = self.lines / 2;
        let middle = memchr_iter(b'\n', &self.bytes)
            .nth(lines - 1)
            .map_or(0, |end| end + 1);
        let bytes = self.bytes.split_off(middle);
        let second = Self {
            first_line: self.first_line + lines,
            lines: self.lines - lines,
            bytes,
        };
        [Self { lines, ..self }, second]
    }
}

/// Hands over a log in chunks, as UTF-8 even if it was UTF-16, and returns its number of lines.
pub(super) fn read_chunks(log: impl Read, mut each: impl FnMut(Chunk)) -> Result<usize> {
    let mut log = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(log);
    let mut pending = Vec::new();
    let mut count = 0;
    loop {
        interrupt::check()?;
        let old = pending.len();
        pending.reserve_exact(CHUNK_BYTES);
        let ended = log
            .by_ref()
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut pending)?
            == 0;
        if ended && pending.is_empty() {
            return Ok(count);
        } else if ended {
            pending.push(b'\n');
        }
        if let Some(last) = memrchr(b'\n', &pending[old..]) {
            let rest = pending.split_off(old + last + 1);
            let bytes = std::mem::replace(&mut pending, rest);
            let lines = memchr_iter(b'\n', &bytes).count();
            each(Chunk {
                first_line: count + 1,
                lines,
                bytes,
            });
            count += lines;
        } else if pending.len() > CHUNK_BYTES {
            shorten(&mut pending);
        }
    }
}

/// Drops the middle of an endless line, but for the text around its first clue. That text then
/// comes first in the middle, so it survives each later call.
fn shorten(line: &mut Vec<u8>) {
    const LONGEST_WORD: usize = 512;
    // Cutting between words leaves no piece of a secret that redaction would fail to recognise.
    let gap = |at: usize| {
        let ahead = &line[at..at + LONGEST_WORD];
        let character = || ahead.iter().position(|byte| !matches!(byte, 0x80..0xc0));
        at + ahead
            .find_byteset(" \t\r\"',;")
            .or_else(character)
            .unwrap_or(0)
    };
    let (head, tail) = (gap(LINE_END_BYTES), gap(line.len() - LINE_END_BYTES));
    let mut short = line[..head].to_vec();
    if let Some(clue) = first_clue(&line[head..tail]).map(|at| head + at) {
        short.extend_from_slice(b" ... ");
        short.extend_from_slice(
            &line[gap(clue - 2 * LONGEST_WORD).max(head)..gap(clue + LONGEST_WORD).min(tail)],
        );
    }
    short.extend_from_slice(b" ... ");
    short.extend_from_slice(&line[tail..]);
    *line = short;
}
