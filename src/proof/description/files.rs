//! Claims about files: that one exists, or that the branch changes it.

use anyhow::Result;

use super::claims::{MAX_NAMES, Statement};
use crate::git::FileDiff;
use crate::pattern;
use crate::proof::Change;
use crate::syntax::{Language, is_test_path};

pub fn paths(change: &Change, statements: &[&Statement]) -> Result<Vec<String>> {
    let path = pattern!(r"(?:^|[\s`(])(?:\./)?((?:[\w.-]+/)*\w[\w.-]*\.[A-Za-z]{1,5})\b");
    // The words before the path, when they say that this very file was changed.
    let changed = pattern!(
        r"(?ix) \b( (add|creat|updat|chang|modifi|edit|rewrot|rewrit|remov|delet|extend|touch|refactor)(e?s|ed|e)?
                    :?(\ (the|a|new|file|module))* (\ `?[\w./-]+\.\w+`?(,|,?\ and))*
                  | (add(s|ed)?|wrote|new)\ ([\w-]+\ ){0,3}(tests?|cases?|docs|documentation|section|entry|note|helper|function)\ (to|in)(\ the)?
                  | (document|updat|chang|modifi|implement|refactor|rewrot)(e?s|ed|e)\ ([\w`()-]+\ ){0,3}in(\ the)? ) [\ `]*(\./)?$"
    );
    let ends_in = |path: &str, name: &str| path == name || path.ends_with(&format!("/{name}"));
    let mut tracked = None;
    let mut wrong = Vec::new();
    for statement in statements {
        let text = &statement.text;
        for name in path
            .captures_iter(text)
            .filter_map(|found| found.get(1))
            .take(MAX_NAMES)
        {
            let (lead, after, name) = (&text[..name.start()], &text[name.end()..], name.as_str());
            if change
                .files
                .iter()
                .flat_map(FileDiff::paths)
                .any(|path| ends_in(path, name))
            {
                continue;
            }
            let tracked = match &mut tracked {
                Some(tracked) => tracked,
                None => tracked.insert(change.repo.list(&change.claim.head)?),
            };
            // In "adds `config.json` support", the file is not what is added.
            let is_object = pattern!(
                r"^`?\s*($|[,;:.(|—–-]|(and|with|to|so|for|which|that|accordingly|as|too)\b)"
            )
            .is_match(after);
            let was_changed = pattern!(
                r"^`? (is|was|has been) (now |also )?(updated|changed|modified|added|created|rewritten)\b"
            );
            let is_claimed = was_changed.is_match(after)
                || is_object
                    && (changed.is_match(lead)
                        || statement.lists_change && !lead.contains(char::is_alphabetic));
            if tracked.iter().any(|entry| ends_in(&entry.path, name)) {
                wrong.extend(is_claimed.then(|| {
                    format!("says that `{name}` changes, but the diff does not touch it")
                }));
                continue;
            }
            let is_source =
                Language::of(name).is_some() && !pattern!(r"^[A-Z]\w*\.js$").is_match(name);
            let in_known_folder = name.rsplit_once('/').is_some_and(|(folder, _)| {
                tracked
                    .iter()
                    .any(|entry| entry.path.starts_with(&format!("{folder}/")))
            });
            let is_file = is_source
                || pattern!(r"\.(md|rst|txt|toml|ya?ml|json|ini|cfg|sh|c|h)$").is_match(name);
            let is_placed = pattern!(r"(?i)\b(add|creat|updat|chang|modifi|implement|mov|extract|fix|live)\w* .*\b(in|into|to) (the |a )?(new )?`?$").is_match(lead);
            let is_ours = is_claimed && is_file
                || is_source && (is_placed || in_known_folder || is_test_path(name));
            // The code may write or read a file of that name.
            if is_ours
                && change
                    .repo
                    .files_containing(&change.claim.head, &[name])?
                    .is_empty()
            {
                wrong.push(format!("names `{name}`, but there is no such file"));
            }
        }
    }
    Ok(wrong)
}

/// The two files that people name without their extension.
pub fn documents(change: &Change, text: &str) -> Option<String> {
    let claim = pattern!(
        r"(?i)\bupdate[sd] (?:the )?(readme|changelog)(?:$|[ ,;]|\.$)|^(?:the )?(readme|changelog) (?:is |was )?updated"
    );
    let name = claim
        .captures(text)?
        .iter()
        .skip(1)
        .flatten()
        .next()?
        .as_str();
    let is_document = pattern!(r"(?i)readme|change|news|history|release");
    let touched = change
        .files
        .iter()
        .any(|file| is_document.is_match(file.path()));
    (!touched).then(|| format!("says that the {name} is updated, but the diff does not touch it"))
}
