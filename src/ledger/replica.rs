//! This clone's copy of the ledger, held under a lock.
//!
//! People and tools can move the branch `deputy-ledger`, so it is not what this clone trusts.
//! The trusted head is a private ref, and beside it stands the last sound head of the branch and
//! of the remote. Whatever either does next is verified against that, then merged in by event id.

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, File};

use anyhow::{Context, Result};
use serde::Serialize;

use super::format::Record;
use super::store::{self, Chain};
use super::verify::{Finding, verify};
use super::{BRANCH, Ledger};
use crate::git::Oid;

pub(super) const BRANCH_REF: &str = "refs/heads/deputy-ledger";
pub(super) const INCOMING: &str = "refs/deputy/ledger/incoming";
const TRUSTED: &str = "refs/deputy/ledger/trusted";
const SEEN_BRANCH: &str = "refs/deputy/ledger/branch";

/// Why a copy of the ledger fails verification.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Damage {
    /// Whether it is the remote's branch, and not the local one.
    pub remote: bool,
    /// Where that branch is; `None` if it was deleted.
    pub head: Option<Oid>,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.remote { "remote" } else { "local" };
        write!(
            f,
            "the {place} branch {BRANCH} fails verification: {}. Nothing is spent until a human \
             restores the branch, or runs `deputy ledger accept -m REASON`",
            self.problem
        )
    }
}

pub(super) struct Replica<'a> {
    pub ledger: &'a Ledger,
    /// Every event that this clone trusts. It descends from the last sound head of the remote.
    pub chain: Chain,
    pub damage: Vec<Damage>,
    refs: HashMap<String, Oid>,
    _lock: File,
}

impl<'a> Replica<'a> {
    /// Waits for other processes in this repository, then takes in any change to the local branch.
    pub fn lock(ledger: &'a Ledger) -> Result<Self> {
        let repo = &ledger.repo;
        let lock = repo.lock("ledger")?;
        let mut names = vec![BRANCH_REF, INCOMING, TRUSTED, SEEN_BRANCH];
        if let Some(remote) = &ledger.remote {
            names.extend([&*remote.seen_ref, &*remote.tracking_ref]);
        }
        let refs = repo.ref_heads(&names)?;
        let chain = Chain::load(repo, refs.get(TRUSTED))?;
        let mut replica = Self {
            ledger,
            chain,
            damage: Vec::new(),
            refs,
            _lock: lock,
        };
        replica.take_in_branch()?;
        Ok(replica)
    }

    pub fn head_of(&self, name: &str) -> Option<Oid> {
        self.refs.get(name).cloned()
    }

    fn take_in_branch(&mut self) -> Result<()> {
        let repo = &self.ledger.repo;
        let (head, seen) = (self.head_of(BRANCH_REF), self.head_of(SEEN_BRANCH));
        let mut chain = self.chain.clone();
        if head != seen && head != chain.commit {
            chain = match verify(
                self.ledger,
                head.as_ref(),
                &Chain::load(repo, seen.as_ref())?,
            )? {
                Finding::Continues(branch) if chain.commit == seen => branch,
                Finding::Continues(branch) | Finding::Accepted(branch) => chain.append(
                    repo,
                    &store::only_in(repo, branch.commit.as_ref(), chain.commit.as_ref())?,
                )?,
                Finding::Damaged(problem) => {
                    self.damage.push(Damage {
                        remote: false,
                        head,
                        problem,
                    });
                    chain
                }
            };
        }
        self.save(chain, None)
    }

    /// Verifies a head of the remote, and puts the events that only this clone has after it.
    /// Returns the problem if it is damaged.
    pub fn take_in_remote(&mut self, seen_ref: &str, head: Option<&Oid>) -> Result<Option<String>> {
        let repo = &self.ledger.repo;
        let seen = self.head_of(seen_ref);
        if head == seen.as_ref() {
            return Ok(None);
        }
        let all_shared = self.chain.commit == seen;
        let earlier = if all_shared {
            self.chain.clone()
        } else {
            Chain::load(repo, seen.as_ref())?
        };
        let merged = match verify(self.ledger, head, &earlier)? {
            Finding::Damaged(problem) => return Ok(Some(problem)),
            Finding::Continues(remote) if all_shared => remote,
            Finding::Continues(remote) | Finding::Accepted(remote) => remote.append(
                repo,
                &store::only_in(repo, self.chain.commit.as_ref(), head)?,
            )?,
        };
        self.save(merged, head.map(|head| (seen_ref, head)))?;
        Ok(None)
    }

    /// Appends to this clone alone.
    pub fn keep(&mut self, records: &[Record]) -> Result<()> {
        let chain = self.chain.append(&self.ledger.repo, records)?;
        self.save(chain, None)
    }

    /// Trusts `chain` from now on, and notes a head of the remote that it descends from.
    /// A damaged local branch stays where it is, as evidence.
    pub fn save(&mut self, chain: Chain, remote: Option<(&str, &Oid)>) -> Result<()> {
        let mut targets = vec![(TRUSTED, chain.commit.as_ref())];
        if self.damage.iter().all(|damage| damage.remote) {
            targets.extend([BRANCH_REF, SEEN_BRANCH].map(|name| (name, chain.commit.as_ref())));
        }
        targets.extend(remote.map(|(name, head)| (name, Some(head))));
        self.move_refs(&targets)?;
        self.chain = chain;
        Ok(())
    }

    /// Forgets every head that was trusted, so that the next use verifies from the first event.
    pub fn distrust(mut self) -> Result<()> {
        let mut targets = vec![(TRUSTED, None), (SEEN_BRANCH, None)];
        targets.extend(
            self.ledger
                .remote
                .as_ref()
                .map(|remote| (&*remote.seen_ref, None)),
        );
        self.move_refs(&targets)
    }

    fn move_refs(&mut self, targets: &[(&str, Option<&Oid>)]) -> Result<()> {
        let moves = targets
            .iter()
            .map(|&(name, to)| (name, self.refs.get(name), to));
        let moves: Vec<_> = moves.filter(|(_, from, to)| from != to).collect();
        if !moves.is_empty() && self.ledger.repo.move_refs(&moves).is_err() {
            targets
                .iter()
                .for_each(|(name, _)| self.clear_stale_lock(name));
            self.ledger
                .repo
                .move_refs(&moves)
                .context("cannot write the ledger")?;
        }
        for &(name, to) in targets {
            match to {
                Some(to) => self.refs.insert(name.to_owned(), to.clone()),
                None => self.refs.remove(name),
            };
        }
        Ok(())
    }

    /// Only the holder of the ledger's lock writes these refs, so git's own lock on one is the
    /// remains of a killed run.
    pub fn clear_stale_lock(&self, name: &str) {
        drop(fs::remove_file(
            self.ledger.repo.common_dir().join(format!("{name}.lock")),
        ));
    }
}
