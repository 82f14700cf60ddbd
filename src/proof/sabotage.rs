//! Puts a statement that must fail at the start of a test, in the test's own idiom.

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;
use regex::Regex;

use super::Change;
use super::outcomes::leaf;
use super::written::WrittenTest;
use crate::git::TreeEdit;
use crate::pattern;
use crate::syntax::{Language, Node, Source, TestCase};
use crate::trial::TestId;

/// The edits that make the tests fail, and those of the tests for which that surely worked.
pub fn sabotage(change: &Change, chosen: &[TestId]) -> Result<(Vec<TreeEdit>, Vec<TestId>)> {
    let (mut edits, mut hit, mut missed) = (Vec::new(), Vec::new(), Vec::new());
    for (path, original) in change.files_of(&change.claim.head, homes(change, chosen)?)? {
        let Some(source) = Source::parse(&path, &original) else {
            continue;
        };
        let mut tests = WrittenTest::all_in(&source, &original);
        tests.sort_by_key(|test| test.case.bytes.start);
        let mut content = original.clone();
        for test in tests.iter().rev() {
            let is_this = |id: &&TestId| leaf(id) == test.case.name && test.is(id);
            let ids = chosen.iter().filter(is_this).collect_vec();
            if ids.is_empty() {
                continue;
            }
            match false_assertion(&source, &test.case, &original) {
                Some((at, statement)) => {
                    insert(&mut content, at, &statement);
                    hit.extend(ids);
                }
                None => missed.extend(ids),
            }
        }
        if content != original {
            edits.push(TreeEdit::Write { path, content });
        }
    }
    hit.retain(|id| !missed.contains(id));
    Ok((edits, hit.into_iter().unique().cloned().collect()))
}

/// The files that the tests may stand in. Some runners do not say.
fn homes(change: &Change, tests: &[TestId]) -> Result<Vec<String>> {
    let homeless = tests.iter().filter(|id| id.file.is_none());
    let names = homeless.map(leaf).collect_vec();
    let names = names.iter().map(String::as_str).collect_vec();
    let mut paths = change.repo.files_containing(&change.claim.head, &names)?;
    paths.retain(|path| Language::of(path).is_some() && tests.iter().any(|id| id.may_be_in(path)));
    paths.extend(tests.iter().filter_map(|id| id.file.clone()));
    Ok(paths.into_iter().unique().collect())
}

/// On a line of its own if it can be, so that a formatter's check in the command lets it through.
fn insert(content: &mut Vec<u8>, at: usize, statement: &str) {
    let line_start = content[..at].rfind_byte(b'\n').map_or(0, |end| end + 1);
    let indent = &content[line_start..at];
    let gap = match (indent.trim().is_empty(), statement.ends_with(';')) {
        (true, _) => [b"\n", indent].concat(),
        (false, true) => b" ".to_vec(),
        (false, false) => b"; ".to_vec(),
    };
    content.splice(at..at, statement.bytes().chain(gap));
}

/// Where the test's first statement starts, and what to put there. None if a failure may be expected.
fn false_assertion(source: &Source, test: &TestCase, content: &[u8]) -> Option<(usize, String)> {
    // In `it("title", wrap(() => {}))`, the wrapper may swallow failures.
    let is_own = |node: &Node| {
        let call = node.parent().and_then(Node::parent);
        !source.language().is_script()
            || call.is_some_and(|call| call.bytes().end + 1 >= test.bytes.end)
    };
    let mut nodes = source.nodes_in(test.bytes.clone());
    let function = nodes.find(|node| node.is_function() && is_own(node))?;
    let body = function
        .field("body")
        .filter(|body| body.kind().ends_with("block"))?;
    let header = content.get(test.bytes.start..body.bytes().start)?;
    let header = header.to_str_lossy();
    let harmless = pattern!(
        r"^(test|Test|parametrize|ParameterizedTest|\w+Source|DisplayName|asyncio|skip[iI]f|patch|object|cfg|case|rstest)$"
    );
    if pattern!(r"expected\s*=|\.fail(s|ing)\b").is_match(&header)
        || !function.decoration_names().all(|it| harmless.is_match(&it))
    {
        return None;
    }
    let statement = failing_statement(source.language(), &header, &body.text())?;
    Some((body.children().next()?.bytes().start, statement))
}

/// The assertion that the body uses comes first, since it may be the one that was disarmed.
fn failing_statement(language: Language, header: &str, body: &str) -> Option<String> {
    let own_or = |assertion: &Regex, otherwise: &str| match assertion.captures(body) {
        Some(found) => format!("{}(1, 2)", &found[1]),
        None => otherwise.to_owned(),
    };
    Some(match language {
        Language::Python => own_or(pattern!(r"\b(self\.assertEqual)\("), "assert 1 == 2"),
        Language::Rust => own_or(pattern!(r"\b(assert_eq!)\("), "assert!(1 == 2)") + ";",
        Language::Go => {
            let handle = pattern!(r"\((\w+) \*testing\.T\)").captures(header)?;
            format!("{}.Error(1)", &handle[1])
        }
        Language::Java => {
            let assertion = pattern!(r"\b((?:Assert\w*\.)?assertEquals)\(");
            own_or(assertion, "if (true) throw new AssertionError()") + ";"
        }
        Language::JavaScript | Language::TypeScript => {
            let assertion =
                pattern!(r"\b((?:t\.)?assert\.(?:equal|(?:strict|deep|deepStrict)Equal))\(");
            match body.contains("expect(") {
                true => own_or(assertion, "expect(1).toBe(2)") + ";",
                false => own_or(assertion, "throw new Error()") + ";",
            }
        }
    })
}
