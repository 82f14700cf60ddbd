//! What the searches need from the world, so that they run alike on a repository and in a simulation.

use anyhow::Result;

use super::odds::Tally;

/// What one run says about one failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Pass,
    Fail,
    /// The run broke in another way before it could tell, as on a commit that does not build.
    Unclear,
}

/// A commit and its first parents, newest first.
pub struct Line<C> {
    pub commits: Vec<C>,
    /// The index of the first commit that the requested floor also contains.
    pub floor: Option<usize>,
}

/// One failure, and the history in which to look for it.
pub trait Subject {
    type Commit: Clone + PartialEq;

    /// Runs the commit once more.
    fn run(&mut self, commit: &Self::Commit) -> Result<Reading>;

    /// The runs of this commit so far.
    fn readings(&self, commit: &Self::Commit) -> Vec<Reading>;

    fn line(
        &mut self,
        tip: &Self::Commit,
        floor: Option<&Self::Commit>,
    ) -> Result<Line<Self::Commit>>;

    /// The parents of a merge other than the first.
    fn merged_in(&mut self, commit: &Self::Commit) -> Result<Vec<Self::Commit>>;

    /// Whether anything hints that the change from `good` to `bad` makes a test depend on chance.
    fn smells_of_chance(&mut self, good: &Self::Commit, bad: &Self::Commit) -> Result<bool>;

    /// Whether there is time for runs that only add confidence.
    fn patient(&self) -> bool;

    /// Whether a run takes next to no time.
    fn is_quick(&self) -> bool;

    fn parent(&mut self, commit: &Self::Commit) -> Result<Option<Self::Commit>> {
        Ok(self.line(commit, None)?.commits.get(1).cloned())
    }

    /// The first reading of a commit, running it if need be.
    fn read(&mut self, commit: &Self::Commit) -> Result<Reading> {
        match self.readings(commit).first() {
            Some(reading) => Ok(*reading),
            None => self.run(commit),
        }
    }

    fn tally(&self, commit: &Self::Commit) -> Tally {
        let readings = self.readings(commit);
        let count = |wanted| readings.iter().filter(|r| **r == wanted).count() as u32;
        Tally {
            failed: count(Reading::Fail),
            passed: count(Reading::Pass),
        }
    }

    /// Runs a commit until it gives `wanted` or has been run `runs` times in all.
    fn seek(&mut self, commit: &Self::Commit, wanted: Reading, runs: u32) -> Result<bool> {
        while !self.readings(commit).contains(&wanted) {
            if self.readings(commit).len() >= runs as usize {
                return Ok(false);
            }
            self.run(commit)?;
        }
        Ok(true)
    }
}
