//! Reads trees and blobs, and writes new trees from edits.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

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
            "040000" => Self::Folder,
            _ => Self::File,
        }
    }

    fn listing(self) -> &'static str {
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
}

/// One folder's entries. Names stay bytes, so that those which are not UTF-8 survive a rewrite.
type Listing = BTreeMap<Vec<u8>, (Mode, Oid)>;

/// Wherever these take a `tree`, a commit does as well.
impl Repo {
    pub fn tree_of(&self, tree: &Oid) -> Result<Oid> {
        self.git(["rev-parse", &format!("{tree}^{{tree}}")])
            .text()?
            .try_into()
    }

    pub fn empty_tree(&self) -> Result<Oid> {
        self.make_tree(&Listing::new())
    }

    /// Every file, link and submodule in the tree.
    pub fn list(&self, tree: &Oid) -> Result<Vec<TreeEntry>> {
        self.entries(&["-r", tree.as_str()])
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

    /// The content of a file, or the target of a link.
    pub fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self
            .read_objects([format!("{tree}:{path}")])?
            .pop()
            .flatten())
    }

    pub fn read_blob(&self, id: &Oid) -> Result<Vec<u8>> {
        self.git(["cat-file", "blob", id.as_str()]).bytes()
    }

    /// Many blobs in one call, each named by its id or as `TREE:PATH`.
    pub fn read_objects(
        &self,
        names: impl IntoIterator<Item = impl std::fmt::Display>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        let request: String = names.iter().map(|name| format!("{name}\0")).collect();
        let answer = self
            .git(["cat-file", "--batch", "-z"])
            .stdin(request)
            .bytes()?;
        let mut rest = &answer[..];
        let mut blobs = Vec::new();
        for name in names {
            if let Some(after) = rest.strip_prefix(format!("{name} missing\n").as_bytes()) {
                blobs.push(None);
                rest = after;
                continue;
            }
            let (header, body) = rest
                .split_once_str("\n")
                .context("git cat-file stopped early")?;
            let fields: Vec<&str> = header.to_str()?.split(' ').collect();
            let [_, kind, size] = fields[..] else {
                blobs.push(None);
                rest = body;
                continue;
            };
            let (content, after) = body
                .split_at_checked(size.parse()?)
                .context("git cat-file stopped early")?;
            blobs.push((kind == "blob").then(|| content.to_vec()));
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(blobs)
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<Oid> {
        self.git(["hash-object", "-w", "--stdin", "--no-filters"])
            .stdin(content)
            .text()?
            .try_into()
    }

    /// `tree` with the edits made in order. Only the folders that they touch are read.
    pub fn write_tree(&self, tree: &Oid, edits: &[TreeEdit]) -> Result<Oid> {
        let edits = edits.iter().map(|edit| (edit.path(), edit)).collect();
        self.make_tree(&self.edit_folder(Some(tree), edits)?)
    }

    fn edit_folder(&self, folder: Option<&Oid>, edits: Vec<(&str, &TreeEdit)>) -> Result<Listing> {
        let mut listing = match folder {
            Some(id) => self.listing(&[id.as_str()])?,
            None => Listing::new(),
        };
        let mut deeper: BTreeMap<&str, Vec<(&str, &TreeEdit)>> = BTreeMap::new();
        for (path, edit) in edits {
            if let Some((name, rest)) = path.split_once('/') {
                deeper.entry(name).or_default().push((rest, edit));
                continue;
            }
            let before = listing.remove(path.as_bytes()).map(|(mode, _)| mode);
            let after = match edit {
                TreeEdit::Write { content, .. } => (
                    before.filter(|mode| mode.is_file()).unwrap_or(Mode::File),
                    self.write_blob(content)?,
                ),
                TreeEdit::Put(entry) => (entry.mode, entry.id.clone()),
                TreeEdit::Remove { .. } => continue,
            };
            listing.insert(path.into(), after);
        }
        for (name, edits) in deeper {
            ensure!(
                !matches!(name, "" | "." | ".." | ".git"),
                "`{name}` cannot be a folder in a tree"
            );
            let inner = listing
                .get(name.as_bytes())
                .filter(|(mode, _)| *mode == Mode::Folder);
            let was_folder = inner.is_some();
            let inner = self.edit_folder(inner.map(|(_, id)| id), edits)?;
            if !inner.is_empty() {
                listing.insert(name.into(), (Mode::Folder, self.make_tree(&inner)?));
            } else if was_folder {
                listing.remove(name.as_bytes());
            }
        }
        Ok(listing)
    }

    fn make_tree(&self, listing: &Listing) -> Result<Oid> {
        let mut input = Vec::new();
        for (name, (mode, id)) in listing {
            input.extend(format!("{} {id}\t", mode.listing()).bytes());
            input.extend(name);
            input.push(0);
        }
        // `--missing` keeps a partial clone from fetching every sibling.
        self.git(["mktree", "-z", "--missing"])
            .stdin(input)
            .text()?
            .try_into()
    }

    fn entries(&self, args: &[&str]) -> Result<Vec<TreeEntry>> {
        let entry = |(path, (mode, id)): (Vec<u8>, _)| TreeEntry {
            path: path.to_str_lossy().into_owned(),
            mode,
            id,
        };
        Ok(self.listing(args)?.into_iter().map(entry).collect())
    }

    fn listing(&self, args: &[&str]) -> Result<Listing> {
        let output = self.git(["ls-tree", "-z"]).args(args).bytes()?;
        let records = output
            .split_str("\0")
            .filter_map(|record| record.split_once_str("\t"));
        records
            .map(|(about, path)| {
                let about = about.to_str()?;
                let id = about.rsplit(' ').next().unwrap_or_default().parse()?;
                Ok((path.to_vec(), (Mode::parse(&about[..6]), id)))
            })
            .collect()
    }
}
