//! Narrows a bad commit to the hunks that cause the failure.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use super::bisect::Boundary;
use super::probe::Probe;
use super::reduce;
use super::report::{Culprit, CulpritHunk};
use super::subject::{Reading, Subject};
use crate::git::{FileDiff, Hunk, Oid, Repo, TreeEntry};
use crate::logs::Place;
use crate::policy::Identity;
use crate::syntax;

/// The most lines that are shown of each side of a hunk.
const SHOWN_LINES: usize = 12;
/// The most hunks that are listed, should time run out on a large commit.
const LISTED_HUNKS: usize = 50;

/// A file's index in the diff, and a hunk's in the file. A file with no hunks is one part.
type Part = (usize, usize);

/// Hunks whose removal from the bad side of a boundary cures a failure.
pub struct Cut {
    pub boundary: Boundary<Oid>,
    files: Vec<FileDiff>,
    parts: Vec<Part>,
}

impl Cut {
    /// Every hunk, the likeliest first: code before tests, and then by nearness to the log's places.
    pub fn whole(repo: &Repo, boundary: Boundary<Oid>, places: &[Place]) -> Result<Self> {
        let files = repo.diff(&boundary.good, &boundary.bad)?;
        let unlikeliness = |&(file, hunk): &Part| {
            let file = &files[file];
            let start = file.hunks.get(hunk).map_or(0, |hunk| hunk.new.start);
            let distance = places
                .iter()
                .filter(|at| at.path.ends_with(file.path()) || file.path().ends_with(&at.path))
                .map(|at| start.abs_diff(at.line as usize))
                .min();
            (
                syntax::is_test_path(file.path()),
                distance.unwrap_or(usize::MAX),
            )
        };
        let parts = parts_of(&files)
            .sorted_by_cached_key(unlikeliness)
            .collect();
        Ok(Self {
            boundary,
            files,
            parts,
        })
    }

    /// If this fails, the cut is still a cure, though maybe not the smallest.
    pub fn shrink(&mut self, probe: &mut Probe) -> Result<()> {
        let (files, bad) = (&self.files, &self.boundary.bad);
        reduce::shrink(&mut self.parts, |parts| {
            let tree = without(probe.repo, bad, files, parts)?;
            probe.experiments.cut_trees.push(tree.clone());
            Ok(probe.read(&tree)? == Reading::Pass)
        })
    }

    /// Adds the hunks that the same commit broke another test with.
    pub fn absorb(&mut self, other: &Self) {
        self.parts.extend(&other.parts);
    }

    pub fn culprit(&self, repo: &Repo, base: Option<&Oid>, who: &Identity) -> Result<Culprit> {
        let Boundary {
            bad, untestable, ..
        } = &self.boundary;
        let parts = self.parts.iter().copied().sorted().dedup().collect_vec();
        let (mut commit, mut hunks) = (bad, describe(repo, &self.files, &parts)?);
        if !untestable.is_empty() {
            for candidate in [bad].into_iter().chain(untestable) {
                let own = shared_hunks(repo, candidate, &hunks)?;
                if !own.is_empty() {
                    (commit, hunks) = (candidate, own);
                    break;
                }
            }
        }
        let cured = without(repo, bad, &self.files, &parts)?;
        Ok(Culprit {
            subject: repo.show(commit)?.subject().to_owned(),
            on_base: base.map_or(Ok(false), |base| repo.is_ancestor(commit, base))?,
            commit: commit.clone(),
            hunks,
            cure: repo.commit(&cured, &[bad], "Take out the culprit hunks", who)?,
        })
    }
}

fn parts_of(files: &[FileDiff]) -> impl Iterator<Item = Part> {
    let files = files.iter().enumerate();
    files.flat_map(|(index, file)| (0..file.hunks.len().max(1)).map(move |hunk| (index, hunk)))
}

fn without(repo: &Repo, commit: &Oid, files: &[FileDiff], parts: &[Part]) -> Result<Oid> {
    let mut edits = Vec::new();
    for (file, hunks) in parts.iter().copied().into_group_map().into_iter().sorted() {
        edits.extend(repo.undo_hunks(&files[file], &hunks)?);
    }
    repo.write_tree(commit, &edits)
}

/// The hunks of `commit` that wrote or removed a line of `cut`. This names the culprit among
/// commits that cannot be run.
fn shared_hunks(repo: &Repo, commit: &Oid, cut: &[CulpritHunk]) -> Result<Vec<CulpritHunk>> {
    let lines = |hunk: &CulpritHunk| {
        let telling = hunk
            .diff
            .lines()
            .filter(|line| line.contains(char::is_alphanumeric));
        telling
            .map(|line| (hunk.path.clone(), line.to_owned()))
            .collect_vec()
    };
    let wanted: HashSet<_> = cut.iter().flat_map(lines).collect();
    let Some(parent) = repo.show(commit)?.parents.into_iter().next() else {
        return Ok(Vec::new());
    };
    let mut files = repo.diff(&parent, commit)?;
    files.retain(|file| cut.iter().any(|hunk| hunk.path == file.path()));
    let mut hunks = describe(repo, &files, &parts_of(&files).collect_vec())?;
    hunks.retain(|hunk| lines(hunk).iter().any(|line| wanted.contains(line)));
    Ok(hunks)
}

fn describe(repo: &Repo, files: &[FileDiff], parts: &[Part]) -> Result<Vec<CulpritHunk>> {
    let side = |entry: &Option<TreeEntry>, range: std::ops::Range<usize>, sign: char| {
        let content = match entry {
            Some(entry) if entry.mode.is_file() => repo.read_blob(&entry.id)?,
            _ => Vec::new(),
        };
        if content.contains(&0) {
            return Ok(format!("{sign}(binary)\n"));
        }
        let lines = content
            .lines()
            .skip(range.start)
            .take(range.len().min(SHOWN_LINES));
        let mut text = lines
            .map(|line| format!("{sign}{:.200}\n", line.to_str_lossy()))
            .join("");
        if range.len() > SHOWN_LINES {
            text += &format!("{sign}...\n");
        }
        anyhow::Ok(text)
    };
    let describe = |&(file, hunk): &Part| {
        let file = &files[file];
        let none = Hunk {
            old: 0..0,
            new: 0..0,
        };
        let hunk = file.hunks.get(hunk).unwrap_or(&none);
        Ok(CulpritHunk {
            path: file.path().to_owned(),
            first_line: *hunk.new_lines().start(),
            last_line: *hunk.new_lines().end(),
            diff: side(&file.old, hunk.old.clone(), '-')?
                + &side(&file.new, hunk.new.clone(), '+')?,
        })
    };
    parts.iter().take(LISTED_HUNKS).map(describe).collect()
}
