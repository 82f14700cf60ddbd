//! Claims about tests: that they exist, are new, failed before or pass now.

use anyhow::Result;
use itertools::Itertools;

use super::names::{Known, MAX_NAMES, looks_like_test};
use super::statements::Statement;
use crate::count::counted;
use crate::pattern;
use crate::proof::outcomes::family;
use crate::proof::written::Written;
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
    let command = pattern!(r"^(cargo|go|npm|make|mvn|pytest|python3?|tox|yarn|pnpm)\b");
    let mut names = Vec::new();
    for Statement { text, .. } in statements {
        names.extend(
            known
                .named_in(text)
                .into_iter()
                .filter(|it| looks_like_test(it)),
        );
        let introduced = introduced.captures_iter(text).map(|it| it[1].to_owned());
        names.extend(introduced.filter(|name| !command.is_match(name)));
    }
    let unknown = names.iter().unique().filter(|name| !known.has(name));
    let unknown = unknown.take(MAX_NAMES).collect_vec();
    let unwritten = unwritten(change, unknown.iter().map(|name| last_part(name)).collect())?;
    let missing = unknown
        .iter()
        .filter(|it| unwritten.contains(&last_part(it)));
    let wrong = missing.map(|name| format!("names the test `{name}`, which does not exist"));
    Ok(wrong.collect())
}

fn last_part(name: &str) -> &str {
    let without_row = name.split('[').next().unwrap_or(name);
    without_row.rsplit([':', '.', '#']).next().unwrap_or(name)
}

/// Those of `words` that are in no file of either side, and in no path.
fn unwritten<'a>(change: &Change, words: Vec<&'a str>) -> Result<Vec<&'a str>> {
    let (repo, claim) = (change.repo, &change.claim);
    let mut words = repo.absent(&claim.base, repo.absent(&claim.head, words)?)?;
    if !words.is_empty() {
        let paths = repo.paths(&claim.head)?.join("\0");
        words.retain(|word| !paths.contains(word));
    }
    Ok(words)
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
    let said = number(pattern::first_group(&found)?)?;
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

fn number(word: &str) -> Option<usize> {
    const SPELLED: [&str; 10] = [
        "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    ];
    let spelled = SPELLED.iter().position(|it| it.eq_ignore_ascii_case(word));
    spelled.map(|index| index + 1).or(word.parse().ok())
}

pub fn kept_test_as_removed(written: &Written, known: &Known, text: &str) -> Option<String> {
    // What follows the name must show that the test is the object, and not its mark or its row.
    let claim = pattern!(
        r#"(?ix) \b(?:remov|delet)e[sd] (?:\ (?:the|an?|old|obsolete|redundant|duplicate|flaky|unused|test))*:?\ (?:[`"]([^`"\[]+)[`"]|([\w./:\#]*\w))
            (?:\ test)? (?:\s*(?:$|[,;(—]|\.$)|\ (?:and|as|because|since|which)\b|\ from\ `?\S+\.\w)
          | (?:^|\btest\ )`?([\w./:\#]*\w)`?\ (?:is|was|has\ been)\ (?:removed|deleted)\s*(?:$|[,;.(—])"#
    );
    let mut names = claim.captures_iter(text).filter_map(|found| {
        let is_called_test = pattern!(r"(?i)\btest\b").is_match(&found[0]);
        pattern::first_group(&found).filter(|name| is_called_test || looks_like_test(name))
    });
    let kept =
        names.find(|name| known.has(name) && !known.selected(name).any(|id| written.loses(id)))?;
    Some(format!("says that `{kept}` is removed, but it still runs"))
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
    let (said, _) = stated_totals(text).find(|&(said, is_of_all)| {
        // Tests that share a name are one to deputy and several to their runner.
        let is_printed = proof.suite.log.contains(&format!(" {said} passed"));
        let is_off =
            said > proof.suite.tests.len() || is_of_all && !true_totals(proof).contains(&said);
        proof.per_test() && is_off && !is_printed
    })?;
    let passed = proof.passed_count();
    Some(format!("says that {said} tests pass, but {passed} do"))
}

/// Each number of tests that is said to pass, and whether it is said to be all of them.
fn stated_totals(text: &str) -> impl Iterator<Item = (usize, bool)> {
    let total = pattern!(
        r"(?i)\b(all )?(\d[\d,]*)(?:/\d+)? (?:(\w+ )?tests? (?:(?:are|now|still|all) )*)?pass(?:es|ed|ing)?\b|\bpasses \((\d+) tests?\)|\b(?:Ran |Tests run: |tests pass(?:ed)? \(\d+/|suite \()(\d+)(?: tests|[,)])"
    );
    let names_number =
        pattern!(r"(?i)([.#-]|\b(issue|python|node|java|go|http|status|version|criterion|step) )$");
    total.captures_iter(text).filter_map(move |found| {
        let (whole, number) = (&found[0], found.get(2).or(found.get(4)).or(found.get(5))?);
        let is_name =
            names_number.is_match(&text[..number.start()]) || whole.contains(" test pass");
        // "404 passes through" counts no tests.
        let counts_tests = pattern!("(?i:test)|pass(ed|ing)$").is_match(whole);
        let said = number.as_str().replace(',', "").parse().ok()?;
        let is_of_all = found.get(1).is_some() && found.get(3).is_none();
        (counts_tests && !is_name).then_some((said, is_of_all))
    })
}

/// What "all" can fairly mean: the suite, one file, the new tests or the old, with rows or without.
fn true_totals(proof: &Proof) -> Vec<usize> {
    let all = proof.suite.tests.iter().map(|test| &test.id).collect_vec();
    let new = proof
        .tests
        .iter()
        .filter(|test| test.new)
        .map(|test| &test.id)
        .collect_vec();
    let passed = proof.passed_count();
    let mut totals = vec![passed, passed - new.len()];
    totals.extend(
        all.iter()
            .counts_by(|id| (&id.file, &id.suite))
            .into_values(),
    );
    for tests in [all, new] {
        totals.extend([tests.len(), tests.into_iter().map(family).unique().count()]);
    }
    totals
}
