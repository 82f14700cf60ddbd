//! Formats a tree, makes it a commit, proves that very commit, and keeps the best one so far.

use anyhow::Result;
use itertools::Itertools;

use super::task::{Goal, Task, head};
use super::{Ending, Proposal, Stopped, format};
use crate::git::Oid;
use crate::proof::{self, Claim, Narrative, Proof};
use crate::{pattern, quote};

/// What the model says about its change.
pub struct Account {
    pub subject: String,
    pub summary: String,
    /// The names of each criterion's tests.
    pub map: Vec<Vec<String>>,
}

/// The judge's answer, with words for the model.
pub enum Ruling {
    /// As far as the command allows.
    Proven,
    /// Green and within the rules, but some criteria are unproven.
    Partly(String),
    Rejected(String),
}

pub struct Judge<'a> {
    task: &'a Task<'a>,
    best: Option<Proposal>,
    /// The last change, if it broke a rule.
    blocked: Option<Proof>,
    /// Why the last change failed, if it did.
    last_failure: Option<String>,
}

impl<'a> Judge<'a> {
    pub fn new(task: &'a Task<'a>) -> Self {
        Self {
            task,
            best: None,
            blocked: None,
            last_failure: None,
        }
    }

    pub fn has_proposal(&self) -> bool {
        self.best.is_some()
    }

    pub fn rule(&mut self, tree: &Oid, account: Account) -> Result<Ruling> {
        let task = self.task;
        let formatted = format::apply(task, tree)?;
        if formatted == task.shop.repo.tree_of(task.start)? {
            return Ok(Ruling::Rejected("Nothing has been changed.".to_owned()));
        }
        let narrative = self.narrative(&account);
        let mut proof = self.prove(&formatted, &narrative, &account)?;
        // A test can depend on layout, and formatting must never cost a change that holds.
        if !proof.holds() && formatted != *tree {
            let as_written = self.prove(tree, &narrative, &account)?;
            if as_written.holds() {
                log::info!("The change holds only as it was written, so it stays unformatted");
                proof = as_written;
            }
        }
        (self.blocked, self.last_failure) = (None, None);

        if !proof.holds() {
            let blocking = proof.blocking();
            let mut feedback = blocking.map(|finding| &finding.message).join("\n");
            self.last_failure = Some(feedback.clone());
            if let Some(outcome) = proof.failure() {
                feedback += &format!("\n\n{}", task.explain(outcome, 3000)?);
            }
            self.blocked = proof.breaks_rules().then_some(proof);
            return Ok(Ruling::Rejected(feedback));
        }
        let unproven = proof
            .unproven()
            .map(|criterion| {
                format!(
                    "Unproven: {} ({})",
                    criterion.text,
                    criterion.note.as_deref().unwrap_or("no test shows it")
                )
            })
            .join("\n");
        let per_test = proof.per_test();
        let gaps = |proof: &Proof| proof.unproven().count();
        if self
            .best
            .as_ref()
            .is_none_or(|best| gaps(&proof) <= gaps(&best.proof))
        {
            self.best = Some(Proposal {
                commit: proof.head().clone(),
                proof,
                narrative,
                map: account.map,
            });
        }
        // No further try can prove a criterion with a command that names no test.
        Ok(if unproven.is_empty() || !per_test {
            Ruling::Proven
        } else {
            Ruling::Partly(unproven)
        })
    }

    pub fn conclude(self, stopped: Stopped) -> Ending {
        let reason = match (self.best, self.blocked, stopped) {
            (Some(best), ..) => return Ending::Proposed(Box::new(best)),
            (_, Some(proof), _) => return Ending::Blocked(Box::new(proof)),
            (.., Stopped::NoBudget(denied)) => return Ending::NoBudget(denied),
            (.., Stopped::GaveUp(reason)) => reason,
            (.., Stopped::Done) => "No change passed the proof.".to_owned(),
        };
        let learned = self
            .last_failure
            .map(|failure| format!("\nThe last change that was tried failed: {failure}"));
        Ending::GaveUp {
            reason: reason + &learned.unwrap_or_default(),
        }
    }

    fn prove(&self, tree: &Oid, narrative: &Narrative, account: &Account) -> Result<Proof> {
        let (task, shop) = (self.task, self.task.shop);
        let commit = shop.repo.signed_commit(
            tree,
            &[task.start],
            &self.message(narrative),
            shop.identity,
            shop.config.agent.signing_key.as_deref(),
        )?;
        let claim = Claim {
            base: task.base.clone(),
            head: commit,
            ticket: task.ticket().cloned(),
            scope: matches!(task.goal, Goal::Defect(_)).then(|| task.guard.scope.clone()),
            map: task.ticket().map(|_| account.map.clone()),
            description: Some(format!("{}\n\n{}", narrative.title, narrative.summary)),
            command: task.command.clone(),
        };
        proof::prove(shop.repo, shop.config, shop.lab, &claim)
    }

    fn narrative(&self, account: &Account) -> Narrative {
        // A commit message can also tell CI not to run, or credit someone with the change.
        let directives = pattern!(
            r"(?im)\[(skip|no)[ -](ci|actions)\]|\[(ci|actions)[ -]skip\]|^([\w-]+-by|skip-checks):.*$"
        );
        let clean = |text: &str, max_bytes| {
            let text = quote::terminal(&self.task.shop.redactor.redact(text));
            head(directives.replace_all(&text, "").trim(), max_bytes).to_owned()
        };
        let fallback = self
            .task
            .ticket()
            .map_or("Fix the failing build", |ticket| &ticket.title);
        let subject = account
            .subject
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty());
        Narrative {
            title: clean(subject.unwrap_or(fallback), 120),
            summary: clean(&account.summary, 4000),
        }
    }

    fn message(&self, narrative: &Narrative) -> String {
        let trailer = match self.task.ticket() {
            Some(ticket) => format!("Ticket: {}", ticket.id),
            None => format!("Repairs: {}", self.task.start),
        };
        let parts = [&narrative.title, &narrative.summary, &trailer];
        quote::inert(
            &parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .join("\n\n"),
        )
    }
}
