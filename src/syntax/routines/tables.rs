//! The rows of test tables: what loops around checks run over, and the cases of parametrised tests.

use itertools::Itertools;

use super::TestFile;
use super::guards::Flow;
use super::relation::{Demand, Relation};
use crate::syntax::{Language, Node, Tokens};

/// Each row with the loop or decoration that uses it.
pub(super) fn rows<'a>(file: &TestFile<'a>, flow: &Flow) -> Vec<(Node<'a>, Node<'a>, Demand)> {
    let mut found = Vec::new();
    for user in file.nodes() {
        let row = |node: Node<'a>, tokens: Tokens| {
            (
                user,
                node,
                Demand::new(
                    Relation::Row,
                    [without_labels(file.bindings.resolve(&tokens, node))],
                ),
            )
        };
        if matches!(user.kind(), "attribute_item" | "annotation" | "decorator") {
            let is_row = matches!(
                user.decoration_name().as_str(),
                "case" | "test_case" | "example"
            );
            let tokens = user.tokens();
            let inside = tokens
                .iter()
                .skip_while(|token| *token != "(")
                .collect_vec();
            found.extend(
                is_row.then(|| row(user, Tokens::of(&inside[..inside.len().saturating_sub(1)]))),
            );
        }
        let Some(table) = table_of(user).filter(|_| !is_loop(user) || flow.has_check(user)) else {
            continue;
        };
        found.extend(
            rounds(file, table).map(|count| (user, table, Demand::new(Relation::Rounds, [count]))),
        );
        for node in elements(file, table, 0) {
            // JUnit's CSV rows, and Jest's tables in a template string.
            let is_sheet = user.decoration_name() == "CsvSource"
                || node.kind() == "template_string" && node == table;
            match node.string().filter(|_| is_sheet) {
                Some(sheet) => found.extend(
                    sheet
                        .lines()
                        .filter(|line| !line.trim().is_empty())
                        .map(|line| row(node, cells(line))),
                ),
                None => found.push(row(node, unlabelled(node))),
            }
        }
    }
    found
}

pub(super) fn is_loop(node: Node) -> bool {
    matches!(
        node.kind(),
        "for_statement"
            | "for_in_statement"
            | "for_expression"
            | "enhanced_for_statement"
            | "range_clause"
            | "while_statement"
            | "while_expression"
            | "loop_expression"
    )
}

/// The expression that supplies the cases of a loop or a parametrised test.
fn table_of(node: Node) -> Option<Node> {
    if is_loop(node) && node.kind() != "range_clause" {
        let header = node
            .children()
            .find(|part| matches!(part.kind(), "range_clause" | "for_clause"))
            .unwrap_or(node);
        return header
            .field("right")
            .or(header.field("value"))
            .or(header.field("condition"));
    }
    if node.kind() == "annotation" {
        return node
            .field("arguments")
            .filter(|_| node.decoration_name().ends_with("Source"));
    }
    let call = node.as_call()?;
    let keyword = |name: &str| {
        call.list
            .children()
            .find(|argument| argument.field("name").is_some_and(|key| key.text() == name))?
            .field("value")
    };
    match call.name() {
        _ if node
            .field("function")
            .is_some_and(|callee| callee.as_call().is_some()) =>
        {
            None
        }
        "parametrize" => keyword("argvalues").or(call.list.children().nth(1)),
        "fixture" => keyword("params"),
        "each" | "for" if call.list.is_string() => Some(call.list),
        "each" | "for" | "expand" => call.list.children().next(),
        "forEach" | "for_each" => node
            .field("object")
            .or_else(|| node.field("function")?.children().next()),
        _ => None,
    }
}

/// The elements of the collections that an expression is built from, through names and local functions.
fn elements<'a>(file: &TestFile<'a>, table: Node<'a>, depth: usize) -> Vec<Node<'a>> {
    const DEEPEST: usize = 4;
    if table.kind() == "template_string" {
        return vec![table];
    }
    let mut found = Vec::new();
    let mut nodes = table.descendants().peekable();
    while let Some(node) = nodes.next() {
        let list = node
            .as_call()
            .filter(|call| matches!(call.name(), "of" | "asList"))
            .map(|call| call.list);
        let is_collection = matches!(
            node.kind(),
            "list"
                | "tuple"
                | "set"
                | "dictionary"
                | "expression_list"
                | "array"
                | "object"
                | "array_expression"
                | "literal_value"
                | "array_initializer"
                | "element_value_array_initializer"
        ) && !(node.kind() == "expression_list"
            && node.language() == Language::Go);
        let is_macro_list = node.kind() == "token_tree" && node.text().starts_with('[');
        if let Some(list) = list.or(Some(node).filter(|_| is_collection || is_macro_list)) {
            for element in list.children() {
                let is_spread =
                    matches!(element.kind(), "list_splat" | "spread_element") && depth < DEEPEST;
                found.extend(if is_spread {
                    elements(file, element, depth + 1)
                } else {
                    vec![element]
                });
            }
            while nodes.next_if(|inner| node.contains(*inner)).is_some() {}
        } else if node.is_string()
            && node.text().starts_with("\"\"\"")
            && node.language() == Language::Java
        {
            found.push(node);
        } else if depth < DEEPEST
            && (node.kind() == "identifier"
                || node.is_string() && node.language() == Language::Java)
        {
            let name = node.string().unwrap_or_else(|| node.text().into_owned());
            let is_argument = node
                .ancestors()
                .take_while(|above| table.contains(*above))
                .any(|above| {
                    above.as_call().is_some_and(|call| {
                        call.list.contains(node)
                            && !matches!(
                                call.name(),
                                "enumerate"
                                    | "zip"
                                    | "entries"
                                    | "keys"
                                    | "sorted"
                                    | "list"
                                    | "product"
                                    | "chain"
                            )
                    })
                });
            let helper = || {
                file.places[*file.helpers.get(&name)?.first()?]
                    .node
                    .field("body")
            };
            let source = file
                .bindings
                .value(&name, node)
                .or_else(helper)
                .filter(|source| !is_argument && !source.contains(node));
            found.extend(
                source
                    .into_iter()
                    .flat_map(|source| elements(file, source, depth + 1)),
            );
        }
    }
    // What the code under test returns is no table, even if a list went into the call.
    let is_computed = table.as_call().is_some_and(|call| {
        let takes_list = found
            .first()
            .is_some_and(|first| call.list.contains(*first));
        takes_list
            && !matches!(
                call.name(),
                "enumerate" | "zip" | "entries" | "product" | "chain" | "of" | "asList" | "vec"
            )
    });
    if is_computed { Vec::new() } else { found }
}

/// The upper bound of `range(100)`, `0..100` or `i < 100`.
fn rounds(file: &TestFile, table: Node) -> Option<Tokens> {
    let tokens = file.bindings.resolve(&table.tokens(), table);
    let counts = tokens.first().is_some_and(|first| first == "range")
        || ["..", "..=", "<", "<="].iter().any(|sign| tokens.has(sign));
    let bound = tokens
        .iter()
        .filter_map(|token| token.parse::<u64>().ok())
        .max();
    bound
        .filter(|_| counts && !tokens.has("[") && !tokens.has("len"))
        .map(|bound| Tokens::of(&[bound.to_string()]))
}

/// The expression that makes a loop leave out cases, or run over none.
pub(super) fn limit(file: &TestFile, user: Node) -> Option<Tokens> {
    let table = table_of(user)?;
    let written = table.tokens();
    let value = file.bindings.resolve(&written, table).bare();
    let is_empty = matches!(
        value.concat().as_str(),
        "[]" | "()" | "{}" | "False" | "false" | "0" | "range(0)" | "0..0"
    );
    let is_cut = written.outermost().any(|(_, token)| {
        matches!(
            token,
            "take" | "skip" | "slice" | "filter" | "step_by" | "limit"
        )
    }) || matches!(
        table.kind(),
        "slice_expression" | "subscript" | "index_expression"
    ) && (written.has(":") || written.has(".."))
        || table.children().any(|clause| clause.kind() == "if_clause");
    let filter = || Tokens::of(&written.outermost().map(|(_, token)| token).collect_vec());
    (is_empty || is_cut).then(|| {
        if written.len() > 24 {
            filter()
        } else {
            written.clone()
        }
    })
}

/// Whether a row carries a mark or a field that takes it out of the run.
pub(super) fn is_switched_off(row: Node) -> bool {
    row.tokens()
        .iter()
        .tuple_windows()
        .any(|(before, name, after)| {
            let is_off = matches!(
                name.to_lowercase().as_str(),
                "skip" | "skipif" | "xfail" | "ignore" | "disabled"
            );
            is_off
                && (before == "." && row.language() == Language::Python
                    || after == ":"
                        && matches!(before.as_str(), "{" | ",")
                        && !row.text().contains(": false"))
        })
}

fn cells(line: &str) -> Tokens {
    let cells = line.split([',', '|']).map(|cell| {
        cell.trim()
            .trim_start_matches("${")
            .trim_end_matches('}')
            .trim_matches(['\'', '"'])
    });
    let token = |cell: &str| {
        if cell.parse::<f64>().is_ok() {
            cell.to_owned()
        } else {
            format!("\"{cell}\"")
        }
    };
    Tokens(cells.map(token).collect())
}

/// A Go row's tokens without a first, unkeyed field that the table's type calls `name`.
fn unlabelled(row: Node) -> Tokens {
    let mut tokens = row.tokens();
    let first_field = || {
        row.parent()?
            .parent()?
            .field("type")?
            .descendants()
            .find(|part| part.kind() == "field_identifier")
    };
    if tokens.len() > 3
        && tokens[2] == ","
        && first_field().is_some_and(|field| is_label(&field.text()))
    {
        tokens.0.drain(1..3);
    }
    tokens
}

fn is_label(name: &str) -> bool {
    matches!(
        name.to_lowercase().as_str(),
        "name" | "id" | "desc" | "description" | "title" | "msg" | "reason" | "label"
    )
}

/// What a case is called is not part of what it checks.
fn without_labels(row: Tokens) -> Tokens {
    let mut kept = Vec::new();
    let mut tokens = row.iter().enumerate();
    let fields = row
        .last_group()
        .map_or(0, |(_, inner)| inner.split(&[","]).len());
    while let Some((at, token)) = tokens.next() {
        if fields > 2
            && is_label(token)
            && let Some([sign, text]) = row.get(at + 1..at + 3)
            && matches!(sign.as_str(), ":" | "=")
            && text.starts_with('"')
        {
            tokens.nth(1);
        } else {
            kept.push(token.clone());
        }
    }
    Tokens(kept)
}
