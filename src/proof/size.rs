//! Refuses a branch that is too large to check, before any of its content is read.

use anyhow::{Result, ensure};

use crate::count::grouped;
use crate::git::{Oid, Repo, TreeEntry};
use crate::refusal::Refusal;
use crate::syntax::Language;

const MOST_COMMITS: u64 = 5_000;
const MOST_FILES: u64 = 20_000;
/// These count the old and the new version of each changed file, which are all held in memory.
const MOST_MIB: u64 = 256;
/// A syntax tree takes many times the memory of its text.
const MOST_SOURCE_MIB: u64 = 64;

pub fn admit(repo: &Repo, base: &Oid, head: &Oid) -> Result<()> {
    let commits = repo.count_commits(base, head, MOST_COMMITS + 1)?;
    within(commits, MOST_COMMITS, "commits")?;
    let files = repo.changed_files(base, head)?;
    within(files.len() as u64, MOST_FILES, "changed files")?;

    let mib = |counts: fn(&&TreeEntry) -> bool| -> Result<u64> {
        let versions = files
            .iter()
            .flat_map(|file| file.old.iter().chain(&file.new));
        let versions = versions.filter(|entry| entry.mode.is_file()).filter(counts);
        let bytes = repo.size_of(versions.map(|entry| &entry.id))?;
        Ok(bytes.div_ceil(1 << 20))
    };
    let all = mib(|_| true)?;
    within(all, MOST_MIB, "MiB in its changed files, old and new")?;
    if all > MOST_SOURCE_MIB {
        let source = mib(|entry| Language::of(&entry.path).is_some())?;
        within(
            source,
            MOST_SOURCE_MIB,
            "MiB in its changed source files, old and new",
        )?;
    }
    Ok(())
}

fn within(count: u64, limit: u64, what: &str) -> Result<()> {
    ensure!(
        count <= limit,
        Refusal::new(format!(
            "the branch has more than {} {what}, which is the limit of a proof: split it, or name \
             a nearer base with --base",
            grouped(limit)
        ))
    );
    Ok(())
}
