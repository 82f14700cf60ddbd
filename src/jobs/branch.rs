//! Branches by name: which are the agent's, and what a name means here and on `origin`.

use anyhow::Result;

use crate::git::{Oid, Repo};
use crate::pattern;

pub const REMOTE: &str = "origin";
/// How the branches of tickets start, and those of fixes for red builds.
pub const TICKET: &str = "agent/";
pub const FIX: &str = "deputy/autofix-";

pub fn is_agents(name: &str) -> bool {
    name.starts_with(TICKET) || name.starts_with(FIX)
}

/// A branch here, else one of the remote's as last fetched, else any revision.
pub fn resolve(repo: &Repo, name: &str) -> Result<Oid> {
    match repo.known_branch(name)? {
        // `origin/HEAD` is not what anyone means by HEAD.
        Some(head) if !pattern!("^HEAD($|[~^@])").is_match(name) => Ok(head),
        _ => repo.resolve(name),
    }
}

pub fn fetch(repo: &Repo, name: &str) -> Result<Oid> {
    let tracking = format!("refs/remotes/{REMOTE}/{name}");
    repo.fetch(REMOTE, &format!("refs/heads/{name}"), &tracking)
}
