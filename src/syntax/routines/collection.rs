//! What keeps a runner from finding a test: its file's name, build tags, its class, a namesake.

use std::collections::HashMap;

use itertools::Itertools;

use super::file::TestFile;
use super::marks::{Switch, SwitchKind, marks};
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
        let tags = Tokens::of(&tags.sorted().collect_vec());
        Some(Switch::when(SwitchKind::Skip, tags, comment))
    };
    let header = root.parts().take_while(|part| part.is_comment());
    header
        .filter_map(constraint)
        .chain((!is_collected).then_some(hidden))
        .collect()
}

/// Whether neither pytest nor unittest would collect a class, nor any class that inherits from it.
pub(super) fn is_hidden_class(file: &TestFile, class: Node) -> bool {
    let Some(name) = (class.kind() == "class_definition")
        .then(|| class.name())
        .flatten()
    else {
        return false;
    };
    let within = |field: &str| class.field(field).into_iter().flat_map(Node::children);
    let has_base = within("superclasses").any(|base| base.text() != "object");
    let defines_init = || within("body").any(|it| it.name().as_deref() == Some("__init__"));
    let inherits = |node: Node| node.role() == "superclasses" && node.tokens().has(&name);
    !has_base && (!name.starts_with("Test") || defines_init()) && !file.nodes().any(inherits)
}

/// For each Python function or class, the later statement that rebinds or deletes its name.
pub(super) fn redefinitions<'a>(file: &TestFile<'a>) -> HashMap<usize, Node<'a>> {
    let is_block = |node: &Node| {
        node.language() == Language::Python && matches!(node.kind(), "module" | "block")
    };
    let mut found = HashMap::new();
    for block in file.nodes().filter(is_block) {
        let mut defined: HashMap<String, Node> = HashMap::new();
        for (name, binder) in block.children().filter_map(rebinding) {
            found.extend(defined.remove(&name).map(|earlier| (earlier.index, binder)));
            if binder.kind().ends_with("_definition") {
                defined.insert(name, binder);
            }
        }
    }
    found
}

/// The name that a Python statement defines, assigns or deletes, and the node that does so.
fn rebinding(statement: Node) -> Option<(String, Node)> {
    let binder = match statement.kind() {
        "expression_statement" => statement.children().next()?,
        _ => statement.field("definition").unwrap_or(statement),
    };
    let target = match binder.kind() {
        "function_definition" | "class_definition" => binder.field("name")?,
        "assignment" => binder.field("left")?,
        "delete_statement" => binder.children().next()?,
        _ => return None,
    };
    let name = target.text().trim_end_matches(".__test__").to_owned();
    // `test_a = decorate(test_a)` keeps the test.
    let keeps = |value: Node| value.tokens().has(&name) && marks(&value.tokens(), value).is_empty();
    (!binder.field("right").is_some_and(keeps)).then_some((name, binder))
}
