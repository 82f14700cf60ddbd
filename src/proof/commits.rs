//! What no commit of the branch may do, even if a later one undoes it: history is published too.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use super::{Change, Finding};
use crate::git::{Commit, FileDiff, Mode, Repo, TreeEntry};
use crate::logs::find_secrets;
use crate::policy::{RepoPath, Scope};

pub fn check(change: &Change) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if change.files.is_empty() {
        let message = "The branch changes nothing: its files are those of its base.";
        findings.push(Finding::blocking("no-change", message));
    }
    let commits = change
        .repo
        .history(&change.claim.base, &change.claim.head)?;
    findings.extend(commits.iter().filter_map(secret_in_message));
    // The final diff comes first, so that a finding names a commit only where it has to.
    let protected = change.config.protected();
    let in_diff = in_files(change, &protected, &change.files)?;
    let key = |finding: &Finding| (finding.id, finding.place.clone().map(|place| place.path));
    let mut seen: HashSet<_> = in_diff.iter().map(key).collect();
    findings.extend(in_diff);
    // A lone commit is the diff.
    for commit in commits.iter().filter(|_| commits.len() > 1) {
        let mut found = in_files(change, &protected, &own_changes(change.repo, commit)?)?;
        found.retain(|finding| !seen.contains(&key(finding)));
        seen.extend(found.iter().map(key));
        for mut finding in found {
            let id = commit.id.short();
            finding.message += &format!(" It is in commit {id}, which has to be rewritten.");
            findings.push(finding);
        }
    }
    Ok(findings)
}

fn secret_in_message(commit: &Commit) -> Option<Finding> {
    let message = format!(
        "The message of commit {} holds a secret ({}): rewrite it, and revoke the secret.",
        commit.id.short(),
        find_secrets(&commit.message).first()?.kind
    );
    Some(Finding::blocking("secret", message))
}

fn in_files(change: &Change, protected: &Scope, files: &[FileDiff]) -> Result<Vec<Finding>> {
    let mut found = secrets(change, files)?;
    for file in files {
        found.extend(file.paths().filter_map(|it| place(change, protected, it)));
        found.extend(special_entry(change, protected, file)?);
    }
    Ok(found)
}

/// What a commit itself changes. For a merge, that is what differs from all of its parents.
fn own_changes(repo: &Repo, commit: &Commit) -> Result<Vec<FileDiff>> {
    let mut files = match commit.parents.first() {
        Some(parent) => repo.diff(parent, &commit.id)?,
        None => repo.diff(&repo.empty_tree()?, &commit.id)?,
    };
    for parent in commit.parents.iter().skip(1) {
        let others = repo.changed_files(parent, &commit.id)?;
        let others: HashSet<&str> = others.iter().map(FileDiff::path).collect();
        files.retain(|file| others.contains(file.path()));
    }
    Ok(files)
}

fn place(change: &Change, protected: &Scope, path: &str) -> Option<Finding> {
    let finding = if protected.contains(path) {
        let message = format!("`{path}` is protected: no ticket or fix may change it.");
        Finding::blocking("protected-path", message)
    } else if let Err(error) = RepoPath::new(path) {
        Finding::blocking("protected-path", format!("{error}."))
    } else {
        let scope = change
            .claim
            .allowed()
            .filter(|scope| !scope.contains(path))?;
        Finding::blocking(
            "out-of-scope",
            format!("`{path}` is outside the scope: {scope}."),
        )
    };
    Some(finding.at(path, None))
}

/// Links and submodules bring in content that the diff does not show.
fn special_entry(change: &Change, protected: &Scope, file: &FileDiff) -> Result<Option<Finding>> {
    let Some(TreeEntry { path, mode, id }) = &file.new else {
        return Ok(None);
    };
    let scope = change.claim.allowed();
    let finding = match mode {
        Mode::Submodule => {
            let message = format!("`{path}` is a submodule, whose contents cannot be checked.");
            let named = scope.is_none_or(|scope| scope.plain_paths().contains(path.as_str()));
            Finding::advice("submodule", message).blocking_if(!named)
        }
        Mode::Symlink => {
            let target = change.repo.read_blob(id)?.to_str_lossy().into_owned();
            let beyond = match resolve(path, &target) {
                None => "outside the repository's files",
                Some(end) if protected.contains(&end) => "to a protected path",
                Some(end) if scope.is_some_and(|scope| !scope.contains(&end)) => {
                    "outside the scope"
                }
                Some(_) => return Ok(None),
            };
            Finding::blocking(
                "symlink",
                format!("The link `{path}` leads {beyond}: `{target}`."),
            )
        }
        _ => return Ok(None),
    };
    Ok(Some(finding.at(path, None)))
}

fn resolve(link: &str, target: &str) -> Option<RepoPath> {
    if target.starts_with('/') {
        return None;
    }
    let mut parts = link.split('/').dropping_back(1).collect_vec();
    for part in target.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    RepoPath::new(&parts.join("/")).ok()
}

fn secrets(change: &Change, files: &[FileDiff]) -> Result<Vec<Finding>> {
    let written = |file: &&FileDiff| file.new.as_ref().is_some_and(|new| new.mode.is_file());
    let files = files.iter().filter(written).collect_vec();
    let ids = files.iter().flat_map(|file| &file.new).map(|new| &new.id);
    let mut added = Vec::new();
    change.repo.each_blob(ids, |index, blob| {
        let (file, text) = (
            files[index],
            blob.as_deref().unwrap_or_default().to_str_lossy(),
        );
        let lines = LazyCell::new(|| text.lines().collect_vec());
        for secret in find_secrets(&text) {
            let index = secret.line - 1;
            if file.hunks.iter().any(|hunk| hunk.new.contains(&index)) {
                let line = lines.get(index).map_or("", |line| line.trim());
                added.push((file.path(), secret, line.to_owned()));
            }
        }
        Ok(ControlFlow::<()>::Continue(()))
    })?;
    // A line that base has was moved, not added. Every private key has the same first line.
    let lines = added.iter().map(|(.., line)| line.as_str()).unique();
    let (keys, others): (Vec<_>, _) = lines.partition(|line| line.ends_with("-----"));
    let absent = change.repo.absent(&change.claim.base, others)?;
    let new: HashSet<&str> = absent.into_iter().chain(keys).collect();
    let added = added
        .iter()
        .filter(|(.., line)| new.contains(line.as_str()));
    let findings = added.map(|(path, secret, _)| {
        let message = format!(
            "A secret is added ({}): remove it and revoke it.",
            secret.kind
        );
        Finding::blocking("secret", message).at(path, secret.line as u32)
    });
    Ok(findings.collect())
}
