//! What is done about a defect, in order: an earlier fix, a repair, a back-out, a ticket.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::back_out::{self, BackOut};
use super::{Job, TICKET, follow_up};
use crate::agent::{self, Defect, Ending, Workshop};
use crate::git::{Merge, Oid};
use crate::ledger::{Action, Entry};
use crate::policy::{Scope, TestCommand};
use crate::proof::{self, Claim, Narrative, Proof};
use crate::trial::Lab;
use crate::verdict::Verdict;

#[derive(Debug, Default, Serialize)]
pub struct Remedy {
    pub fix: Option<Fix>,
    /// Files outside the scope that a fix would have to change, which is left to a human.
    pub escalated: Vec<String>,
    /// Why there is no repair, or no fix at all.
    pub obstacles: Vec<String>,
    /// A ticket for `deputy work`, by its path from the repository's root.
    pub ticket: Option<String>,
    /// The failing commit, where work on the ticket must start from there and not from base.
    #[serde(skip)]
    pub ticket_base: Option<Oid>,
    #[serde(skip)]
    pub ticket_text: Option<String>,
}

/// A commit on its own branch, with which the failing command was seen to pass.
#[derive(Debug, Clone, Serialize)]
pub struct Fix {
    pub kind: FixKind,
    pub branch: String,
    pub commit: Oid,
    pub title: String,
    pub files: Vec<String>,
    /// Whether an earlier triage of the same failure made the branch.
    pub reused: bool,
    /// Markdown for its pull request.
    #[serde(skip)]
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    Repair,
    BackOut,
}

impl std::fmt::Display for FixKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The defects of one verdict, and the limits within which they may be fixed.
struct Repairable<'a> {
    verdict: &'a Verdict,
    command: &'a TestCommand,
    scope: &'a Scope,
    /// The same for the same failure, so that it gets one branch.
    branch: String,
}

impl Job<'_> {
    pub(super) fn remedy(&mut self, verdict: &Verdict) -> Result<Remedy> {
        let mut remedy = Remedy::default();
        if verdict.defects().next().is_none() || !self.request.fix {
            return Ok(remedy);
        }
        if verdict.uncommitted {
            let why = "No fix is offered, because it would have to commit your uncommitted work.";
            remedy.obstacles.push(why.to_owned());
            return Ok(remedy);
        }
        let (project, request) = (self.project, self.request);
        let scope = request
            .scope
            .as_ref()
            .unwrap_or(&project.config.autofix.scope);
        let commit = project.repo.show(&verdict.commit)?;
        if project.config.is_agent(&commit.author) && commit.message.contains(back_out::TRAILER) {
            let why = "The failing commit is itself an automatic fix, so it gets no further one.";
            remedy.obstacles.push(why.to_owned());
        } else if let Some(command) = &request.command
            && verdict.provable
            && !scope.patterns().is_empty()
        {
            let defect = Repairable {
                verdict,
                command,
                scope,
                branch: branch_name(verdict, command),
            };
            for (step, failure) in [
                (
                    Self::earlier_fix as Step<'_>,
                    "An earlier fix could not be checked",
                ),
                (Self::repair, "The repair failed"),
                (Self::back_out, "The back-out failed"),
            ] {
                if remedy.fix.is_none() {
                    let fix = step(self, &defect, &mut remedy);
                    remedy.fix = self.attempt(failure, fix)?.flatten();
                }
            }
        }
        if remedy.fix.is_none() {
            let written = self.write_ticket(verdict, scope, &mut remedy);
            self.attempt("No ticket was written", written)?;
        }
        Ok(remedy)
    }

    /// A branch that an earlier triage of this failure made, if it still turns the commit green.
    fn earlier_fix(&mut self, defect: &Repairable, _: &mut Remedy) -> Result<Option<Fix>> {
        let (repo, failing) = (&self.project.repo, &defect.verdict.commit);
        let numbered = (2..).map(|number| format!("{}-{number}", defect.branch));
        for branch in [defect.branch.clone()].into_iter().chain(numbered) {
            let Some(tip) = repo.known_branch(&branch)? else {
                break;
            };
            let tip = repo.show(&tip)?;
            let [start] = &tip.parents[..] else { continue };
            if !self.project.config.is_agent(&tip.author) || !repo.is_ancestor(start, failing)? {
                continue;
            }
            let head = match repo.merge(failing, &tip.id)? {
                Merge::Clean { .. } if start == failing => tip.id.clone(),
                Merge::Clean { tree } => {
                    repo.commit(&tree, &[failing], &tip.message, &self.agent)?
                }
                Merge::Conflict { .. } => continue,
            };
            let proof = self.prove(defect, head)?;
            if proof.holds() {
                let narrative = Narrative {
                    title: tip.subject().to_owned(),
                    summary: defect.verdict.main.summary.clone(),
                };
                let is_back_out = tip.subject().starts_with(back_out::TITLE);
                let kind = if is_back_out {
                    FixKind::BackOut
                } else {
                    FixKind::Repair
                };
                let fix = self.fix(kind, branch, &tip.id, &proof, &narrative)?;
                return Ok(Some(Fix {
                    reused: true,
                    ..fix
                }));
            }
        }
        Ok(None)
    }

    fn repair(&mut self, defect: &Repairable, remedy: &mut Remedy) -> Result<Option<Fix>> {
        self.find_model(&defect.verdict.commit)?;
        let Some(model) = &self.model else {
            let why = "No repair was tried, because no model is at hand (`DEPUTY_MODEL`).";
            remedy.obstacles.push(why.to_owned());
            return Ok(None);
        };
        let (project, verdict) = (self.project, defect.verdict);
        let shop = Workshop {
            repo: &project.repo,
            config: &project.config,
            lab: self.lab()?,
            identity: &self.agent,
            redactor: &project.redactor,
        };
        let first = verdict
            .defects()
            .find_map(|failure| failure.culprit.as_ref());
        let before = first
            .map(|culprit| project.repo.show(&culprit.commit))
            .transpose()?;
        let request = Defect {
            commit: verdict.commit.clone(),
            command: defect.command.clone(),
            scope: defect.scope.clone(),
            failing: verdict
                .defects()
                .flat_map(|failure| failure.tests.clone())
                .collect(),
            evidence: self.request.log.text(),
            culprit: back_out::lines_today(&project.repo, verdict, &self.agent)?,
            last_green: before.and_then(|commit| commit.parents.into_iter().next()),
        };
        let (action, why) = match agent::repair(&shop, model, &request)? {
            Ending::Proposed(done) => {
                return self.offer(
                    defect,
                    FixKind::Repair,
                    &done.commit,
                    &done.proof,
                    &done.narrative,
                );
            }
            // The budget has recorded it.
            Ending::NoBudget(denied) => {
                remedy.obstacles.push(format!(
                    "No repair was made: {}.",
                    denied.to_string().trim_end_matches('.')
                ));
                return Ok(None);
            }
            Ending::OutOfScope { paths, .. } => {
                remedy.escalated.clone_from(&paths);
                let why = escalation("repair", &paths, defect.scope);
                (Action::ScopeRefusal { paths }, why)
            }
            Ending::Blocked(proof) => (
                Action::Refusal,
                format!("The model's repair was refused. {}", objections(&proof)),
            ),
            Ending::GaveUp { reason } => (
                Action::GaveUp,
                format!("The model found no repair. {reason:.600}"),
            ),
        };
        self.record(Entry::new(action, &why).commit(&verdict.commit))?;
        remedy.obstacles.push(why);
        Ok(None)
    }

    fn back_out(&mut self, defect: &Repairable, remedy: &mut Remedy) -> Result<Option<Fix>> {
        let (project, verdict) = (self.project, defect.verdict);
        if !project.config.autofix.back_out {
            return Ok(None);
        }
        let why = match back_out::build(project, verdict, defect.scope, &self.agent)? {
            BackOut::NoCulprit => return Ok(None),
            BackOut::Unfit(why) => format!("No back-out is offered: {why}."),
            BackOut::OutOfScope(paths)
                if paths.iter().all(|path| remedy.escalated.contains(path)) =>
            {
                return Ok(None);
            }
            BackOut::OutOfScope(paths) => {
                let why = escalation("back-out", &paths, defect.scope);
                // With no paths it is no mark against the agent, which attempted nothing.
                let refusal = Action::ScopeRefusal { paths: Vec::new() };
                self.record(Entry::new(refusal, &why).commit(&verdict.commit))?;
                remedy.escalated.extend(paths);
                why
            }
            BackOut::Built(commit, narrative) => {
                let proof = self.prove(defect, commit.clone())?;
                if proof.holds() {
                    return self.offer(defect, FixKind::BackOut, &commit, &proof, &narrative);
                }
                format!("No back-out is offered. {}", objections(&proof))
            }
        };
        remedy.obstacles.push(why);
        Ok(None)
    }

    fn write_ticket(&self, verdict: &Verdict, scope: &Scope, remedy: &mut Remedy) -> Result<()> {
        let text = follow_up::ticket(
            self.project,
            self.request,
            verdict,
            scope,
            &remedy.escalated,
        )?;
        let text = self.project.redactor.redact(&text);
        let path = self.project.write_report(TICKET, &text)?;
        remedy.ticket = Some(
            path.strip_prefix(self.project.repo.root())?
                .display()
                .to_string(),
        );
        remedy.ticket_base =
            Some(verdict.commit.clone()).filter(|at| *at != self.project.base.commit);
        remedy.ticket_text = Some(text.into());
        Ok(())
    }

    fn lab(&self) -> Result<&Lab> {
        self.lab.as_ref().context("nothing can be run")
    }

    fn prove(&self, defect: &Repairable, head: Oid) -> Result<Proof> {
        let claim = Claim {
            base: defect.verdict.commit.clone(),
            head,
            ticket: None,
            scope: Some(defect.scope.clone()),
            map: None,
            description: None,
            command: defect.command.clone(),
        };
        proof::prove(
            &self.project.repo,
            &self.project.config,
            self.lab()?,
            &claim,
        )
    }

    fn offer(
        &self,
        defect: &Repairable,
        kind: FixKind,
        commit: &Oid,
        proof: &Proof,
        narrative: &Narrative,
    ) -> Result<Option<Fix>> {
        let action = Action::AutofixBranch {
            kind: kind.to_string(),
            command: Some(defect.command.clone()),
        };
        let entry = Entry::new(action, &narrative.title).commit(commit);
        let (repo, agent) = (&self.project.repo, &self.agent);
        // Without this event, `merge` would not know which branch the fix is for.
        let ledger = self
            .ledger
            .as_ref()
            .context("it cannot be recorded in the ledger")?;
        let record = |branch: &str| ledger.record(agent, entry.branch(branch));
        let branch = repo.create_branch(&defect.branch, commit, record)?;
        self.fix(kind, branch, commit, proof, narrative).map(Some)
    }

    fn fix(
        &self,
        kind: FixKind,
        branch: String,
        commit: &Oid,
        proof: &Proof,
        narrative: &Narrative,
    ) -> Result<Fix> {
        let repo = &self.project.repo;
        let files = repo.changed_files(&repo.resolve(&format!("{commit}^"))?, commit)?;
        Ok(Fix {
            kind,
            branch,
            commit: commit.clone(),
            title: narrative.title.clone(),
            files: files.iter().map(|file| file.path().to_owned()).collect(),
            reused: false,
            description: self
                .project
                .redactor
                .redact(&proof::describe(proof, narrative))
                .into(),
        })
    }
}

type Step<'a> = fn(&mut Job<'a>, &Repairable, &mut Remedy) -> Result<Option<Fix>>;

fn branch_name(verdict: &Verdict, command: &TestCommand) -> String {
    let tests = verdict
        .defects()
        .flat_map(|failure| &failure.tests)
        .map(ToString::to_string);
    let culprits = verdict
        .defects()
        .flat_map(|failure| &failure.culprit)
        .map(|culprit| culprit.commit.to_string());
    let key = tests
        .chain(culprits)
        .sorted()
        .chain([command.to_string()])
        .join("\n");
    format!("deputy/autofix-{}", hex::encode(&Sha256::digest(key)[..4]))
}

fn escalation(fix: &str, paths: &[String], scope: &Scope) -> String {
    let list = |names: &[String]| names.iter().map(|name| format!("`{name}`")).join(", ");
    format!(
        "Refused, and escalated to a human: the {fix} would change {}, which is protected or outside the autofix scope ({}). \
         Make that change yourself, or widen `scope` under [autofix] in deputy.toml.",
        list(paths),
        list(scope.patterns())
    )
}

fn objections(proof: &Proof) -> String {
    let blocking = proof.blocking();
    blocking.take(3).map(|finding| &finding.message).join(" ")
}
