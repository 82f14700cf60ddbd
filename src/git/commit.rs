//! Makes commits and reads history.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Oid, Repo};
use crate::policy::Identity;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    /// Empty for a root, and at the edge of a shallow clone.
    pub parents: Vec<Oid>,
    pub author: Identity,
    pub committer: Identity,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Merge {
    Clean { tree: Oid },
    Conflict { paths: Vec<String> },
}

impl Repo {
    /// A commit written and committed by `who`, whatever git's settings and variables say.
    pub fn commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        who: &Identity,
    ) -> Result<Oid> {
        self.signed_commit(tree, parents, message, who, None)
    }

    /// As [`Self::commit`], signed with an SSH key if there is one.
    pub fn signed_commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        who: &Identity,
        key: Option<&Path>,
    ) -> Result<Oid> {
        let signing = key.map_or("--no-gpg-sign".to_owned(), |key| {
            format!("-S{}", key.display())
        });
        self.with_setting("gpg.format", "ssh")
            .git(["commit-tree", &signing, tree.as_str()])
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .env("GIT_AUTHOR_NAME", &who.name)
            .env("GIT_AUTHOR_EMAIL", &who.email)
            .env("GIT_COMMITTER_NAME", &who.name)
            .env("GIT_COMMITTER_EMAIL", &who.email)
            .stdin(format!("{}\n", message.replace('\0', "").trim_end()))
            .text()?
            .try_into()
    }

    /// The person at the keyboard, as git would name them in a commit.
    pub fn user(&self) -> Result<Identity> {
        let hint =
            "git does not know who you are: set `git config user.name` and `git config user.email`";
        let ident = self
            .git(["var", "GIT_COMMITTER_IDENT"])
            .text()
            .ok()
            .context(hint)?;
        let (name, rest) = ident.split_once(" <").context(hint)?;
        let (email, _) = rest.split_once('>').context(hint)?;
        Ok(Identity {
            name: name.to_owned(),
            email: email.to_owned(),
        })
    }

    pub fn show(&self, commit: &Oid) -> Result<Commit> {
        self.log(&["-1", commit.as_str()])?
            .pop()
            .context("git did not show the commit")
    }

    /// The commits that `head` has and `base` lacks, parents before children.
    pub fn history(&self, base: &Oid, head: &Oid) -> Result<Vec<Commit>> {
        self.log(&["--topo-order", "--reverse", &format!("{base}..{head}")])
    }

    /// How many commits `head` has and `base` lacks, counted up to `most`.
    pub fn count_commits(&self, base: &Oid, head: &Oid, most: u64) -> Result<u64> {
        let selection = [format!("--max-count={most}"), format!("{base}..{head}")];
        let count = self.git(["rev-list", "--count"]).args(selection);
        Ok(count.args(["--"]).text()?.parse()?)
    }

    /// The commits that `git rev-list` selects with these arguments.
    pub fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let format = "--format=%H%x00%P%x00%an%x00%ae%x00%cn%x00%ce%x00%B%x00";
        let output = self
            .git(["rev-list", "--no-commit-header", format])
            .args(selection)
            .args(["--"])
            .text()?;
        let who = |name: &str, email: &str| Identity {
            name: name.to_owned(),
            email: email.to_owned(),
        };
        output
            .split('\0')
            .tuples()
            .map(
                |(id, parents, author, author_email, committer, committer_email, message)| {
                    Ok(Commit {
                        id: id.trim().parse()?,
                        parents: parents.split_whitespace().map(str::parse).try_collect()?,
                        author: who(author, author_email),
                        committer: who(committer, committer_email),
                        message: message.trim_end().to_owned(),
                    })
                },
            )
            .collect()
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let base = self
            .git(["merge-base", one.as_str(), other.as_str()])
            .optional_text()?;
        base.map(Oid::try_from).transpose()
    }

    pub fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool> {
        let question = [
            "merge-base",
            "--is-ancestor",
            ancestor.as_str(),
            descendant.as_str(),
        ];
        Ok(self.git(question).optional_text()?.is_some())
    }

    /// The result of merging two commits, worked out in git's object store alone.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let mut merge = self
            .git(["merge-tree", "--write-tree", "--name-only", "--no-messages"])
            .args([ours.as_str(), theirs.as_str()]);
        let output = merge.output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let mut lines = text.lines();
        match (output.status.code(), lines.next()) {
            (Some(0), Some(tree)) => Ok(Merge::Clean {
                tree: tree.parse()?,
            }),
            (Some(1), Some(_)) => Ok(Merge::Conflict {
                paths: lines.map(str::to_owned).collect(),
            }),
            _ => Err(merge.failure(&output)),
        }
    }
}
