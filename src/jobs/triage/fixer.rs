//! Looks for a proven fix, in order: an earlier one, a repair, a back-out.

use anyhow::{Context, Result};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::back_out::{self, BackOut};
use super::{Fix, FixKind, Job, Remedy};
use crate::agent::{self, Defect, Ending, Workshop};
use crate::git::{Commit, Merge, Oid, Repo};
use crate::jobs::branch;
use crate::ledger::{Action, Entry};
use crate::policy::{Scope, TestCommand};
use crate::proof::{self, Claim, Narrative, Proof};
use crate::trial::Lab;
use crate::verdict::Verdict;

const SHOWN_OBJECTIONS: usize = 3;

/// The defects of one verdict, and the limits within which they may be fixed.
pub(super) struct Fixer<'a, 'j> {
    job: &'a mut Job<'j>,
    verdict: &'a Verdict,
    command: &'a TestCommand,
    scope: &'a Scope,
    remedy: Remedy,
}

impl<'a, 'j> Fixer<'a, 'j> {
    pub fn new(
        job: &'a mut Job<'j>,
        verdict: &'a Verdict,
        command: &'a TestCommand,
        scope: &'a Scope,
    ) -> Self {
        Self {
            job,
            verdict,
            command,
            scope,
            remedy: Remedy::default(),
        }
    }

    pub fn run(mut self) -> Result<Remedy> {
        self.unless_fixed(Self::reuse, "An earlier fix could not be checked")?;
        self.unless_fixed(Self::repair, "The repair failed")?;
        self.unless_fixed(Self::back_out, "The back-out failed")?;
        Ok(self.remedy)
    }

    fn unless_fixed(&mut self, step: fn(&mut Self) -> Result<()>, failure: &str) -> Result<()> {
        if self.remedy.fix.is_none() {
            let result = step(self);
            self.job.attempt(failure, result)?;
        }
        Ok(())
    }

    /// Takes a branch that an earlier triage of this failure made, if it still turns the commit green.
    fn reuse(&mut self) -> Result<()> {
        let (repo, first) = (&self.job.project.repo, self.branch_name());
        for branch in Repo::numbered_branches(&first) {
            let Some(tip) = repo.known_branch(&branch)? else {
                break;
            };
            let tip = repo.show(&tip)?;
            let Some(head) = self.on_failing_commit(&tip)? else {
                continue;
            };
            let proof = self.prove(head)?;
            if proof.holds() {
                let narrative = Narrative {
                    title: tip.subject().to_owned(),
                    summary: self.verdict.main.summary.clone(),
                };
                let kind = if narrative.title.starts_with(back_out::TITLE) {
                    FixKind::BackOut
                } else {
                    FixKind::Repair
                };
                let fix = self.describe(kind, branch, &tip.id, &proof, &narrative)?;
                self.remedy.fix = Some(Fix {
                    reused: true,
                    ..fix
                });
                break;
            }
        }
        Ok(())
    }

    /// An earlier fix as a child of the failing commit, if it is the agent's and still applies.
    fn on_failing_commit(&self, fix: &Commit) -> Result<Option<Oid>> {
        let (project, failing) = (self.job.project, &self.verdict.commit);
        let [start] = &fix.parents[..] else {
            return Ok(None);
        };
        let repo = &project.repo;
        if !project.config.is_agent(&fix.author) || !repo.is_ancestor(start, failing)? {
            return Ok(None);
        }
        Ok(match repo.merge(failing, &fix.id)? {
            Merge::Clean { .. } if start == failing => Some(fix.id.clone()),
            Merge::Clean { tree } => {
                Some(repo.commit(&tree, &[failing], &fix.message, &self.job.agent)?)
            }
            Merge::Conflict { .. } => None,
        })
    }

    fn repair(&mut self) -> Result<()> {
        self.job.find_model(&self.verdict.commit)?;
        let Some(model) = &self.job.model else {
            let why = "No repair was tried, because no model is at hand (`DEPUTY_MODEL`).";
            self.remedy.obstacles.push(why.to_owned());
            return Ok(());
        };
        let project = self.job.project;
        let shop = Workshop {
            repo: &project.repo,
            config: &project.config,
            lab: self.lab()?,
            identity: &self.job.agent,
            redactor: &project.redactor,
        };
        match agent::repair(&shop, model, &self.defect()?)? {
            Ending::Proposed(done) => {
                self.offer(FixKind::Repair, &done.commit, &done.proof, &done.narrative)
            }
            // The budget has recorded it.
            Ending::NoBudget(denied) => {
                let denied = denied.to_string();
                let why = format!("No repair was made: {}.", denied.trim_end_matches('.'));
                self.remedy.obstacles.push(why);
                Ok(())
            }
            Ending::OutOfScope { paths, .. } => {
                let why = self.escalate(FixKind::Repair, &paths);
                self.decline(Action::ScopeRefusal { paths }, why)
            }
            Ending::Blocked(proof) => {
                let why = format!("The model's repair was refused. {}", objections(&proof));
                self.decline(Action::Refusal, why)
            }
            Ending::GaveUp { reason } => {
                let why = format!("The model found no repair. {reason:.600}");
                self.decline(Action::GaveUp, why)
            }
        }
    }

    /// What the model is told.
    fn defect(&self) -> Result<Defect> {
        let (repo, verdict) = (&self.job.project.repo, self.verdict);
        let first = verdict.culprits().next();
        let first = first
            .map(|culprit| repo.show(&culprit.commit))
            .transpose()?;
        Ok(Defect {
            commit: verdict.commit.clone(),
            command: self.command.clone(),
            scope: self.scope.clone(),
            failing: verdict.broken_tests().cloned().collect(),
            evidence: self.job.request.log.text(),
            culprit: back_out::lines_today(repo, verdict, &self.job.agent)?,
            last_green: first.and_then(|commit| commit.parents.into_iter().next()),
        })
    }

    fn back_out(&mut self) -> Result<()> {
        let project = self.job.project;
        if !project.config.autofix.back_out {
            return Ok(());
        }
        let why = match back_out::build(project, self.verdict, self.scope, &self.job.agent)? {
            BackOut::NoCulprit => return Ok(()),
            BackOut::Unfit(why) => format!("No back-out is offered: {why}."),
            BackOut::OutOfScope(paths) => {
                if paths
                    .iter()
                    .all(|path| self.remedy.escalated.contains(path))
                {
                    return Ok(());
                }
                let why = self.escalate(FixKind::BackOut, &paths);
                // With no paths it is no mark against the agent, which attempted nothing.
                return self.decline(Action::ScopeRefusal { paths: Vec::new() }, why);
            }
            BackOut::Built(commit, narrative) => {
                let proof = self.prove(commit.clone())?;
                if proof.holds() {
                    return self.offer(FixKind::BackOut, &commit, &proof, &narrative);
                }
                format!("No back-out is offered. {}", objections(&proof))
            }
        };
        self.remedy.obstacles.push(why);
        Ok(())
    }

    fn lab(&self) -> Result<&Lab> {
        self.job.lab.as_ref().context("nothing can be run")
    }

    fn prove(&self, head: Oid) -> Result<Proof> {
        let project = self.job.project;
        let claim = Claim {
            base: self.verdict.commit.clone(),
            head,
            ticket: None,
            scope: Some(self.scope.clone()),
            map: None,
            description: None,
            command: self.command.clone(),
        };
        proof::prove(&project.repo, &project.config, self.lab()?, &claim)
    }

    fn offer(
        &mut self,
        kind: FixKind,
        commit: &Oid,
        proof: &Proof,
        narrative: &Narrative,
    ) -> Result<()> {
        let action = Action::AutofixBranch {
            kind: kind.to_string(),
            command: Some(self.command.clone()),
        };
        let entry = Entry::new(action, &narrative.title).commit(commit);
        let (repo, ledger) = (&self.job.project.repo, self.job.ledger.as_ref());
        // Without this event, `merge` would not know which branch the fix is for.
        let ledger = ledger.context("it cannot be recorded in the ledger")?;
        let record = |branch: &str| ledger.record(&self.job.agent, entry.branch(branch));
        let branch = repo.create_branch(&self.branch_name(), commit, record)?;
        self.remedy.fix = Some(self.describe(kind, branch, commit, proof, narrative)?);
        Ok(())
    }

    fn decline(&mut self, action: Action, why: String) -> Result<()> {
        self.job
            .record(Entry::new(action, &why).commit(&self.verdict.commit))?;
        self.remedy.obstacles.push(why);
        Ok(())
    }

    /// Leaves these paths to a human, and returns why.
    fn escalate(&mut self, kind: FixKind, paths: &[String]) -> String {
        let all = self.remedy.escalated.iter().chain(paths);
        self.remedy.escalated = all.unique().cloned().collect();
        let list = |names: &[String]| names.iter().map(|name| format!("`{name}`")).join(", ");
        format!(
            "Refused, and escalated to a human: the {kind} would change {}, which is protected or outside the autofix scope ({}). \
             Make that change yourself, or widen `scope` under [autofix] in deputy.toml.",
            list(paths),
            list(self.scope.patterns())
        )
    }

    fn describe(
        &self,
        kind: FixKind,
        branch: String,
        commit: &Oid,
        proof: &Proof,
        narrative: &Narrative,
    ) -> Result<Fix> {
        let (repo, redactor) = (&self.job.project.repo, &self.job.project.redactor);
        let files = repo.changed_files(&repo.resolve(&format!("{commit}^"))?, commit)?;
        Ok(Fix {
            kind,
            branch,
            commit: commit.clone(),
            title: narrative.title.clone(),
            files: files.iter().map(|file| file.path().to_owned()).collect(),
            reused: false,
            description: redactor.redact(&proof::describe(proof, narrative)).into(),
        })
    }

    /// The same for the same failure, so that it gets one branch.
    fn branch_name(&self) -> String {
        let tests = self.verdict.broken_tests().map(ToString::to_string);
        let culprits = self
            .verdict
            .culprits()
            .map(|culprit| culprit.commit.to_string());
        let failure = tests.chain(culprits).sorted();
        let key = failure.chain([self.command.to_string()]).join("\n");
        format!("{}{}", branch::FIX, hex::encode(&Sha256::digest(key)[..4]))
    }
}

fn objections(proof: &Proof) -> String {
    let blocking = proof.blocking().take(SHOWN_OBJECTIONS);
    blocking.map(|finding| &finding.message).join(" ")
}
