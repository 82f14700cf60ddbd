//! Plumbing for a branch that is written often and never checked out, in as few calls as possible.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use itertools::Itertools;

use super::{Oid, Repo};
use crate::policy::Identity;

/// One commit for [`Repo::import`].
pub struct Import<'a> {
    pub parent: Option<&'a Oid>,
    /// Whether the tree starts empty, and not as the parent's.
    pub replace: bool,
    /// Paths, which must need no quoting, with their new content.
    pub files: Vec<(String, Vec<u8>)>,
    pub message: String,
    pub author: Identity,
}

impl Repo {
    /// Writes the blobs, trees and commit in one call. No ref moves.
    pub fn import(&self, commit: &Import) -> Result<Oid> {
        // The stream has to name a ref. The closing `reset` keeps git from creating it.
        const DRAFT: &str = "refs/deputy/draft";
        let Import {
            author, message, ..
        } = commit;
        let mut stream = Vec::new();
        writeln!(stream, "commit {DRAFT}\nmark :1")?;
        writeln!(
            stream,
            "committer {author} {} +0000",
            jiff::Timestamp::now().as_second()
        )?;
        writeln!(stream, "data {}\n{message}", message.len())?;
        if let Some(parent) = commit.parent {
            writeln!(stream, "from {parent}")?;
        }
        if commit.replace {
            writeln!(stream, "deleteall")?;
        }
        for (path, content) in &commit.files {
            writeln!(stream, "M 100644 inline {path}\ndata {}", content.len())?;
            stream.extend(content);
        }
        writeln!(stream, "\n\nget-mark :1\nreset {DRAFT}\n")?;
        self.fast_import(stream)?.try_into()
    }

    /// Where the refs with these full names are. Missing ones are left out.
    pub fn ref_heads(&self, names: &[&str]) -> Result<HashMap<String, Oid>> {
        let listing = self
            .git(["for-each-ref", "--format=%(refname) %(objectname)"])
            .args(names)
            .text()?;
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        refs.map(|(name, id)| Ok((name.to_owned(), id.parse()?)))
            .collect()
    }

    /// Moves each ref from its first commit to its second, all or none. `None` is a missing ref.
    pub fn move_refs(&self, moves: &[(&str, Option<&Oid>, Option<&Oid>)]) -> Result<()> {
        let commands = moves.iter().map(|(name, from, to)| match (from, to) {
            (Some(from), Some(to)) => format!("update {name} {to} {from}\n"),
            (None, Some(to)) => format!("create {name} {to}\n"),
            (Some(from), None) => format!("delete {name} {from}\n"),
            (None, None) => format!("verify {name}\n"),
        });
        self.git(["update-ref", "--stdin"])
            .stdin(commands.format("").to_string())
            .bytes()
            .map(drop)
    }

    /// The message bodies of the commits that `head` has and all of `without` lack, newest first.
    /// Commits in `without` need not be in this repository.
    pub fn bodies(&self, head: &Oid, without: &[&Oid]) -> Result<String> {
        self.git([
            "rev-list",
            "--ignore-missing",
            "--no-commit-header",
            "--format=%b",
            head.as_str(),
        ])
        .args(without.iter().map(|commit| format!("^{commit}")))
        .args(["--"])
        .text()
    }
}
