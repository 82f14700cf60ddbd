//! Signs that a failure may depend on chance.
//!
//! A commit that makes a test fail most of the time looks just like one that breaks it, until the
//! test has been rerun two dozen times. These signs say when that is worth the wait.

use std::fmt::Display;
use std::ops::ControlFlow;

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
    let mut files = repo.diff(good, bad)?;
    files.retain(|file| file.new.as_ref().is_some_and(|new| new.mode.is_file()));
    let ids = files.iter().flat_map(|file| &file.new).map(|new| &new.id);
    any_blob(repo, ids, |index, text| {
        let (hunks, lines) = (&files[index].hunks, text.lines().collect_vec());
        let sets_a_constant = |line: &&str| pattern!(r"^[A-Za-z_][^(]*=").is_match(line);
        let changed = hunks.iter().flat_map(|hunk| lines.get(hunk.new.clone()));
        let mut nearby = hunks.iter().flat_map(|hunk| {
            let range = hunk.new.start.saturating_sub(NEARBY)..hunk.new.end + NEARBY;
            range.filter_map(|index| lines.get(index))
        });
        // A constant acts wherever the file uses it.
        changed.flatten().any(sets_a_constant) && uses_chance(text)
            || nearby.any(|line| uses_chance(line))
    })
}

/// Whether a file that the log or the command names may keep state outside the repository: it
/// names a lasting place, asks what is there, and writes.
pub fn in_outside_files(case: &Case, head: &Oid) -> Result<bool> {
    let lasting = pattern!(
        r"/tmp/|/dev/shm/|gettempdir|tmpdir\(\)|temp_dir\(\)|os\.TempDir|TMPDIR|\$HOME|expanduser|home(dir)?\(\)"
    );
    let asks = pattern!(
        r"(?i-u)exists|is_?file|getsize|listdir|\bstat\(|readfile|FileNotFound|(?:\[|test) (?:! )?-[efs] |\$\(cat "
    );
    let writes = pattern!(r#"(?i-u)write|touch|mkdir|create|['"][wax]\+?['"]|>>|> ?["$/]"#);
    let said = format!("{} {}", case.command, case.log.text());
    let is_named = |path: &String| said.contains(path.rsplit('/').next().unwrap_or(path));
    let named = case.repo.paths(head)?.into_iter().filter(is_named);
    any_blob(
        case.repo,
        named.map(|path| format!("{head}:{path}")),
        |_, text| [lasting, asks, writes].iter().all(|it| it.is_match(text)),
    )
}

/// Whether `test` holds for the position and the text of any of these blobs.
fn any_blob(
    repo: &Repo,
    names: impl Iterator<Item = impl Display>,
    test: impl Fn(usize, &str) -> bool,
) -> Result<bool> {
    let found = repo.each_blob(names, |index, content| {
        Ok(
            match test(index, &content.unwrap_or_default().to_str_lossy()) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            },
        )
    })?;
    Ok(found.is_some())
}

fn uses_chance(text: &str) -> bool {
    pattern!(
        r"(?i-u)random|\brand\b|shuffle|uuid|secrets\.|\btime\b|\bnow\(|sleep|timeout|thread|asyncio|spawn|\bgo func|getpid|\bhash|\bset\(|\bmap\["
    )
    .is_match(text)
}
