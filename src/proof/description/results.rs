//! Claims about tests: that they exist, are new, failed before or pass now.

use anyhow::Result;
use itertools::Itertools;

use super::claims::{MAX_NAMES, Statement};
use super::names::{Known, looks_like_test};
use crate::count::counted;
use crate::pattern;
use crate::proof::written::{Written, family};
use crate::proof::{Before, Change, Proof};
use crate::syntax::is_test_path;
use crate::trial::TestId;

pub fn missing_tests(
    change: &Change,
    known: &Known,
    statements: &[&Statement],
) -> Result<Vec<String>> {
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

pub fn added_tests(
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

pub fn old_test_as_new(
    written: &Written,
    proof: Option<&Proof>,
    known: &Known,
    text: &str,
) -> Option<String> {
    let claim = pattern!(r"(?i)\b(?:add(?:s|ed)|new)(?: (?:the|a|new|tests?))*:? `?([\w./:#]*\w)");
    let proof = proof.filter(|proof| proof.suite.passed())?;
    let is_new = |name: &str| {
        proof
            .tests
            .iter()
            .any(|test| test.new && test.id.is_named(name, None))
            || written
                .touched()
                .any(|test| name.ends_with(&test.case.name))
    };
    let mut names = claim.captures_iter(text).map(|found| found[1].to_owned());
    let old = names.find(|name| looks_like_test(name) && known.has(name) && !is_new(name))?;
    Some(format!("says that `{old}` is new, but base has it already"))
}

pub fn said_to_fail(known: &Known, text: &str) -> Vec<String> {
    let claim = pattern!(r"(?i)\bfail(s|ed)? (without|before|on (main|master|base))\b");
    if claim.is_match(text) {
        known.named_in(text)
    } else {
        Vec::new()
    }
}

pub fn failed_before(proof: &Proof, known: &Known, text: &str) -> Option<String> {
    let all_new = pattern!(
        r"(?i)\b(all|each|every)( of the)?( \w+)? new tests? fails? (without|before|on (main|master|base))\b"
    );
    let is_loose = pattern!(r"(?i)\b(except|but|apart|other than|besides)\b").is_match(text);
    if all_new.is_match(text) && !is_loose && proof.is_compared {
        let new = proof.tests.iter().filter(|test| test.new);
        let families = new.into_group_map_by(|test| family(&test.id));
        let green = families
            .into_iter()
            .filter(|(_, rows)| rows.iter().all(|row| row.before == Before::Passed))
            .map(|(id, _)| id);
        return green.min().map(|id| {
            format!("says that every new test fails without the change, but `{id}` passes")
        });
    }
    // Where the names are the very subject of "fail", each of them must.
    let subject = pattern!(r"^\W*((?:[\w`.:]+(?:,? and |, ))+[\w`.:]+) (?:both |all )?fail ");
    let names = said_to_fail(known, text);
    match subject.captures(text) {
        Some(found) => names
            .chunks(1)
            .filter(|name| found[1].contains(&name[0]))
            .find_map(|name| passed_before(proof, name)),
        None => passed_before(proof, &names),
    }
}

fn passed_before(proof: &Proof, names: &[String]) -> Option<String> {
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

pub fn totals(proof: &Proof, text: &str) -> Option<String> {
    if !proof.suite.passed() {
        let all_pass =
            pattern!(r"(?i)\b(all (\w+ ){0,2}tests (still )?pass|(suite|ci) (passes|is green))");
        return all_pass
            .is_match(text)
            .then(|| "says that the tests pass, but the suite is red".to_owned());
    }
    let total = pattern!(
        r"(?i)\b(all )?(\d[\d,]*)(?:/\d+)? (?:(\w+ )?tests? (?:(?:are|now|still|all) )*)?pass(?:es|ed|ing)?\b|\bpasses \((\d+) tests?\)|\b(?:Ran |Tests run: |tests pass(?:ed)? \(\d+/|suite \()(\d+)(?: tests|[,)])"
    );
    let (ran, passed) = (proof.suite.tests.len(), proof.passed_count());
    total
        .captures_iter(text)
        .filter(|_| proof.per_test())
        .find_map(|found| {
            let number = found.get(2).or(found.get(4)).or(found.get(5))?;
            let is_name = pattern!(
                r"(?i)([.#-]|\b(issue|python|node|java|go|http|status|version|criterion|step) )$"
            );
            if is_name.is_match(&text[..number.start()]) || found[0].contains(" test pass") {
                return None;
            }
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
            // Tests that share a name are one to deputy and several to their runner.
            let is_printed = proof.suite.log.contains(&format!(" {said} passed"));
            (!is_printed && (said > ran || is_of_all && !parts.contains(&said)))
                .then(|| format!("says that {said} tests pass, but {passed} do"))
        })
}
