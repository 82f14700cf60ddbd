//! The merge gate: a human merges an approved head, once the result of the merge is proven.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::rework::Rework;
use super::submission::Submission;
use super::{Base, Project};
use crate::git::{Merge, Oid};
use crate::interrupt;
use crate::ledger::{Action, Decision, Ledger};
use crate::policy::{Identity, gate};
use crate::proof::{self, Proof};
use crate::refusal::Refusal;

const APPROVED_BY: &str = "Approved-by: ";

pub struct Merged {
    pub target: String,
    pub commit: Oid,
    pub proof: Proof,
}

pub fn merge(project: &Project, branch: &str, command: &[String]) -> Result<Merged> {
    let (ledger, human) = (project.ledger()?, project.repo.user()?);
    let submission = Submission::find(project, &ledger, branch)?;
    let gate = Gate {
        project,
        ledger: &ledger,
        human: &human,
        submission: &submission,
    };
    let merged = gate.pass(command);
    if let Some(refusal) = merged.as_ref().err().filter(|error| error.is::<Refusal>()) {
        ledger.record(
            &human,
            submission.entry(Action::Refusal, format!("merge: {refusal:#}")),
        )?;
    }
    merged
}

struct Gate<'a> {
    project: &'a Project,
    ledger: &'a Ledger,
    human: &'a Identity,
    submission: &'a Submission,
}

impl Gate<'_> {
    fn pass(&self, command: &[String]) -> Result<Merged> {
        let (project, submission) = (self.project, self.submission);
        self.refuse_agents(self.human)?;
        let target = submission.target(project)?;
        let approvers = self.approvers()?;
        let commit = self.merge_commit(&target, &approvers)?;
        self.refuse_agents(&project.repo.show(&commit)?.author)?;
        let proof = self.prove(&target, &commit, command)?;

        // The trial took time, in which a reviewer may have changed their mind.
        self.approvers()?;
        interrupt::check()?;
        interrupt::postponed(|| {
            project
                .repo
                .advance_branch(&target.name, &target.commit, &commit)?;
            self.record(&target.name, &target.commit, &commit).with_context(|| {
                format!(
                    "{} is merged into {}, but the ledger does not say so until you run this again",
                    submission.branch, target.name
                )
            })
        })?;
        Ok(Merged {
            target: target.name,
            commit,
            proof,
        })
    }

    fn refuse_agents(&self, who: &Identity) -> Result<()> {
        let proposer = self.submission.agent.as_ref();
        if self.ledger.is_agent(who)? || proposer.is_some_and(|agent| agent.overlaps(who)) {
            bail!(Refusal::new(format!(
                "{who} is an agent, and only a human merges: run this under your own git identity"
            )));
        }
        Ok(())
    }

    fn approvers(&self) -> Result<Vec<String>> {
        let Submission { branch, head, .. } = self.submission;
        let reviews = self.ledger.reviews(branch)?;
        let reviews = reviews.into_iter().map(|event| gate::Review {
            reviewer: event.author().to_string(),
            approves: event.decision() == Some(Decision::Approve),
            commit: event.commit.map(|id| id.to_string()).unwrap_or_default(),
        });
        match gate::approvers(&reviews.collect_vec(), head.as_str()) {
            Ok(names) => Ok(names.into_iter().map(str::to_owned).collect()),
            Err(why) => bail!(Refusal::new(format!(
                "{why}. See the change with `deputy review {branch}`, and add --approve to approve it."
            ))),
        }
    }

    /// The merge as a commit that no branch holds yet, so that what is tested is what lands.
    fn merge_commit(&self, target: &Base, approvers: &[String]) -> Result<Oid> {
        let repo = &self.project.repo;
        let Submission { branch, head, .. } = self.submission;
        ensure!(
            repo.known_branch(&target.name)?.is_some() && target.name != "HEAD",
            "`{}` is no branch to merge into: name one with --base",
            target.name
        );
        if repo.deepened_merge_base(&target.commit, head)?.as_ref() == Some(head) {
            self.record_if_missing(target)?;
            bail!(Refusal::new(format!(
                "{branch} is already merged into {}",
                target.name
            )));
        }
        let tree = match repo.merge(&target.commit, head)? {
            Merge::Clean { tree } => tree,
            Merge::Conflict { paths } => bail!(Refusal::new(format!(
                "{branch} conflicts with {0} in {1}: work the ticket again, or merge {0} into the branch and review that",
                target.name,
                paths.iter().unique().format(", ")
            ))),
        };
        let ticket = self.submission.ticket.iter();
        let trailers = ticket
            .map(|ticket| format!("Ticket: {}", ticket.id))
            .chain(approvers.iter().map(|who| format!("{APPROVED_BY}{who}")))
            .join("\n");
        let message = format!(
            "Merge branch '{branch}'\n\n{}\n\n{trailers}",
            repo.show(head)?.subject()
        );
        repo.commit_as_user(
            &tree,
            &[&target.commit, head],
            &self.project.redactor.redact(&message),
        )
    }

    fn prove(&self, target: &Base, commit: &Oid, command: &[String]) -> Result<Proof> {
        let (project, submission) = (self.project, self.submission);
        let command = submission.command(project, command)?;
        let claim = submission.claim(project, &target.commit, commit, command)?;
        let proof = proof::prove(&project.repo, &project.config, &project.lab()?, &claim)?;
        if !proof.holds() {
            let findings = proof.blocking().map(|finding| &finding.message);
            bail!(Refusal::new(project.redactor.redact(&format!(
                "the result of merging {} into {} fails the proof, so nothing was merged:\n  {}",
                submission.branch,
                target.name,
                findings.format("\n  ")
            ))));
        }
        Ok(proof)
    }

    /// Records the merge of an earlier run that was killed, or ran out of room, before it could.
    fn record_if_missing(&self, target: &Base) -> Result<()> {
        let Submission { branch, head, .. } = self.submission;
        let since = format!("{head}..{}", target.commit);
        let merges = self
            .project
            .repo
            .log(&["--merges", "--ancestry-path", &since])?;
        let events = self.ledger.on_branch(branch)?;
        for merge in merges {
            let action = Action::Merged {
                merge: merge.id.clone(),
            };
            if let [before, merged] = &merge.parents[..]
                && merged == head
                && merge.message.contains(APPROVED_BY)
                && events.iter().all(|event| event.action != action)
            {
                self.record(&target.name, before, &merge.id)?;
            }
        }
        Ok(())
    }

    /// Records that `commit` merged the branch into `target`, which was at `before`.
    fn record(&self, target: &str, before: &Oid, commit: &Oid) -> Result<()> {
        self.record_rework(before)?;
        let (merge, detail) = (commit.clone(), format!("Merged into {target}."));
        let entry = self.submission.entry(Action::Merged { merge }, detail);
        self.ledger.record(self.human, entry)
    }

    /// Records what people added to the agent's work. Merging `target` into it is no rework.
    fn record_rework(&self, target: &Oid) -> Result<()> {
        let repo = &self.project.repo;
        let Submission { branch, head, .. } = self.submission;
        if let Some(offered) = self.submission.offered.as_ref().filter(|it| *it != head)
            && let Ok(Some(fork)) = repo.merge_base(target, offered)
        {
            let rework = Rework::measure(repo, &fork, offered, head)?;
            let added = format!("{offered}..{head}");
            let added = repo.log(&["--no-merges", &added, &format!("^{target}")])?;
            if rework.touches_own_files || !added.is_empty() {
                self.ledger
                    .record(self.human, rework.entry.branch(branch))?;
            }
        }
        Ok(())
    }
}
