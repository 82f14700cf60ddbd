//! Proves any branch, whoever wrote it, and records the result.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::Project;
use crate::git::Oid;
use crate::ledger::{Action, Entry};
use crate::policy::{Identity, TestCommand, Ticket};
use crate::proof::{self, Claim, Proof};
use crate::refusal::Refusal;

pub struct Request<'a> {
    pub branch: &'a str,
    pub head: Oid,
    pub ticket: Option<Ticket>,
    pub description: Option<String>,
    pub command: TestCommand,
}

pub fn prove(project: &Project, request: Request) -> Result<Proof> {
    let claim = Claim {
        base: project.base.commit.clone(),
        head: request.head,
        ticket: request.ticket,
        scope: None,
        map: None,
        description: request.description,
        command: request.command,
    };
    prove_claim(project, request.branch, &claim)
}

pub fn prove_claim(project: &Project, branch: &str, claim: &Claim) -> Result<Proof> {
    let proof = proof::prove(&project.repo, &project.config, &project.lab()?, claim)?;
    record(project, branch, &proof)?;
    Ok(proof)
}

/// Base's version of a ticket file, if the one on disk is the branch's own. A branch cannot write
/// the ticket that judges it.
pub fn ticket_on_base(project: &Project, head: &Oid, file: &Path) -> Result<Option<Vec<u8>>> {
    let (repo, base) = (&project.repo, &project.base);
    let inside = || {
        Some(
            file.canonicalize()
                .ok()?
                .strip_prefix(repo.root())
                .ok()?
                .to_str()?
                .to_owned(),
        )
    };
    let (Some(path), Some(fork)) = (inside(), repo.deepened_merge_base(&base.commit, head)?) else {
        return Ok(None);
    };
    let on_branch = repo.read(head, &path)?;
    let is_checked_out = on_branch == repo.read(&repo.resolve("HEAD")?, &path)?;
    if on_branch.is_none() || on_branch == repo.read(&fork, &path)? || !is_checked_out {
        return Ok(None);
    }
    let Some(ticket) = repo.read(&base.commit, &path)? else {
        return Err(Refusal::new(format!(
            "the branch itself adds {path}, and a branch cannot write the ticket that judges it: \
             commit the ticket to {}, or name a copy outside the repository",
            base.name
        ))
        .into());
    };
    log::warn!(
        "The branch edits {path}, so the ticket is read from {}",
        base.name
    );
    Ok(Some(ticket))
}

fn record(project: &Project, branch: &str, proof: &Proof) -> Result<()> {
    // A team may adopt `prove` alone, with no agent and no git identity on its runners.
    let who = project
        .config
        .agent_identity()
        .or_else(|_| project.repo.user());
    let who = who.or_else(|_| Identity::agent("deputy", None))?;
    let ledger = project.ledger()?;
    let entry = |action, detail: &str| {
        let entry = Entry::new(action, detail)
            .branch(branch)
            .commit(proof.head());
        proof
            .ticket
            .iter()
            .fold(entry, |entry, ticket| entry.ticket(&ticket.id))
    };
    let blocking = proof
        .blocking()
        .map(|finding| finding.id.to_owned())
        .unique()
        .collect_vec();
    let detail = match &blocking[..] {
        [] => "The proof holds.".to_owned(),
        ids => format!("The proof does not hold: {}.", ids.join(", ")),
    };
    ledger.record(
        &who,
        entry(
            Action::Proof {
                base: proof.base().clone(),
                blocking,
                ticket_text: proof.ticket.as_ref().map(|ticket| ticket.text.clone()),
            },
            &detail,
        ),
    )?;
    // It demotes, so it is only for a commit that an agent proposed.
    if let Some(mismatch) = proof
        .blocking()
        .find(|finding| finding.id == "description-mismatch")
        && ledger.changes()?.with_commit(proof.head()).is_some()
    {
        ledger.record(&who, entry(Action::ClaimMismatch, &mismatch.message))?;
    }
    Ok(())
}
