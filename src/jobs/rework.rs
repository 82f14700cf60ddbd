//! How much of the agent's change had to be changed again.

use anyhow::Result;

use crate::git::{FileDiff, Oid, Repo};
use crate::ledger::{Action, Entry};

/// Rework is major once it changes half as many lines as the change itself, and at least these.
const LEAST_MAJOR_LINES: usize = 6;

pub struct Rework {
    pub touches_own_files: bool,
    pub entry: Entry,
}

impl Rework {
    /// The change from `base` to `offered` has become `reworked`.
    pub fn measure(repo: &Repo, base: &Oid, offered: &Oid, reworked: &Oid) -> Result<Self> {
        let (own, mut later) = (repo.diff(base, offered)?, repo.diff(offered, reworked)?);
        // Lines in other files may only have come from base, merged in since.
        later.retain(|file| own.iter().any(|mine| mine.path() == file.path()));
        let (before, after) = (lines(&own), lines(&later));
        let major = after >= LEAST_MAJOR_LINES && after * 2 >= before;
        let detail = format!("Rework changed {after} lines of a change of {before}.");
        Ok(Self {
            touches_own_files: !later.is_empty(),
            entry: Entry::new(Action::Rework { major }, detail).commit(reworked),
        })
    }
}

fn lines(files: &[FileDiff]) -> usize {
    let hunks = files.iter().flat_map(|file| &file.hunks);
    hunks.map(|hunk| hunk.old.len().max(hunk.new.len())).sum()
}
