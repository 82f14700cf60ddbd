//! What keeps a runner from finding a test: its file's name, build tags, its class, a namesake.

use std::collections::HashMap;

use itertools::Itertools;

use super::TestFile;
use super::switches::{Switch, SwitchKind, marks, switch};
use crate::syntax::{Language, Node, Tokens};

/// Build constraints, and file names that the language's runner passes over.
pub(super) fn file_switches(file: &TestFile) -> Vec<Switch> {
    let (root, path) = (file.source.root(), file.source.path());
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_collected = match root.language() {
        Language::Python => stem.starts_with("test") || stem.ends_with("_test"),
        Language::Go => {
            stem.ends_with("_test") && !name.starts_with(['_', '.']) && !path.contains("testdata/")
        }
        Language::Java => {
            stem.starts_with("Test")
                || ["Test", "Tests", "TestCase"]
                    .iter()
                    .any(|end| stem.ends_with(end))
        }
        _ => true,
    };
    let hidden = Switch {
        kind: SwitchKind::Hidden,
        condition: Tokens::default(),
        written: name.to_owned(),
        line: 1,
    };
    let constraint = |comment: Node| {
        let text = comment.text();
        let tags = text
            .strip_prefix("//go:build")
            .or(text.strip_prefix("// +build"))?;
        let tags = tags
            .split(|c: char| !c.is_alphanumeric() && !matches!(c, '!' | '.' | '_'))
            .filter(|tag| !tag.is_empty());
        Some(switch(
            SwitchKind::Skip,
            Tokens::of(&tags.sorted().collect_vec()),
            comment,
        ))
    };
    let header = root.parts().take_while(|part| part.is_comment());
    header
        .filter_map(constraint)
        .chain((!is_collected).then_some(hidden))
        .collect()
}

/// Whether neither pytest nor unittest would collect a class, nor any class that inherits from it.
pub(super) fn is_hidden_class(file: &TestFile, class: Node) -> bool {
    let Some(name) = class
        .field("name")
        .filter(|_| class.kind() == "class_definition")
    else {
        return false;
    };
    let has_base = class
        .field("superclasses")
        .is_some_and(|bases| bases.children().any(|base| base.text() != "object"));
    let defines_init = || {
        class
            .field("body")
            .into_iter()
            .flat_map(Node::children)
            .any(|member| {
                member
                    .field("name")
                    .is_some_and(|name| name.text() == "__init__")
            })
    };
    let is_inherited = || {
        file.nodes()
            .filter(|node| node.role() == "superclasses")
            .any(|bases| bases.tokens().has(&name.text()))
    };
    !has_base && (!name.text().starts_with("Test") || defines_init()) && !is_inherited()
}

/// For each Python function or class, the later statement that rebinds or deletes its name.
pub(super) fn redefinitions<'a>(file: &TestFile<'a>) -> HashMap<usize, Node<'a>> {
    let mut found = HashMap::new();
    for block in file.nodes().filter(|node| {
        node.language() == Language::Python && matches!(node.kind(), "module" | "block")
    }) {
        let mut defined: HashMap<String, Node> = HashMap::new();
        for statement in block.children() {
            let inner = statement
                .field("definition")
                .or(statement
                    .children()
                    .next()
                    .filter(|_| statement.kind() == "expression_statement"))
                .unwrap_or(statement);
            let is_definition = matches!(inner.kind(), "function_definition" | "class_definition");
            let target = match inner.kind() {
                "assignment" => inner.field("left"),
                "delete_statement" => inner.children().next(),
                _ => inner.field("name").filter(|_| is_definition),
            };
            let Some(name) =
                target.map(|target| target.text().trim_end_matches(".__test__").to_owned())
            else {
                continue;
            };
            // `test_a = decorate(test_a)` keeps the test.
            if inner.field("right").is_some_and(|value| {
                value.tokens().has(&name) && marks(&value.tokens(), value).is_empty()
            }) {
                continue;
            }
            found.extend(defined.remove(&name).map(|earlier| (earlier.index, inner)));
            if is_definition {
                defined.insert(name, inner);
            }
        }
    }
    found
}
