//! Streams a log of any size and keeps a bounded part: all of an ordinary log; of a huge one the
//! end, the step markers, and the surroundings of the strongest failures that are not repeats.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use bstr::ByteSlice;
use memchr::{memchr, memchr_iter, memrchr};

use super::chunks::{Chunk, read_chunks};
use super::clean::Line;
use super::clues::{first_clue, is_in_name};
use super::green::GreenLog;
use super::signal::Signal;
use super::steps::Boundary;

/// A log up to this size is kept whole. Each line counts for its bytes and for its upkeep.
const WHOLE_BYTES: usize = 10 * 1024 * 1024;
/// What is kept of the end of a larger one, counted the same way.
const TAIL_BYTES: usize = 1024 * 1024;
const SPOTS: usize = 16;
/// Bounds a chunk of very short lines.
const CHUNK_LINES: usize = 2048;
const STEP_STARTS: usize = 1000;
/// The weights of a line that ends a failed step, the first time and again.
const STEP_FAILED: f32 = 2.0;
const STEP_FAILED_AGAIN: f32 = 0.5;
const SLOT_BITS: u32 = 16;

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
        seen: vec![0; 1 << SLOT_BITS],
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

    /// How strongly the strongest new line of a chunk speaks of failure, in hundredths.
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
            let slot = &mut self.seen[(hash >> (u64::BITS - SLOT_BITS)) as usize];
            let repeat = std::mem::replace(slot, hash) == hash;
            // The status of a command is a number, which the hash leaves out.
            if repeat && !bytes[clue..].starts_with(b"exited with") {
                continue;
            }
            let mut line = Line::new(0, raw);
            match Boundary::of(&line) {
                Some(Boundary::Failed) if repeat => strongest = strongest.max(STEP_FAILED_AGAIN),
                Some(Boundary::Failed) => strongest = strongest.max(STEP_FAILED),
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
