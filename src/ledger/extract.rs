//! Picks out the events that bear on changes and on the ladder, once for each file of the ledger.
//!
//! Model calls, green runs and flakes are most of a ledger. What is left is kept in the git folder,
//! under a checksum that also covers the files that it came from. So an extract that is cut short,
//! or is of another ledger, is simply made again.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use super::Ledger;
use super::event::{Action, Event};
use super::format::Record;
use super::store;
use crate::git::TreeEntry;
use crate::pattern;

/// A line without one of these is skipped unparsed.
const RELEVANT: &str = r#""(proposed|autofix_branch|code|merged|closed|rework|defect|scope_refusal|claim_mismatch|promotion)""#;

impl Ledger {
    /// As [`Self::each`], for those events. A proposal comes without its ticket and description.
    pub(super) fn each_on_changes(&self, mut visit: impl FnMut(Event)) -> Result<()> {
        let (chain, damage) = self.view()?;
        let files = store::event_files(&self.repo, chain.commit.as_ref())?;
        // Only the last file still grows.
        let (full, open) = files.split_at(files.len().saturating_sub(1));
        let (covered, mut lines) = self.load_extract(full).unwrap_or_default();
        if covered < full.len() {
            self.extract(&full[covered..], &mut lines)?;
            // Without it, the next run only takes longer.
            drop(self.save_extract(full, &lines));
        }
        self.extract(open, &mut lines)?;
        for line in lines.lines() {
            visit(serde_json::from_str(line)?);
        }
        let unverified = self.salvage(&chain, &damage)?;
        unverified
            .into_iter()
            .for_each(|record| visit(record.event));
        Ok(())
    }

    /// Makes the next reader start from the ledger itself.
    pub(super) fn forget_extract(&self) {
        drop(fs::remove_file(self.extract_path()));
    }

    fn extract(&self, files: &[TreeEntry], lines: &mut String) -> Result<()> {
        let is_relevant =
            |line: &&[u8]| str::from_utf8(line).is_ok_and(|line| pattern!(RELEVANT).is_match(line));
        let failure = store::read_files(&self.repo, files, |_, content| {
            let records = content
                .lines()
                .filter(is_relevant)
                .filter_map(Record::parse);
            for event in records.filter_map(|record| essence(record.event)) {
                match serde_json::to_string(&event) {
                    Ok(line) => lines.extend([&line, "\n"]),
                    Err(error) => return ControlFlow::Break(error),
                }
            }
            ControlFlow::Continue(())
        })?;
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    /// How many of `files` the extract covers, and its lines.
    fn load_extract(&self, files: &[TreeEntry]) -> Option<(usize, String)> {
        let text = fs::read_to_string(self.extract_path()).ok()?;
        let (first, lines) = text.split_once('\n')?;
        let covered = files.get(..first.split(' ').next()?.parse().ok()?)?;
        (first == heading(covered, lines)).then(|| (covered.len(), lines.to_owned()))
    }

    fn save_extract(&self, files: &[TreeEntry], lines: &str) -> std::io::Result<()> {
        let path = self.extract_path();
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, format!("{}\n{lines}", heading(files, lines)))
    }

    fn extract_path(&self) -> PathBuf {
        self.repo.common_dir().join("deputy/ledger-extract")
    }
}

fn essence(mut event: Event) -> Option<Event> {
    match &mut event.action {
        Action::Verdict { culprit: None, .. } => return None,
        Action::Proposed {
            ticket_text,
            description,
            ..
        } => (*ticket_text, *description) = Default::default(),
        _ => {}
    }
    Some(event)
}

/// The number of files and the checksum. Another release may pick or read events in another way.
fn heading(files: &[TreeEntry], lines: &str) -> String {
    let ids = files.iter().map(|file| file.id.as_str());
    let parts = ids.chain([env!("CARGO_PKG_VERSION"), RELEVANT, lines]);
    let checksum = parts.fold(Sha256::new(), |sum, part| sum.chain_update(part));
    format!("{} {}", files.len(), hex::encode(checksum.finalize()))
}
