//! A branch that waits for review, with what the ledger knows of how it came to be.

use anyhow::{Context, Result};

use super::{Base, Project};
use crate::git::Oid;
use crate::ledger::{Action, Entry, Ledger};
use crate::policy::{Identity, Scope, TestCommand, Ticket};
use crate::proof::Claim;

/// Rework is major once it changes half as many lines as the change itself, and at least these.
const LEAST_MAJOR_LINES: usize = 6;

pub struct Submission {
    pub branch: String,
    pub head: Oid,
    /// The ticket as it was when the work was asked for.
    pub ticket: Option<Ticket>,
    /// The names of each criterion's tests.
    pub map: Vec<Vec<String>>,
    /// The last commit that the agent offered on this branch.
    pub offered: Option<Oid>,
    /// The agent that offered it.
    pub agent: Option<Identity>,
    command: Option<TestCommand>,
}

impl Submission {
    pub fn find(project: &Project, ledger: &Ledger, branch: &str) -> Result<Self> {
        // Decisions are filed under one name, however the branch was spelled.
        let short = ["refs/heads/", "heads/", "refs/remotes/origin/", "origin/"]
            .iter()
            .find_map(|prefix| branch.strip_prefix(prefix));
        let (name, head) = match (project.repo.branch(branch)?, short) {
            (None, Some(short)) => (short, project.repo.try_resolve(branch)?),
            _ => (branch, project.repo.known_branch(branch)?),
        };
        let head = head.with_context(|| {
            format!(
                "there is no branch `{branch}` here: check the name with `git branch`, or fetch it"
            )
        })?;
        let mut found = Self::at(ledger, name, head)?;
        if found.offered.is_none() {
            // Someone else's branch keeps the ticket that it was last proven against.
            let proven =
                ledger
                    .on_branch(name)?
                    .into_iter()
                    .rev()
                    .find_map(|event| match event.action {
                        Action::Proof { ticket_text, .. } => Some((ticket_text?, event.ticket)),
                        _ => None,
                    });
            found.ticket = proven
                .map(|(text, id)| recorded_ticket(&text, id))
                .transpose()?;
        }
        Ok(found)
    }

    pub fn at(ledger: &Ledger, branch: &str, head: Oid) -> Result<Self> {
        let mut found = Self {
            branch: branch.to_owned(),
            head,
            ticket: None,
            map: Vec::new(),
            offered: None,
            agent: None,
            command: None,
        };
        let is_offer = |action: &Action| {
            matches!(
                action,
                Action::Proposed { .. } | Action::AutofixBranch { .. }
            )
        };
        // The last offer may be one that lost a race to push, so the head's own comes first.
        let Some(event) = ledger
            .on_branch(branch)?
            .into_iter()
            .filter(|event| is_offer(&event.action))
            .max_by_key(|event| event.commit.as_ref() == Some(&found.head))
        else {
            return Ok(found);
        };
        (found.agent, found.offered) = (Some(event.author()), event.commit);
        match event.action {
            Action::Proposed {
                ticket_text,
                map,
                command,
                ..
            } => {
                let ticket = recorded_ticket(&ticket_text, event.ticket)?;
                (found.ticket, found.map, found.command) = (Some(ticket), map, command);
            }
            Action::AutofixBranch { command, .. } => found.command = command,
            _ => {}
        }
        Ok(found)
    }

    /// The operator's command, else base's, and only else the one that the work was proven with.
    pub fn command(&self, project: &Project, given: &[String]) -> Result<TestCommand> {
        project
            .test_command(given)
            .or_else(|unknown| self.command.clone().ok_or(unknown))
    }

    /// The branch that this one merges into. For an autofix, that is the branch that was red.
    pub fn target(&self, project: &Project) -> Result<Base> {
        let Some(red) = self.red_commit(project)? else {
            return Ok(project.base.clone());
        };
        let repo = &project.repo;
        let current = repo.current_branch()?.filter(|name| *name != self.branch);
        let holders = repo.branches_holding(&red)?;
        let mut others = holders
            .iter()
            .filter(|name| !name.starts_with("deputy/") && !name.starts_with("agent/"));
        let name = current.filter(|name| holders.contains(name));
        match name.or_else(|| {
            holders
                .iter()
                .find(|name| **name == project.base.name)
                .or(others.next())
                .cloned()
        }) {
            Some(name) => Ok(Base {
                commit: repo.resolve(&format!("refs/heads/{name}"))?,
                name,
            }),
            None if repo.is_ancestor(&red, &project.base.commit)? => Ok(project.base.clone()),
            None => anyhow::bail!(
                "{} fixes {}, which no local branch holds: check out the branch that was red",
                self.branch,
                red.short()
            ),
        }
    }

    /// What must hold of `head`, which is this branch's head or a merge of it, against `base`.
    pub fn claim(
        &self,
        project: &Project,
        base: &Oid,
        head: &Oid,
        command: TestCommand,
    ) -> Result<Claim> {
        let scope = match self.red_commit(project)?.zip(self.offered.as_ref()) {
            // The operator may have set another scope than the policy's for the triage.
            Some((red, fix)) => {
                let files = project.repo.changed_files(&red, fix)?;
                let fixed = files.iter().map(|file| file.path().to_owned());
                Some(Scope::new(
                    project
                        .config
                        .autofix
                        .scope
                        .patterns()
                        .iter()
                        .cloned()
                        .chain(fixed),
                )?)
            }
            None => None,
        };
        Ok(Claim {
            base: base.clone(),
            head: head.clone(),
            ticket: self.ticket.clone(),
            scope,
            map: self.ticket.as_ref().map(|_| self.map.clone()),
            description: None,
            command,
        })
    }

    /// An entry about this branch at its head.
    pub fn entry(&self, action: Action, detail: impl Into<String>) -> Entry {
        let entry = Entry::new(action, detail)
            .branch(&self.branch)
            .commit(&self.head);
        self.ticket
            .iter()
            .fold(entry, |entry, ticket| entry.ticket(&ticket.id))
    }

    /// The commit that an autofix was made for.
    fn red_commit(&self, project: &Project) -> Result<Option<Oid>> {
        match self.offered.as_ref().filter(|_| self.ticket.is_none()) {
            Some(fix) => project.repo.try_resolve(&format!("{fix}^")),
            None => Ok(None),
        }
    }
}

fn recorded_ticket(text: &str, id: Option<String>) -> Result<Ticket> {
    let id = id.unwrap_or_default();
    let ticket = Ticket::parse(text, &id).context("the ticket in the ledger cannot be read")?;
    Ok(Ticket { id, ..ticket })
}

/// Records that the change from `base` to `offered` had to be reworked into `reworked`.
pub(super) fn record_rework(
    project: &Project,
    ledger: &Ledger,
    who: &Identity,
    branch: &str,
    base: &Oid,
    offered: &Oid,
    reworked: &Oid,
) -> Result<()> {
    let own = project.repo.diff(base, offered)?;
    let later = project.repo.diff(offered, reworked)?;
    // Lines in other files may only have come from base, merged in since.
    let later = later
        .iter()
        .filter(|file| own.iter().any(|mine| mine.path() == file.path()));
    let lines = |file: &crate::git::FileDiff| {
        file.hunks
            .iter()
            .map(|hunk| hunk.old.len().max(hunk.new.len()))
            .sum::<usize>()
    };
    let (before, after): (usize, usize) = (own.iter().map(lines).sum(), later.map(lines).sum());
    let major = after >= LEAST_MAJOR_LINES && after * 2 >= before;
    let entry = Entry::new(
        Action::Rework { major },
        format!("Rework changed {after} lines of a change of {before}."),
    );
    ledger.record(who, entry.branch(branch).commit(reworked))
}
