//! What a tree holds.

use anyhow::{Context, Result};
use bstr::ByteSlice;
use itertools::Itertools;

use super::command::Git;
use super::{Oid, Repo};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Folder,
}

impl Mode {
    pub(super) fn parse(octal: &str) -> Self {
        match octal {
            "100755" => Self::Executable,
            "120000" => Self::Symlink,
            "160000" => Self::Submodule,
            "040000" | "40000" => Self::Folder,
            _ => Self::File,
        }
    }

    pub(super) fn listing(self) -> &'static str {
        match self {
            Self::File => "100644 blob",
            Self::Executable => "100755 blob",
            Self::Symlink => "120000 blob",
            Self::Submodule => "160000 commit",
            Self::Folder => "040000 tree",
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TreeEntry {
    pub path: String,
    pub mode: Mode,
    pub id: Oid,
}

/// Wherever these take a `tree`, a commit does as well.
impl Repo {
    pub fn tree_of(&self, tree: &Oid) -> Result<Oid> {
        self.git(["rev-parse", &format!("{tree}^{{tree}}")])
            .text()?
            .try_into()
    }

    /// Every file, link and submodule in the tree.
    pub fn list(&self, tree: &Oid) -> Result<Vec<TreeEntry>> {
        self.entries(&["-r", tree.as_str()])
    }

    /// The paths of [`Self::list`], for less than half the memory.
    pub fn paths(&self, tree: &Oid) -> Result<Vec<String>> {
        names(self.git(["ls-tree", "-z", "-r", "--name-only", tree.as_str()]))
    }

    /// The paths in the checkout's index, which git reads several times as fast as a tree.
    pub fn indexed_paths(&self) -> Result<Vec<String>> {
        names(self.git(["ls-files", "-z"]))
    }

    /// What stands directly in one folder. The root is the empty string.
    pub fn list_folder(&self, tree: &Oid, folder: &str) -> Result<Vec<TreeEntry>> {
        let folder = if folder.is_empty() {
            ".".to_owned()
        } else {
            format!("{folder}/")
        };
        self.entries(&[tree.as_str(), "--", &folder])
    }

    pub fn entry(&self, tree: &Oid, path: &str) -> Result<Option<TreeEntry>> {
        Ok(self
            .entries(&[tree.as_str(), "--", path])?
            .into_iter()
            .find(|entry| entry.path == path))
    }

    fn entries(&self, args: &[&str]) -> Result<Vec<TreeEntry>> {
        let mut entries = Vec::new();
        self.git(["ls-tree", "-z"]).args(args).records(|record| {
            entries.push(parse_entry(record).context("git listed a malformed entry")?);
            Ok(())
        })?;
        Ok(entries)
    }
}

fn names(list: Git) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    list.records(|path| {
        paths.push(path.to_str_lossy().into_owned());
        Ok(())
    })?;
    Ok(paths)
}

fn parse_entry(record: &[u8]) -> Option<TreeEntry> {
    let (about, path) = record.split_once_str("\t")?;
    let (mode, _, id) = about.to_str().ok()?.split(' ').next_tuple()?;
    Some(TreeEntry {
        path: path.to_str_lossy().into_owned(),
        mode: Mode::parse(mode),
        id: id.parse().ok()?,
    })
}
