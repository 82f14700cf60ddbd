//! Finds the base branch, and the policy that it holds.

use std::fs::File;

use anyhow::{Context, Result, ensure};

use super::branch::{self, REMOTE};
use crate::bounded;
use crate::environment::variable;
use crate::git::{Oid, Repo};
use crate::policy::{Config, POLICY_FILE};

/// The branch whose rules judge all others.
#[derive(Debug, Clone)]
pub struct Base {
    pub name: String,
    pub commit: Oid,
}

const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// Set by CI systems to the branch that a pull request targets, or else to the default branch.
const CI_VARIABLES: [&str; 3] = [
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CI_DEFAULT_BRANCH",
];

impl Base {
    /// The operator's choice, else the branch that the default branch's policy names, else the
    /// default branch.
    pub(super) fn with_policy(repo: &Repo, chosen: Option<&str>) -> Result<(Self, Config)> {
        let mut base = match chosen {
            Some(revision) => Self::named(repo, revision)?,
            None => Self::default_branch(repo)?,
        };
        let mut config = base.policy(repo)?;
        if let Some(name) = config
            .base
            .as_deref()
            .filter(|name| chosen.is_none() && *name != base.name)
        {
            base =
                Self::named(repo, name).context("deputy.toml names a `base` that is not here")?;
            if repo.entry(&base.commit, POLICY_FILE)?.is_some() {
                config = base.policy(repo)?;
            }
        }
        Ok((base, config))
    }

    fn named(repo: &Repo, name: &str) -> Result<Self> {
        let commit = branch::resolve(repo, name)
            .or_else(|missing| branch::fetch(repo, name).map_err(|_| missing))?;
        Ok(Self {
            name: name.to_owned(),
            commit,
        })
    }

    fn default_branch(repo: &Repo) -> Result<Self> {
        let from_ci = CI_VARIABLES.iter().find_map(|name| variable(name));
        if let Some(base) = from_ci.and_then(|name| Self::named(repo, &name).ok()) {
            return Ok(base);
        }
        let remote_head = repo.symbolic_ref("refs/remotes/origin/HEAD")?;
        let remote_head = remote_head
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/remotes/origin/"));
        for name in remote_head.into_iter().chain(USUAL_NAMES) {
            if let Some(commit) = repo.known_branch(name)? {
                return Ok(Self {
                    name: name.to_owned(),
                    commit,
                });
            }
        }
        // A CI checkout often holds one branch only, and that branch must not judge itself.
        if repo.remote_url(REMOTE)?.is_some() {
            match repo.remote_default_branch(REMOTE) {
                Ok(Some(name)) => return Self::named(repo, &name),
                Ok(None) => {}
                Err(error) => log::warn!("cannot ask origin for its default branch: {error:#}"),
            }
        }
        let branches = repo.refs("refs/heads/")?;
        let own = branches
            .iter()
            .filter_map(|name| name.strip_prefix("refs/heads/"));
        let own: Vec<&str> = own
            .filter(|name| !branch::is_agents(name) && *name != crate::ledger::BRANCH)
            .collect();
        match own[..] {
            [only] => Self::named(repo, only),
            _ => Self::named(repo, repo.current_branch()?.as_deref().unwrap_or("HEAD")),
        }
    }

    /// The policy as committed on this branch. An edit that is not committed is the operator's
    /// own and wins, unless it sits on top of a branch's changes to the policy.
    fn policy(&self, repo: &Repo) -> Result<Config> {
        let names = [self.commit.as_str(), "HEAD"].map(|at| format!("{at}:{POLICY_FILE}"));
        let on_base = format!("{POLICY_FILE} on {}", self.name);
        let too_long = |place: &str| {
            let limit = Config::MAX_BYTES >> 20;
            format!("{place} is over the limit of {limit} MiB: shorten it")
        };
        let size = repo.size_of(&names[..1])?;
        ensure!(size <= Config::MAX_BYTES as u64, too_long(&on_base));
        let versions = repo.read_objects(names)?;
        let (committed, checked_out) = (&versions[0], &versions[1]);
        let file = File::open(repo.root().join(POLICY_FILE));
        let on_disk = file
            .and_then(|file| bounded::read(file, Config::MAX_BYTES))
            .ok();
        let (bytes, place) = match &on_disk {
            Some(edited) if checked_out == committed => {
                let edited = edited.as_ref().with_context(|| too_long(POLICY_FILE))?;
                (Some(edited), POLICY_FILE.to_owned())
            }
            _ => (committed.as_ref(), on_base),
        };
        if on_disk.is_some() && checked_out != committed {
            log::warn!(
                "the {POLICY_FILE} in this checkout is not used: the rules come from {}",
                self.name
            );
        }
        let Some(bytes) = bytes else {
            return Ok(Config::default());
        };
        let text = std::io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(&bytes[..]))
            .with_context(|| format!("{place} is not UTF-8 text: save it as UTF-8"))?;
        Config::parse(&text).context(place)
    }
}
