//! Edits whose text is found elsewhere: in the file's other functions, or in the failure.

use std::ops::RangeInclusive;

use itertools::Itertools;
use similar::{DiffTag, TextDiff};

use super::{COMMON, LIKELY, Slip, UNCOMMON};
use crate::agent::edit::{indent_of, shifted};
use crate::agent::excerpt::likeness;
use crate::pattern;
use crate::syntax::{Node, Source};

/// Longer statements and values are not compared, because that takes quadratic time.
const LONGEST: usize = 160;

/// A statement that is missing here, and stands beside a like one elsewhere in the file.
pub fn statements(source: &Source, lines: &RangeInclusive<u32>) -> Vec<Slip> {
    let blocks = source.root().descendants();
    let blocks = blocks.filter(|node| pattern!("block$|^statement_list$").is_match(node.kind()));
    let (own, others): (Vec<_>, Vec<_>) = blocks.partition(|block| lines.contains(&block.line()));
    let is_short = |statement: &Node| statement.bytes().len() <= LONGEST;
    let own = own.into_iter().flat_map(Node::children).collect_vec();
    let pairs = others.into_iter().flat_map(|block| {
        let statements = block
            .children()
            .filter(|node| !node.text().contains("\"\"\""));
        statements.tuple_windows::<(_, _)>()
    });
    let is_missing = |statement: Node| own.iter().all(|here| here.text() != statement.text());
    let are_alike = |one: Node, other: Node| {
        let (one, other) = (one.text(), other.text());
        one.get(..4) == other.get(..4) && likeness(&one, &other) >= 0.75
    };
    let file = source.root().text();
    let indent = |node: Node| {
        let line = file
            .lines()
            .nth((node.line() - source.root().line()) as usize);
        indent_of(line.unwrap_or_default())
    };

    let mut slips = Vec::new();
    for (first, second) in pairs.filter(|(first, second)| is_short(first) && is_short(second)) {
        for here in own.iter().copied().filter(is_short) {
            let margin = indent(here);
            let moved = |other: Node| {
                let lines = format!("{}{}", indent(other), other.text());
                shifted(&lines, indent(other), margin)
            };
            let text = if are_alike(here, second) && is_missing(first) {
                format!("{}\n{margin}{}", moved(first).trim_start(), here.text())
            } else if are_alike(here, first) && is_missing(second) {
                format!("{}\n{}", here.text(), moved(second))
            } else {
                continue;
            };
            slips.push(Slip::replacing(here, text, COMMON));
        }
    }
    slips
}

/// A string that holds what a test got, where the test wanted something else.
pub fn text(nodes: &[Node], failure: &str) -> Vec<Slip> {
    let strings = nodes.iter().copied().filter(|node| {
        pattern!("string.*_(content|fragment)$").is_match(node.kind())
            && node.bytes().len() <= LONGEST
    });
    let mut slips = Vec::new();
    for (node, (one, other)) in strings.cartesian_product(differences(failure)) {
        let own = node.text();
        // Runners differ in which side is the expected one.
        for (from, to) in [(&one, &other), (&other, &one)] {
            if from.is_empty() {
                let grown = [format!("{own}{to}"), format!("{to}{own}")];
                slips.extend(grown.map(|text| Slip::replacing(node, text, UNCOMMON)));
            } else if own.contains(from) {
                slips.push(Slip::replacing(node, own.replacen(from, to, 1), LIKELY));
            }
        }
    }
    slips
}

/// The pieces in which the last two quoted values of the failure's comparison differ.
fn differences(failure: &str) -> Vec<(String, String)> {
    let compared = pattern!(
        r#"(?im)['"]([^'"\n]*)['"](?: [=!]==? |\s+(?:right|actual|received|want):? +)['"]([^'"\n]*)['"]"#
    );
    let Some(found) = compared.captures_iter(failure).last() else {
        return Vec::new();
    };
    let side = |group: usize| found[group].chars().take(LONGEST).collect::<String>();
    let (one, other) = (side(1), side(2));
    let diff = TextDiff::from_chars(&one, &other);
    let piece = |text: &str, at: std::ops::Range<usize>| -> String {
        text.chars().skip(at.start).take(at.len()).collect()
    };
    let changes = diff.ops().iter().map(|op| op.as_tag_tuple());
    let changes = changes.filter(|(tag, ..)| *tag != DiffTag::Equal);
    let pieces = changes.map(|(_, from, to)| (piece(&one, from), piece(&other, to)));
    pieces.unique().take(2).collect()
}
