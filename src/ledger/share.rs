//! Shares the ledger through a git remote, by compare-and-swap pushes.
//!
//! An event is decided on the remote's latest head and pushed on condition that the head has not
//! moved. Runners therefore agree on one order, and no two can spend the same tokens.

use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};

use super::BRANCH;
use super::format::{Record, State};
use super::replica::{BRANCH_REF, Damage, INCOMING, Replica};
use crate::git::{Oid, Push, Repo};
use crate::policy::settings::ledger::{Ledger as Settings, Share};
use crate::{backoff, interrupt};

/// How long a runner keeps trying while others win the race.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long a remote that is not known to hold a ledger may take to say whether it does, and
/// how soon a failure must come to be worth another try.
const BRIEFLY: Duration = Duration::from_secs(10);
const TRIES_AFTER_FAILURE: u32 = 3;
/// How long events are kept locally after a failure, without waiting for the remote each time.
const REST: Duration = Duration::from_secs(30);

/// The remote that holds the ledger, or may.
pub(super) struct Remote {
    /// A name or a URL. It may hold a password: never show it.
    address: String,
    /// The ref for its last sound head. Another address has another history.
    pub seen_ref: String,
    /// Where git's own fetches leave its head.
    pub tracking_ref: String,
    /// Whether to share even if it has no ledger yet.
    demanded: bool,
    contact: Mutex<Contact>,
}

/// What this process last learned about the remote.
#[derive(Clone, Copy)]
enum Contact {
    Unsettled,
    HasNoLedger,
    Reached,
    Failed(Instant),
}

impl Remote {
    pub fn new(settings: &Settings, has_origin: bool) -> Option<Self> {
        let address = settings
            .remote
            .clone()
            .or_else(|| has_origin.then(|| "origin".to_owned()))?;
        (settings.share != Share::Never).then(|| Self {
            seen_ref: format!(
                "refs/deputy/ledger/remote-{}",
                hex::encode(&Sha256::digest(&address)[..6])
            ),
            tracking_ref: format!(
                "refs/remotes/{}/{BRANCH}",
                if is_name(&address) { &address } else { "-" }
            ),
            demanded: settings.share == Share::Always || settings.remote.is_some() || in_ci(),
            address,
            contact: Mutex::new(Contact::Unsettled),
        })
    }

    fn contact(&self) -> Contact {
        *self.contact.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, contact: Contact) {
        *self.contact.lock().unwrap_or_else(PoisonError::into_inner) = contact;
    }

    /// Whether a read can do without it: this process found it sound, absent or out of reach.
    pub fn settled(&self) -> bool {
        !matches!(self.contact(), Contact::Unsettled)
    }

    /// Whether it failed a moment ago.
    pub fn resting(&self) -> bool {
        matches!(self.contact(), Contact::Failed(at) if at.elapsed() < REST)
    }

    /// Whether it has the ledger branch. One that cannot say is taken not to.
    fn has_ledger(&self, repo: &Repo) -> Result<bool> {
        let (repo, address) = (repo.clone(), self.address.clone());
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || drop(sender.send(repo.remote_ref(&address, BRANCH_REF))));
        interrupt::detached(move || matches!(answer.recv_timeout(BRIEFLY), Ok(Ok(Some(_)))))
    }

    /// Its head, with the objects fetched. `unless` is a head that it may well still be at.
    fn fetch(&self, repo: &Repo, unless: Option<Option<Oid>>) -> Result<Option<Oid>> {
        if let Some(seen) = unless {
            let head = repo.remote_ref(&self.address, BRANCH_REF)?;
            if head.is_none() || head == seen {
                return Ok(head);
            }
        }
        repo.fetch(&self.address, BRANCH_REF, INCOMING).map(Some)
    }

    pub fn push(&self, repo: &Repo, commit: &Oid, expected: Option<&Oid>) -> Result<Push> {
        repo.push(&self.address, commit, BRANCH_REF, expected)
    }
}

fn is_name(address: &str) -> bool {
    address
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn in_ci() -> bool {
    let set = |name| {
        env::var(name).is_ok_and(|value| !["", "0", "false"].contains(&&*value.to_lowercase()))
    };
    [
        "CI",
        "GITHUB_ACTIONS",
        "GITLAB_CI",
        "GITEA_ACTIONS",
        "TF_BUILD",
        "JENKINS_URL",
    ]
    .into_iter()
    .any(set)
}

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

impl<'a> Replica<'a> {
    /// Brings both sides up to date, and appends what `decide` makes of the very latest state.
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
                Ok(Some(outcome)) => {
                    let damaged = matches!(outcome, Outcome::Damaged(_));
                    remote.note(if damaged {
                        Contact::Unsettled
                    } else {
                        Contact::Reached
                    });
                    return Ok(outcome);
                }
                Ok(None) if started.elapsed() > PATIENCE => {
                    break anyhow!("other runners kept coming first");
                }
                Ok(None) => (failures, overtaken) = (0, true),
                Err(error) if failures == TRIES_AFTER_FAILURE || began.elapsed() > BRIEFLY => {
                    break error;
                }
                Err(_) => (failures, overtaken) = (failures + 1, false),
            }
            // Full jitter: runners that lost the same race must not meet again.
            let longest =
                backoff::delay(attempt, Duration::from_millis(100), Duration::from_secs(8));
            interrupt::sleep(longest.mul_f64(fastrand::f64()))?;
            attempt += 1;
        };
        interrupt::check()?;
        remote.note(Contact::Failed(Instant::now()));
        Ok(Outcome::Unreachable(self.ledger.explain(&failure)))
    }

    /// One fetch and one push. The inner error is the remote's; `None` is a lost race.
    fn exchange(
        &mut self,
        remote: &Remote,
        overtaken: bool,
        offered: &mut Option<Oid>,
        decide: &mut impl FnMut(&State) -> Result<Option<Record>>,
    ) -> Result<Result<Option<Outcome>>> {
        let repo = &self.ledger.repo;
        self.clear_stale_lock(INCOMING);
        let head = match remote.fetch(repo, (!overtaken).then(|| self.head_of(&remote.seen_ref))) {
            Ok(head) => head,
            Err(error) => return Ok(Err(error)),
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
            Err(error) => return Ok(Err(error)),
        }
        // A push can arrive although its answer does not.
        if let Some((offered, head)) = offered.as_ref().zip(head.as_ref())
            && repo.is_ancestor(offered, head)?
        {
            return Ok(Ok(Some(Outcome::Shared)));
        }
        if let Some(damage) = self.damage.first() {
            return Ok(Ok(Some(Outcome::Damaged(damage.clone()))));
        }
        let chain = self
            .chain
            .append(repo, decide(&self.chain.state)?.as_slice())?;
        let Some(commit) = chain
            .commit
            .clone()
            .filter(|commit| Some(commit) != head.as_ref())
        else {
            return Ok(Ok(Some(Outcome::Shared)));
        };
        *offered = Some(commit.clone());
        match remote.push(repo, &commit, head.as_ref()) {
            Ok(Push::Done) => self
                .save(chain, Some((&remote.seen_ref, &commit)))
                .map(|()| Ok(Some(Outcome::Shared))),
            Ok(Push::Stale) => Ok(Ok(None)),
            Err(error) => Ok(Err(error)),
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
        let shared = remote.demanded
            || seen.or(tracked).or(self.head_of(INCOMING)).is_some()
            || (!matches!(remote.contact(), Contact::HasNoLedger) && remote.has_ledger(repo)?);
        if !shared {
            remote.note(Contact::HasNoLedger);
        }
        Ok(shared.then_some(remote))
    }
}
