//! Shares the ledger through a git remote, by compare-and-swap pushes.
//!
//! An event is decided on the remote's latest head and pushed on condition that the head has not
//! moved. Runners therefore agree on one order, and no two can spend the same tokens.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::format::{Record, State};
use super::remote::{Contact, Remote};
use super::replica::{Damage, INCOMING, Replica};
use crate::git::{Oid, Push};
use crate::{backoff, interrupt};

/// How long a runner keeps trying while others win the race.
const PATIENCE: Duration = Duration::from_secs(600);
/// A failure that took longer than this is not tried again.
const QUICK_FAILURE: Duration = Duration::from_secs(10);
const TRIES_AFTER_FAILURE: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How an attempt to append ended.
pub(super) enum Outcome {
    /// The ledger is not shared, and this clone has the event.
    Local,
    /// The remote has every event of this clone.
    Shared,
    /// Nothing was appended, because a copy of the ledger is damaged.
    Damaged(Damage),
    /// Nothing was appended, because the remote could not be read or written.
    Unreachable(String),
}

/// How one fetch and one push ended.
enum Exchange {
    Ended(Outcome),
    /// Another runner pushed first.
    Overtaken,
    /// The remote could not be read or written.
    Failed(anyhow::Error),
}

impl<'a> Replica<'a> {
    /// Brings both sides up to date.
    pub fn sync(&mut self) -> Result<Outcome> {
        self.append(|_| Ok(None))
    }

    /// As [`Self::sync`], and appends what `decide` makes of the very latest state.
    /// It is asked again whenever another runner came first.
    pub fn append(
        &mut self,
        mut decide: impl FnMut(&State) -> Result<Option<Record>>,
    ) -> Result<Outcome> {
        let Some(remote) = self.shared_remote()? else {
            if let Some(damage) = self.damage.first() {
                return Ok(Outcome::Damaged(damage.clone()));
            }
            let record = decide(&self.chain.state)?;
            self.keep(record.as_slice())?;
            return Ok(Outcome::Local);
        };
        let started = Instant::now();
        let (mut attempt, mut failures, mut overtaken) = (0, 0, false);
        let mut offered = None;
        let failure = loop {
            let began = Instant::now();
            match self.exchange(remote, overtaken, &mut offered, &mut decide)? {
                Exchange::Ended(outcome) => {
                    let damaged = matches!(outcome, Outcome::Damaged(_));
                    remote.note(if damaged {
                        Contact::Unsettled
                    } else {
                        Contact::Reached
                    });
                    return Ok(outcome);
                }
                Exchange::Overtaken if started.elapsed() > PATIENCE => {
                    break anyhow!("other runners kept coming first");
                }
                Exchange::Overtaken => (failures, overtaken) = (0, true),
                Exchange::Failed(error)
                    if failures == TRIES_AFTER_FAILURE || began.elapsed() > QUICK_FAILURE =>
                {
                    break error;
                }
                Exchange::Failed(_) => (failures, overtaken) = (failures + 1, false),
            }
            // As on Ethernet: a random wait, measured in the time that an attempt takes, so that
            // runners stop colliding however slow the remote is.
            let slot = began.elapsed().max(Duration::from_millis(50));
            let longest = backoff::delay(attempt, slot * 2, (slot * 32).min(LONGEST_WAIT));
            interrupt::sleep(longest.mul_f64(fastrand::f64()))?;
            attempt += 1;
        };
        interrupt::check()?;
        remote.note(Contact::Failed(Instant::now()));
        let text = self.ledger.redactor.redact(&format!("{failure:#}"));
        let line = text.lines().find(|line| !line.contains("askpass"));
        Ok(Outcome::Unreachable(line.unwrap_or_default().trim().into()))
    }

    fn exchange(
        &mut self,
        remote: &Remote,
        overtaken: bool,
        offered: &mut Option<Oid>,
        decide: &mut impl FnMut(&State) -> Result<Option<Record>>,
    ) -> Result<Exchange> {
        let repo = &self.ledger.repo;
        self.clear_stale_lock(INCOMING);
        let head = match remote.fetch(repo, self.head_of(&remote.seen_ref), overtaken) {
            Ok(head) => head,
            Err(error) => return Ok(Exchange::Failed(error)),
        };
        match self.take_in_remote(&remote.seen_ref, head.as_ref()) {
            Ok(None) => {}
            Ok(Some(problem)) => self.damage.insert(
                0,
                Damage {
                    remote: true,
                    head: head.clone(),
                    problem,
                },
            ),
            // Such as a later format. The run goes on, as it would without the remote.
            Err(error) => return Ok(Exchange::Failed(error)),
        }
        // A push can arrive although its answer does not.
        if let Some((offered, head)) = offered.as_ref().zip(head.as_ref())
            && repo.is_ancestor(offered, head)?
        {
            return Ok(Exchange::Ended(Outcome::Shared));
        }
        if let Some(damage) = self.damage.first() {
            return Ok(Exchange::Ended(Outcome::Damaged(damage.clone())));
        }
        let chain = self
            .chain
            .append(repo, decide(&self.chain.state)?.as_slice())?;
        let Some(commit) = chain
            .commit
            .clone()
            .filter(|commit| Some(commit) != head.as_ref())
        else {
            return Ok(Exchange::Ended(Outcome::Shared));
        };
        *offered = Some(commit.clone());
        match remote.push(repo, &commit, head.as_ref()) {
            Ok(Push::Done) => {
                self.save(chain, Some((&remote.seen_ref, &commit)))?;
                Ok(Exchange::Ended(Outcome::Shared))
            }
            Ok(Push::Stale) => Ok(Exchange::Overtaken),
            Err(error) => Ok(Exchange::Failed(error)),
        }
    }

    /// The remote, if the ledger is shared with it.
    fn shared_remote(&mut self) -> Result<Option<&'a Remote>> {
        let (repo, Some(remote)) = (&self.ledger.repo, &self.ledger.remote) else {
            return Ok(None);
        };
        let (seen, tracked) = (
            self.head_of(&remote.seen_ref),
            self.head_of(&remote.tracking_ref),
        );
        // What `git clone` or `git fetch` saw is an earlier head too. If it cannot be taken in,
        // then either the fetch will say why, or the remote has been mended.
        let newer = match (&seen, &tracked) {
            (Some(seen), Some(tracked)) => seen != tracked && repo.is_ancestor(seen, tracked)?,
            _ => tracked.is_some(),
        };
        if newer {
            drop(self.take_in_remote(&remote.seen_ref, tracked.as_ref()));
        }
        let shared = remote.is_demanded()
            || seen.or(tracked).or(self.head_of(INCOMING)).is_some()
            || remote.has_ledger(repo)?;
        Ok(shared.then_some(remote))
    }
}
