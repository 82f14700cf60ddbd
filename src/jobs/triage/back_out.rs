//! The commit that takes a verdict's culprit hunks out of the failing commit.

use std::ops::RangeInclusive;

use anyhow::Result;
use itertools::Itertools;

use crate::git::{FileDiff, Merge, Oid, Repo};
use crate::jobs::Project;
use crate::policy::{Identity, Scope};
use crate::proof::Narrative;
use crate::verdict::Verdict;
use crate::{quote, syntax};

pub const TITLE: &str = "Back out";
/// Ends the message of every automatic fix.
pub const TRAILER: &str = "\nRepairs: ";

pub enum BackOut {
    /// Not yet proven.
    Built(Oid, Narrative),
    NoCulprit,
    OutOfScope(Vec<String>),
    Unfit(&'static str),
}

pub fn build(
    project: &Project,
    verdict: &Verdict,
    scope: &Scope,
    agent: &Identity,
) -> Result<BackOut> {
    let (repo, config) = (&project.repo, &project.config);
    if verdict.defects().any(|failure| failure.culprit.is_none()) {
        return Ok(BackOut::NoCulprit);
    }
    let Some(tree) = cured_tree(repo, verdict, agent)? else {
        return Ok(BackOut::Unfit("later commits changed the same lines"));
    };
    let files = repo.diff(&verdict.commit, &tree)?;
    let protected = config.protected();
    let paths = files.iter().flat_map(FileDiff::paths);
    let outside = paths.filter(|path| !scope.contains(path) || protected.contains(path));
    let outside = outside.map(str::to_owned).collect_vec();
    // The proof knows the tests of some languages. This holds for any.
    let names_tests = verdict.broken_tests().next().is_some();
    let drops_a_test = |file: &FileDiff| {
        let only_removes = file.hunks.iter().all(|hunk| hunk.new.is_empty());
        syntax::is_test_path(file.path()) && (file.new.is_none() || (names_tests && only_removes))
    };
    if files.is_empty() {
        return Ok(BackOut::Unfit(
            "later commits have taken those hunks out already",
        ));
    } else if files.iter().all(drops_a_test) {
        return Ok(BackOut::Unfit("it would only delete test code"));
    } else if !outside.is_empty() {
        return Ok(BackOut::OutOfScope(outside));
    }
    commit(project, verdict, &tree, agent)
}

fn commit(project: &Project, verdict: &Verdict, tree: &Oid, agent: &Identity) -> Result<BackOut> {
    let commits = verdict
        .culprits()
        .map(|culprit| culprit.commit.short())
        .join(" and ");
    let narrative = Narrative {
        title: format!("{TITLE} the part of {commits} that broke the build"),
        summary: format!(
            "{}\n\nThis is a back-out and not a repair: whatever those lines were meant to do is undone.",
            verdict.defects().map(|failure| &failure.summary).join("\n")
        ),
    };
    let message = format!(
        "{}\n\n{}\n{TRAILER}{}",
        narrative.title, narrative.summary, verdict.commit
    );
    let message = quote::inert(&project.redactor.redact(&message));
    let key = project.config.agent.signing_key.as_deref();
    let commit = project
        .repo
        .signed_commit(tree, &[&verdict.commit], &message, agent, key)?;
    Ok(BackOut::Built(commit, narrative))
}

/// Where the culprit hunks are in the failing commit, which may have moved them.
pub fn lines_today(
    repo: &Repo,
    verdict: &Verdict,
    agent: &Identity,
) -> Result<Vec<(String, RangeInclusive<u32>)>> {
    let Some(tree) = cured_tree(repo, verdict, agent)? else {
        let hunks = verdict.culprits().flat_map(|culprit| &culprit.hunks);
        return Ok(hunks
            .map(|hunk| (hunk.path.clone(), hunk.first_line..=hunk.last_line))
            .collect());
    };
    let lines = |file: FileDiff| {
        let hunks = file.hunks.iter();
        hunks
            .map(|hunk| (file.path().to_owned(), hunk.new_lines()))
            .collect_vec()
    };
    Ok(repo
        .diff(&tree, &verdict.commit)?
        .into_iter()
        .flat_map(lines)
        .collect())
}

/// The failing commit with every culprit's cure merged in. None if one conflicts.
fn cured_tree(repo: &Repo, verdict: &Verdict, agent: &Identity) -> Result<Option<Oid>> {
    let mut cured = verdict.commit.clone();
    for culprit in verdict.culprits() {
        let Merge::Clean { tree } = repo.merge(&cured, &culprit.cure)? else {
            return Ok(None);
        };
        cured = repo.commit(&tree, &[&cured], TITLE, agent)?;
    }
    repo.tree_of(&cured).map(Some)
}
