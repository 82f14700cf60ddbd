//! Sets the experiments up: which commit failed, what to compare it with, and whose code it is.

use std::time::Duration;

use anyhow::Result;

use super::{Job, green};
use crate::git::{Oid, Repo};
use crate::jobs::branch::REMOTE;
use crate::ledger::{Action, Event};
use crate::policy::TestCommand;
use crate::trial::{Origin, Scratch, TestId};
use crate::verdict::{self, Baseline, Case, Verdict};

/// How many commits each attempt fetches, to find a revision that a shallow clone lacks.
const DEEPENINGS: [u32; 2] = [64, 4096];

impl Job<'_> {
    pub(super) fn failing_commit(&mut self) -> Result<Oid> {
        if let Some(commit) = &self.request.commit {
            return Ok(commit.clone());
        }
        let repo = &self.project.repo;
        let head = repo.resolve("HEAD")?;
        if self.log_names(&head) {
            return Ok(head);
        }
        for name in &self.request.log.checkouts {
            if let Some(commit) = repo.try_resolve(name)? {
                self.notes.push(format!(
                    "The log is from `{}`, so that commit was judged and not HEAD.",
                    commit.short()
                ));
                return Ok(commit);
            }
        }
        Ok(head)
    }

    /// None if nothing could be run. A revision that does not exist is the caller's mistake.
    pub(super) fn by_experiment(&mut self, commit: &Oid) -> Result<Option<Verdict>> {
        let Some(command) = &self.request.command else {
            return Ok(None);
        };
        let (project, request) = (self.project, self.request);
        let (repo, config) = (&project.repo, &project.config);
        let fork = repo.deepened_merge_base(commit, &project.base.commit);
        let fork = self
            .attempt("The merge base was not found", fork)?
            .flatten();
        let fork = fork.filter(|fork| fork != commit);
        let baseline = self.baseline(commit, command, fork.as_ref())?;
        let uncommitted = self.snapshot(commit);
        let uncommitted = self.attempt("The uncommitted changes were not read", uncommitted)?;
        self.lab = self.attempt("Nothing could be run", project.lab())?;
        let Some(lab) = &self.lab else {
            return Ok(None);
        };
        let case = Case {
            repo,
            config,
            agent: &self.agent,
            log: &request.log,
            command,
            is_the_step: request.is_the_step,
            commit,
            certain: request.commit.is_some() || self.log_names(commit),
            uncommitted: uncommitted.flatten(),
            baseline,
            fork,
            origin: self.origin_of(commit)?,
            time_limit: request
                .time_limit
                .unwrap_or(Duration::from_secs(config.triage.seconds)),
            earlier_flakes: &|test| self.earlier_flakes(test),
        };
        let verdict = verdict::judge(&case, lab);
        self.attempt("The experiments failed", verdict)
    }

    /// The agent's unmerged commits are untrusted, whatever the request says.
    fn origin_of(&self, commit: &Oid) -> Result<Origin> {
        let project = self.project;
        let unmerged = project.repo.history(&project.base.commit, commit)?;
        let mut authors = unmerged.iter().map(|commit| &commit.author);
        if authors.any(|author| project.config.is_agent(author)) {
            return Ok(Origin::Untrusted);
        }
        Ok(self.request.origin)
    }

    fn log_names(&self, commit: &Oid) -> bool {
        let mut names = self.request.log.checkouts.iter();
        names.any(|name| commit.as_str().starts_with(name))
    }

    fn baseline(
        &mut self,
        commit: &Oid,
        command: &TestCommand,
        fork: Option<&Oid>,
    ) -> Result<Option<Baseline>> {
        let repo = &self.project.repo;
        let green = match (&self.request.last_green, &self.ledger) {
            (Some(revision), _) => Some(resolve_deeply(repo, revision, commit)?),
            (None, Some(ledger)) => {
                let found = green::nearest(repo, ledger, commit, command);
                self.attempt("The ledger's green runs were not read", found)?
                    .flatten()
            }
            (None, None) => None,
        };
        let was_green = green.is_some();
        Ok(green
            .or(fork.cloned())
            .map(|commit| Baseline { commit, was_green }))
    }

    /// A commit that no ref points to, with the checkout's changes on top of HEAD.
    fn snapshot(&self, commit: &Oid) -> Result<Option<Oid>> {
        let (repo, paths) = (&self.project.repo, &self.request.uncommitted);
        if paths.is_empty() || repo.resolve("HEAD")? != *commit {
            return Ok(None);
        }
        let scratch = Scratch::new(repo.root())?;
        let tree = repo.snapshot(commit, paths, &scratch.folder.join("index"))?;
        repo.commit(&tree, &[commit], "Uncommitted changes", &self.agent)
            .map(Some)
    }

    fn earlier_flakes(&self, test: &TestId) -> usize {
        let flake = |event: &&Event| matches!(&event.action, Action::Verdict { class, .. } if class == "flake");
        let verdicts = self
            .ledger
            .as_ref()
            .and_then(|ledger| ledger.verdicts_on(&test.to_string()).ok());
        verdicts.iter().flatten().filter(flake).count()
    }
}

/// In a shallow clone, `HEAD~1` and the last green commit exist only once they are fetched.
fn resolve_deeply(repo: &Repo, revision: &str, tip: &Oid) -> Result<Oid> {
    for more in DEEPENINGS {
        if repo.is_shallow() && repo.try_resolve(revision)?.is_none() {
            repo.deepen(REMOTE, tip, more)?;
        }
    }
    repo.resolve(revision)
}
