//! A branch that waits for review, with what the ledger knows of how it came to be.

use anyhow::{Context, Result, bail};

use super::{Base, Project, branch};
use crate::git::Oid;
use crate::ledger::{Action, Entry, Ledger};
use crate::policy::{Identity, Scope, TestCommand, Ticket};
use crate::proof::Claim;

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
            found.ticket = last_proven_ticket(ledger, name)?;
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
        // The last offer may be one that lost a race to push, so the head's own comes first.
        let Some(event) = ledger
            .on_branch(branch)?
            .into_iter()
            .filter(|event| event.action.is_offer())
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
        let holders = repo.branches_holding(&red)?;
        let holding = |name: &String| holders.contains(name);
        let checked_out = repo.current_branch()?.filter(|name| *name != self.branch);
        let name = checked_out
            .filter(holding)
            .or_else(|| Some(project.base.name.clone()).filter(holding))
            .or_else(|| {
                holders
                    .iter()
                    .find(|name| !branch::is_agents(name))
                    .cloned()
            });
        match name {
            Some(name) => Ok(Base {
                commit: repo.resolve(&format!("refs/heads/{name}"))?,
                name,
            }),
            None if repo.is_ancestor(&red, &project.base.commit)? => Ok(project.base.clone()),
            None => bail!(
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
        Ok(Claim {
            base: base.clone(),
            head: head.clone(),
            ticket: self.ticket.clone(),
            scope: self.fix_scope(project)?,
            map: self.ticket.as_ref().map(|_| self.map.clone()),
            description: None,
            command,
        })
    }

    /// An entry about this branch at its head.
    pub fn entry(&self, action: Action, detail: impl Into<String>) -> Entry {
        Entry {
            ticket: self.ticket.as_ref().map(|ticket| ticket.id.clone()),
            ..Entry::new(action, detail)
                .branch(&self.branch)
                .commit(&self.head)
        }
    }

    /// An autofix's scope is the policy's and its own files, since the operator may have set another
    /// for the triage.
    fn fix_scope(&self, project: &Project) -> Result<Option<Scope>> {
        let (Some(red), Some(fix)) = (self.red_commit(project)?, &self.offered) else {
            return Ok(None);
        };
        let files = project.repo.changed_files(&red, fix)?;
        let fixed = files.iter().map(|file| file.path().to_owned());
        let allowed = project.config.autofix.scope.patterns().iter().cloned();
        Ok(Some(Scope::new(allowed.chain(fixed))?))
    }

    /// The commit that an autofix was made for.
    fn red_commit(&self, project: &Project) -> Result<Option<Oid>> {
        match self.offered.as_ref().filter(|_| self.ticket.is_none()) {
            Some(fix) => project.repo.try_resolve(&format!("{fix}^")),
            None => Ok(None),
        }
    }
}

/// Someone else's branch keeps the ticket that it was last proven against.
fn last_proven_ticket(ledger: &Ledger, branch: &str) -> Result<Option<Ticket>> {
    for event in ledger.on_branch(branch)?.into_iter().rev() {
        if let Action::Proof {
            ticket_text: Some(text),
            ..
        } = event.action
        {
            return recorded_ticket(&text, event.ticket).map(Some);
        }
    }
    Ok(None)
}

fn recorded_ticket(text: &str, id: Option<String>) -> Result<Ticket> {
    let id = id.unwrap_or_default();
    let ticket = Ticket::parse(text, &id).context("the ticket in the ledger cannot be read")?;
    Ok(Ticket { id, ..ticket })
}
