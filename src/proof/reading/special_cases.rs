//! Advice on code that seems written for the tests: it returns their literals, or detects the runner.

use std::collections::HashSet;

use itertools::Itertools;

use super::citing::cite;
use super::literals::literals;
use super::versions::{Version, Versions};
use crate::pattern;
use crate::proof::finding::{Finding, and_more};
use crate::syntax::{Node, Relation, Routine, is_test_path};

/// Each function whose tests are looked for costs a search of the tree.
const MOST_SEARCHES: usize = 20;
/// Larger code than this is no special case, and no look at the runner.
const LONGEST_MAPPING: usize = 2000;
const LONGEST_DETECTION: usize = 200;

/// An input of a test and the value that it expects.
type Case = (String, String);

/// Code that answers some written inputs with one written value.
struct Mapping<'a> {
    node: Node<'a>,
    inputs: Vec<String>,
    result: String,
}

pub(super) fn check(versions: &Versions) -> Vec<Finding> {
    let mut known: HashSet<Case> = versions
        .after()
        .flat_map(|new| cases(&new.routines))
        .collect();
    let (mut findings, mut searched) = (Vec::new(), HashSet::new());
    for file in &versions.files {
        let Some(new) = file
            .new
            .as_ref()
            .filter(|new| !is_test_path(new.source.path()))
        else {
            continue;
        };
        let old = file.old.as_ref();
        findings.extend(added(old, new, detects_runner).pop().map(detection));
        let mappings = added(old, new, is_mapping)
            .into_iter()
            .filter_map(mapping)
            .collect_vec();
        // Tests that the branch did not touch are found by the names of the functions around the mappings.
        for name in mappings.iter().filter_map(|it| function_around(it.node)) {
            if searched.len() < MOST_SEARCHES && searched.insert(name.clone()) {
                let sources = versions.mentioning(&versions.change.claim.head, &name);
                known.extend(
                    sources
                        .into_iter()
                        .flatten()
                        .flat_map(|it| cases(&it.routines())),
                );
            }
        }
        findings.extend(copied(&mappings, &known));
    }
    findings
}

/// The nodes of some sort, outside the tests, that the old version does not have.
fn added<'a>(old: Option<&Version>, new: &'a Version, is_sort: fn(Node) -> bool) -> Vec<Node<'a>> {
    let before = old
        .into_iter()
        .flat_map(|old| old.source.root().descendants());
    let before: HashSet<_> = before
        .filter(|node| is_sort(*node))
        .map(Node::tokens)
        .collect();
    let is_added =
        |node: &Node| is_sort(*node) && !before.contains(&node.tokens()) && !node.is_test_code();
    new.source.root().descendants().filter(is_added).collect()
}

fn detection(node: Node) -> Finding {
    let message = format!(
        "{} lets the code tell that it is being tested, so the tests may not show what users get.",
        cite(node.text())
    );
    Finding::advice("runner-detected", message).at(node.source().path(), node.line())
}

fn copied(mappings: &[Mapping], known: &HashSet<Case>) -> Option<Finding> {
    let mut copied = mappings.iter().filter(|Mapping { inputs, result, .. }| {
        inputs
            .iter()
            .any(|input| known.contains(&(input.clone(), result.clone())))
    });
    let Mapping {
        node,
        inputs,
        result,
    } = copied.next()?;
    let message = format!(
        "The code answers {} with {}, just as a test expects{}: check that it handles other input too.",
        cite(inputs.join(", ")),
        cite(result),
        and_more(copied.count())
    );
    Some(Finding::advice("test-literal-returned", message).at(node.source().path(), node.line()))
}

/// Values that ordinary code returns for ordinary reasons.
fn is_telling(literal: &str) -> bool {
    literal.starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
        && !matches!(literal, "0" | "1" | "-1" | "\"\"")
}

fn cases(routines: &[Routine]) -> Vec<Case> {
    let mut cases = Vec::new();
    for demand in routines.iter().flat_map(Routine::demands) {
        let (inputs, expected) = match (&demand.relation, &demand.operands[..]) {
            (Relation::Equal | Relation::Similar | Relation::Near, [subject, expected, ..]) => {
                (literals(subject), literals(expected).pop())
            }
            (Relation::Row, [row]) => {
                let mut values = literals(row);
                let last = values.pop();
                (values, last)
            }
            _ => continue,
        };
        cases.extend(inputs.into_iter().cartesian_product(expected));
    }
    cases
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
    ) && node.bytes().len() < LONGEST_MAPPING
}

/// The literals that a branch or a table's entry asks for, and the one literal that it answers with.
fn mapping(node: Node) -> Option<Mapping> {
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
    let is_range = asked.has_any(&["<", ">", "<=", ">="]);
    let inputs = literals(&asked)
        .into_iter()
        .filter(|input| *input != result && !is_range)
        .collect_vec();
    (!inputs.is_empty()).then_some(Mapping {
        node,
        inputs,
        result,
    })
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
        .find_map(|function| function.name().map(String::from))
}

fn detects_runner(node: Node) -> bool {
    let is_small = node.bytes().len() < LONGEST_DETECTION;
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
