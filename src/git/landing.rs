//! What a human's merge needs: a commit in their name, and their branch moved on to it.

use anyhow::{Context, Result, bail, ensure};

use super::{Oid, Repo};

impl Repo {
    /// A commit by the person at the keyboard, signed if their settings ask for that.
    pub fn commit_as_user(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let signs = self
            .git(["config", "--type=bool", "--get", "commit.gpgSign"])
            .optional_text()?;
        self.git([
            "commit-tree",
            if signs.as_deref() == Some("true") {
                "-S"
            } else {
                "--no-gpg-sign"
            },
            tree.as_str(),
        ])
        .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
        .stdin(format!("{}\n", message.trim_end()))
        .text()?
        .try_into()
    }

    /// Moves a branch from `old` to its descendant `new`. Where it is checked out here, the files
    /// follow; work that is not committed stays, and if it is in the way nothing moves.
    pub fn advance_branch(&self, name: &str, old: &Oid, new: &Oid) -> Result<()> {
        let (full_name, now) = (format!("refs/heads/{name}"), self.branch(name)?);
        let moved =
            || format!("{name} moved while the merge was being tested: run the merge again");
        ensure!(now.as_ref().is_none_or(|now| now == old), moved());
        if self.current_branch()?.as_deref() == Some(name) {
            let forward = [
                "merge",
                "--quiet",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                new.as_str(),
            ];
            return self
                .git(forward)
                .bytes()
                .map(drop)
                .context("nothing was merged");
        }
        let elsewhere = self
            .git(["for-each-ref", "--format=%(worktreepath)", &full_name])
            .text()?;
        if !elsewhere.trim().is_empty() {
            bail!(
                "{name} is checked out in {}: run the merge there",
                elsewhere.trim()
            );
        }
        ensure!(self.swap_ref(&full_name, new, now.as_ref())?, moved());
        Ok(())
    }
}
