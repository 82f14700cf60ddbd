//! Decides whether the model may write to a path. No prompt has a say in it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use parking_lot::Mutex;

use crate::git::{Mode, Oid, Repo, TreeEntry};
use crate::policy::{RepoPath, Scope};

/// A write that the rules forbid. It ends the run.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct OutOfScope {
    pub path: String,
    pub message: String,
}

pub struct Guard<'a> {
    pub repo: &'a Repo,
    pub tree: &'a Oid,
    pub scope: &'a Scope,
    pub protected: Scope,
    /// The folders of `tree` that have been listed.
    pub folders: Mutex<HashMap<String, Vec<TreeEntry>>>,
}

impl Guard<'_> {
    pub fn allows(&self, path: &str) -> bool {
        self.scope.contains(path) && !self.protected.contains(path)
    }

    /// The path as one that may be written, or an [`OutOfScope`] error.
    pub fn admit(&self, wanted: &str) -> Result<RepoPath> {
        let refuse = |why: &str| OutOfScope {
            path: wanted.to_owned(),
            message: format!(
                "The model tried to write `{wanted}`, {why}. The scope is: {}.",
                self.scope
            ),
        };
        let path = RepoPath::new(wanted)
            .map_err(|_| refuse("which is not a plain path inside the project"))?;
        if self.protected.contains(&path) {
            return Err(refuse("which is protected by the policy").into());
        }
        if !self.scope.contains(&path) {
            return Err(refuse("which is outside the scope").into());
        }
        match self.obstacle(&path)? {
            Some(why) => Err(refuse(&why).into()),
            None => Ok(path),
        }
    }

    /// What stands in the tree that would make a write to `path` land somewhere else.
    fn obstacle(&self, path: &str) -> Result<Option<String>> {
        let (mut folder, mut folders) = ("", self.folders.lock());
        for end in path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([path.len()])
        {
            let part = &path[..end];
            let entries = match folders.entry(folder.to_owned()) {
                Entry::Occupied(listed) => listed.into_mut(),
                Entry::Vacant(new) => new.insert(self.repo.list_folder(self.tree, folder)?),
            };
            let Some(entry) = entries.iter().find(|entry| entry.path == part) else {
                let twin = entries
                    .iter()
                    .find(|entry| entry.path.to_lowercase() == part.to_lowercase());
                return Ok(twin.map(|twin| {
                    format!("which differs from `{}` only in letter case", twin.path)
                }));
            };
            let kind = match entry.mode {
                Mode::Symlink => "a symbolic link",
                Mode::Submodule => "a submodule",
                Mode::Folder if part == path => "a folder",
                Mode::File | Mode::Executable if part != path => "a file",
                _ => {
                    folder = part;
                    continue;
                }
            };
            return Ok(Some(format!("but `{part}` is {kind}")));
        }
        Ok(None)
    }
}
