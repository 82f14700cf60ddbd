//! Claims about files: that one exists, or that the branch changes it.

use anyhow::Result;
use itertools::Itertools;

use super::names::MAX_NAMES;
use super::statements::Statement;
use crate::pattern;
use crate::proof::Change;
use crate::syntax::{Language, is_test_path};

/// The name of a file in a statement, with the words around it.
struct Mention<'a> {
    statement: &'a Statement,
    lead: &'a str,
    name: &'a str,
    after: &'a str,
}

pub fn paths(change: &Change, statements: &[&Statement]) -> Result<Vec<String>> {
    let mentions = statements.iter().flat_map(|it| mentions(it));
    let by_name = mentions.into_group_map_by(|mention| mention.name);
    let untouched = by_name
        .into_iter()
        .sorted_by_key(|(name, _)| *name)
        .filter(|(name, _)| !change.paths().any(|path| is_at(name, path)))
        .take(MAX_NAMES)
        .collect_vec();
    if untouched.is_empty() {
        return Ok(Vec::new());
    }
    let tracked = change.repo.paths(&change.claim.head)?;
    let (mut wrong, mut missing) = (Vec::new(), Vec::new());
    for (name, mentions) in untouched {
        if tracked.iter().any(|path| is_at(name, path)) {
            let claim = format!("says that `{name}` changes, but the diff does not touch it");
            wrong.extend(mentions.iter().any(Mention::claims_change).then_some(claim));
        } else if mentions.iter().any(|mention| mention.is_ours(&tracked)) {
            missing.push(name);
        }
    }
    // The code may write or read a file of that name.
    for name in change.repo.absent(&change.claim.head, missing)? {
        wrong.push(format!("names `{name}`, but there is no such file"));
    }
    Ok(wrong)
}

fn is_at(name: &str, path: &str) -> bool {
    let folder = path.strip_suffix(name);
    folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
}

fn mentions(statement: &Statement) -> impl Iterator<Item = Mention<'_>> {
    let path = pattern!(r"(?:^|[\s`(])(?:\./)?((?:[\w.-]+/)*\w[\w.-]*\.[A-Za-z]{1,5})\b");
    let text = &statement.text;
    let names = path.captures_iter(text).filter_map(|found| found.get(1));
    names.take(MAX_NAMES).map(move |name| Mention {
        statement,
        lead: &text[..name.start()],
        name: name.as_str(),
        after: &text[name.end()..],
    })
}

impl Mention<'_> {
    fn claims_change(&self) -> bool {
        // The words before the path, when they say that this very file was changed.
        let changed = pattern!(
            r"(?ix) \b( (add|creat|updat|chang|modifi|edit|rewrot|rewrit|remov|delet|extend|touch|refactor)(e?s|ed|e)?
                        :?(\ (the|a|new|file|module))* (\ `?[\w./-]+\.\w+`?(,|,?\ and))*
                      | (add(s|ed)?|wrote|new)\ ([\w-]+\ ){0,3}(tests?|cases?|docs|documentation|section|entry|note|helper|function)\ (to|in)(\ the)?
                      | (document|updat|chang|modifi|implement|refactor|rewrot)(e?s|ed|e)\ ([\w`()-]+\ ){0,3}in(\ the)? ) [\ `]*(\./)?$"
        );
        // In "adds `config.json` support", the file is not what is added.
        let ends_object =
            pattern!(r"^`?\s*($|[,;:.(|—–-]|(and|with|to|so|for|which|that|accordingly|as|too)\b)");
        let was_changed = pattern!(
            r"^`? (is|was|has been) (now |also )?(updated|changed|modified|added|created|rewritten)\b"
        );
        let opens_entry = self.statement.lists_change && !self.lead.contains(char::is_alphabetic);
        was_changed.is_match(self.after)
            || ends_object.is_match(self.after) && (changed.is_match(self.lead) || opens_entry)
    }

    /// Whether the name is meant as one of the project's files, unlike `Node.js` or `example.com`.
    fn is_ours(&self, tracked: &[String]) -> bool {
        let name = self.name;
        if Language::of(name).is_none() || pattern!(r"^[A-Z]\w*\.js$").is_match(name) {
            let other_file = pattern!(r"\.(md|rst|txt|toml|ya?ml|json|ini|cfg|sh|c|h)$");
            return other_file.is_match(name) && self.claims_change();
        }
        let places = pattern!(
            r"(?i)\b(add|creat|updat|chang|modifi|implement|mov|extract|fix|live)\w* .*\b(in|into|to) (the |a )?(new )?`?$"
        );
        let is_known = |end: usize| tracked.iter().any(|it| it.starts_with(&name[..=end]));
        self.claims_change()
            || places.is_match(self.lead)
            || is_test_path(name)
            || name.rfind('/').is_some_and(is_known)
    }
}

/// The two files that people name without their extension.
pub fn documents(change: &Change, text: &str) -> Option<String> {
    let claim = pattern!(
        r"(?i)\bupdate[sd] (?:the )?(readme|changelog)(?:$|[ ,;]|\.$)|^(?:the )?(readme|changelog) (?:is |was )?updated"
    );
    let name = pattern::first_group(&claim.captures(text)?)?;
    let is_document = pattern!(r"(?i)readme|change|news|history|release");
    let touched = change
        .files
        .iter()
        .any(|file| is_document.is_match(file.path()));
    (!touched).then(|| format!("says that the {name} is updated, but the diff does not touch it"))
}
