//! Puts the inline tests of one version of a Rust file into another version.

use std::ops::Range;

use itertools::Itertools;

use super::{Language, Node, Source};

/// The code of `code_from` with the inline tests of `tests_from` in place of its own.
///
/// Tests are the `#[test]` and `#[cfg(test)]` items. Returns `None` for a file that is not Rust, or
/// that has no tests in either version.
pub fn graft_tests(path: &str, code_from: &[u8], tests_from: &[u8]) -> Option<Vec<u8>> {
    Language::of(path).filter(|language| *language == Language::Rust)?;
    // Padding a file must not keep base's tests out of it, so no size is too large here.
    let (code, tests) = (
        Source::parse_any_size(path, code_from)?,
        Source::parse_any_size(path, tests_from)?,
    );
    let (mut own, incoming) = (test_items(&code), test_items(&tests));
    if own.is_empty() && incoming.is_empty() {
        return None;
    }
    let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
    for item in incoming {
        let mut text = tests_from[span(item)].to_vec();
        // Macros are visible in textual order, so an item stays where its counterpart stood.
        if let Some(twin) = own
            .iter()
            .position(|other| address(*other) == address(item))
        {
            edits.push((span(own.remove(twin)), text));
            continue;
        }
        let mut end = code_from.len();
        for holder in holders(item) {
            let twin = code
                .root()
                .descendants()
                .find(|other| other.kind() == holder.kind() && address(*other) == address(holder));
            if let Some(body) = twin.and_then(|twin| twin.field("body")) {
                end = body.bytes().end - 1;
                break;
            }
            let header = &tests_from[holder.bytes().start..holder.field("body")?.bytes().start];
            text = [header, b"{\n", &text, b"\n}"].concat();
        }
        edits.push((end..end, [b"\n", &text[..], b"\n"].concat()));
    }
    edits.extend(own.into_iter().map(|item| (span(item), Vec::new())));
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut grafted, mut done) = (Vec::new(), 0);
    for (range, text) in edits {
        grafted.extend(&code_from[done..range.start.max(done)]);
        grafted.extend(text);
        done = range.end.max(done);
    }
    grafted.extend(&code_from[done..]);
    Some(grafted)
}

fn test_items(source: &Source) -> Vec<Node<'_>> {
    let is_item = |node: &Node| {
        node.parent()
            .is_some_and(|list| matches!(list.kind(), "source_file" | "declaration_list"))
    };
    let is_outermost = |node: &Node| {
        !node
            .ancestors()
            .any(|above| above.is_test_item() || above.is_function())
    };
    source
        .root()
        .descendants()
        .filter(is_item)
        .filter(|node| node.is_test_item())
        .filter(is_outermost)
        .collect()
}

/// An item with its attributes and doc comments, which would otherwise attach to the next item.
fn span(item: Node) -> Range<usize> {
    let leading = item
        .preceding()
        .take_while(|node| node.kind() == "attribute_item" || node.is_comment());
    let first = leading
        .filter(|node| !node.is_comment() || node.field("outer").is_some())
        .last();
    first.unwrap_or(item).bytes().start..item.bytes().end
}

/// The modules, `impl` blocks and traits around an item, innermost first.
fn holders(item: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    item.ancestors()
        .filter(|above| above.field("body").is_some())
}

/// What tells an item from the others of its file, whatever its body is.
fn address(item: Node) -> String {
    let header = |node: Node| {
        node.parts()
            .take_while(|part| part.role() != "body")
            .map(Node::tokens)
            .join(" ")
    };
    [item]
        .into_iter()
        .chain(holders(item))
        .map(header)
        .join("/")
}
