//! The commits below a failure, fetched as needed in a shallow clone.

use anyhow::Result;

use super::subject::Line;
use crate::git::{Oid, Repo};
use crate::interrupt;

/// How many commits below the baseline are listed.
const BELOW: u32 = 256;

pub struct History<'a> {
    repo: &'a Repo,
    /// The commit to deepen from, until that has been tried.
    shallow_tip: Option<Oid>,
    /// Why older commits could not be fetched.
    pub cut_short: Option<String>,
}

impl<'a> History<'a> {
    pub fn new(repo: &'a Repo, tip: &Oid) -> Self {
        Self {
            repo,
            shallow_tip: repo.is_shallow().then(|| tip.clone()),
            cut_short: None,
        }
    }

    pub fn line(&mut self, tip: &Oid, floor: Option<&Oid>) -> Result<Line<Oid>> {
        self.deepen(floor)?;
        let above = match floor {
            Some(floor) => self.first_parents(&[tip.as_str(), &format!("^{floor}")])?,
            None => Vec::new(),
        };
        let count = format!("--max-count={}", above.len() + BELOW as usize + 1);
        let commits = self.first_parents(&[&count, tip.as_str()])?;
        Ok(Line {
            floor: floor.map(|_| above.len().min(commits.len() - 1)),
            commits,
        })
    }

    pub fn merged_in(&self, commit: &Oid) -> Result<Vec<Oid>> {
        Ok(self
            .repo
            .show(commit)?
            .parents
            .into_iter()
            .skip(1)
            .collect())
    }

    fn first_parents(&self, selection: &[&str]) -> Result<Vec<Oid>> {
        let commits = self.repo.log(&[&["--first-parent"], selection].concat())?;
        Ok(commits.into_iter().map(|commit| commit.id).collect())
    }

    fn deepen(&mut self, floor: Option<&Oid>) -> Result<()> {
        let Some(tip) = self.shallow_tip.take() else {
            return Ok(());
        };
        log::info!("Fetching older commits");
        let fetched = self.repo.deepen("origin", &tip, BELOW).and_then(|()| {
            floor.map_or(Ok(None), |floor| self.repo.deepened_merge_base(&tip, floor))
        });
        self.cut_short = fetched.err().map(|error| format!("{error:#}"));
        interrupt::check()
    }
}
