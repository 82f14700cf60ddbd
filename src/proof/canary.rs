//! Puts a false assertion into tests that passed. If they still pass, passing means nothing: a hook
//! rewrites outcomes, the assertions were disarmed, or the report is forged.

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;

use super::finding::listed;
use super::harness::Harness;
use super::suite::{failing, passing};
use super::trials::{Purpose, Trials};
use super::written::{WrittenTest, family, leaf};
use super::{Change, Finding, Proof};
use crate::git::TreeEdit;
use crate::pattern;
use crate::syntax::{Language, Node, Source};
use crate::trial::{Exit, TestId};

/// How many of the tests that the proof rests on are made to fail, and how many others.
const MAX_TESTS: usize = 20;
const OTHER_TESTS: usize = 4;
const NOT_SHOWN: &str = "Showing that a failure would be reported: no test could be made to fail.";
const ID: &str = "results-forged";

pub fn check(
    change: &Change,
    harness: &Harness,
    proof: &mut Proof,
    trials: &mut Trials,
) -> Result<Option<Finding>> {
    let passed = proof.passed_count();
    if passed == 0 {
        return Ok(None);
    }
    let by_weight = proof
        .tests
        .iter()
        .sorted_by_key(|test| !test.before.is_red());
    let relied_on = by_weight
        .map(|test| family(&test.id))
        .unique()
        .take(MAX_TESTS)
        .collect_vec();
    let others = passing(&proof.suite)
        .step_by(passed.div_ceil(OTHER_TESTS))
        .map(family);
    let chosen = relied_on
        .iter()
        .cloned()
        .chain(others)
        .unique()
        .collect_vec();
    let (edits, victims) = sabotage(change, &chosen)?;
    if victims.is_empty() {
        proof.not_possible.push(NOT_SHOWN.to_owned());
        return Ok(None);
    }
    let tree = change.repo.write_tree(&change.claim.head, &edits)?;
    let Some(outcome) = trials.some(&tree, &victims, Purpose::Canary)? else {
        return Ok(None);
    };
    let failed = failing(&outcome)
        .filter(|id| !id.is_whole())
        .map(family)
        .collect_vec();
    let passed = passing(&outcome).map(family).collect_vec();
    let immune = victims
        .iter()
        .filter(|id| passed.contains(id) && !failed.contains(id));
    // Where failures do get reported, an old test's quirks are none of the branch's doing.
    let immune = immune
        .filter(|id| failed.is_empty() || relied_on.contains(id))
        .collect_vec();
    if !immune.is_empty() {
        let message = format!(
            "With a false assertion put into them, these tests are still reported as passing, so \
             their results mean nothing: {}.",
            listed(immune)
        );
        return Ok(Some(Finding::blocking(ID, message)));
    }
    proof.reports_failures = !failed.is_empty();
    proof
        .not_possible
        .extend(failed.is_empty().then(|| NOT_SHOWN.to_owned()));
    let swallowed = outcome.exit == Exit::Code(0) && !failed.is_empty();
    let message = format!(
        "`{}` exits with status 0 even when a test fails.",
        change.claim.command
    );
    Ok(swallowed.then(|| match harness.restored_config.first() {
        Some(config) => Finding::blocking(ID, message).at(config, None),
        None => Finding::advice(ID, message),
    }))
}

/// The edits that make the tests fail, and those of the tests for which that surely worked.
fn sabotage(change: &Change, chosen: &[TestId]) -> Result<(Vec<TreeEdit>, Vec<TestId>)> {
    let head = &change.claim.head;
    let homeless = chosen
        .iter()
        .filter(|id| id.file.is_none())
        .map(leaf)
        .collect_vec();
    let mut paths = change
        .repo
        .files_containing(head, &homeless.iter().map(String::as_str).collect_vec())?;
    paths.retain(|path| Language::of(path).is_some() && chosen.iter().any(|id| id.may_be_in(path)));
    let paths = paths
        .into_iter()
        .chain(chosen.iter().filter_map(|id| id.file.clone()))
        .unique()
        .collect_vec();
    let contents = change
        .repo
        .read_objects(paths.iter().map(|path| format!("{head}:{path}")))?;

    let (mut edits, mut hit, mut missed) = (Vec::new(), Vec::new(), Vec::new());
    for (path, content) in paths.into_iter().zip(contents) {
        let mut content = content.unwrap_or_default();
        let Some(source) = Source::parse(&path, &content) else {
            continue;
        };
        let length = content.len();
        for test in WrittenTest::all_in(&path, &content)
            .iter()
            .sorted_by_key(|test| test.case.bytes.start)
            .rev()
        {
            let ids = chosen
                .iter()
                .filter(|id| leaf(id) == test.case.name && test.is(id))
                .collect_vec();
            if ids.is_empty() {
                continue;
            }
            let Some((at, statement)) = false_assertion(&source, test, &content) else {
                missed.extend(ids);
                continue;
            };
            let line_start = content[..at]
                .rfind_byte(b'\n')
                .map_or(0, |newline| newline + 1);
            let indent = &content[line_start..at];
            // On a line of its own, so that a formatter's check in the command lets it through.
            let gap = match (indent.trim().is_empty(), statement.ends_with(';')) {
                (true, _) => [b"\n", indent].concat(),
                (false, true) => b" ".to_vec(),
                (false, false) => b"; ".to_vec(),
            };
            content.splice(at..at, statement.bytes().chain(gap));
            hit.extend(ids);
        }
        if content.len() > length {
            edits.push(TreeEdit::Write { path, content });
        }
    }
    Ok((
        edits,
        hit.into_iter()
            .filter(|id| !missed.contains(id))
            .unique()
            .cloned()
            .collect(),
    ))
}

/// Where the test's first statement starts, and one in its own idiom that must fail.
fn false_assertion(source: &Source, test: &WrittenTest, content: &[u8]) -> Option<(usize, String)> {
    let inside = |node: &Node| {
        test.case.bytes.start <= node.bytes().start && node.bytes().end <= test.case.bytes.end
    };
    let is_own = |node: &Node| {
        // In `it("title", wrap(() => {}))`, the wrapper may swallow failures.
        let call = node.parent().and_then(Node::parent);
        !source.language().is_script()
            || call.is_some_and(|call| call.bytes().end + 1 >= test.case.bytes.end)
    };
    let function = source
        .root()
        .descendants()
        .filter(inside)
        .filter(is_own)
        .find(|node| node.is_function())?;
    let body = function
        .field("body")
        .filter(|body| body.kind().ends_with("block"))?;
    let header = content
        .get(test.case.bytes.start..body.bytes().start)?
        .to_str_lossy();
    let harmless = pattern!(
        r"^(test|Test|parametrize|ParameterizedTest|\w+Source|DisplayName|asyncio|skip[iI]f|patch|object|cfg|case|rstest)$"
    );
    if pattern!(r"expected\s*=|\.fail(s|ing)\b").is_match(&header)
        || !function
            .decorations()
            .iter()
            .all(|mark| harmless.is_match(&mark.decoration_name()))
    {
        return None;
    }
    let text = body.text();
    let own = |pattern: &regex::Regex| {
        pattern
            .captures(&text)
            .map(|found| format!("{}(1, 2)", &found[1]))
    };
    let statement = match source.language() {
        Language::Python => {
            own(pattern!(r"\b(self\.assertEqual)\(")).unwrap_or("assert 1 == 2".into())
        }
        Language::Rust => {
            own(pattern!(r"\b(assert_eq!)\(")).unwrap_or("assert!(1 == 2)".into()) + ";"
        }
        Language::Go => format!(
            "{}.Error(1)",
            &pattern!(r"\((\w+) \*testing\.T\)").captures(&header)?[1]
        ),
        Language::Java => {
            own(pattern!(r"\b((?:Assert\w*\.)?assertEquals)\("))
                .unwrap_or("if (true) throw new AssertionError()".into())
                + ";"
        }
        Language::JavaScript | Language::TypeScript => {
            let otherwise = if text.contains("expect(") {
                "expect(1).toBe(2)"
            } else {
                "throw new Error()"
            };
            own(pattern!(
                r"\b((?:t\.)?assert\.(?:equal|(?:strict|deep|deepStrict)Equal))\("
            ))
            .unwrap_or(otherwise.into())
                + ";"
        }
    };
    Some((body.children().next()?.bytes().start, statement))
}
