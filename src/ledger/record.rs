//! Turns entries into events, redacted and stamped, and appends them.

use std::path::Path;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::Value;

use super::format::{Record, State};
use super::replica::Replica;
use super::share::Outcome;
use super::{Action, Entry, Event, Ledger};
use crate::interrupt::{self, Interrupted};
use crate::policy::Identity;
use crate::refusal::Refusal;

pub const LONGEST_DETAIL: usize = 2_000;

impl Ledger {
    /// Appends an event. If the remote cannot take it, it is kept here and merged in later.
    pub fn record(&self, who: &Identity, entry: Entry) -> Result<()> {
        self.write(&self.stamp(who, entry, Timestamp::now())?)
    }

    /// Appends a human's decision, signed with `key`, or with git's SSH signing key if it has one.
    /// Refuses an agent, and a signature that the policy would not count.
    pub fn record_decision(
        &self,
        human: &Identity,
        entry: Entry,
        key: Option<&Path>,
    ) -> Result<()> {
        self.write(&self.decide(human, entry, key)?)
    }

    pub(super) fn decide(
        &self,
        human: &Identity,
        entry: Entry,
        key: Option<&Path>,
    ) -> Result<Event> {
        if self.is_agent(human)? {
            let message = format!(
                "{human} is an agent, and only a human can decide this: run it under your own git identity"
            );
            let detail = format!("{}: {message}", entry.action.name());
            self.record(human, Entry::new(Action::Refusal, detail))?;
            bail!(Refusal::new(message));
        }
        self.sign(self.stamp(human, entry, Timestamp::now())?, key)
    }

    /// Whether `who` is the policy's agent, or any other that has spent tokens here.
    pub fn is_agent(&self, who: &Identity) -> Result<bool> {
        let is_it = |name: &str| name.eq_ignore_ascii_case(&who.name);
        Ok(self.config.is_agent(who) || self.spending()?.identities().any(is_it))
    }

    /// Also after Ctrl-C: what happened must not be lost.
    fn write(&self, event: &Event) -> Result<()> {
        interrupt::postponed(|| {
            let mut replica = Replica::lock(self)?;
            let resting = self.remote.as_ref().is_some_and(|remote| remote.resting());
            let outcome =
                (!resting).then(|| replica.append(|state| self.seal(event, state).map(Some)));
            if !matches!(&outcome, Some(Ok(outcome)) if self.went_through(outcome)) {
                replica.keep(&[self.seal(event, &replica.chain.state)?])?;
            }
            match outcome {
                Some(Err(error)) if !error.is::<Interrupted>() => Err(error),
                _ => Ok(()),
            }
        })
    }

    /// Whether an append took effect. If not, the user is told why, once.
    pub(super) fn went_through(&self, outcome: &Outcome) -> bool {
        let caution = match outcome {
            Outcome::Local | Outcome::Shared => return true,
            Outcome::Damaged(damage) => damage.to_string(),
            Outcome::Unreachable(why) => {
                format!(
                    "the shared ledger is out of reach, so new events wait in this clone: {why}"
                )
            }
        };
        self.warned.call_once(|| log::warn!("{caution}"));
        false
    }

    /// The event for `entry`, with its text redacted.
    pub(super) fn stamp(&self, who: &Identity, entry: Entry, at: Timestamp) -> Result<Event> {
        let redact = |text: String| self.redactor.redact(&text).to_string();
        let demotes = matches!(
            entry.action,
            Action::ScopeRefusal { .. } | Action::ClaimMismatch | Action::Rework { .. }
        );
        let mut action = serde_json::to_value(&entry.action)?;
        self.redact_fields(&mut action);
        let mut id = [0; 16];
        // Not `fastrand`, which seeds itself from the clock: runners started together can share that.
        getrandom::fill(&mut id).map_err(anyhow::Error::msg)?;
        Ok(Event {
            ts: Timestamp::from_millisecond(at.as_millisecond())?,
            identity: who.name.clone(),
            email: who.email.clone(),
            tokens_spent: if let Action::Settled { usage, .. } = entry.action {
                usage.total()
            } else {
                0
            },
            budget_remaining: 0,
            action: serde_json::from_value(action)?,
            detail: redact(entry.detail).chars().take(LONGEST_DETAIL).collect(),
            commit: entry.commit,
            ticket: entry.ticket.map(redact),
            branch: entry.branch.map(redact),
            repository: self.repository.clone(),
            start_level: demotes.then_some(self.config.autonomy.start),
            id: hex::encode(id),
            signature: None,
        })
    }

    /// Redacts every field of an action, except those that code wrote and will read again.
    fn redact_fields(&self, value: &mut Value) {
        const EXACT: [&str; 10] = [
            "action",
            "agent",
            "base",
            "culprit",
            "damaged",
            "decision",
            "merge",
            "request_hash",
            "reservation",
            "reserved_at",
        ];
        match value {
            Value::String(text) => *text = self.redactor.redact(text).to_string(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_fields(item)),
            Value::Object(fields) => {
                let free = fields
                    .iter_mut()
                    .filter(|(name, _)| !EXACT.contains(&name.as_str()));
                free.for_each(|(_, field)| self.redact_fields(field));
            }
            _ => {}
        }
    }

    /// `event` as it is stored when it follows `state`.
    pub(super) fn seal(&self, event: &Event, state: &State) -> Result<Record> {
        let mut spending = state.spending.clone();
        spending.apply(event);
        let agent = self
            .config
            .identity
            .as_deref()
            .map_or(&*event.identity, str::trim);
        let limit = self.config.budget.limits(agent).tokens.unwrap_or_default();
        let budget_remaining = limit.saturating_sub(spending.month(agent, event.ts).used().tokens);
        Record::new(Event {
            budget_remaining,
            ..event.clone()
        })
    }
}
