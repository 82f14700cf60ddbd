//! Finds the review that a branch of the agent's has had, and answers it.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::events::{self, Delivered, Desk};
use super::submission::Submission;
use super::{Project, work};
use crate::ledger::Decision;
use crate::refusal::Refusal;

/// Answers the review of the branch's open pull request if it has one, and else that in the ledger.
pub fn wherever_reviewed(project: &Project, branch: &str, command: &[String]) -> Result<Delivered> {
    if Desk::is_within_reach(project)? {
        let desk = Desk::open_on_forge_base(project)?;
        if let Some(pull) = desk.open_pull_from(branch)? {
            return events::revise_pull(&desk, pull, command);
        }
    }
    locally(project, branch, command)
}

/// Answers the requests for changes that `deputy review` recorded.
pub fn locally(project: &Project, branch: &str, command: &[String]) -> Result<Delivered> {
    let ledger = project.ledger()?;
    let submission = Submission::find(project, &ledger, branch)?;
    let reviews = ledger.reviews(&submission.branch)?;
    let last_words = reviews
        .iter()
        .rev()
        .unique_by(|review| review.email.to_lowercase());
    let notes = last_words
        .filter(|review| review.decision() == Some(Decision::RequestChanges))
        .filter(|review| review.commit.as_ref() == Some(&submission.head))
        .map(|review| &review.detail)
        .join("\n\n");
    if notes.is_empty() {
        bail!(Refusal::new(format!(
            "nobody has requested changes to {branch} as it is now: run `deputy review {branch} --request-changes -m NOTES` first"
        )));
    }
    let command = submission.command(project, command)?;
    let worked = work::revise(project, &submission.branch, &notes, &command)?;
    Ok(Delivered { worked, pull: None })
}
