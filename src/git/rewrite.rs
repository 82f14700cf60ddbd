//! Writes a new tree from edits, with one git process for each level of folders.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use itertools::Itertools;

use super::{Mode, Oid, Repo, TreeEntry};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TreeEdit {
    /// New content. A file that exists keeps its mode, and missing folders are made.
    Write {
        path: String,
        content: Vec<u8>,
    },
    /// An object that git already has.
    Put(TreeEntry),
    Remove {
        path: String,
    },
}

impl TreeEdit {
    pub fn path(&self) -> &str {
        match self {
            Self::Write { path, .. } | Self::Remove { path } => path,
            Self::Put(entry) => &entry.path,
        }
    }

    fn content(&self) -> Option<&[u8]> {
        match self {
            Self::Write { content, .. } => Some(content),
            _ => None,
        }
    }
}

/// One folder's entries. Names stay bytes, so that those which are not UTF-8 survive a rewrite.
type Folder = BTreeMap<Vec<u8>, (Mode, Oid)>;

impl Repo {
    pub fn empty_tree(&self) -> Result<Oid> {
        self.make_tree(&Folder::new())
    }

    /// A tree or a commit's tree, with the edits made in order. Only the folders that they touch
    /// are read.
    pub fn write_tree(&self, tree: &Oid, edits: &[TreeEdit]) -> Result<Oid> {
        let mut folders = self.folders_above(tree, edits)?;
        let contents = edits.iter().filter_map(TreeEdit::content).collect_vec();
        let mut blobs = self.write_blobs(&contents)?.into_iter();
        for edit in edits {
            let (above, name) = split(edit.path());
            let folder = folders.entry(above).or_default();
            let before = folder.remove(name.as_bytes()).map(|(mode, _)| mode);
            let after = match edit {
                TreeEdit::Write { .. } => (
                    before.filter(|mode| mode.is_file()).unwrap_or(Mode::File),
                    blobs.next().context("git wrote too few blobs")?,
                ),
                TreeEdit::Put(entry) => (entry.mode, entry.id.clone()),
                TreeEdit::Remove { .. } => continue,
            };
            folder.insert(name.into(), after);
        }

        let by_depth = folders.keys().copied().filter(|path| !path.is_empty());
        let by_depth = by_depth.into_group_map_by(|path| path.matches('/').count());
        for (_, paths) in by_depth.into_iter().sorted().rev() {
            let (empty, full): (Vec<_>, Vec<_>) =
                paths.into_iter().partition(|path| folders[path].is_empty());
            let ids = self.make_trees(full.iter().map(|path| &folders[path]))?;
            for ((above, name), id) in full.into_iter().map(split).zip(ids) {
                let folder = folders.entry(above).or_default();
                folder.insert(name.into(), (Mode::Folder, id));
            }
            for (above, name) in empty.into_iter().map(split) {
                let folder = folders.entry(above).or_default();
                // A file may have taken the folder's place.
                if let Some((Mode::Folder, _)) = folder.get(name.as_bytes()) {
                    folder.remove(name.as_bytes());
                }
            }
        }
        self.make_tree(&folders[""])
    }

    /// The root, and every other folder that holds an edit, as `tree` has them.
    fn folders_above<'a>(
        &self,
        tree: &Oid,
        edits: &'a [TreeEdit],
    ) -> Result<BTreeMap<&'a str, Folder>> {
        let above = |path: &'a str| path.match_indices('/').map(move |(at, _)| &path[..at]);
        let edited: HashSet<&str> = edits.iter().map(TreeEdit::path).collect();
        let mut paths = vec![""];
        for path in edited.iter().copied().flat_map(above).unique() {
            let (_, name) = split(path);
            ensure!(
                !matches!(name, "" | "." | ".." | ".git"),
                "`{name}` cannot be a folder in a tree"
            );
            paths.push(path);
        }
        let stored = self.read_all("tree", paths.iter().map(|path| format!("{tree}:{path}")))?;
        ensure!(stored[0].is_some(), "git has no tree {tree}");
        let read = |(path, stored): (&'a str, Option<Vec<u8>>)| {
            let is_replaced = above(path).chain([path]).any(|it| edited.contains(it));
            let stored = stored.filter(|_| !is_replaced).unwrap_or_default();
            let folder = parse(&stored, tree.as_str().len() / 2);
            Ok((path, folder.context("git printed a malformed tree")?))
        };
        paths.into_iter().zip(stored).map(read).collect()
    }

    fn make_tree(&self, folder: &Folder) -> Result<Oid> {
        let id = self.make_trees([folder])?.pop();
        id.context("git wrote no tree")
    }

    fn make_trees<'a>(&self, folders: impl IntoIterator<Item = &'a Folder>) -> Result<Vec<Oid>> {
        let mut input = Vec::new();
        for folder in folders {
            for (name, (mode, id)) in folder {
                input.extend(format!("{} {id}\t", mode.listing()).bytes());
                input.extend(name);
                input.push(0);
            }
            input.push(0);
        }
        // `--missing` keeps a partial clone from fetching every sibling.
        let make = self.git(["mktree", "-z", "--batch", "--missing"]);
        make.stdin(input).text()?.lines().map(str::parse).collect()
    }
}

/// A path's folder and its name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Reads a tree as git stores it: for each entry, `MODE NAME`, a zero, and the id in bytes.
fn parse(mut stored: &[u8], id_bytes: usize) -> Option<Folder> {
    let mut folder = Folder::new();
    while !stored.is_empty() {
        let (about, rest) = stored.split_once_str("\0")?;
        let (mode, name) = about.split_once_str(" ")?;
        let (id, rest) = rest.split_at_checked(id_bytes)?;
        let id = hex::encode(id).try_into().ok()?;
        folder.insert(name.to_vec(), (Mode::parse(mode.to_str().ok()?), id));
        stored = rest;
    }
    Some(folder)
}
