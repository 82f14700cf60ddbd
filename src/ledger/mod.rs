//! The ledger: append-only events on an orphan branch, and what follows from them.
//!
//! The budget, the autonomy ladder and the report are all read from it. `docs/governance.md`
//! describes the format, and how runners share it.

mod allowance;
mod audit;
mod budget;
mod changes;
mod event;
mod format;
mod query;
mod remote;
mod replica;
mod report;
mod share;
mod signing;
mod spending;
mod standing;
mod store;
mod verify;

use std::path::Path;
use std::sync::{Arc, Once};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

pub use allowance::{Allowance, Period, Unit};
pub use audit::Health;
pub use budget::{Budget, Call, Denied, Reservation};
pub use changes::{Change, Changes};
pub use event::{Action, Decision, Entry, Event};
pub use replica::Damage;
pub use report::Report;
pub use spending::{Amount, Spending, Tally, Usage};
pub use standing::{Standing, Step};

use self::format::{Record, State};
use self::remote::Remote;
use self::replica::Replica;
use self::share::Outcome;
use crate::git::Repo;
use crate::interrupt::{self, Interrupted};
use crate::logs::Redactor;
use crate::policy::{Config, Identity};
use crate::refusal::Refusal;

/// The branch that holds the ledger.
pub const BRANCH: &str = "deputy-ledger";

const LONGEST_DETAIL: usize = 2_000;

/// The ledger of one repository. Any number of processes and threads may use it at once.
#[derive(Clone)]
pub struct Ledger {
    repo: Repo,
    config: Arc<Config>,
    redactor: Redactor,
    remote: Option<Arc<Remote>>,
    /// This repository's name, where several share the ledger.
    repository: Option<String>,
    warned: Arc<Once>,
}

impl Ledger {
    /// Nothing is read, written or fetched until the ledger is used.
    pub fn open(repo: &Repo, config: &Config, redactor: &Redactor) -> Result<Self> {
        let origin = repo.remote_url("origin")?;
        let home = || {
            origin
                .clone()
                .unwrap_or_else(|| repo.root().display().to_string())
        };
        Ok(Self {
            repository: config
                .ledger
                .remote
                .is_some()
                .then(|| repository_name(&home())),
            remote: Remote::new(&config.ledger, origin.is_some()).map(Arc::new),
            repo: repo.clone(),
            config: Arc::new(config.clone()),
            redactor: redactor.clone(),
            warned: Arc::new(Once::new()),
        })
    }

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

    fn decide(&self, human: &Identity, entry: Entry, key: Option<&Path>) -> Result<Event> {
        if self.is_agent(human)? {
            let message = format!(
                "{human} is an agent, and only a human can decide this: run it under your own git identity"
            );
            self.record(
                human,
                Entry::new(
                    Action::Refusal,
                    format!("{}: {message}", entry.action.name()),
                ),
            )?;
            return Err(Refusal::new(message).into());
        }
        self.sign(self.stamp(human, entry, Timestamp::now())?, key)
    }

    /// Whether `who` is the policy's agent, or any other that has spent tokens here.
    pub fn is_agent(&self, who: &Identity) -> Result<bool> {
        let spent = |spending: Spending| {
            spending
                .identities()
                .any(|name| name.eq_ignore_ascii_case(&who.name))
        };
        Ok(self.config.is_agent(who) || spent(self.spending()?))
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
    fn went_through(&self, outcome: &Outcome) -> bool {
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
    fn stamp(&self, who: &Identity, entry: Entry, at: Timestamp) -> Result<Event> {
        let redact = |text: String| self.redactor.redact(&text).to_string();
        let demotes = matches!(
            entry.action,
            Action::ScopeRefusal { .. } | Action::ClaimMismatch | Action::Rework { .. }
        );
        let mut action = serde_json::to_value(&entry.action)?;
        self.redact_fields(&mut action);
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
            id: format!("{:032x}", random_id()),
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
    fn seal(&self, event: &Event, state: &State) -> Result<Record> {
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

    /// A failure of the remote on one line, fit to show and to store.
    fn explain(&self, failure: &anyhow::Error) -> String {
        let text = self.redactor.redact(&format!("{failure:#}")).to_string();
        let line = text.lines().find(|line| !line.contains("askpass"));
        line.unwrap_or_default().trim().to_owned()
    }
}

/// `fastrand` seeds itself from the clock and the thread, which runners started together can
/// share. The standard library's hash keys come from the operating system.
fn random_id() -> u128 {
    use std::hash::{BuildHasher, RandomState};
    let half = || u128::from(RandomState::new().hash_one(0));
    half() << 64 | half()
}

/// `owner/name`, whichever way the repository was cloned. A password comes before both.
fn repository_name(url: &str) -> String {
    let path = url
        .rsplit('@')
        .next()
        .unwrap_or(url)
        .trim_end_matches('/')
        .trim_end_matches(".git");
    let parts: Vec<_> = path.split(['/', ':']).collect();
    parts[parts.len().saturating_sub(2)..]
        .join("/")
        .to_lowercase()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_repository_has_one_name_over_ssh_and_https() {
        for url in [
            "git@example.com:Team/app.git",
            "https://ci:secret@example.com/team/app/",
        ] {
            assert_eq!(super::repository_name(url), "team/app");
        }
    }
}
