//! Signs that a failure may depend on chance.
//!
//! A commit that makes a test fail most of the time looks just like one that breaks it, until the
//! test has been rerun two dozen times. These signs say when that is worth the wait.

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use super::case::Case;
use crate::git::{Oid, Repo};
use crate::pattern;

/// Lines on each side of a change that are searched.
const NEARBY: usize = 10;

/// Whether what a test said, each time that it failed, varies or speaks of chance.
pub fn in_messages<'a>(messages: impl Iterator<Item = &'a str>) -> bool {
    // Stack frames, addresses and durations differ, and name threads and timers, in any failure.
    let noise = pattern!(r"(?m)^\s*(?:at |thread '|duration_ms).*|0x[0-9a-fA-F]+|/tmp/[^ :']+");
    let said = messages
        .map(|text| noise.replace_all(text, ""))
        .unique()
        .collect_vec();
    let telling = pattern!(r"(?i-u)random|shuffle|uuid|sleep|timed out|elapsed");
    said.len() > 1 || said.iter().any(|text| telling.is_match(text))
}

/// Whether the changed lines are near randomness, clocks, threads or unordered collections.
pub fn in_change(repo: &Repo, good: &Oid, bad: &Oid) -> Result<bool> {
    for file in repo.diff(good, bad)? {
        let Some(new) = file.new.filter(|entry| entry.mode.is_file()) else {
            continue;
        };
        let content = repo.read_blob(&new.id)?;
        let text = content.to_str_lossy();
        let lines = text.lines().collect_vec();
        let sets_a_constant = |line: &&str| pattern!(r"^[A-Za-z_][^(]*=").is_match(line);
        let mut changed = file
            .hunks
            .iter()
            .flat_map(|hunk| lines.get(hunk.new.clone()))
            .flatten();
        // A constant acts wherever the file uses it.
        if changed.any(sets_a_constant) && uses_chance(&text) {
            return Ok(true);
        }
        let mut nearby = file.hunks.iter().flat_map(|hunk| {
            let range = hunk.new.start.saturating_sub(NEARBY)..hunk.new.end + NEARBY;
            range.filter_map(|index| lines.get(index))
        });
        if nearby.any(|line| uses_chance(line)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a file that the log or the command names may keep state outside the repository: it
/// names a lasting place, asks what is there, and writes.
pub fn in_outside_files(case: &Case, head: &Oid) -> Result<bool> {
    let lasting = r"/tmp/|/dev/shm/|gettempdir|tmpdir\(\)|temp_dir\(\)|os\.TempDir|TMPDIR|\$HOME|expanduser|home(dir)?\(\)";
    let asks = pattern!(
        r"(?i-u)exists|is_?file|getsize|listdir|\bstat\(|readfile|FileNotFound|(?:\[|test) (?:! )?-[efs] |\$\(cat "
    );
    let writes = pattern!(r#"(?i-u)write|touch|mkdir|create|['"][wax]\+?['"]|>>|> ?["$/]"#);
    let said = format!("{} {}", case.command, case.log.text());
    for found in case.repo.grep(head, lasting, 1)? {
        let name = found.path.rsplit('/').next();
        if name.is_some_and(|name| said.contains(name)) {
            let content = case.repo.read(head, &found.path)?.unwrap_or_default();
            let text = content.to_str_lossy();
            if asks.is_match(&text) && writes.is_match(&text) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn uses_chance(text: &str) -> bool {
    pattern!(
        r"(?i-u)random|\brand\b|shuffle|uuid|secrets\.|\btime\b|\bnow\(|sleep|timeout|thread|asyncio|spawn|\bgo func|getpid|\bhash|\bset\(|\bmap\["
    )
    .is_match(text)
}
