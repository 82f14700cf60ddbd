//! What differs between two trees, by file and by hunk.

use std::io::{self, BufRead};
use std::ops::{Range, RangeInclusive};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::command::Git;
use super::{Mode, Oid, Repo, TreeEdit, TreeEntry};
use crate::pattern;

/// One file that was added, removed, renamed or changed. At least one side is there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
    /// Empty where only the name or the mode changed, or the file is empty.
    pub hunks: Vec<Hunk>,
}

/// A run of changed lines, with no context. The ranges index lines from 0.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Hunk {
    /// The lines in the new file, numbered from 1. For a removal, the line before the gap.
    pub fn new_lines(&self) -> RangeInclusive<u32> {
        let last = self.new.end.max(1) as u32;
        (self.new.start as u32 + 1).min(last)..=last
    }
}

impl FileDiff {
    /// The new path, or the old one of a removed file.
    pub fn path(&self) -> &str {
        self.new
            .as_ref()
            .or(self.old.as_ref())
            .map_or("", |entry| &entry.path)
    }

    /// The old path and the new one, each once.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let old = self
            .old
            .iter()
            .map(|entry| &*entry.path)
            .filter(|old| *old != self.path());
        old.chain([self.path()])
    }

    /// The edits that turn the new side back into the old.
    pub fn undo(&self) -> Vec<TreeEdit> {
        let remove = self.new.iter().map(|entry| TreeEdit::Remove {
            path: entry.path.clone(),
        });
        remove.chain(self.old.clone().map(TreeEdit::Put)).collect()
    }
}

/// Wherever these take a tree, a commit does as well.
impl Repo {
    /// The files that differ, with renames found and hunks filled in.
    pub fn diff(&self, old: &Oid, new: &Oid) -> Result<Vec<FileDiff>> {
        let mut files = self.raw_diff(old, new, "--find-renames")?;
        // `--text`, or an attribute could hide a file's changes.
        let options = [
            "-p",
            "-U0",
            "--inter-hunk-context=0",
            "--text",
            "--find-renames",
        ];
        let (mut index, mut last_header) = (0, Vec::new());
        self.diff_tree(&options, old, new).stream(|patch| {
            while let Some(line) = next_header(patch)? {
                if line.starts_with(b"diff --git ") {
                    // A file that became a link is shown twice, under the same header.
                    index += usize::from(!last_header.is_empty() && last_header != line);
                    last_header = line;
                } else if line.starts_with(b"@@ ") {
                    let file = files
                        .get_mut(index)
                        .context("git listed fewer files than it showed")?;
                    file.hunks.push(
                        parse_hunk(&line.to_str_lossy()).context("git printed a malformed hunk")?,
                    );
                }
            }
            Ok(())
        })?;
        Ok(files)
    }

    /// The paths that differ. Cheaper than [`Self::diff`]: no renames and no hunks.
    pub fn changed_files(&self, old: &Oid, new: &Oid) -> Result<Vec<FileDiff>> {
        self.raw_diff(old, new, "--no-renames")
    }

    /// A unified diff for people and models to read, of `paths` or, if there are none, of all.
    pub fn patch(&self, old: &Oid, new: &Oid, paths: &[&str]) -> Result<String> {
        let diff = [
            "diff-tree",
            "-r",
            "-p",
            "--find-renames",
            old.as_str(),
            new.as_str(),
            "--",
        ];
        self.git(diff).args(paths).text()
    }

    /// The edits that take the hunks at these indexes out of the new side of `file`.
    pub fn undo_hunks(&self, file: &FileDiff, indexes: &[usize]) -> Result<Vec<TreeEdit>> {
        let some_stay = (0..file.hunks.len()).any(|index| !indexes.contains(&index));
        let (Some(old), Some(new), true) = (&file.old, &file.new, some_stay) else {
            return Ok(if some_stay { Vec::new() } else { file.undo() });
        };
        let (before, after) = (self.read_blob(&old.id)?, self.read_blob(&new.id)?);
        let before: Vec<&[u8]> = before.lines_with_terminator().collect();
        let mut lines: Vec<&[u8]> = after.lines_with_terminator().collect();
        for (_, hunk) in file
            .hunks
            .iter()
            .enumerate()
            .rev()
            .filter(|(index, _)| indexes.contains(index))
        {
            lines.splice(hunk.new.clone(), before[hunk.old.clone()].iter().copied());
        }
        Ok(vec![TreeEdit::Write {
            path: new.path.clone(),
            content: lines.concat(),
        }])
    }

    fn raw_diff(&self, old: &Oid, new: &Oid, renames: &str) -> Result<Vec<FileDiff>> {
        let output = self
            .diff_tree(&["-z", "--raw", renames], old, new)
            .bytes()?;
        let mut fields = output
            .split_str("\0")
            .map(|field| field.to_str_lossy().into_owned());
        let mut files = Vec::new();
        while let (Some(about), Some(old_path)) = (fields.next(), fields.next()) {
            let about: Vec<&str> = about.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, status] = about[..] else {
                anyhow::bail!("git printed a malformed diff record");
            };
            let new_path = if status.starts_with('R') {
                fields.next().unwrap_or_default()
            } else {
                old_path.clone()
            };
            let side = |mode: &str, id: &str, path: String| -> Result<Option<TreeEntry>> {
                let id = id.parse()?;
                Ok((mode != "000000").then(|| TreeEntry {
                    path,
                    mode: Mode::parse(mode),
                    id,
                }))
            };
            let (old, new) = (
                side(old_mode, old_id, old_path)?,
                side(new_mode, new_id, new_path)?,
            );
            files.push(FileDiff {
                old,
                new,
                hunks: Vec::new(),
            });
        }
        Ok(files)
    }

    fn diff_tree(&self, options: &[&str], old: &Oid, new: &Oid) -> Git {
        let diff = self
            .git(["diff-tree", "-r", "--ignore-submodules=none"])
            .args(options);
        diff.args([old.as_str(), new.as_str()])
    }
}

/// The next line of a patch that is not content. Content may be huge, and is never held.
fn next_header(patch: &mut dyn BufRead) -> io::Result<Option<Vec<u8>>> {
    while let Some(b'+' | b'-') = patch.fill_buf()?.first() {
        patch.skip_until(b'\n')?;
    }
    let mut line = Vec::new();
    Ok((patch.read_until(b'\n', &mut line)? > 0).then_some(line))
}

fn parse_hunk(header: &str) -> Option<Hunk> {
    let found =
        pattern!(r"^@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? @@").captures(header)?;
    let range = |group: usize| {
        let line: usize = found[group].parse().ok()?;
        let count: usize = found
            .get(group + 1)
            .map_or(Some(1), |count| count.as_str().parse().ok())?;
        // An empty side names the line before it.
        let start = line - usize::from(count > 0);
        Some(start..start + count)
    };
    Some(Hunk {
        old: range(1)?,
        new: range(3)?,
    })
}
