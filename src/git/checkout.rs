//! How the user's checkout differs from a tree, and what it takes to show that tree in its place.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;
use itertools::Itertools;

use super::command::Git;
use super::{Mode, Oid, Repo};

/// What `git status` sees. Paths are from the root, and a folder that is ignored whole is one entry.
#[derive(Debug, Default)]
pub struct Status {
    /// Tracked files that are not as the index has them, or not as HEAD has them.
    pub changed: BTreeSet<PathBuf>,
    pub untracked: BTreeSet<PathBuf>,
    pub ignored: BTreeSet<PathBuf>,
}

/// The files of a tree, whatever bytes their names hold.
pub struct Listing {
    /// Sorted by path, as in the index.
    entries: Vec<(OsString, Mode, String)>,
    /// Where the index differs from the tree, or where git was told not to look at the file.
    pub unsure: BTreeSet<PathBuf>,
}

impl Listing {
    /// A file's mode and object id.
    pub fn get(&self, path: &Path) -> Option<(Mode, &str)> {
        let (found, mode, id) = self.at_or_after(path.as_os_str())?;
        (found == path.as_os_str()).then_some((*mode, id))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, Mode, &str)> {
        self.entries
            .iter()
            .map(|(path, mode, id)| (Path::new(path), *mode, id.as_str()))
    }

    pub fn has_folder(&self, folder: &Path) -> bool {
        let start = folder.join("").into_os_string();
        let next = self.at_or_after(&start);
        next.is_some_and(|(path, ..)| path.as_bytes().starts_with(start.as_bytes()))
    }

    fn at_or_after(&self, start: &OsStr) -> Option<&(OsString, Mode, String)> {
        let before = self.entries.partition_point(|(path, ..)| **path < *start);
        self.entries.get(before)
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes.strip_suffix(b"/").unwrap_or(bytes)).into()
}

impl Repo {
    pub fn status(&self) -> Result<Status> {
        let listed = self
            .git([
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "--ignore-submodules=all",
            ])
            .args(["--untracked-files=all", "--ignored=matching"])
            .bytes()?;
        let mut status = Status::default();
        for (code, name) in listed
            .split_str("\0")
            .filter_map(|line| line.split_at_checked(3))
        {
            match code {
                b"?? " => status.untracked.insert(path(name)),
                b"!! " => status.ignored.insert(path(name)),
                _ => status.changed.insert(path(name)),
            };
        }
        Ok(status)
    }

    /// Starts from the index and applies the difference, which skips the folders that are alike.
    pub fn list_against_index(&self, tree: &Oid) -> Result<Listing> {
        let mut entries: Vec<(OsString, Mode, String)> = Vec::new();
        let mut unsure = BTreeSet::new();
        let difference = self
            .git([
                "diff-index",
                "--cached",
                "--raw",
                "-z",
                "--no-renames",
                "--no-abbrev",
            ])
            .args(["--ignore-submodules=none", tree.as_str(), "--"])
            .bytes()?;
        for (about, name) in difference.split_str("\0").tuples() {
            let fields = about
                .to_str()?
                .trim_start_matches(':')
                .split(' ')
                .next_tuple();
            let (mode, _, id) = fields.context("git diff-index printed a line of unknown form")?;
            if mode != "000000" {
                entries.push((path(name).into(), Mode::parse(mode), id.to_owned()));
            }
            unsure.insert(path(name));
        }
        let differing: HashSet<&[u8]> = difference.split_str("\0").skip(1).step_by(2).collect();
        self.git(["ls-files", "-z", "--stage", "-v"])
            .records(|line| {
                const MALFORMED: &str = "git ls-files printed a line of unknown form";
                let (about, name) = line.split_once_str("\t").context(MALFORMED)?;
                let (tag, mode, id) = about.to_str()?.split(' ').next_tuple().context(MALFORMED)?;
                // Any other tag means sparse, assumed unchanged or unmerged.
                if tag != "H" {
                    unsure.insert(path(name));
                }
                if !differing.contains(name) {
                    entries.push((path(name).into(), Mode::parse(mode), id.to_owned()));
                }
                Ok(())
            })?;
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(Listing { entries, unsure })
    }

    /// This repository's object store, and those that it borrows from.
    pub fn object_stores(&self) -> Vec<PathBuf> {
        let own = self.common_dir.join("objects");
        let borrowed = fs::read_to_string(own.join("info/alternates")).unwrap_or_default();
        let stores = [own.clone()]
            .into_iter()
            .chain(borrowed.lines().map(|line| own.join(line)));
        stores
            .filter_map(|store| store.canonicalize().ok())
            .collect()
    }

    /// Makes `folder` the `.git` of a clean checkout of `tree`. It has the branches and tags and
    /// reads objects from `stores`; it has no remote, hook, stash or setting of the user's.
    pub fn write_stand_in(&self, tree: &Oid, folder: &Path, stores: &[PathBuf]) -> Result<()> {
        fs::create_dir_all(folder.join("objects/info"))?;
        fs::create_dir_all(folder.join("refs"))?;
        let alternates: String = stores
            .iter()
            .map(|store| format!("{}\n", store.display()))
            .join("");
        let sha256 = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n";
        fs::write(
            folder.join("config"),
            if tree.as_str().len() == 64 {
                sha256
            } else {
                ""
            },
        )?;
        for name in ["shallow", "info/exclude"] {
            if let Ok(content) = fs::read(self.common_dir.join(name)) {
                fs::create_dir_all(folder.join("info"))?;
                fs::write(folder.join(name), content)?;
            }
        }
        self.with_index(folder, ["read-tree", tree.as_str()])
            .bytes()?;

        let commit = self.commit_for(tree, &folder.join("objects"))?;
        let refs = self
            .git(["for-each-ref", "--format=%(HEAD)%(objectname) %(refname)"])
            .args(["refs/heads", "refs/tags", "refs/remotes"])
            .text()?;
        let current = format!("*{commit} ");
        let branch = refs.lines().find_map(|line| line.strip_prefix(&current));
        let head = branch.map_or(commit, |branch| format!("ref: {branch}"));
        fs::write(folder.join("HEAD"), head + "\n")?;
        fs::write(
            folder.join("packed-refs"),
            refs.lines()
                .map(|line| format!("{}\n", &line[1..]))
                .join(""),
        )?;
        Ok(fs::write(
            folder.join("objects/info/alternates"),
            alternates,
        )?)
    }

    /// Writes files of a stand-in's tree into `into` as a checkout would, filters and all.
    pub fn write_files(&self, stand_in: &Path, paths: &[&Path], into: &Path) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let names = bstr::join("\0", paths.iter().map(|path| path.as_os_str().as_bytes()));
        // With `into` as the work tree, attributes come from the tree and not from the user's files.
        self.with_index(stand_in, ["checkout-index", "--force", "-z", "--stdin"])
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", into)
            .stdin(names)
            .bytes()
            .map(drop)
    }

    fn with_index<const N: usize>(&self, stand_in: &Path, args: [&str; N]) -> Git {
        let whole = [
            "core.sparseCheckout",
            "index.sparse",
            "core.splitIndex",
            "submodule.recurse",
        ];
        let off = whole.map(|key| (key.to_owned(), "false".to_owned()));
        Git::new(&self.root, &[&self.settings[..], &off].concat())
            .args(args)
            .env("GIT_INDEX_FILE", stand_in.join("index"))
    }

    /// `tree` itself if it is a commit. A bare tree gets a commit on top of HEAD, kept in `objects`.
    fn commit_for(&self, tree: &Oid, objects: &Path) -> Result<String> {
        if let Some(commit) = self.try_resolve(tree.as_str())? {
            return Ok(commit.to_string());
        }
        let parent = self.try_resolve("HEAD")?;
        let own = self.common_dir.join("objects");
        let own = own
            .to_str()
            .ok_or_else(|| anyhow!("{} is not UTF-8", own.display()))?;
        let mut git = self
            .git(["commit-tree", "--no-gpg-sign", "-m", "Trial", tree.as_str()])
            .args(parent.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .env("GIT_OBJECT_DIRECTORY", objects)
            // Quoted, because a colon would split the path.
            .env(
                "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                serde_json::to_string(own)?,
            );
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(&format!("GIT_{role}_NAME"), "trial")
                .env(&format!("GIT_{role}_EMAIL"), "trial@localhost");
        }
        git.text()
    }
}
