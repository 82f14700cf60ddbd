//! Makes a new repository, for the demo.

use std::path::Path;

use anyhow::Result;

use super::command::Git;
use super::{Oid, Repo};

impl Repo {
    pub fn create(folder: &Path) -> Result<Self> {
        Git::new(folder, &[])
            .args(["init", "--quiet", "--initial-branch=main"])
            .bytes()?;
        Self::discover(folder)
    }

    /// Puts `branch` at `commit` and checks it out.
    pub fn check_out(&self, branch: &str, commit: &Oid) -> Result<()> {
        self.git(["checkout", "--quiet", "-B", branch, commit.as_str()])
            .bytes()
            .map(drop)
    }
}
