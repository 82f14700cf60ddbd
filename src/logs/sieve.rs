//! Streams a log of any size and keeps a bounded part: all of an ordinary log; of a huge one the
//! end, the step markers, and the surroundings of the strongest failures that are not repeats.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::rc::Rc;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use bstr::ByteSlice;
use memchr::{memchr, memchr_iter, memrchr};

use super::clean::Line;
use super::green::GreenLog;
use super::signal::Signal;
use super::steps::Boundary;
use crate::interrupt;

const CHUNK_BYTES: usize = 32 * 1024;
/// A log up to this size is kept whole. Each line counts for its bytes and for its upkeep.
const WHOLE_BYTES: usize = 10 * 1024 * 1024;
const LINE_UPKEEP: usize = 64;
/// What is kept of the end of a larger one, counted the same way.
const TAIL_BYTES: usize = 1024 * 1024;
const SPOTS: usize = 16;
/// Bounds a chunk of very short lines.
const CHUNK_LINES: usize = 2048;
const STEP_STARTS: usize = 1000;
/// What is kept of each end of a line that is longer than a chunk.
const LINE_END_BYTES: usize = 4 * 1024;

/// Fragments of which a failure or a step marker has at least one. Only lines that hold one are
/// looked at while streaming; few and case-sensitive, they can be searched with SIMD.
const CLUES: [&str; 26] = [
    "rror",
    "ERR",
    "fail",
    "Fail",
    "FAIL",
    "anic",
    "xception",
    "atal",
    "FATAL",
    "Traceback",
    "not ok",
    "not found",
    "denied",
    "refused",
    "Killed",
    "No space",
    "No such",
    "of memory",
    "imed out",
    "resolve host",
    "Segmentation",
    "ssertion",
    "undefined ref",
    "exited with",
    "##[group]Run",
    "_start:",
];

static CLUE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(aho_corasick::MatchKind::LeftmostFirst)
        .build(CLUES)
        .expect("the clues are few")
});

pub(super) fn first_clue(text: &[u8]) -> Option<usize> {
    CLUE.find(text).map(|clue| clue.start())
}

/// Whole lines of the log.
pub(super) struct Chunk {
    first_line: usize,
    lines: usize,
    pub bytes: Vec<u8>,
}

impl Chunk {
    fn size(&self) -> usize {
        self.bytes.len() + self.lines * LINE_UPKEEP
    }

    fn halves(mut self) -> [Self; 2] {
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
    // Cutting between words leaves no piece of a secret that redaction would fail to recognise.
    let gap = |at: usize| {
        let ahead = &line[at..at + 512];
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
        short.extend_from_slice(&line[gap(clue - 1024).max(head)..gap(clue + 512).min(tail)]);
    }
    short.extend_from_slice(b" ... ");
    short.extend_from_slice(&line[tail..]);
    *line = short;
}

/// Whether a clue is only part of a name, as in `test_error_page`.
fn is_in_name(bytes: &[u8], clue: usize) -> bool {
    let before = bytes[..clue]
        .iter()
        .rev()
        .take(16)
        .find(|byte| !byte.is_ascii_alphabetic());
    let after = bytes[clue..]
        .iter()
        .take(16)
        .find(|byte| !byte.is_ascii_alphabetic());
    bytes[clue] != b'_' && (before == Some(&b'_') || after == Some(&b'_'))
}

/// A hash of which letters a line has, without those of hexadecimal numbers. It is cruder than
/// a line's shape, and several times faster.
fn letters(line: &[u8]) -> u64 {
    static VALUES: LazyLock<[u64; 256]> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let counts = |byte: u8| {
            !byte.is_ascii() || (byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit())
        };
        std::array::from_fn(|byte| {
            if counts(byte as u8) {
                random.u64(..)
            } else {
                0
            }
        })
    });
    let values = &*VALUES;
    line.iter()
        .fold(0, |sum, &byte| sum.wrapping_add(values[usize::from(byte)]))
}

struct Sieve<'a> {
    green: Option<&'a GreenLog>,
    tail: VecDeque<Rc<Chunk>>,
    tail_size: usize,
    /// The chunk that left the tail last.
    previous: Option<Rc<Chunk>>,
    /// Chunks with their neighbours, by strength and first line.
    spots: BTreeMap<(u32, usize), Vec<Rc<Chunk>>>,
    step_starts: VecDeque<Line>,
    /// Lines seen lately, each in the slot that its hash picks. A collision only costs time.
    seen: Vec<u64>,
}

/// The cleaned lines worth ranking, in order, and the number of lines in the whole log.
pub(super) fn sift(log: impl Read, green: Option<&GreenLog>) -> Result<(Vec<Line>, usize)> {
    let mut sieve = Sieve {
        green,
        tail: VecDeque::new(),
        tail_size: 0,
        previous: None,
        spots: BTreeMap::new(),
        step_starts: VecDeque::new(),
        seen: vec![0; 1 << 16],
    };
    let count = read_chunks(log, |chunk| sieve.push(chunk))?;
    Ok((sieve.into_lines(), count))
}

impl Sieve<'_> {
    fn push(&mut self, chunk: Chunk) {
        if chunk.lines > CHUNK_LINES {
            return chunk.halves().into_iter().for_each(|half| self.push(half));
        }
        self.tail_size += chunk.size();
        self.tail.push_back(Rc::new(chunk));
        while self.tail_size > self.previous.as_ref().map_or(WHOLE_BYTES, |_| TAIL_BYTES)
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_size -= oldest.size();
            let strength = self.strength(&oldest);
            let before = self.previous.replace(oldest.clone());
            if strength > 0 {
                let key = (strength, oldest.first_line);
                let around = [before, Some(oldest), self.tail.front().cloned()];
                self.spots
                    .insert(key, around.into_iter().flatten().collect());
            }
            if self.spots.len() > SPOTS {
                self.spots.pop_first();
            }
        }
    }

    /// How strongly the strongest new line of a chunk speaks of failure.
    fn strength(&mut self, chunk: &Chunk) -> u32 {
        let bytes = &chunk.bytes[..];
        let (mut from, mut strongest) = (0, 0.0f32);
        while let Some(clue) = first_clue(&bytes[from..]).map(|at| from + at) {
            if is_in_name(bytes, clue) {
                from = clue + 1;
                continue;
            }
            let start = memrchr(b'\n', &bytes[..clue]).map_or(0, |end| end + 1);
            let end = memchr(b'\n', &bytes[clue..]).map_or(bytes.len(), |end| clue + end);
            from = end;
            let raw = &bytes[start..end];
            let hash = letters(raw);
            let repeat = std::mem::replace(&mut self.seen[(hash >> 48) as usize], hash) == hash;
            // The status of a command is a number, which the hash leaves out.
            if repeat && !bytes[clue..].starts_with(b"exited with") {
                continue;
            }
            let mut line = Line::new(0, raw);
            match Boundary::of(&line) {
                Some(Boundary::Failed) => strongest = strongest.max(if repeat { 0.5 } else { 2.0 }),
                Some(_) => {
                    line.number = chunk.first_line + memchr_iter(b'\n', &bytes[..start]).count();
                    self.step_starts.push_back(line);
                    if self.step_starts.len() > STEP_STARTS {
                        self.step_starts.pop_front();
                    }
                }
                None if self.green.is_some_and(|green| green.printed(&line)) => {}
                None => strongest = strongest.max(Signal::of(&line).weight()),
            }
        }
        (strongest * 100.0) as u32
    }

    fn into_lines(self) -> Vec<Line> {
        let kept = self.spots.into_values().flatten().chain(self.tail);
        let chunks: BTreeMap<_, _> = kept.map(|chunk| (chunk.first_line, chunk)).collect();
        let mut lines = Vec::from(self.step_starts);
        for chunk in chunks.into_values() {
            lines.extend(
                (chunk.first_line..)
                    .zip(chunk.bytes.lines())
                    .map(|(n, raw)| Line::new(n, raw)),
            );
        }
        lines.sort_unstable_by_key(|line| line.number);
        lines.dedup_by_key(|line| line.number);
        lines
    }
}
