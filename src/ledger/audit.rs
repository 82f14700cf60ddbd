//! Verifies the whole ledger, and lets a human accept a damaged one.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::Ledger;
use super::event::{Action, Entry, Event};
use super::format::{Record, State};
use super::replica::{Damage, Replica};
use super::share::Outcome;
use super::store::{self, Chain};
use super::verify::{Finding, verify};
use crate::git::{Oid, Push};
use crate::policy::Identity;
use crate::refusal::Refusal;

/// The result of a full verification.
#[derive(Debug, Serialize)]
pub struct Health {
    /// Whether no copy is damaged.
    pub sound: bool,
    /// How many events this clone trusts.
    pub events: u64,
    /// The commit that holds them.
    pub head: Option<Oid>,
    /// Whether the remote has the same events.
    pub shared: bool,
    /// Why the remote could not be compared, if the ledger is shared and it could not.
    pub unreachable: Option<String>,
    /// Empty if the ledger is sound.
    pub damage: Vec<Damage>,
}

impl Ledger {
    /// Recomputes every hash and total, and holds each copy against every earlier head known.
    pub fn verify(&self) -> Result<Health> {
        self.forget_extract();
        let mut replica = Replica::lock(self)?;
        // Even the private refs could have been moved by hand.
        if let Finding::Damaged(_) = verify(self, replica.chain.commit.as_ref(), &Chain::default())?
        {
            replica.distrust()?;
            replica = Replica::lock(self)?;
        }
        let outcome = replica.sync()?;
        Ok(Health {
            sound: replica.damage.is_empty(),
            events: replica.chain.state.events,
            head: replica.chain.commit,
            shared: matches!(outcome, Outcome::Shared),
            unreachable: if let Outcome::Unreachable(why) = outcome {
                Some(why)
            } else {
                None
            },
            damage: replica.damage,
        })
    }

    /// Mends a damaged ledger on a human's word, and returns what was wrong.
    ///
    /// The new chain has every event that this clone trusts, as it was written, then whatever else
    /// can be read from the damaged copies, then the acceptance. So no known spending is forgotten.
    pub fn accept(
        &self,
        human: &Identity,
        reason: &str,
        key: Option<&Path>,
    ) -> Result<Vec<Damage>> {
        let found = self.verify()?.damage;
        if found.is_empty() {
            bail!(Refusal::new(
                "the ledger passes verification: there is nothing to accept"
            ));
        }
        let mut acceptances = Vec::new();
        for damage in &found {
            let action = Action::LedgerAccepted {
                damaged: damage.head.clone(),
            };
            acceptances.push(self.decide(
                human,
                Entry::new(action, format!("{reason} (found: {})", damage.problem)),
                key,
            )?);
        }

        let again = || {
            Refusal::new(
                "the ledger changed meanwhile: run `deputy ledger verify`, then accept it again",
            )
        };
        let mut replica = Replica::lock(self)?;
        replica.sync()?;
        if replica.damage != found {
            bail!(again());
        }
        let records = self.mended_records(&replica.chain, &found, &acceptances)?;

        // On top of the damaged head, so that a protected branch takes it and the evidence stays.
        let remote = found
            .iter()
            .find(|damage| damage.remote)
            .zip(self.remote.as_ref());
        let parent = remote
            .and_then(|(damage, _)| damage.head.as_ref())
            .or(replica.chain.commit.as_ref());
        let mended = Chain::rebuild(&self.repo, parent, &records)?;
        replica.damage.clear();
        match remote.zip(mended.commit.clone()) {
            Some(((damage, remote), commit)) => {
                match remote.push(&self.repo, &commit, damage.head.as_ref())? {
                    Push::Done => replica.save(mended, Some((&remote.seen_ref, &commit)))?,
                    Push::Stale => bail!(again()),
                }
            }
            None => replica.save(mended, None)?,
        }
        self.went_through(&replica.sync()?);
        Ok(found)
    }

    fn mended_records(
        &self,
        trusted: &Chain,
        damage: &[Damage],
        acceptances: &[Event],
    ) -> Result<Vec<Record>> {
        let mut records = store::only_in(&self.repo, trusted.commit.as_ref(), None)?;
        records.extend(self.salvage(trusted, damage)?);
        let mut state = State::default();
        for record in &records {
            state.push(record);
        }
        for event in acceptances {
            records.push(self.seal(event, &state)?);
        }
        Ok(records)
    }

    /// The readable events that only damaged copies have.
    pub(super) fn salvage(&self, trusted: &Chain, damage: &[Damage]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for damage in damage {
            records.extend(store::only_in(
                &self.repo,
                damage.head.as_ref(),
                trusted.commit.as_ref(),
            )?);
        }
        Ok(records
            .into_iter()
            .unique_by(|record| record.event.id.clone())
            .collect())
    }
}
