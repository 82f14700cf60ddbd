//! The rows of test tables: what loops around checks run over, and the cases of parametrised tests.

use itertools::Itertools;

use super::file::TestFile;
use super::relation::{Demand, Relation};
use crate::syntax::{Call, Language, Node, Tokens};

/// Functions that hand on the elements which they are given.
const COMBINATORS: [&str; 5] = ["enumerate", "zip", "entries", "product", "chain"];

/// Each row with the loop or decoration that uses it. A loop counts only if it has a check.
pub(super) fn rows<'a>(
    file: &TestFile<'a>,
    has_check: impl Fn(Node) -> bool,
) -> Vec<(Node<'a>, Node<'a>, Demand)> {
    let mut found = Vec::new();
    for user in file.nodes() {
        let row = |node: Node<'a>, tokens: Tokens| {
            let values = without_labels(file.bindings.resolve(&tokens, node));
            (user, node, Demand::new(Relation::Row, [values]))
        };
        found.extend(attached_row(user).map(|tokens| row(user, tokens)));
        let Some(table) = table_of(user).filter(|_| !user.is_loop() || has_check(user)) else {
            continue;
        };
        if let Some(count) = rounds(file, table) {
            found.push((user, table, Demand::new(Relation::Rounds, [count])));
        }
        // JUnit's CSV rows, and Jest's tables in a template string.
        let is_sheet = user.decoration_name() == "CsvSource" || table.kind() == "template_string";
        for node in elements(file, table, 0) {
            match node.string().filter(|_| is_sheet) {
                Some(sheet) => {
                    let lines = sheet.lines().filter(|line| !line.trim().is_empty());
                    found.extend(lines.map(|line| row(node, cells(line))));
                }
                None => found.push(row(node, unlabelled(node))),
            }
        }
    }
    found
}

/// The arguments of a decoration that is one row, such as `#[case(1, 2)]`.
fn attached_row(node: Node) -> Option<Tokens> {
    let is_row = matches!(node.kind(), "attribute_item" | "annotation" | "decorator")
        && matches!(&*node.decoration_name(), "case" | "test_case" | "example");
    let tokens = is_row.then(|| node.tokens())?;
    let inside = tokens.iter().skip_while(|it| *it != "(").collect_vec();
    Some(Tokens::of(&inside[..inside.len().saturating_sub(1)]))
}

/// The expression that supplies the cases of a loop or a parametrised test.
fn table_of(node: Node) -> Option<Node> {
    if node.is_loop() && node.kind() != "range_clause" {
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
        let mut arguments = call.list.children();
        arguments
            .find(|it| it.name().as_deref() == Some(name))?
            .field("value")
    };
    let is_curried = node.field("function").and_then(Node::as_call).is_some();
    match call.name() {
        _ if is_curried => None,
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
        let is_java_string = node.is_string() && node.language() == Language::Java;
        if let Some(list) = collection(node) {
            for element in list.children() {
                if matches!(element.kind(), "list_splat" | "spread_element") && depth < DEEPEST {
                    found.extend(elements(file, element, depth + 1));
                } else {
                    found.push(element);
                }
            }
            while nodes.next_if(|inner| node.contains(*inner)).is_some() {}
        } else if is_java_string && node.text().starts_with("\"\"\"") {
            found.push(node);
        } else if depth < DEEPEST
            && (node.kind() == "identifier" || is_java_string)
            && let Some(source) = source_of(file, node, table)
        {
            found.extend(elements(file, source, depth + 1));
        }
    }
    // What the code under test returns is no table, even if a list went into the call.
    let is_computed = table
        .as_call()
        .zip(found.first())
        .is_some_and(|(call, first)| {
            let builds = matches!(call.name(), "of" | "asList" | "vec");
            call.list.contains(*first) && !builds && !COMBINATORS.contains(&call.name())
        });
    if is_computed { Vec::new() } else { found }
}

/// The node whose children are the elements, if this one writes out a collection.
fn collection(node: Node) -> Option<Node> {
    match node.kind() {
        "list"
        | "tuple"
        | "set"
        | "dictionary"
        | "array"
        | "object"
        | "array_expression"
        | "literal_value"
        | "array_initializer"
        | "element_value_array_initializer" => Some(node),
        "expression_list" if node.language() != Language::Go => Some(node),
        "token_tree" if node.text().starts_with('[') => Some(node),
        _ => node
            .as_call()
            .filter(|call| matches!(call.name(), "of" | "asList"))
            .map(|call| call.list),
    }
}

/// The value or the local function behind a name in `table`, unless other code gets it first.
fn source_of<'a>(file: &TestFile<'a>, name: Node<'a>, table: Node<'a>) -> Option<Node<'a>> {
    let transforms = |call: Call| {
        let reorders = matches!(call.name(), "keys" | "sorted" | "list");
        call.list.contains(name) && !reorders && !COMBINATORS.contains(&call.name())
    };
    let holders = name.ancestors().take_while(|above| table.contains(*above));
    if holders.filter_map(Node::as_call).any(transforms) {
        return None;
    }
    let text = name.string().unwrap_or_else(|| name.text().into_owned());
    let helper = || {
        file.places[*file.helpers.get(&text)?.first()?]
            .node
            .field("body")
    };
    let source = file.bindings.value(&text, name).or_else(helper);
    source.filter(|source| !source.contains(name))
}

/// The upper bound of `range(100)`, `0..100` or `i < 100`.
fn rounds(file: &TestFile, table: Node) -> Option<Tokens> {
    let tokens = file.value(table);
    let counts = tokens.at(0) == "range" || tokens.has_any(&["..", "..=", "<", "<="]);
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
    const LONGEST_QUOTED: usize = 24;
    let table = table_of(user)?;
    let written = table.tokens();
    let value = file.bindings.resolve(&written, table).bare();
    let is_empty = matches!(
        value.concat().as_str(),
        "[]" | "()" | "{}" | "False" | "false" | "0" | "range(0)" | "0..0"
    );
    let outline = Tokens::of(&written.outermost().map(|(_, token)| token).collect_vec());
    let is_index = matches!(
        table.kind(),
        "slice_expression" | "subscript" | "index_expression"
    );
    let is_cut = outline.has_any(&["take", "skip", "slice", "filter", "step_by", "limit"])
        || is_index && written.has_any(&[":", ".."])
        || table.children().any(|clause| clause.kind() == "if_clause");
    let is_long = written.len() > LONGEST_QUOTED;
    (is_empty || is_cut).then_some(if is_long { outline } else { written })
}

/// Whether a row carries a mark or a field that takes it out of the run.
pub(super) fn is_switched_off(row: Node) -> bool {
    row.tokens().windows(3).any(|around| {
        let is_mark = around[0] == "." && row.language() == Language::Python;
        let is_field = matches!(&*around[0], "{" | ",") && around[2] == ":";
        matches!(
            &*around[1].to_lowercase(),
            "skip" | "skipif" | "xfail" | "ignore" | "disabled"
        ) && (is_mark || is_field && !row.text().contains(": false"))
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
    let fields = row.last_group().map_or(0, |(_, inner)| inner.items().len());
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
