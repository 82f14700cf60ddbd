//! The ledger: append-only events on an orphan branch, and what follows from them.
//!
//! The budget, the autonomy ladder and the report are all read from it. `docs/governance.md`
//! describes the format, and how runners share it.

mod allowance;
mod audit;
mod balance;
mod budget;
mod changes;
mod defects;
mod event;
mod extract;
mod format;
mod query;
mod record;
mod remote;
mod replica;
mod report;
mod share;
mod signing;
mod spending;
mod standing;
mod store;
mod verify;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Once};

use anyhow::Result;
use parking_lot::Mutex;

pub use allowance::{Allowance, Period, Unit};
pub use audit::Health;
pub use balance::Balance;
pub use budget::{Budget, Call, Denied, Reservation};
pub use changes::{Change, Changes};
pub use event::{Action, Decision, Entry, Event};
pub use record::LONGEST_DETAIL;
pub use replica::Damage;
pub use report::Report;
pub use spending::{Amount, Spending, Tally, Usage};
pub use standing::{Standing, Step};

use self::remote::Remote;
use crate::git::{Oid, Repo};
use crate::logs::Redactor;
use crate::policy::Config;

/// The branch that holds the ledger.
pub const BRANCH: &str = "deputy-ledger";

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
    /// For each value that was searched for, the files that were found not to hold it.
    searched: Arc<Mutex<HashMap<String, HashSet<Oid>>>>,
}

impl Ledger {
    /// Nothing is read, written or fetched until the ledger is used.
    pub fn open(repo: &Repo, config: &Config, redactor: &Redactor) -> Result<Self> {
        let origin = repo.remote_url("origin")?;
        let home = origin
            .clone()
            .unwrap_or_else(|| repo.root().display().to_string());
        let is_apart = config.ledger.remote.is_some();
        Ok(Self {
            repository: is_apart.then(|| repository_name(&home)),
            remote: Remote::new(&config.ledger, origin.is_some()).map(Arc::new),
            repo: repo.clone(),
            config: Arc::new(config.clone()),
            redactor: redactor.clone(),
            warned: Arc::new(Once::new()),
            searched: Arc::default(),
        })
    }

    /// As [`Self::open`], with what this one has learned: a remote that has no ledger, or has just
    /// failed, is not waited for again.
    pub fn reopen(&self, repo: &Repo, config: &Config, redactor: &Redactor) -> Result<Self> {
        let mut ledger = Self::open(repo, config, redactor)?;
        ledger.searched = self.searched.clone();
        let (old, new) = (&self.config.ledger, &config.ledger);
        if old.share == new.share && old.remote == new.remote {
            (ledger.remote, ledger.warned) = (self.remote.clone(), self.warned.clone());
            ledger.remote.iter().for_each(|remote| remote.ask_again());
        }
        Ok(ledger)
    }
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
