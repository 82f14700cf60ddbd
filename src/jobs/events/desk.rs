//! A project together with its forge: whom the agent obeys there, and how commits get here.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use crate::forge::{self, Account, Address, Forge, Pull, PullFilter, Thread};
use crate::git::{Oid, Repo};
use crate::jobs::Project;
use crate::jobs::branch::{self, REMOTE};
use crate::ledger::Entry;
use crate::logs::Redacted;
use crate::policy::POLICY_FILE;
use crate::policy::settings::ledger::Share;

/// How much history a shallow clone fetches, to look for green builds, reverts and rework in.
pub(super) const RECENT_COMMITS: u32 = 200;

/// GitHub takes 65,536 characters, and the other forges more.
pub(super) const LONGEST_TEXT: usize = 60_000;

pub struct Desk {
    pub project: Project,
    pub(super) address: Address,
    pub(super) forge: Box<dyn Forge>,
    /// The token's account.
    pub(super) me: Account,
    writers: RefCell<HashMap<String, bool>>,
}

impl Desk {
    /// Whether the project has a forge and a token for it. Asks no server.
    pub fn is_within_reach(project: &Project) -> Result<bool> {
        Ok(Address::detect(&project.repo, &project.config.forge)?
            .is_some_and(|address| address.has_token()))
    }

    /// Connects, and keeps the project's base as it is.
    pub fn open(mut project: Project) -> Result<Self> {
        let (address, forge) = connect(&project)?;
        // The gate and later revisions run elsewhere, and read the ticket from the ledger.
        if project.config.ledger.share != Share::Never {
            project.config.ledger.share = Share::Always;
        }
        Ok(Self {
            me: forge.account()?,
            project,
            address,
            forge,
            writers: RefCell::default(),
        })
    }

    /// Connects, and takes base and policy from the forge. What is checked out may be out of date,
    /// or be the very branch that is to be judged.
    pub fn open_on_forge_base(checkout: &Project) -> Result<Self> {
        let (_, forge) = connect(checkout)?;
        let default = forge.repository()?.default_branch;
        let mut project = at_branch(&checkout.repo, &default)?;
        if let Some(base) = project.config.base.clone().filter(|base| *base != default) {
            let named = at_branch(&project.repo, &base)?;
            match named.repo.entry(&named.base.commit, POLICY_FILE)? {
                Some(_) => project = named,
                None => project.base = named.base,
            }
        }
        Self::open(project)
    }

    /// Records an action of the agent's.
    pub(super) fn record(&self, entry: Entry) -> Result<()> {
        let agent = self.project.config.agent_identity()?;
        self.project.ledger()?.record(&agent, entry)
    }

    pub(super) fn is_agents_commit(&self, commit: &Oid) -> Result<bool> {
        let author = self.project.repo.show(commit)?.author;
        Ok(self.project.config.is_agent(&author))
    }

    /// Whether this is a person with write access, and so neither the agent nor another bot.
    pub(super) fn obeys(&self, account: &Account) -> Result<bool> {
        let settings = &self.project.config.forge;
        let mut bots = settings
            .bots
            .iter()
            .chain(&settings.account)
            .chain([&self.me.login]);
        Ok(!bots.any(|bot| account.is(bot))
            && self.can_write(account)?
            && !self.forge.is_bot(account)?)
    }

    pub(super) fn can_write(&self, account: &Account) -> Result<bool> {
        if let Some(&known) = self.writers.borrow().get(&account.login) {
            return Ok(known);
        }
        let writes = self.forge.can_write(account)?;
        self.writers
            .borrow_mut()
            .insert(account.login.clone(), writes);
        Ok(writes)
    }

    /// The number in `124`, `#124`, `!124` or a URL, which must be of the kind that `wanted` makes.
    pub(super) fn number_in(&self, name: &str, wanted: fn(u64) -> Thread) -> Result<u64> {
        if let Ok(number) = name.trim_start_matches(['#', '!']).parse() {
            return Ok(number);
        }
        let thread @ (Thread::Issue(number) | Thread::Pull(number)) =
            self.address.thread_at(name)?;
        let is = if matches!(thread, Thread::Issue(_)) {
            "an issue, not a pull request"
        } else {
            "a pull request, not an issue"
        };
        ensure!(thread == wanted(number), "{name} is {is}");
        Ok(number)
    }

    pub(super) fn name(&self, pull: &Pull) -> String {
        self.address.mention(Thread::Pull(pull.number))
    }

    /// The first open pull request that passes the test.
    pub(super) fn find_open_pull(&self, wanted: impl Fn(&Pull) -> bool) -> Result<Option<Pull>> {
        self.forge
            .pulls(PullFilter::Open)
            .find(|pull| pull.as_ref().map_or(true, &wanted))
            .transpose()
    }

    pub fn open_pull_from(&self, branch: &str) -> Result<Option<Pull>> {
        self.find_open_pull(|pull| !pull.from_fork && pull.branch == branch)
    }

    /// The branch's most recently updated pull request, in any state.
    pub(super) fn last_pull_from(&self, branch: &str) -> Result<Option<Pull>> {
        self.forge
            .pulls(PullFilter::From(branch))
            .next()
            .transpose()
    }

    pub(super) fn fetch_recent_history(&self, tip: &Oid) -> Result<()> {
        if self.project.repo.is_shallow() {
            self.project.repo.deepen(REMOTE, tip, RECENT_COMMITS)?;
        }
        Ok(())
    }

    /// Makes sure that the pull request's head is here. A fork's branch name is never used.
    pub(super) fn fetch_head(&self, pull: &Pull) -> Result<()> {
        let repo = &self.project.repo;
        if repo.try_resolve(pull.head.as_str())?.is_none() {
            let into = format!("refs/deputy/pull/{}", pull.number);
            repo.fetch(REMOTE, &self.address.pull_ref(pull.number), &into)?;
            // Forges move that ref a moment after they announce a push.
            if repo.try_resolve(pull.head.as_str())?.is_none() {
                repo.fetch(REMOTE, pull.head.as_str(), &into)?;
            }
        }
        Ok(())
    }

    /// The head of a branch on the forge, fetched, if the branch exists.
    pub(super) fn fetch_branch(&self, branch: &str) -> Result<Option<Oid>> {
        let repo = &self.project.repo;
        repo.remote_ref(REMOTE, &format!("refs/heads/{branch}"))?
            .map(|_| branch::fetch(repo, branch))
            .transpose()
    }

    /// Markdown as it may leave: without secrets, and within every forge's limit.
    pub(super) fn outgoing(&self, markdown: &str) -> Redacted {
        let redactor = &self.project.redactor;
        redactor.redact(&forge::fit(&redactor.redact(markdown), LONGEST_TEXT))
    }
}

/// Whether an argument is the number or the URL of an issue or a pull request.
pub fn names_thread(argument: &str) -> bool {
    crate::pattern!(r"^([#!]?[0-9]+$|https?://)").is_match(argument)
}

fn connect(project: &Project) -> Result<(Address, Box<dyn Forge>)> {
    let address = Address::detect(&project.repo, &project.config.forge)?.context(
        "cannot tell which forge this repository is on: point the remote `origin` to it, \
         and set DEPUTY_FORGE to github, gitlab or gitea",
    )?;
    let forge = forge::connect(&address)?;
    Ok((address, forge))
}

fn at_branch(repo: &Repo, branch: &str) -> Result<Project> {
    let commit = branch::fetch(repo, branch)?;
    let mut project = Project::of(repo.clone(), Some(commit.as_str()))?;
    project.base.name = branch.to_owned();
    Ok(project)
}
