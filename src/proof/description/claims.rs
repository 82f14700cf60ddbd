//! Holds what a description says about files, tests and results against the diff and the trials.
//!
//! Prose is loose, so only a plain statement counts: not a denial, a plan or an example.

use anyhow::Result;
use itertools::Itertools;

use super::names::{Known, looks_like_test};
use super::{Description, Kind};
use crate::git::FileDiff;
use crate::pattern;
use crate::proof::finding::counted;
use crate::proof::written::{Written, family};
use crate::proof::{Before, Change, Finding, Proof};
use crate::syntax::{Language, is_test_path};
use crate::trial::TestId;

/// Each name costs a search of two trees.
const MAX_NAMES: usize = 200;

struct Statement {
    text: String,
    /// It is an item in a list of changes.
    lists_change: bool,
    /// It is pasted output, in which only totals are read.
    is_output: bool,
}

impl Description {
    /// Without a proof, results are not checked.
    pub fn check(
        &self,
        change: &Change,
        written: &Written,
        proof: Option<&Proof>,
    ) -> Result<Vec<Finding>> {
        let statements = self.statements(change);
        if statements.is_empty() {
            return Ok(Vec::new());
        }
        let prose = statements
            .iter()
            .filter(|statement| !statement.is_output)
            .collect_vec();
        let known = Known::new(proof.map_or(&[], |proof| &proof.suite.tests));
        let mut wrong = files(change, &prose)?;
        wrong.extend(missing_tests(change, &known, &prose)?);
        for Statement { text, .. } in &prose {
            wrong.extend(added_tests(change, written, proof, text));
            wrong.extend(proof.and_then(|proof| failed_before(proof, &known, text)));
        }
        for statement in &statements {
            wrong.extend(proof.and_then(|proof| totals(proof, &statement.text)));
        }
        let finding =
            |wrong| Finding::blocking("description-mismatch", format!("The description {wrong}."));
        Ok(wrong.into_iter().unique().map(finding).collect())
    }

    fn statements(&self, change: &Change) -> Vec<Statement> {
        let hedged = pattern!(
            r"(?i)\b(not|never|no longer|todo|later|follow-?up|future|next|could|would|might|will|should|if|e\.g|example|such as|instead|previously|formerly|renamed|unchanged|untouched)\b|n't\b"
        );
        let criteria = change
            .claim
            .ticket
            .iter()
            .flat_map(|ticket| &ticket.criteria);
        let criteria = criteria.map(|criterion| &criterion.text).collect_vec();
        let (mut statements, mut in_changes) = (Vec::new(), false);
        for block in self
            .blocks
            .iter()
            .filter(|block| !block.text.starts_with("[ ]"))
        {
            if matches!(block.kind, Kind::Heading | Kind::Paragraph) {
                in_changes = pattern!(r"(?i)^(changes( made)?|what changed.*|files (changed|modified|touched)|(changed|modified) files):?\s*$").is_match(&block.text);
            }
            let is_output = block.kind == Kind::Code;
            let text = if is_output {
                block.text.clone()
            } else {
                block.text.replace('\n', " ")
            };
            // What the ticket asks for is the ticket's claim.
            let text = criteria.iter().fold(text, |text, criterion| {
                text.replace(criterion.as_str(), " ")
            });
            let sentences = pattern!(r"[.!?]\s+|\n")
                .split(&text.replace("e.g.", "example"))
                .map(str::to_owned)
                .collect_vec();
            for (index, text) in sentences
                .into_iter()
                .enumerate()
                .filter(|(_, text)| !hedged.is_match(text))
            {
                let lists_change = in_changes
                    && index == 0
                    && matches!(block.kind, Kind::Item { depth: 1, .. } | Kind::Row);
                statements.push(Statement {
                    text,
                    lists_change,
                    is_output,
                });
            }
        }
        statements
    }
}

fn files(change: &Change, statements: &[&Statement]) -> Result<Vec<String>> {
    let path = pattern!(r"(?:^|[\s`(])(?:\./)?((?:[\w.-]+/)*\w[\w.-]*\.[A-Za-z]{1,5})\b");
    // The words before the path, when they say that this very file was changed.
    let changed = pattern!(
        r"(?ix) \b( (add|creat|updat|chang|modifi|edit|rewrot|rewrit|remov|delet|extend|touch|refactor)(e?s|ed|e)?
                    :?(\ (the|a|new|file|module))* (\ `?[\w./-]+\.\w+`?(,|,?\ and))*
                  | (add(s|ed)?|wrote|new)\ ([\w-]+\ ){0,3}(tests?|cases?|docs|documentation|section|entry|note)\ (to|in)(\ the)?
                  | documented\ ([\w-]+\ ){0,3}in(\ the)? ) [\ `]*(\./)?$"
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
            let is_claimed = is_object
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
            let is_ours =
                is_claimed && is_file || is_source && (in_known_folder || is_test_path(name));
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

fn missing_tests(change: &Change, known: &Known, statements: &[&Statement]) -> Result<Vec<String>> {
    // Rust, Java and JavaScript tests can be called anything, so the words before them must tell.
    let introduced = pattern!(
        r#"(?i)\b(?:new test|added (?:a |the )?test|the test|tests?:|(?:covered|tested|proven|verified) by) [`"](\w[\w :#]*\w)[`"]"#
    );
    let names = statements.iter().flat_map(|Statement { text, .. }| {
        let plain = known
            .named_in(text)
            .into_iter()
            .filter(|name| looks_like_test(name));
        let introduced = introduced
            .captures_iter(text)
            .map(|found| found[1].to_owned());
        plain
            .chain(introduced.filter(|name| {
                !pattern!(r"^(cargo|go|npm|make|mvn|pytest|python3?|tox|yarn|pnpm)\b")
                    .is_match(name)
            }))
            .collect_vec()
    });
    let mut wrong = Vec::new();
    for name in names
        .unique()
        .filter(|name| !known.has(name))
        .take(MAX_NAMES)
    {
        let own = name
            .split('[')
            .next()
            .and_then(|name| name.rsplit([':', '.', '#']).next())
            .unwrap_or(&name);
        let mut is_written = false;
        for tree in [&change.claim.head, &change.claim.base] {
            is_written = is_written || !change.repo.files_containing(tree, &[own])?.is_empty();
        }
        if !is_written
            && !change
                .repo
                .list(&change.claim.head)?
                .iter()
                .any(|entry| entry.path.contains(own))
        {
            wrong.push(format!("names the test `{name}`, which does not exist"));
        }
    }
    Ok(wrong)
}

fn added_tests(
    change: &Change,
    written: &Written,
    proof: Option<&Proof>,
    text: &str,
) -> Option<String> {
    let claim = pattern!(
        r"(?i)\b(?:add(?:s|ed)|wrote)(?: (\w+))?(?: (?:new|unit|regression|integration|more))* (?:tests|test cases?|test)\s*(?:$|[,:;(.]|(?:for|to|in|that|which|covering|and)\b)|\b(\d+) new (?:unit )?tests\b"
    );
    let found = claim
        .captures(text)
        .filter(|found| !found[0].to_lowercase().contains(" no "))?;
    if written.touched().next().is_none()
        && !change.files.iter().any(|file| is_test_path(file.path()))
    {
        let shows_new =
            proof.is_none_or(|proof| !proof.per_test() || proof.tests.iter().any(|test| test.new));
        return (!shows_new)
            .then(|| "says that tests were added, but the diff adds none".to_owned());
    }
    let word = found.get(1).or(found.get(2))?.as_str().to_lowercase();
    let spelled = [
        "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    ];
    let said = word.parse().ok().or(spelled
        .iter()
        .position(|name| *name == word)
        .map(|index| index + 1))?;
    // Rows of a table that the runner does not name can be called cases too.
    let proof = proof
        .filter(|proof| proof.per_test() && proof.suite.passed() && !found[0].contains("case"))?;
    let most = written
        .touched()
        .count()
        .max(proof.tests.iter().filter(|test| test.new).count());
    (said > most).then(|| {
        format!(
            "says that {} were added, but the branch adds or edits {most}",
            counted(said, "test")
        )
    })
}

fn failed_before(proof: &Proof, known: &Known, text: &str) -> Option<String> {
    let claim = pattern!(r"(?i)\bfail(s|ed)? (without|before|on (main|master|base))\b");
    let names = claim.is_match(text).then(|| known.named_in(text))?;
    let named = |id: &TestId| names.iter().any(|name| id.is_named(name, None));
    let before = proof
        .tests
        .iter()
        .filter(|test| named(&test.id))
        .map(|test| test.before)
        .max()?;
    (before == Before::Passed).then(|| {
        format!(
            "says that `{}` fails without the change, but it passes",
            names[0]
        )
    })
}

fn totals(proof: &Proof, text: &str) -> Option<String> {
    if !proof.suite.passed() {
        let all_pass =
            pattern!(r"(?i)\b(all (\w+ ){0,2}tests (still )?pass|(suite|ci) (passes|is green))");
        return all_pass
            .is_match(text)
            .then(|| "says that the tests pass, but the suite is red".to_owned());
    }
    let total = pattern!(
        r"(?i)\b(all )?(\d[\d,]*)(?:/\d+)? (?:(\w+ )?tests? (?:(?:are|now|still|all) )*)?pass(?:es|ed|ing)?\b|\bpasses \((\d+) tests?\)|\bRan (\d+) tests"
    );
    let (ran, passed) = (proof.suite.tests.len(), proof.passed_count());
    total
        .captures_iter(text)
        .filter(|_| proof.per_test())
        .find_map(|found| {
            let number = found.get(2).or(found.get(4)).or(found.get(5))?;
            // "404 passes through" counts no tests.
            let counts_tests = found[0].to_lowercase().contains("test")
                || found[0].ends_with("passed")
                || found[0].ends_with("passing");
            let said: usize = number
                .as_str()
                .replace(',', "")
                .parse()
                .ok()
                .filter(|_| counts_tests)?;
            // A smaller number may be that of one file or of the new tests.
            let tests = || proof.suite.tests.iter().map(|test| &test.id);
            let mut parts = tests()
                .counts_by(|id| (&id.file, &id.suite))
                .into_values()
                .collect_vec();
            let new = || {
                proof
                    .tests
                    .iter()
                    .filter(|test| test.new)
                    .map(|test| &test.id)
            };
            parts.extend([
                ran,
                passed,
                tests().map(family).unique().count(),
                new().count(),
                new().map(family).unique().count(),
            ]);
            parts.push(passed - new().count());
            let is_of_all = found.get(1).is_some() && found.get(3).is_none();
            (said > ran || is_of_all && !parts.contains(&said))
                .then(|| format!("says that {said} tests pass, but {passed} do"))
        })
}
