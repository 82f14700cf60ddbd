//! Proves any branch, whoever wrote it, and records the result.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Project, branch, events};
use crate::ledger::{Action, Entry};
use crate::policy::{Identity, Ticket};
use crate::proof::{self, Claim, Narrative, Proof};
use crate::refusal::Refusal;

const REPORT: &str = "proof.md";

/// The branch, commit or pull request that the operator has named.
pub struct Subject<'a> {
    /// For a pull request, under the policy that the forge has.
    pub project: Project,
    name: &'a str,
    ledger_name: String,
    claim: Claim,
}

impl<'a> Subject<'a> {
    pub fn find(name: &'a str, base: Option<&str>, command: &[String]) -> Result<Self> {
        let project = Project::open(base)?;
        project.discard_report(REPORT)?;
        let is_pull = base.is_none()
            && events::names_thread(name)
            && project.repo.try_resolve(name)?.is_none();
        let (project, ledger_name, claim) = if is_pull {
            events::read_claim(&project, name, command)?
        } else {
            let claim = Claim {
                base: project.base.commit.clone(),
                head: branch::resolve(&project.repo, name)?,
                ticket: None,
                scope: None,
                map: None,
                description: None,
                command: project.test_command(command)?,
            };
            (project, name.to_owned(), claim)
        };
        Ok(Self {
            project,
            name,
            ledger_name,
            claim,
        })
    }

    /// Base's version of a ticket file, if the one on disk is the branch's own. A branch cannot write
    /// the ticket that judges it.
    pub fn ticket_on_base(&self, file: &Path) -> Result<Option<Vec<u8>>> {
        let (repo, base, head) = (&self.project.repo, &self.project.base, &self.claim.head);
        let file = file.canonicalize().ok();
        let inside = file
            .as_ref()
            .and_then(|file| file.strip_prefix(repo.root()).ok()?.to_str());
        let (Some(path), Some(fork)) = (inside, repo.deepened_merge_base(&base.commit, head)?)
        else {
            return Ok(None);
        };
        let on_branch = repo.read(head, path)?;
        let is_checked_out = on_branch == repo.read(&repo.resolve("HEAD")?, path)?;
        if on_branch.is_none() || on_branch == repo.read(&fork, path)? || !is_checked_out {
            return Ok(None);
        }
        let Some(ticket) = repo.read(&base.commit, path)? else {
            bail!(Refusal::new(format!(
                "the branch itself adds {path}, and a branch cannot write the ticket that judges it: \
                 commit the ticket to {}, or name a copy outside the repository",
                base.name
            )));
        };
        log::warn!(
            "The branch edits {path}, so the ticket is read from {}",
            base.name
        );
        Ok(Some(ticket))
    }

    /// The operator's ticket and description take the place of a pull request's own.
    pub fn prove(&self, ticket: Option<Ticket>, description: Option<String>) -> Result<Proof> {
        let mut claim = self.claim.clone();
        if ticket.is_some() {
            (claim.ticket, claim.map) = (ticket, None);
        }
        claim.description = description.or(claim.description);
        let proof = prove_claim(&self.project, &self.ledger_name, &claim)?;
        let narrative = Narrative {
            title: format!("Proof of {}", self.name),
            summary: String::new(),
        };
        let report = proof::describe(&proof, &narrative);
        self.project
            .write_report(REPORT, &self.project.redactor.redact(&report))?;
        Ok(proof)
    }
}

pub(super) fn prove_claim(project: &Project, branch: &str, claim: &Claim) -> Result<Proof> {
    let proof = proof::prove(&project.repo, &project.config, &project.lab()?, claim)?;
    record(project, branch, &proof)?;
    Ok(proof)
}

fn record(project: &Project, branch: &str, proof: &Proof) -> Result<()> {
    // A team may adopt `prove` alone, with no agent and no git identity on its runners.
    let who = project
        .config
        .agent_identity()
        .or_else(|_| project.repo.user())
        .or_else(|_| Identity::agent("deputy", None))?;
    let (ledger, ticket) = (project.ledger()?, proof.ticket.as_ref());
    let entry = |action, detail: &str| Entry {
        ticket: ticket.map(|ticket| ticket.id.clone()),
        ..Entry::new(action, detail)
            .branch(branch)
            .commit(proof.head())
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
    let action = Action::Proof {
        base: proof.base().clone(),
        blocking,
        ticket_text: ticket.map(|ticket| ticket.text.clone()),
    };
    ledger.record(&who, entry(action, &detail))?;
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
