//! What a green run printed, which cannot be what explains a red one.

use std::collections::HashSet;
use std::io::Read;

use anyhow::Result;
use bstr::ByteSlice;

use super::chunks::read_chunks;
use super::clean::{Line, shape};
use super::signal::has_failing_number;

/// Bounds memory. Later lines of a log with more shapes than this are merely not discounted.
const MOST_SHAPES: usize = 900_000;

/// The lines of a passing run, apart from their numbers, times and ids.
#[derive(Clone, Debug, Default)]
pub struct GreenLog(HashSet<u64>);

impl GreenLog {
    pub fn read(log: impl Read) -> Result<Self> {
        let mut shapes = HashSet::new();
        read_chunks(log, |chunk| {
            if shapes.len() < MOST_SHAPES - chunk.bytes.len() / 2 {
                shapes.extend(chunk.bytes.lines().map(|raw| key(&Line::new(0, raw))));
            }
        })?;
        Ok(Self(shapes))
    }

    pub(super) fn printed(&self, line: &Line) -> bool {
        self.0.contains(&key(line))
    }
}

/// "0 failed" and "2 failed" have one shape, so the key also tells whether a line reports failure.
fn key(line: &Line) -> u64 {
    shape(line.text.as_bytes()) ^ u64::from(has_failing_number(&line.text))
}
