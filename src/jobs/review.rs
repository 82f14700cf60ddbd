//! Does a reviewer's routine checks for them, and records what they decide.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::submission::Submission;
use super::{Base, Project};
use crate::ledger::{Action, Decision, Event, Ledger};
use crate::policy::Identity;
use crate::proof::{self, Proof};
use crate::refusal::Refusal;

/// All that a reviewer needs to see of one commit.
pub struct Examined {
    pub submission: Submission,
    pub target: Base,
    pub proof: Proof,
    pub diff: String,
    /// Earlier decisions that count, oldest first.
    pub reviews: Vec<Event>,
}

pub fn examine(project: &Project, branch: &str, command: &[String]) -> Result<Examined> {
    let (repo, ledger) = (&project.repo, project.ledger()?);
    let submission = Submission::find(project, &ledger, branch)?;
    let target = submission.target(project)?;
    let fork = repo.deepened_merge_base(&target.commit, &submission.head)?;
    let fork = fork.with_context(|| format!("{branch} shares no history with {}", target.name))?;
    ensure!(
        fork != submission.head,
        Refusal::new(format!("{branch} has nothing that {} lacks", target.name))
    );

    warn_of_false_description(&ledger, &submission)?;
    let command = submission.command(project, command)?;
    let claim = submission.claim(project, &fork, &submission.head, command)?;
    Ok(Examined {
        proof: proof::prove(repo, &project.config, &project.lab()?, &claim)?,
        diff: repo.patch(&fork, &submission.head, &[])?,
        reviews: ledger.reviews(&submission.branch)?,
        submission,
        target,
    })
}

/// A review reads no description, which must not hide that one was found false.
fn warn_of_false_description(ledger: &Ledger, submission: &Submission) -> Result<()> {
    let events = ledger.on_branch(&submission.branch)?.into_iter();
    let mut of_head = events.filter(|event| event.commit.as_ref() == Some(&submission.head));
    let last = of_head.rfind(|event| matches!(event.action, Action::Proof { .. }));
    if let Some(Action::Proof { blocking, .. }) = last.map(|event| event.action)
        && blocking
            .iter()
            .any(|id| matches!(&**id, "description-mismatch" | "criterion-unproven"))
    {
        log::warn!(
            "The last `deputy prove` of this commit found that its description claims more than the trials show."
        );
    }
    Ok(())
}

/// Records a decision on the very commit that was examined.
pub fn decide(
    project: &Project,
    submission: &Submission,
    human: &Identity,
    decision: Decision,
    note: Option<&str>,
    key: Option<&Path>,
) -> Result<()> {
    let plain = match decision {
        Decision::Approve => "Approved.",
        Decision::RequestChanges => "Changes were requested.",
    };
    let entry = submission.entry(Action::Review { decision }, note.unwrap_or(plain));
    project.ledger()?.record_decision(human, entry, key)
}
