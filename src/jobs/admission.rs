//! Decides whether the agent may take a ticket, before any token is spent on it.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Project;
use crate::git::Oid;
use crate::ledger::{Ledger, Standing};
use crate::policy::{Identity, Ticket};
use crate::refusal::Refusal;

/// Refuses a ticket that opens a protected path, or is more than the agent has earned.
pub(super) fn admit(
    project: &Project,
    ledger: &Ledger,
    agent: &Identity,
    ticket: &Ticket,
    base: &Oid,
) -> Result<Standing> {
    let scope = &ticket.scope;
    let protected = project.config.protected();
    if let Some(path) = scope
        .patterns()
        .iter()
        .find(|path| protected.contains(path.trim_end_matches('/')))
    {
        let message = format!(
            "`{path}` is protected, and no ticket can open it: take it out of the scope, and change it by hand"
        );
        bail!(Refusal::new(message));
    }
    let listed = project.repo.paths(base)?.into_iter();
    let mut files = listed
        .filter(|path| scope.contains(path) && !protected.contains(path))
        .collect_vec();
    let is_folder = |name: &str| {
        let folder = format!("{name}/");
        files.iter().any(|file| file.starts_with(&folder))
    };
    // A file that the ticket names may not exist yet.
    let named = scope.plain_paths().filter(|name| !is_folder(name));
    let named = named.map(str::to_owned).collect_vec();
    files.extend(named);
    ledger.notice_reverts(&project.base.commit)?;
    let standing = ledger.standing(agent)?;
    standing.admit(ticket, &files)?;
    Ok(standing)
}
