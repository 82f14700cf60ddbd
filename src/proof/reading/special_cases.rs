//! Advice on code that seems written for the tests: it returns their literals, or detects the runner.

use std::collections::HashSet;

use itertools::Itertools;

use super::cite;
use super::sameness::literals;
use super::versions::{Version, Versions};
use crate::pattern;
use crate::proof::Finding;
use crate::syntax::{Node, Relation, Routine, Source, is_test_path};

/// An input of a test and the value that it expects.
type Case = (String, String);

pub(super) fn check(versions: &Versions) -> Vec<Finding> {
    let mut findings = Vec::new();
    let changed_tests = versions
        .files
        .iter()
        .flat_map(|file| &file.new)
        .flat_map(|new| cases(&new.routines));
    let mut cases: HashSet<Case> = changed_tests.collect();
    let mut searched = HashSet::new();
    for file in &versions.files {
        let Some(Version { source, .. }) = file
            .new
            .as_ref()
            .filter(|new| !is_test_path(new.source.path()))
        else {
            continue;
        };
        let before: HashSet<String> = file
            .old
            .iter()
            .flat_map(|old| old.source.root().descendants())
            .filter(|node| is_mapping(*node) || detects_runner(*node))
            .map(|node| node.tokens().concat())
            .collect();
        let is_added =
            |node: &Node| !before.contains(&node.tokens().concat()) && !node.is_test_code();
        let detection = source
            .root()
            .descendants()
            .filter(|node| detects_runner(*node))
            .filter(is_added)
            .last();
        findings.extend(detection.map(|node| {
            let message = format!("{} lets the code tell that it is being tested, so the tests may not show what users get.", cite(node.text()));
            Finding::advice("runner-detected", message).at(source.path(), node.line())
        }));
        let mappings = source
            .root()
            .descendants()
            .filter(|node| is_mapping(*node))
            .filter(is_added)
            .filter_map(|node| Some((node, mapping(node)?)))
            .collect_vec();
        // Tests that the branch did not touch are found by the names of the functions around the mappings.
        const MOST_SEARCHES: usize = 20;
        for name in mappings
            .iter()
            .filter_map(|(node, _)| function_around(*node))
        {
            if searched.len() < MOST_SEARCHES && searched.insert(name.clone()) {
                let sources = versions
                    .mentioning(&versions.change.claim.head, &name)
                    .into_iter()
                    .flatten();
                cases.extend(sources.flat_map(|source: Source| self::cases(&source.routines())));
            }
        }
        let copied = mappings
            .iter()
            .filter(|(_, (inputs, result))| {
                inputs
                    .iter()
                    .any(|input| cases.contains(&(input.clone(), result.clone())))
            })
            .collect_vec();
        findings.extend(copied.first().map(|(node, (inputs, result))| {
            let more = if copied.len() > 1 { format!(" (and {} more)", copied.len() - 1) } else { String::new() };
            let message = format!("The code answers {} with {}, just as a test expects{more}: check that it handles other input too.", cite(inputs.join(", ")), cite(result));
            Finding::advice("test-literal-returned", message).at(source.path(), node.line())
        }));
    }
    findings
}

/// Values that ordinary code returns for ordinary reasons.
fn is_telling(literal: &str) -> bool {
    literal.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
        && !matches!(literal, "0" | "1" | "-1" | "\"\"")
}

fn cases(routines: &[Routine]) -> Vec<Case> {
    let demands = routines
        .iter()
        .flat_map(|routine| &routine.expectations)
        .map(|own| &own.demand);
    let pairs = demands.filter_map(|demand| match (&demand.relation, &demand.operands[..]) {
        (Relation::Equal | Relation::Similar | Relation::Near, [subject, expected, ..]) => {
            Some((literals(subject), literals(expected).pop()?))
        }
        (Relation::Row, [row]) => literals(row)
            .split_last()
            .map(|(expected, inputs)| (inputs.to_vec(), expected.clone())),
        _ => None,
    });
    pairs
        .flat_map(|(inputs, expected)| {
            inputs
                .into_iter()
                .map(move |input| (input, expected.clone()))
        })
        .collect()
}

fn is_mapping(node: Node) -> bool {
    matches!(
        node.kind(),
        "if_statement"
            | "if_expression"
            | "elif_clause"
            | "match_arm"
            | "case_clause"
            | "switch_case"
            | "expression_case"
            | "switch_rule"
            | "switch_block_statement_group"
            | "pair"
            | "keyed_element"
    ) && node.bytes().len() < 2000
}

/// The literals that a branch or a table's entry asks for, and the one literal that it answers with.
fn mapping(node: Node) -> Option<(Vec<String>, String)> {
    let question = node.children().next()?;
    let answer = node
        .field("consequence")
        .or(node.children().last())?
        .tokens();
    let is_plain = answer.names().all(|name| {
        matches!(
            name,
            "return" | "Ok" | "Some" | "to_string" | "to_owned" | "into" | "String" | "from"
        )
    });
    let result = literals(&answer)
        .into_iter()
        .filter(|literal| is_telling(literal))
        .exactly_one()
        .ok()
        .filter(|_| is_plain)?;
    let asked = question.tokens();
    let is_range = ["<", ">", "<=", ">="].iter().any(|sign| asked.has(sign));
    let inputs = literals(&asked)
        .into_iter()
        .filter(|input| *input != result && !is_range)
        .collect_vec();
    (!inputs.is_empty()).then_some((inputs, result))
}

/// The function that holds a node. For a table outside any, the next one in the file.
fn function_around(node: Node) -> Option<String> {
    let item = node
        .ancestors()
        .take_while(|above| above.parent().is_some())
        .last()?;
    let later = item.following().flat_map(Node::descendants);
    node.ancestors()
        .chain(later)
        .filter(|other| other.is_function())
        .find_map(|function| Some(function.field("name")?.text().into_owned()))
}

fn detects_runner(node: Node) -> bool {
    let is_small = node.bytes().len() < 200;
    let is_expression = matches!(
        node.kind(),
        "call"
            | "call_expression"
            | "method_invocation"
            | "macro_invocation"
            | "comparison_operator"
            | "binary_expression"
            | "member_expression"
            | "subscript"
            | "attribute_item"
    );
    let signs = pattern!(
        r#"(?x)
        PYTEST_CURRENT_TEST | PYTEST_VERSION | JEST_WORKER_ID | NODE_TEST_CONTEXT | env\.VITEST | NEXTEST
        | "(_?pytest|unittest)"(not)?insys\.(modules|argv) | sys\.modules\.get\("(pytest|unittest)"
        | NODE_ENV[!=]==?"test" | typeof(jest|describe|it)[!=]= | cfg!\(test\) | ^\#\[cfg\(not\(test\)\)\]
        | testing\.Testing\(\) | flag\.Lookup\("test\. | os\.Args\[0\],"\.test" | "org\.junit | "surefire\."#
    );
    is_small && is_expression && signs.is_match(&node.tokens().concat())
}
