//! What a human's merge needs: a commit in their name, and their branch moved on to it.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Oid, Repo};
use crate::disk;

/// What a file can take on disk beyond its content.
const BLOCK: u64 = 4096;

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
        let _turn = self.lock("branches")?;
        let (full_name, now) = (format!("refs/heads/{name}"), self.branch(name)?);
        let moved =
            || format!("{name} moved while the merge was being tested: run the merge again");
        ensure!(now.as_ref().is_none_or(|now| now == old), moved());
        if self.current_branch()?.as_deref() == Some(name) {
            return self.fast_forward(old, new);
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

    fn fast_forward(&self, old: &Oid, new: &Oid) -> Result<()> {
        // On a disk that fills up, git stops with some files written and others cut short.
        disk::ensure_room(&self.root, self.room_for_checkout(old, new)?)
            .context("nothing was merged")?;
        let before = self.status()?;
        let forward = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            new.as_str(),
        ];
        let Err(failure) = self.git(forward).bytes() else {
            return Ok(());
        };
        let disturbed = || -> Result<Vec<_>> {
            let now = self.status()?;
            let changed = now.changed.difference(&before.changed);
            Ok(changed
                .chain(now.untracked.difference(&before.untracked))
                .cloned()
                .collect())
        };
        if !disturbed()?.is_empty() {
            // Git moves the branch last, and keeps the new files if that fails. This refuses to
            // overwrite anything else, and what it leaves is named below.
            drop(
                self.git(["read-tree", "-m", "-u", new.as_str(), old.as_str()])
                    .bytes(),
            );
        }
        Err(match &disturbed()?[..] {
            [] => failure.context("nothing was merged"),
            paths => failure.context(format!(
                "the branch has not moved, but git had begun to write {}: restore or remove them, and merge again",
                paths.iter().map(|path| path.display()).format(", ")
            )),
        })
    }

    /// The bytes that git writes to go from one commit to the other: the new files and an index.
    fn room_for_checkout(&self, old: &Oid, new: &Oid) -> Result<u64> {
        let files = self.changed_files(old, new)?;
        let written = files.iter().flat_map(|file| &file.new);
        let content = self.size_of(written.map(|entry| &entry.id))?;
        let index = self.git_dir.join("index").metadata();
        let blocks = (files.len() as u64 + 1) * BLOCK;
        Ok(content + index.map_or(0, |about| about.len()) + blocks)
    }
}
