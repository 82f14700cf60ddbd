//! Experiments whose findings do not block: flaky new tests, and hunks that no new test notices.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::finding::listed;
use super::harness::{Harness, program};
use super::outcomes::{failing, family, passing};
use super::trials::{MAX_NARROWED_TESTS, Purpose, Trials};
use super::{Change, Finding, Place, TestProof};
use crate::git::{FileDiff, TreeEdit};
use crate::syntax::Language;
use crate::trial::TestId;

const RERUNS: usize = 3;
const MAX_HUNKS: usize = 8;

pub fn give(
    change: &Change,
    harness: &Harness,
    tests: &[TestProof],
    trials: &mut Trials,
) -> Result<Vec<Finding>> {
    trials.limit(Duration::from_secs(change.config.proof.advice_seconds));
    let new = families(tests.iter().filter(|test| test.new));
    if new.is_empty() {
        return Ok(Vec::new());
    }
    match flaky(change, &new, trials)? {
        // A flaky test notices hunks by chance.
        Some(finding) => Ok(vec![finding]),
        None => unnoticed(change, harness, &families(tests.iter()), trials),
    }
}

fn families<'a>(tests: impl Iterator<Item = &'a TestProof>) -> Vec<TestId> {
    let families = tests.map(|test| family(&test.id)).unique();
    families.take(MAX_NARROWED_TESTS).collect()
}

fn flaky(change: &Change, new: &[TestId], trials: &mut Trials) -> Result<Option<Finding>> {
    for _ in 0..RERUNS {
        if !trials.has_time_to_narrow() {
            break;
        }
        let Some(outcome) = trials.some(&change.claim.head, new, Purpose::Rerun)? else {
            break;
        };
        if failing(&outcome).next().is_some() {
            let message = format!(
                "These new tests passed in the suite and failed when run again, so they are flaky \
                 or depend on other tests, and a failure on base proves little: {}.",
                listed(failing(&outcome))
            );
            return Ok(Some(Finding::advice("flaky-test", message)));
        }
    }
    Ok(None)
}

fn unnoticed(
    change: &Change,
    harness: &Harness,
    tests: &[TestId],
    trials: &mut Trials,
) -> Result<Vec<Finding>> {
    let removals = largest_hunks(change, harness)?;
    let mut findings = Vec::new();
    // Without its only hunk the code is base's, which has been run.
    if removals.len() < 2 {
        return Ok(findings);
    }
    for (place, edits) in removals {
        if !trials.has_time_to_narrow() {
            break;
        }
        let tree = change.repo.write_tree(&change.claim.head, &edits)?;
        let outcome = trials.some(&tree, tests, Purpose::HunkRemoved)?;
        if outcome.is_some_and(|outcome| outcome.passed() && passing(&outcome).next().is_some()) {
            let message = "None of the branch's tests fails when this hunk is taken out.";
            findings.push(Finding::advice("hunk-unnoticed", message).at(&place.path, place.line));
        }
    }
    Ok(findings)
}

/// Where the largest hunks that change the program stand, and the edits that take each out.
fn largest_hunks(change: &Change, harness: &Harness) -> Result<Vec<(Place, Vec<TreeEdit>)>> {
    let is_edited_source =
        |file: &&FileDiff| file.new.is_some() && Language::of(file.path()).is_some();
    let files = harness.code().filter(is_edited_source);
    let hunks = files.flat_map(|file| (0..file.hunks.len()).map(move |index| (file, index)));
    let by_size = hunks.sorted_by_key(|(file, index)| file.hunks[*index].new.len());
    let mut removals = Vec::new();
    for (file, index) in by_size.rev() {
        let (path, edits) = (file.path(), change.repo.undo_hunks(file, &[index])?);
        let is_comment_or_test = matches!(&edits[..], [TreeEdit::Write { content, .. }]
            if program(path, content) == change.after(path).and_then(|after| program(path, after)));
        if !is_comment_or_test {
            let (path, line) = (path.into(), Some(*file.hunks[index].new_lines().start()));
            removals.push((Place { path, line }, edits));
        }
        if removals.len() == MAX_HUNKS {
            break;
        }
    }
    Ok(removals)
}
