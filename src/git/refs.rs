//! Names of commits: revisions and branches.

use anyhow::{Context, Result, ensure};

use super::{Oid, Repo};
use crate::interrupt;

impl Repo {
    /// The commit that a revision names, if any.
    pub fn try_resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let commit = format!("{revision}^{{commit}}");
        let id = self.git([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ]);
        id.optional_text()?.map(Oid::try_from).transpose()
    }

    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        self.try_resolve(revision)?.with_context(|| match revision {
            "HEAD" => "this repository has no commit yet: commit the project first".to_owned(),
            _ => format!(
                "there is no branch or commit `{revision}` here: check the name, or fetch it"
            ),
        })
    }

    /// The head of a local branch.
    pub fn branch(&self, name: &str) -> Result<Option<Oid>> {
        self.try_resolve(&format!("refs/heads/{name}"))
    }

    /// The head of a local branch, else of `origin`'s branch of that name as last fetched.
    pub fn known_branch(&self, name: &str) -> Result<Option<Oid>> {
        match self.branch(name)? {
            None => self.try_resolve(&format!("refs/remotes/origin/{name}")),
            found => Ok(found),
        }
    }

    /// The full names of the refs below `prefix`, such as `refs/heads/`.
    pub fn refs(&self, prefix: &str) -> Result<Vec<String>> {
        let names = self
            .git(["for-each-ref", "--format=%(refname)", prefix])
            .text()?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// The local branches that contain `commit`, those whose tip is nearest in time first.
    pub fn branches_holding(&self, commit: &Oid) -> Result<Vec<String>> {
        let list = [
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            "--sort=committerdate",
            "--contains",
        ];
        let names = self
            .git(list)
            .args([commit.as_str(), "refs/heads/"])
            .text()?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// The ref that a symbolic ref such as `HEAD` points to.
    pub fn symbolic_ref(&self, name: &str) -> Result<Option<String>> {
        self.git(["symbolic-ref", "--quiet", name]).optional_text()
    }

    /// None on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let head = self.symbolic_ref("HEAD")?;
        Ok(head.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// Moves a ref, given by its full name, if it is at `expected`. None means that it must not
    /// exist yet. Returns false if someone else moved it first.
    pub fn swap_ref(&self, name: &str, new: &Oid, expected: Option<&Oid>) -> Result<bool> {
        let mut update = self.git([
            "update-ref",
            name,
            new.as_str(),
            expected.map_or("", Oid::as_str),
        ]);
        let output = update.output()?;
        if output.status.success() {
            return Ok(true);
        }
        if self.try_resolve(name)?.as_ref() != expected {
            return Ok(false);
        }
        Err(update.failure(&output))
    }

    /// `name`, `name-2` and so on.
    pub fn numbered_branches(name: &str) -> impl Iterator<Item = String> {
        let later = (2..).map(move |number| format!("{name}-{number}"));
        [name.to_owned()].into_iter().chain(later)
    }

    /// Makes a branch named `name`, or `name-2` and so on if that is taken here or on `origin`, and
    /// returns its name. A branch that is already at `commit` is reused. No branch is ever moved.
    ///
    /// `announce` is given the name first, so that no run, however it ends, leaves a branch that
    /// was not announced.
    pub fn create_branch(
        &self,
        name: &str,
        commit: &Oid,
        announce: impl FnOnce(&str) -> Result<()>,
    ) -> Result<String> {
        let _turn = self.lock("branches")?;
        let mut free = String::new();
        for next in Self::numbered_branches(name) {
            free = next;
            if self.known_branch(&free)?.is_none_or(|head| head == *commit) {
                break;
            }
        }
        interrupt::postponed(|| {
            announce(&free)?;
            ensure!(
                self.swap_ref(&format!("refs/heads/{free}"), commit, None)?
                    || self.branch(&free)?.as_ref() == Some(commit),
                "someone else has made a branch {free} just now: the work is in commit {commit}"
            );
            Ok(free)
        })
    }
}
