//! Reads and writes ledger commits. No ref moves here.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::format::{
    EVENT_FOLDER, EVENTS_PER_FILE, Record, STATE_FILE, State, VERSION, file_after,
};
use crate::disk;
use crate::git::{Import, Oid, Repo, TreeEntry};
use crate::policy::Identity;

/// A ledger commit that has been verified, or the empty ledger.
#[derive(Clone, Debug, Default)]
pub(super) struct Chain {
    pub commit: Option<Oid>,
    pub state: State,
}

impl Chain {
    /// Trusts `commit`, which must have been verified before.
    pub fn load(repo: &Repo, commit: Option<&Oid>) -> Result<Self> {
        let Some(commit) = commit else {
            return Ok(Self::default());
        };
        let state = read_state(repo, commit)?
            .context("this clone's copy of the ledger has no readable state")?;
        Ok(Self {
            commit: Some(commit.clone()),
            state,
        })
    }

    /// The lines in the file that the next event goes into.
    pub fn open_file(&self, repo: &Repo) -> Result<Vec<u8>> {
        match &self.commit {
            Some(commit) if !self.state.events.is_multiple_of(EVENTS_PER_FILE) => {
                let file = repo.read(commit, &file_after(self.state.events))?;
                file.context("this clone's copy of the ledger lacks its last file")
            }
            _ => Ok(Vec::new()),
        }
    }

    /// One new commit with `records` after this chain's events.
    pub fn append(&self, repo: &Repo, records: &[Record]) -> Result<Self> {
        self.write(repo, self.commit.as_ref(), records)
    }

    /// One new commit on `parent`, whatever that holds, with `records` as the only events.
    pub fn rebuild(repo: &Repo, parent: Option<&Oid>, records: &[Record]) -> Result<Self> {
        Self::default().write(repo, parent, records)
    }

    fn write(&self, repo: &Repo, parent: Option<&Oid>, records: &[Record]) -> Result<Self> {
        let Some(last) = records.last() else {
            return Ok(self.clone());
        };
        // If git runs out of room, it leaves half a pack and a crash report behind.
        disk::ensure_room(repo.common_dir(), 0).context("cannot write the ledger")?;
        let mut state = self.state.clone();
        let mut files = Vec::new();
        let mut open = self.open_file(repo)?;
        for record in records {
            open.extend(state.push(record).bytes());
            if state.events.is_multiple_of(EVENTS_PER_FILE) {
                files.push((file_after(state.events - 1), std::mem::take(&mut open)));
            }
        }
        if !open.is_empty() {
            files.push((file_after(state.events), open));
        }
        files.push((
            STATE_FILE.to_owned(),
            format!("{}\n", serde_json::to_string_pretty(&state)?).into(),
        ));
        let subject = match records.len() {
            1 => last.event.action.name(),
            count => format!("{count} events"),
        };
        let commit = repo.import(&Import {
            parent,
            replace: self.commit.is_none(),
            files,
            // A pipeline for each event would never end: pipelines record events.
            message: format!("Record {subject} [skip ci]\n\n{}\n", state.mark()),
            author: Identity::agent("deputy-ledger", None)?,
        })?;
        Ok(Self {
            commit: Some(commit),
            state,
        })
    }
}

/// The state that `commit` claims, if it can be read. A later format is an error, not damage.
pub(super) fn read_state(repo: &Repo, commit: &Oid) -> Result<Option<State>> {
    let bytes = repo.read(commit, STATE_FILE)?.unwrap_or_default();
    let value: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if let Some(format) = value["format"]
        .as_u64()
        .filter(|format| *format > VERSION.into())
    {
        anyhow::bail!(
            "the ledger is in format {format}, and this release reads format {VERSION}: upgrade deputy"
        );
    }
    Ok(serde_json::from_value(value).ok())
}

/// The event files of `commit`, oldest first.
pub(super) fn event_files(repo: &Repo, commit: Option<&Oid>) -> Result<Vec<TreeEntry>> {
    let mut files = commit.map_or(Ok(Vec::new()), |commit| repo.list(commit))?;
    files.retain(|file| file.path.starts_with(EVENT_FOLDER) && file.mode.is_file());
    Ok(files)
}

/// Hands each file and its content to `visit`, until that breaks off.
pub(super) fn read_files<B>(
    repo: &Repo,
    files: &[TreeEntry],
    mut visit: impl FnMut(&TreeEntry, &[u8]) -> ControlFlow<B>,
) -> Result<Option<B>> {
    repo.each_blob(files.iter().map(|file| &file.id), |index, content| {
        let file @ TreeEntry { path, .. } = &files[index];
        let content = content.with_context(|| format!("git has lost the ledger's file {path}"))?;
        Ok(visit(file, &content))
    })
}

/// Hands every readable event in `files` to `visit`.
pub(super) fn read_records(
    repo: &Repo,
    files: &[TreeEntry],
    mut visit: impl FnMut(Record),
) -> Result<()> {
    read_files(repo, files, |_, content| {
        content
            .lines()
            .filter_map(Record::parse)
            .for_each(&mut visit);
        ControlFlow::<()>::Continue(())
    })
    .map(drop)
}

/// The readable events that `one` has and `other` lacks. Files that both share are not read.
pub(super) fn only_in(repo: &Repo, one: Option<&Oid>, other: Option<&Oid>) -> Result<Vec<Record>> {
    let (ours, theirs) = (event_files(repo, one)?, event_files(repo, other)?);
    let shared = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let mut records = Vec::new();
    if ours.len() > shared {
        let mut seen = HashSet::new();
        read_records(repo, &theirs[shared..], |record| {
            _ = seen.insert(record.event.id)
        })?;
        read_records(repo, &ours[shared..], |record| {
            if seen.insert(record.event.id.clone()) {
                records.push(record);
            }
        })?;
    }
    Ok(records)
}
