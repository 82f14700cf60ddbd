//! Reads an input whole, but no further than its limit. `docs/limits.md` lists the limits.

use std::io::{self, Read};

/// All of `input`, or None as soon as it proves longer than `limit` bytes.
pub fn read(input: impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= limit).then_some(bytes))
}
