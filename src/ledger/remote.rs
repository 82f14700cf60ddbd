//! The git remote that the ledger is shared through, and what this process has learned about it.

use std::env;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::BRANCH;
use super::replica::{BRANCH_REF, INCOMING};
use crate::git::{Oid, Push, Repo};
use crate::interrupt;
use crate::policy::settings::ledger::{Ledger as Settings, Share};

/// How long a remote that is not known to hold a ledger may take to say whether it does.
const PROBE: Duration = Duration::from_secs(10);
/// How long events are kept locally after a failure, without waiting for the remote each time.
const REST: Duration = Duration::from_secs(30);
/// The history that a shallow clone fetches. The head has every event; history only serves to
/// expose a forged chain, which the next runner meets at the top.
const RECENT_COMMITS: u32 = 500;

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
pub(super) enum Contact {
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
        *self.contact.lock()
    }

    pub fn note(&self, contact: Contact) {
        *self.contact.lock() = contact;
    }

    /// Whether a read can do without it: this process found it sound, absent or out of reach.
    pub fn settled(&self) -> bool {
        !matches!(self.contact(), Contact::Unsettled)
    }

    /// Makes the next read fetch it, unless it has no ledger or failed a moment ago.
    pub fn ask_again(&self) {
        if !matches!(self.contact(), Contact::HasNoLedger) && !self.resting() {
            self.note(Contact::Unsettled);
        }
    }

    /// Whether it failed a moment ago.
    pub fn resting(&self) -> bool {
        matches!(self.contact(), Contact::Failed(at) if at.elapsed() < REST)
    }

    pub fn is_demanded(&self) -> bool {
        self.demanded
    }

    /// Whether it has the ledger branch. One that cannot say is taken not to, and asked only once.
    pub fn has_ledger(&self, repo: &Repo) -> Result<bool> {
        if matches!(self.contact(), Contact::HasNoLedger) {
            return Ok(false);
        }
        let head = repo.remote_ref_within(&self.address, BRANCH_REF, PROBE);
        interrupt::check()?;
        let found = matches!(head, Ok(Some(_)));
        if !found {
            self.note(Contact::HasNoLedger);
        }
        Ok(found)
    }

    /// Its head, with the objects fetched. Unless it is known to have `moved`, it is first asked
    /// whether it is still at `seen`.
    pub fn fetch(&self, repo: &Repo, seen: Option<Oid>, moved: bool) -> Result<Option<Oid>> {
        if !moved {
            let head = repo.remote_ref(&self.address, BRANCH_REF)?;
            if head.is_none() || head == seen {
                return Ok(head);
            }
        }
        let depth = (seen.is_none() && repo.is_shallow()).then_some(RECENT_COMMITS);
        repo.fetch_to_depth(&self.address, BRANCH_REF, INCOMING, depth)
            .map(Some)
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
