//! The one place that runs git. Commits are made with plumbing, so the user's files, index, HEAD
//! and stash are never touched.

mod checkout;
mod command;
mod commit;
mod create;
mod diff;
mod grep;
mod journal;
mod landing;
mod lock;
mod objects;
mod oid;
mod refs;
mod remote;
mod rewrite;
mod tree;
mod uncommitted;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use checkout::{Listing, Status};
pub use commit::{Commit, Merge};
pub use diff::{FileDiff, Hunk};
pub use grep::Match;
pub use journal::Import;
pub use oid::Oid;
pub use remote::Push;
pub use rewrite::TreeEdit;
pub use tree::{Mode, TreeEntry};

#[derive(Clone)]
pub struct Repo {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    prefix: String,
    /// Settings for every call, which may hold a token.
    settings: Vec<(String, String)>,
}

impl Repo {
    /// The repository that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let answer = command::Git::new(folder, &[])
            .args([
                "rev-parse",
                "--path-format=absolute",
                "--show-toplevel",
                "--git-dir",
            ])
            .args(["--git-common-dir", "--show-prefix"])
            .text()
            .context("deputy works inside a git checkout: change to one, or run `git init`")?;
        let mut lines = answer.lines();
        let mut next = || lines.next().unwrap_or_default();
        Ok(Self {
            root: next().into(),
            git_dir: next().into(),
            common_dir: next().into(),
            prefix: next().trim_end_matches('/').to_owned(),
            settings: Vec::new(),
        })
    }

    /// The top of the checkout.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// This work tree's own git folder, with its index and HEAD.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// The git folder that all work trees share, with the objects and branches.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The folder that the user is in, from the root. Empty at the root.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// A value from the user's git configuration.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git(["config", "--get", key]).optional_text()
    }

    fn git<S: AsRef<std::ffi::OsStr>>(&self, args: impl IntoIterator<Item = S>) -> command::Git {
        command::Git::new(&self.root, &self.settings).args(args)
    }
}

impl std::fmt::Debug for Repo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Repo").field(&self.root).finish()
    }
}
