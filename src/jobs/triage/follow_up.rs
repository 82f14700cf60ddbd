//! The ticket that hands a defect with no fix over to `deputy work`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use super::Request;
use crate::git::{Oid, Repo};
use crate::jobs::Project;
use crate::policy::{Scope, Ticket};
use crate::quote;
use crate::verdict::Verdict;

const MOST_CRITERIA: usize = 8;
const MOST_FILES: usize = 12;

pub fn ticket(
    project: &Project,
    request: &Request,
    verdict: &Verdict,
    scope: &Scope,
    escalated: &[String],
) -> Result<String> {
    let mut files = suspects(project, request, verdict, escalated)?;
    if files.is_empty() {
        files = scope.patterns().to_vec();
    }
    let named = verdict
        .broken_tests()
        .filter(|test| !test.name.is_empty())
        .take(MOST_CRITERIA);
    let mut criteria = named
        .map(|test| format!("{} passes", quote::code(&test.to_string())))
        .collect_vec();
    if criteria.is_empty() {
        criteria.push("The build passes".to_owned());
    }
    let mut text = format!(
        "# Fix the build that fails on {commit}\n\n\
         ## Context\n\n{}\n\n{}\n\n\
         ## Acceptance criteria\n\n- [ ] {}\n\n\
         ## Files in scope\n\n- {}\n",
        verdict
            .defects()
            .map(|failure| quote::inline(&format!("{} {}", failure.summary, failure.explanation)))
            .join("\n\n"),
        quote::block(&request.log.text()).trim_end(),
        criteria.join("\n- [ ] "),
        files.iter().map(|path| quote::code(path)).join("\n- "),
        commit = verdict.commit.short(),
    );
    if let Some(command) = &request.command {
        text += &format!(
            "\n## Verification\n\n{} must pass.\n",
            quote::code(&command.to_string())
        );
    }
    Ticket::parse(&text, "")?;
    Ok(text)
}

/// The files that the culprit, the log and the failing tests point to.
fn suspects(
    project: &Project,
    request: &Request,
    verdict: &Verdict,
    escalated: &[String],
) -> Result<Vec<String>> {
    let (repo, commit) = (&project.repo, &verdict.commit);
    // A staged file is as good a suspect as a committed one.
    let tracked = match repo.resolve("HEAD")? == *commit {
        true => repo.indexed_paths()?,
        false => repo.paths(commit)?,
    };
    let hunks = verdict.culprits().flat_map(|culprit| &culprit.hunks);
    let hunks = hunks.map(|hunk| hunk.path.clone());
    let tests = verdict.broken_tests().filter_map(|test| test.file.clone());
    let places = request
        .log
        .places()
        .into_iter()
        .take(MOST_FILES)
        .map(|place| place.path);
    let find = |named: String| {
        let same =
            |path: &&String| Path::new(&named).ends_with(path) || Path::new(path).ends_with(&named);
        // Comparing paths part by part is too slow to do for every file.
        let name = named.rsplit('/').next().unwrap_or(&named);
        tracked
            .iter()
            .filter(|path| path.ends_with(name))
            .filter(same)
            .max_by_key(|path| (**path == named, path.len()))
            .cloned()
    };
    let mut files = escalated.to_vec();
    files.extend(hunks.chain(tests.unique()).chain(places).filter_map(find));

    // A failing assertion names only its test, so add the files that the test names in turn.
    if verdict.main.culprit.is_none() {
        let mentioned = mentioned_names(repo, commit, &files)?;
        let is_mentioned = |path: &&String| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| mentioned.contains(name))
        };
        files.extend(tracked.iter().filter(is_mentioned).cloned());
    }
    let protected = project.config.protected();
    Ok(files
        .into_iter()
        .filter(|path| !protected.contains(path))
        .unique()
        .take(MOST_FILES)
        .collect())
}

/// Each word in these files, as the name of a file in the same language.
fn mentioned_names(repo: &Repo, commit: &Oid, files: &[String]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for path in files.iter().unique().take(MOST_FILES) {
        let content = repo.read(commit, path)?.unwrap_or_default();
        let text = content.to_str_lossy();
        let extension = Path::new(path).extension().unwrap_or_default().display();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        names.extend(words.map(|word| format!("{word}.{extension}")));
    }
    Ok(names)
}
