//! The story of each pull request, pieced together from events of several authors.
//!
//! A merge is a human's event and a verdict may be another agent's, yet both bear on the agent
//! that proposed the change. This is where they are traced back to it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Ledger;
use super::event::{Action, Event};
use crate::git::Oid;
use crate::policy::Identity;

/// One pull request of an agent: a ticket's branch or an autofix.
#[derive(Clone, Debug)]
pub struct Change {
    /// The agent that proposed it.
    pub agent: Identity,
    pub branch: String,
    /// Its repository, in a ledger that several share.
    pub repository: Option<String>,
    /// Its ticket, unless it is an autofix.
    pub ticket: Option<String>,
    /// What its first event says about it.
    pub detail: String,
    /// When it was first proposed.
    pub proposed: Timestamp,
    /// Each head that was proposed, oldest first.
    pub commits: Vec<Oid>,
    /// When it was merged, and as which commit.
    pub merged: Option<(Timestamp, Oid)>,
    /// When it was closed unmerged.
    pub closed: Option<Timestamp>,
    pub reworked: bool,
    pub major_rework: bool,
    /// When it first proved faulty after its merge.
    pub defect: Option<Timestamp>,
}

/// What an event newly says about a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum News {
    Merged,
    Closed,
    MajorRework,
    Defect,
}

/// Every change in a ledger, in the order proposed.
#[derive(Debug, Default)]
pub struct Changes {
    all: Vec<Change>,
    by_branch: HashMap<(Option<String>, String), usize>,
    by_commit: HashMap<Oid, usize>,
}

impl Changes {
    /// Every change, oldest first.
    pub fn all(&self) -> &[Change] {
        &self.all
    }

    /// The change that proposed `commit`, or was merged as it.
    pub fn with_commit(&self, commit: &Oid) -> Option<&Change> {
        self.by_commit.get(commit).map(|&index| &self.all[index])
    }

    /// As [`Self::with_commit`] for an id that may be abbreviated, with the full id.
    pub(super) fn with_prefix(&self, id: &str) -> Option<(&Oid, &Change)> {
        let mut commits = self.by_commit.iter();
        let (commit, &index) = commits.find(|(commit, _)| commit.as_str().starts_with(id))?;
        Some((commit, &self.all[index]))
    }

    /// The change that `event` is about. A branch's name can be used again, a commit's cannot.
    pub(super) fn about(&self, event: &Event) -> Option<&Change> {
        self.index_of(event).map(|index| &self.all[index])
    }

    fn index_of(&self, event: &Event) -> Option<usize> {
        let by_commit = event
            .commit
            .as_ref()
            .and_then(|commit| self.by_commit.get(commit));
        by_commit.or_else(|| self.on_branch_of(event)).copied()
    }

    fn on_branch_of(&self, event: &Event) -> Option<&usize> {
        self.by_branch
            .get(&(event.repository.clone(), event.branch.clone()?))
    }

    /// Takes the next event. The same news can arrive twice, from a forge and from a terminal, and
    /// is passed on once.
    pub(super) fn apply(&mut self, event: &Event) -> Option<(usize, News)> {
        let index = match &event.action {
            action if action.is_offer() => {
                self.propose(event);
                return None;
            }
            Action::Verdict { class, culprit, .. } if class == "code" => {
                *self.by_commit.get(culprit.as_ref()?)?
            }
            Action::Merged { .. } | Action::Closed | Action::Rework { .. } | Action::Defect => {
                self.index_of(event)?
            }
            _ => return None,
        };
        let change = &mut self.all[index];
        let news = match &event.action {
            Action::Merged { merge } if change.merged.is_none() => {
                (change.merged, change.closed) = (Some((event.ts, merge.clone())), None);
                self.by_commit.insert(merge.clone(), index);
                News::Merged
            }
            Action::Closed if change.merged.is_none() && change.closed.is_none() => {
                change.closed = Some(event.ts);
                News::Closed
            }
            Action::Rework { major } => {
                change.reworked = true;
                if !major || change.major_rework {
                    return None;
                }
                change.major_rework = true;
                News::MajorRework
            }
            Action::Defect | Action::Verdict { .. }
                if change.merged.is_some() && change.defect.is_none() =>
            {
                change.defect = Some(event.ts);
                News::Defect
            }
            _ => return None,
        };
        Some((index, news))
    }

    fn propose(&mut self, event: &Event) {
        let Some(branch) = event.branch.clone() else {
            return;
        };
        let open =
            |&index: &usize| self.all[index].merged.is_none() && self.all[index].closed.is_none();
        let index = self
            .on_branch_of(event)
            .copied()
            .filter(open)
            .unwrap_or(self.all.len());
        if index == self.all.len() {
            self.by_branch
                .insert((event.repository.clone(), branch.clone()), index);
            self.all.push(Change {
                agent: event.author(),
                branch,
                repository: event.repository.clone(),
                ticket: event.ticket.clone(),
                detail: event.detail.clone(),
                proposed: event.ts,
                commits: Vec::new(),
                merged: None,
                closed: None,
                reworked: false,
                major_rework: false,
                defect: None,
            });
        }
        if let Some(commit) = &event.commit
            && self.by_commit.insert(commit.clone(), index) != Some(index)
        {
            self.all[index].commits.push(commit.clone());
        }
    }
}

impl Ledger {
    /// Every change of every agent.
    pub fn changes(&self) -> Result<Changes> {
        let mut changes = Changes::default();
        self.each_on_changes(|event| _ = changes.apply(&event))?;
        Ok(changes)
    }
}
