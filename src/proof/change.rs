//! What is claimed of a commit, and what it changes.

use std::collections::HashMap;
use std::iter::zip;

use anyhow::{Context, Result};

use super::size;
use crate::git::{FileDiff, Oid, Repo, TreeEntry};
use crate::policy::{Config, Scope, TestCommand, Ticket};
use crate::syntax::Source;

#[derive(Debug, Clone)]
pub struct Claim {
    pub base: Oid,
    pub head: Oid,
    pub ticket: Option<Ticket>,
    /// The scope of an autofix, whose base is the red commit.
    pub scope: Option<Scope>,
    /// The names of each criterion's tests. Without it, they are read from the description.
    pub map: Option<Vec<Vec<String>>>,
    pub description: Option<String>,
    pub command: TestCommand,
}

impl Claim {
    /// The paths that the branch may touch, if it is limited.
    pub fn allowed(&self) -> Option<&Scope> {
        self.scope
            .as_ref()
            .or(self.ticket.as_ref().map(|ticket| &ticket.scope))
    }
}

pub struct Change<'a> {
    pub repo: &'a Repo,
    pub config: &'a Config,
    /// Its base is the merge base, so that what base has gained since is not held against it.
    pub claim: Claim,
    pub files: Vec<FileDiff>,
    before: HashMap<String, Vec<u8>>,
    after: HashMap<String, Vec<u8>>,
}

impl<'a> Change<'a> {
    pub fn read(repo: &'a Repo, config: &'a Config, claim: &Claim) -> Result<Self> {
        let base = repo
            .deepened_merge_base(&claim.base, &claim.head)?
            .with_context(|| {
                format!(
                    "{} and its base {} share no history: name the right base with --base",
                    claim.head.short(),
                    claim.base.short()
                )
            })?;
        size::admit(repo, &base, &claim.head)?;
        let files = repo.diff(&base, &claim.head)?;
        Ok(Self {
            repo,
            config,
            before: contents(repo, files.iter().flat_map(|file| &file.old))?,
            after: contents(repo, files.iter().flat_map(|file| &file.new))?,
            claim: Claim {
                base,
                ..claim.clone()
            },
            files,
        })
    }

    /// A changed file on base, by its old path. None for one that is unchanged or new, or a link.
    pub fn before(&self, path: &str) -> Option<&[u8]> {
        self.before.get(path).map(Vec::as_slice)
    }

    /// What a changed file held on base, wherever it stood.
    pub fn original(&self, file: &FileDiff) -> Option<&[u8]> {
        self.before(&file.old.as_ref()?.path)
    }

    /// The old and new paths of the changed files.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(FileDiff::paths)
    }

    /// Files of a commit with their contents. One that is missing is empty.
    pub fn files_of(&self, commit: &Oid, paths: Vec<String>) -> Result<Vec<(String, Vec<u8>)>> {
        let names = paths.iter().map(|path| format!("{commit}:{path}"));
        let blobs = self.repo.read_objects(names)?.into_iter();
        Ok(zip(paths, blobs.map(Option::unwrap_or_default)).collect())
    }

    /// A changed file on the branch, by its new path.
    pub fn after(&self, path: &str) -> Option<&[u8]> {
        self.after.get(path).map(Vec::as_slice)
    }
}

fn contents<'a>(
    repo: &Repo,
    entries: impl Iterator<Item = &'a TreeEntry>,
) -> Result<HashMap<String, Vec<u8>>> {
    let files: Vec<_> = entries.filter(|entry| entry.mode.is_file()).collect();
    let blobs = repo.read_objects(files.iter().map(|entry| &entry.id))?;
    let pair = |(entry, blob): (&TreeEntry, Option<_>)| Some((entry.path.clone(), blob?));
    Ok(files.into_iter().zip(blobs).filter_map(pair).collect())
}

/// Whether one side of a changed file has a symbol of this name.
pub fn defines(path: &str, side: Option<&[u8]>, name: &str) -> bool {
    let source = side.and_then(|bytes| Source::parse(path, bytes));
    source.is_some_and(|source| source.symbols().iter().any(|it| it.name == name))
}
