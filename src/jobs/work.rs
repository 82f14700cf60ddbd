//! Works a ticket: admit it, get a proven commit, and offer that on a branch of its own.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::Project;
use super::admission::admit;
use super::rework::Rework;
use super::submission::Submission;
use crate::agent::{self, Assignment, Ending, Proposal, Revision, Workshop};
use crate::git::Oid;
use crate::ledger::{Action, Entry, Ledger, Standing, Usage};
use crate::logs::Redacted;
use crate::policy::{Identity, TestCommand, Ticket};
use crate::proof::{self, Finding, Proof};
use crate::refusal::Refusal;
use crate::trial::{Exit, Lab, Origin, Trial};
use crate::{interrupt, quote};

pub const REPORT: &str = "PR.md";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Every criterion is settled.
    Ready,
    /// Green and within the rules, with criteria that are unproven.
    Draft,
    /// The model broke a rule, and nothing was committed.
    Blocked,
    GaveUp,
}

pub struct Worked {
    pub outcome: Outcome,

    /// The branch and the commit that were made, if any.
    pub branch: Option<String>,
    pub commit: Option<Oid>,
    pub proof: Option<Proof>,
    /// Why there is no branch, where no proof says so.
    pub obstacle: Option<Finding>,
    /// The pull request's description, or why there is none, in Markdown.
    pub description: Redacted,
    pub tokens: Usage,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Draft => "draft",
            Self::Blocked => "blocked",
            Self::GaveUp => "gave-up",
        }
    }
}

pub fn work(project: &Project, ticket: &Ticket, command: &TestCommand) -> Result<Worked> {
    let job = Assignment {
        ticket,
        base: &project.base.commit,
        command,
        revision: None,
    };
    Work::open(project, job, None)?.run()
}

/// Answers a reviewer's notes with a new commit on `branch`, under the ticket that made it.
pub fn revise(
    project: &Project,
    branch: &str,
    notes: &str,
    command: &TestCommand,
) -> Result<Worked> {
    if project.repo.current_branch()?.as_deref() == Some(branch) {
        let message = format!(
            "{branch} is checked out, and the agent leaves your checkout alone: switch to another branch first"
        );
        bail!(Refusal::new(message));
    }
    let earlier = Submission::find(project, &project.ledger()?, branch)?;
    let (Some(ticket), Some(_)) = (&earlier.ticket, &earlier.offered) else {
        bail!(Refusal::new(format!(
            "the ledger has no ticket for {branch}: only a branch that `deputy work` made can be revised"
        )));
    };
    let base = project
        .repo
        .deepened_merge_base(&project.base.commit, &earlier.head)?;
    let base =
        base.with_context(|| format!("{branch} shares no history with {}", project.base.name))?;
    let revision = Some(Revision {
        head: &earlier.head,
        notes,
        map: &earlier.map,
    });
    let job = Assignment {
        ticket,
        base: &base,
        command,
        revision,
    };
    Work::open(project, job, Some(branch))?.run()
}

struct Work<'a> {
    project: &'a Project,
    job: Assignment<'a>,
    /// The branch that is being revised.
    branch: Option<&'a str>,
    agent: Identity,
    ledger: Ledger,
}

impl<'a> Work<'a> {
    fn open(project: &'a Project, job: Assignment<'a>, branch: Option<&'a str>) -> Result<Self> {
        project.discard_report(REPORT)?;
        Ok(Self {
            project,
            job,
            branch,
            agent: project.config.agent_identity()?,
            ledger: project.ledger()?,
        })
    }

    fn run(&self) -> Result<Worked> {
        let worked = self.steps();
        match &worked {
            // The branch is made, and an error now would hide that.
            Ok(worked) => {
                if let Err(error) = self.project.write_report(REPORT, &worked.description) {
                    log::warn!("{error:#}");
                }
            }
            Err(error) if error.is::<Refusal>() => {
                self.record(Action::Refusal, format!("{error:#}"))?
            }
            Err(_) => {}
        }
        worked
    }

    fn steps(&self) -> Result<Worked> {
        let (project, ticket) = (self.project, self.job.ticket);
        self.check_scope_is_from_root()?;
        let standing = admit(project, &self.ledger, &self.agent, ticket, self.job.base)?;
        let model = project.model(&self.ledger, self.job.base, Some(&ticket.id))?.context(
            "working a ticket takes a model: set ANTHROPIC_API_KEY, start Ollama, or name one in DEPUTY_MODEL",
        )?;
        let lab = project.lab()?;
        self.try_command(&lab)?;

        self.record(
            Action::WorkStarted,
            format!("Started on \"{}\" with {}.", ticket.title, model.name()),
        )?;
        let shop = Workshop {
            repo: &project.repo,
            config: &project.config,
            lab: &lab,
            identity: &self.agent,
            redactor: &project.redactor,
        };
        let worked = match agent::implement(&shop, &model, &self.job)? {
            Ending::Proposed(proposal) => self.offer(&standing, *proposal)?,
            Ending::Blocked(proof) => self.block(*proof)?,
            Ending::OutOfScope { paths, message } => {
                let finding = Finding::blocking("out-of-scope", &message).at(&paths[0], None);
                self.record(Action::ScopeRefusal { paths }, message)?;
                self.stop(Outcome::Blocked, Some(finding), None)
            }
            Ending::NoBudget(denied) => self.give_up("budget-exhausted", denied.to_string())?,
            Ending::GaveUp { reason } => self.give_up("gave-up", reason)?,
        };
        Ok(Worked {
            tokens: model.usage(),
            ..worked
        })
    }

    /// Someone who works in a package's folder may well name its files from there.
    fn check_scope_is_from_root(&self) -> Result<()> {
        let (repo, scope) = (&self.project.repo, &self.job.ticket.scope);
        let folders = [repo.prefix().trim_end_matches('/'), &self.job.command.dir];
        let Some(folder) = folders.into_iter().find(|folder| !folder.is_empty()) else {
            return Ok(());
        };
        let listed = repo.list(self.job.base)?;
        let paths = || listed.iter().map(|entry| &*entry.path);
        let from_folder = |path: &'_ str| {
            let inside = path
                .strip_prefix(folder)
                .and_then(|rest| rest.strip_prefix('/'));
            inside.is_some_and(|inside| scope.contains(inside))
        };
        match paths().find(|path| from_folder(path)) {
            Some(meant) if !paths().any(|path| scope.contains(path)) => Err(Refusal::new(format!(
                "no file is in the scope ({scope}), whose paths start at the repository's root: \
                 write `{meant}`, and so on"
            ))
            .into()),
            _ => Ok(()),
        }
    }

    /// A command that cannot even start would fail every change, and waste the tokens.
    fn try_command(&self, lab: &Lab) -> Result<()> {
        lab.admit_untrusted()?;
        log::info!(
            "Running `{}` on {}",
            self.job.command,
            self.project.base.name
        );
        let outcome =
            lab.run_cached(&Trial::new(self.job.base, self.job.command).origin(Origin::Team))?;
        let no_runner = outcome.tests.is_empty() && outcome.log.contains("No module named pytest");
        ensure!(
            !matches!(outcome.exit, Exit::Code(126 | 127)) && !no_runner,
            "`{}` cannot start in the sandbox: {}\nInstall what it needs, or set `test` in deputy.toml. `deputy trial` runs it by hand.",
            self.job.command,
            self.project.redactor.redact(&outcome.last_line())
        );
        if !outcome.passed() {
            log::warn!(
                "`{}` already fails on {}, so the change must make it pass. `deputy trial` shows why.",
                self.job.command,
                self.project.base.name
            );
        }
        Ok(())
    }

    fn offer(&self, standing: &Standing, proposal: Proposal) -> Result<Worked> {
        let (repo, ticket) = (&self.project.repo, self.job.ticket);
        let Proposal {
            commit,
            proof,
            narrative,
            map,
        } = proposal;
        // A scope of folders can hold more files than it did.
        let changed = repo
            .changed_files(self.job.base, &commit)?
            .iter()
            .map(|file| file.path().to_owned())
            .collect_vec();
        standing.admit(ticket, &changed)?;

        let outcome = if proof.is_complete() {
            Outcome::Ready
        } else {
            Outcome::Draft
        };
        let description = self
            .project
            .redactor
            .redact(&proof::describe(&proof, &narrative));
        let action = Action::Proposed {
            outcome: outcome.name().to_owned(),
            base: self.job.base.clone(),
            ticket_text: ticket.text.clone(),
            map,
            description: description.to_string(),
            command: Some(self.job.command.clone()),
        };
        let entry = Entry::new(
            action,
            format!("Proposed \"{}\" ({}).", narrative.title, outcome.name()),
        );
        let branch = self.put_on_branch(&commit, entry.ticket(&ticket.id).commit(&commit))?;
        Ok(Worked {
            outcome,

            branch: Some(branch),
            commit: Some(commit),
            proof: Some(proof),
            obstacle: None,
            description,
            tokens: Usage::default(),
        })
    }

    /// Makes the ticket's branch, or moves the one that is being revised, and records `offer`.
    fn put_on_branch(&self, commit: &Oid, offer: Entry) -> Result<String> {
        let (project, ledger, agent) = (self.project, &self.ledger, &self.agent);
        let record = |branch: &str| ledger.record(agent, offer.branch(branch));
        let Some((branch, revision)) = self.branch.zip(self.job.revision.as_ref()) else {
            return project
                .repo
                .create_branch(&self.job.ticket.branch(), commit, record);
        };
        interrupt::postponed(|| {
            project.repo.advance_branch(branch, revision.head, commit)?;
            let rework = Rework::measure(&project.repo, self.job.base, revision.head, commit)?;
            ledger.record(agent, rework.entry.branch(branch))?;
            record(branch).map(|()| branch.to_owned())
        })
    }

    fn block(&self, proof: Proof) -> Result<Worked> {
        let false_claim = proof
            .blocking()
            .any(|finding| finding.id == "description-mismatch");
        let detail = proof.blocking().map(|finding| &finding.message).join(" ");
        self.record(
            if false_claim {
                Action::ClaimMismatch
            } else {
                Action::Refusal
            },
            detail,
        )?;
        Ok(self.stop(Outcome::Blocked, None, Some(proof)))
    }

    fn give_up(&self, id: &'static str, reason: String) -> Result<Worked> {
        self.record(Action::GaveUp, &reason)?;
        Ok(self.stop(
            Outcome::GaveUp,
            Some(Finding::blocking(id, self.project.redactor.redact(&reason))),
            None,
        ))
    }

    fn stop(&self, outcome: Outcome, obstacle: Option<Finding>, proof: Option<Proof>) -> Worked {
        let findings = obstacle
            .iter()
            .chain(proof.iter().flat_map(|proof| &proof.findings));
        let reasons = findings
            .filter(|finding| finding.blocks)
            .flat_map(|finding| finding.message.lines());
        let text = format!(
            "**{}: nothing was committed** for ticket {}.\n\n{}\n",
            if outcome == Outcome::Blocked {
                "Blocked"
            } else {
                "Gave up"
            },
            quote::inline(&self.job.ticket.id),
            reasons
                .map(|reason| format!("- {}", quote::inline(reason)))
                .join("\n")
        );
        Worked {
            outcome,

            branch: None,
            commit: None,
            proof,
            obstacle,
            description: self.project.redactor.redact(&text),
            tokens: Usage::default(),
        }
    }

    fn record(&self, action: Action, detail: impl Into<String>) -> Result<()> {
        let entry = Entry {
            branch: self.branch.map(str::to_owned),
            ..Entry::new(action, detail).ticket(&self.job.ticket.id)
        };
        self.ledger.record(&self.agent, entry.commit(self.job.base))
    }
}
