//! Tells whether two failed runs failed in the same way, where no test names say so.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::logs::{self, Cause};
use crate::pattern;

/// Bounds memory. The reason for a failure is seldom further from the end than this.
const MOST_LINES: usize = 5000;

#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    /// The line that best explains the failure.
    key: Option<u64>,
    lines: HashSet<u64>,
}

impl Fingerprint {
    pub fn of(log: &str, causes: &[Cause]) -> Self {
        let log = logs::clean(log);
        let key = causes.first().map(|cause| shape(&cause.text));
        let lines = log.lines().rev().take(MOST_LINES).map(shape);
        Self {
            key,
            lines: lines.chain(key).collect(),
        }
    }

    pub fn shows(&self, line: &str) -> bool {
        self.lines.contains(&shape(line))
    }

    /// Either run may have failed for further reasons, so it is enough that one shows the other's.
    pub fn matches(&self, other: &Self) -> bool {
        let shows = |a: &Self, b: &Self| b.key.is_some_and(|key| a.lines.contains(&key));
        shows(self, other) || shows(other, self) || (self.key, other.key) == (None, None)
    }
}

/// A line without what moves from commit to commit or run to run: numbers, addresses, scratch paths.
fn shape(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    pattern!(r"/tmp/[^ :]+|0x[0-9a-f]+|[0-9]+")
        .replace_all(line.trim(), "0")
        .hash(&mut hasher);
    hasher.finish()
}
