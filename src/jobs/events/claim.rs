//! What must hold of a pull request. The agent's own is held to the ticket in the ledger, and
//! anyone else's to its description.

use anyhow::{Context, Result, bail};

use super::desk::Desk;
use crate::forge::{Pull, Thread};
use crate::jobs::submission::Submission;
use crate::jobs::{Project, branch};
use crate::proof::Claim;

/// For `deputy prove`: the project under the forge's policy, and the name and the claim of the pull
/// request with this number or URL.
pub fn read_claim(
    checkout: &Project,
    name: &str,
    command: &[String],
) -> Result<(Project, String, Claim)> {
    let mut desk = Desk::open_on_forge_base(checkout)?;
    // A look at a pull request is no reason to create the ledger's branch on the forge.
    desk.project.config.ledger.share = checkout.config.ledger.share;
    let pull = desk.forge.pull(desk.number_in(name, Thread::Pull)?)?;
    let claim = claim(&desk, &pull, command)?;
    Ok((desk.project, pull.ledger_name(), claim))
}

/// Also fetches the commits that the claim names.
pub(super) fn claim(desk: &Desk, pull: &Pull, command: &[String]) -> Result<Claim> {
    let project = &desk.project;
    desk.fetch_head(pull)?;
    let target = desk
        .fetch_branch(&pull.target)?
        .with_context(|| format!("its target, {}, is gone", pull.target))?;
    project.repo.deepened_merge_base(&target, &pull.head)?;
    let submission = Submission::at(&project.ledger()?, &pull.ledger_name(), pull.head.clone())?;
    let is_offered = submission.offered.is_some();
    let looks_offered = !pull.from_fork && branch::is_agents(&pull.branch);
    if !is_offered && looks_offered && desk.is_agents_commit(&pull.head)? {
        bail!(
            "the ledger has no record of {}, so its scope is not known: check that the branch {} is shared",
            pull.branch,
            crate::ledger::BRANCH
        );
    }
    let command = submission.command(project, command)?;
    Ok(Claim {
        description: (!is_offered).then(|| pull.body.clone()),
        ..submission.claim(project, &target, &pull.head, command)?
    })
}
