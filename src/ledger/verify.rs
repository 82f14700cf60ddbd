//! Decides whether a ledger commit is sound, and continues the head that was seen before it.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use bstr::ByteSlice;

use super::Ledger;
use super::event::{Action, Event};
use super::format::{EVENTS_PER_FILE, STATE_FILE, State, file_after, parse_mark};
use super::store::{self, Chain};
use crate::count::counted;
use crate::git::{Oid, Repo, TreeEntry};

/// The result of verifying a head.
pub(super) enum Finding {
    /// It only adds to the earlier head.
    Continues(Chain),
    /// It departs from the earlier head, and a human has accepted that since.
    Accepted(Chain),
    /// What is wrong with it.
    Damaged(String),
}

/// A stretch of the chain whose hashes have been recomputed.
struct Replay {
    state: State,
    /// The number of events that were taken on trust.
    trusted: u64,
    hashes: Vec<String>,
    acceptances: Vec<Event>,
}

impl Replay {
    /// What is wrong, if the chain did not once have `events` events that ended in `hash`.
    fn departs_from(&self, events: u64, hash: &str) -> Option<String> {
        let index = events.checked_sub(self.trusted + 1)?;
        match self.hashes.get(index as usize) {
            Some(found) if found == hash => None,
            Some(_) => Some(format!(
                "it was rewritten: the events up to number {events} are not those seen earlier"
            )),
            None => Some(format!(
                "it was rewound: it has {}, and had {events}",
                counted(self.state.events, "event")
            )),
        }
    }

    /// What is wrong, if the stored state is not the one that the events add up to.
    fn contradicts(&self, claimed: Option<State>) -> Option<String> {
        let events = self.state.events;
        match claimed {
            Some(state) if state == self.state => None,
            Some(state) if state.events > events => {
                Some(format!("the events after number {events} were dropped"))
            }
            _ => Some(format!("{STATE_FILE} does not match the events")),
        }
    }

    /// Each commit fixes the chain as it then was, so a forger must rewrite history as well.
    fn departs_from_history(
        &self,
        repo: &Repo,
        head: &Oid,
        earlier: &Chain,
    ) -> Result<Option<String>> {
        let accepted = self
            .acceptances
            .iter()
            .filter_map(|event| match &event.action {
                Action::LedgerAccepted { damaged } => damaged.as_ref(),
                _ => None,
            });
        let history = repo.bodies(head, &accepted.chain(&earlier.commit).collect::<Vec<_>>())?;
        let mut marks = history.lines().filter_map(parse_mark);
        Ok(marks.find_map(|(events, hash)| self.departs_from(events, hash)))
    }

    fn departs_from_earlier(
        &self,
        repo: &Repo,
        head: &Oid,
        earlier: &Chain,
    ) -> Result<Option<String>> {
        let departure = self.departs_from(earlier.state.events, &earlier.state.hash);
        Ok(match (departure, &earlier.commit) {
            (None, Some(commit)) if !repo.is_ancestor(commit, head)? => Some(format!(
                "it was rewritten: the earlier head {} is not in its history",
                commit.short()
            )),
            (departure, _) => departure,
        })
    }

    /// Whether it holds an acceptance that the earlier chain lacks.
    fn is_newly_accepted(&self, repo: &Repo, earlier_files: &[TreeEntry]) -> Result<bool> {
        let mut new: HashSet<_> = self
            .acceptances
            .iter()
            .map(|event| event.id.clone())
            .collect();
        if !new.is_empty() {
            store::read_records(repo, earlier_files, |record| {
                _ = new.remove(&record.event.id)
            })?;
        }
        Ok(!new.is_empty())
    }
}

/// Verifies `head`. Only what it adds to `earlier` is read, unless it changes anything older.
pub(super) fn verify(ledger: &Ledger, head: Option<&Oid>, earlier: &Chain) -> Result<Finding> {
    let repo = &ledger.repo;
    let Some(head) = head else {
        return Ok(match earlier.state.events {
            0 => Finding::Continues(Chain::default()),
            events => Finding::Damaged(format!(
                "it was deleted, and had {}",
                counted(events, "event")
            )),
        });
    };
    let claimed = store::read_state(repo, head)?;
    let earlier_files = store::event_files(repo, earlier.commit.as_ref())?;
    let mut replay = match replay(repo, head, earlier, &earlier_files)? {
        Ok(replay) => replay,
        Err(problem) => return Ok(Finding::Damaged(problem)),
    };
    if let Some(problem) = replay.contradicts(claimed) {
        return Ok(Finding::Damaged(problem));
    }
    replay.acceptances = ledger.vouched(std::mem::take(&mut replay.acceptances))?;
    if let Some(problem) = replay.departs_from_history(repo, head, earlier)? {
        return Ok(Finding::Damaged(problem));
    }
    let chain = Chain {
        commit: Some(head.clone()),
        state: replay.state.clone(),
    };
    Ok(match replay.departs_from_earlier(repo, head, earlier)? {
        None => Finding::Continues(chain),
        Some(_) if replay.is_newly_accepted(repo, &earlier_files)? => Finding::Accepted(chain),
        Some(problem) => Finding::Damaged(problem),
    })
}

fn replay(
    repo: &Repo,
    head: &Oid,
    earlier: &Chain,
    earlier_files: &[TreeEntry],
) -> Result<Result<Replay, String>> {
    let files = store::event_files(repo, Some(head))?;
    let full = (earlier.state.events / EVENTS_PER_FILE) as usize;
    let open = earlier.open_file(repo)?;
    let extends = files
        .get(..full)
        .is_some_and(|same| earlier_files.starts_with(same))
        && (open.is_empty()
            || files
                .get(full)
                .map_or(Ok(Vec::new()), |file| repo.read_blob(&file.id))?
                .starts_with(&open));
    let (state, files, mut skip) = if extends {
        (earlier.state.clone(), &files[full..], open.len())
    } else {
        (State::default(), &files[..], 0)
    };

    let mut replay = Replay {
        trusted: state.events,
        state,
        hashes: Vec::new(),
        acceptances: Vec::new(),
    };
    let problem = store::read_files(repo, files, |file, content| {
        let path = file.path.as_str();
        if path != file_after(replay.state.events) && skip > 0 {
            return ControlFlow::Break(format!("{path} was renamed"));
        }
        for line in content[std::mem::take(&mut skip)..].lines_with_terminator() {
            let due = file_after(replay.state.events);
            match replay.state.follow(line) {
                Err(problem) => return ControlFlow::Break(problem),
                Ok(_) if path != due => {
                    return ControlFlow::Break(format!(
                        "event {} was moved out of {due}",
                        replay.state.events
                    ));
                }
                Ok(event) if matches!(event.action, Action::LedgerAccepted { .. }) => {
                    replay.acceptances.push(event)
                }
                Ok(_) => {}
            }
            replay.hashes.push(replay.state.hash.clone());
        }
        ControlFlow::Continue(())
    })?;
    Ok(problem.map_or(Ok(replay), Err))
}
