//! Finds the tests that a file defines, whether or not they are switched on.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::{Call, Language, Node, Source, is_test_path};

/// A test as it stands in the source. One with a table of cases is one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    /// The function's name, or the title of a JavaScript test.
    pub name: String,
    /// The classes, inline modules or `describe` titles around it, outermost first.
    pub suites: Vec<String>,
    /// Suites and name, joined by `::` (Python, Rust), ` > ` (JavaScript) or `.` (Go, Java).
    pub qualified: String,
    /// The whole test with its decorators or attributes.
    pub bytes: Range<usize>,
    pub lines: RangeInclusive<u32>,
    pub(super) index: usize,
}

impl Source {
    /// The file's tests in source order.
    pub fn tests(&self) -> Vec<TestCase> {
        let is_test_file = is_test_path(self.path());
        let find = match self.language() {
            Language::Rust => rust_test,
            Language::Java => java_test,
            _ if !is_test_file => return Vec::new(),
            Language::Python => python_test,
            Language::Go => go_test,
            Language::JavaScript | Language::TypeScript => script_test,
        };
        self.root()
            .descendants()
            .filter_map(|node| Some(test_case(node, find(node)?)))
            .collect()
    }
}

fn test_case(node: Node, name: String) -> TestCase {
    let (suites, separator) = match node.language() {
        Language::Python | Language::Rust => (node.owners(), "::"),
        Language::Go | Language::Java => (node.owners(), "."),
        Language::JavaScript | Language::TypeScript => {
            let blocks = node.ancestors().filter_map(script_block);
            let mut titles: Vec<String> = blocks.filter_map(|(call, _)| title(&call)).collect();
            titles.reverse();
            (titles, " > ")
        }
    };
    let (mut bytes, mut lines) = node.extent();
    if let Some(body) = macro_test_body(node) {
        (bytes.end, lines) = (body.bytes().end, node.line()..=*body.lines().end());
    }
    let qualified = suites.iter().chain([&name]).join(separator);
    TestCase {
        name,
        suites,
        qualified,
        bytes,
        lines,
        index: node.index,
    }
}

fn name_of(node: Node) -> Option<String> {
    Some(node.field("name")?.text().into_owned())
}

fn python_test(node: Node) -> Option<String> {
    let name = name_of(Some(node).filter(|node| node.kind() == "function_definition")?)?;
    let is_fixture = || {
        node.decorations()
            .iter()
            .any(|decorator| decorator.decoration_name() == "fixture")
    };
    (name.starts_with("test") && !node.ancestors().any(Node::is_function) && !is_fixture())
        .then_some(name)
}

fn go_test(node: Node) -> Option<String> {
    let name = name_of(Some(node).filter(|node| node.is_function())?)?;
    let rest = ["Test", "Fuzz", "Example"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    (name != "TestMain" && !rest.starts_with(char::is_lowercase)).then_some(name)
}

fn java_test(node: Node) -> Option<String> {
    let name = name_of(Some(node).filter(|node| node.kind() == "method_declaration")?)?;
    let is_annotated = node.decorations().iter().any(|annotation| {
        let name = annotation.decoration_name();
        name.ends_with("Test") && !name.starts_with("Before") && !name.starts_with("After")
            || matches!(
                name.as_str(),
                "TestFactory" | "TestTemplate" | "Property" | "Theory"
            )
    });
    let extends_test_case = || {
        node.ancestors()
            .filter_map(|above| above.field("superclass"))
            .any(|base| base.text().ends_with("TestCase"))
    };
    (is_annotated || name.starts_with("test") && extends_test_case()).then_some(name)
}

fn rust_test(node: Node) -> Option<String> {
    if macro_test_body(node).is_some() {
        return Some(node.text().into_owned());
    }
    name_of(Some(node).filter(|node| node.kind() == "function_item" && node.has_test_attribute())?)
}

/// The body of a `#[test] fn` inside a macro such as `proptest!`, given the function's name.
pub(super) fn macro_test_body(name: Node) -> Option<Node> {
    if name.kind() != "identifier"
        || name.parent()?.kind() != "token_tree"
        || name.preceding().next()?.kind() != "fn"
    {
        return None;
    }
    let is_block = |node: &Node| {
        node.kind() == "token_tree" && node.parts().next().is_some_and(|open| open.kind() == "{")
    };
    name.preceding()
        .take_while(|node| !is_block(node))
        .find(|node| node.text() == "[test]")?;
    name.following().find(is_block)
}

fn script_test(node: Node) -> Option<String> {
    let (call, is_suite) = script_block(node)?;
    title(&call).filter(|_| !is_suite)
}

fn title(call: &Call) -> Option<String> {
    let first = call.list.children().next()?;
    let named = || {
        if first.is_function() {
            name_of(first).unwrap_or_default()
        } else {
            first.tokens().to_string()
        }
    };
    Some(first.string().unwrap_or_else(named))
}

/// Reads a call of `describe`, `it`, `test` or a variant of them, and tells whether it is a suite.
pub(super) fn script_block(node: Node) -> Option<(Call, bool)> {
    const MODIFIERS: &[&str] = &[
        "only",
        "skip",
        "todo",
        "each",
        "for",
        "concurrent",
        "serial",
        "sequential",
        "failing",
        "fails",
        "fixme",
        "skipIf",
        "runIf",
        "cb",
    ];
    // In `test.each(rows)("title", body)`, only the outer call is the test.
    let call = node
        .as_call()
        .filter(|_| node.kind() == "call_expression" && node.role() != "function")?;
    let path: Vec<&str> = call
        .path
        .iter()
        .map(String::as_str)
        .filter(|name| !MODIFIERS.contains(name))
        .collect();
    let has_body = call.list.children().any(Node::is_function);
    let is_suite = match path[..] {
        ["describe" | "xdescribe" | "fdescribe" | "context" | "xcontext" | "suite"]
        | [_, "describe"] => true,
        ["it" | "xit" | "fit" | "test" | "xtest" | "specify"] => false,
        // Subtests, and `Deno.test`. Without a body it would be a regular expression's method.
        [_, "test" | "it"] if has_body => false,
        _ => return None,
    };
    let is_titled = call.list.children().next().is_some_and(Node::is_string);
    (has_body || is_titled).then_some((call, is_suite))
}

impl Node<'_> {
    /// The last name of a decorator, attribute or annotation: `skip` for `@pytest.mark.skip("why")`.
    pub fn decoration_name(self) -> String {
        let tokens = self.tokens();
        let path = tokens
            .iter()
            .take_while(|token| !matches!(token.as_str(), "(" | "="));
        path.filter(|token| super::Tokens::is_name(token))
            .last()
            .cloned()
            .unwrap_or_default()
    }

    fn has_test_attribute(self) -> bool {
        self.decorations().iter().any(|attribute| {
            let name = attribute.decoration_name();
            matches!(
                name.as_str(),
                "test" | "rstest" | "test_case" | "quickcheck" | "proptest"
            ) || name.ends_with("_test")
        })
    }

    /// Whether a Rust item is compiled for tests alone, by its own attributes.
    pub fn is_test_item(self) -> bool {
        let needs_test = |attribute: &Node| {
            let tokens = attribute.tokens();
            let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
            match &words[..] {
                ["#", "[", "cfg", "(", "test", ")", "]"] => true,
                ["#", "[", "cfg", "(", "all", "(", all @ .., ")", ")", "]"] => {
                    super::Tokens::of(all)
                        .split(&[","])
                        .iter()
                        .any(|condition| condition[..] == ["test"])
                }
                _ => false,
            }
        };
        self.language() == Language::Rust
            && self.kind() != "attribute_item"
            && !self.is_comment()
            && (self.has_test_attribute() || self.decorations().iter().any(needs_test))
    }

    /// Whether this node is in a test file, or in a part of a Rust file that only tests compile.
    pub fn is_test_code(self) -> bool {
        is_test_path(self.source().path())
            || self.is_test_item()
            || self.ancestors().any(Node::is_test_item)
    }
}
