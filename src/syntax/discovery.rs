//! Finds the tests that a file defines, whether or not they are switched on.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::{Call, Language, Node, Source, Tokens, is_test_path};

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
            let mut titles: Vec<String> = blocks.filter_map(|call| title(&call)).collect();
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

/// The name of a node of this kind.
fn name_if(node: Node, kind: &str) -> Option<String> {
    (node.kind() == kind)
        .then(|| node.name())?
        .map(String::from)
}

fn python_test(node: Node) -> Option<String> {
    let name = name_if(node, "function_definition")?;
    let is_fixture = || node.decoration_names().any(|name| name == "fixture");
    (name.starts_with("test") && !node.ancestors().any(Node::is_function) && !is_fixture())
        .then_some(name)
}

fn go_test(node: Node) -> Option<String> {
    let name = node.is_function().then(|| node.name())??.into_owned();
    let rest = ["Test", "Fuzz", "Example"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))?;
    (name != "TestMain" && !rest.starts_with(char::is_lowercase)).then_some(name)
}

fn java_test(node: Node) -> Option<String> {
    let name = name_if(node, "method_declaration")?;
    let is_annotated = node.decoration_names().any(|name| {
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
    name_if(node, "function_item").filter(|_| node.has_test_attribute())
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
    let call = script_block(node)?;
    title(&call).filter(|_| block_kind(&call) == Some(Block::Test))
}

fn title(call: &Call) -> Option<String> {
    let first = call.list.children().next()?;
    Some(match first.string() {
        Some(title) => title,
        None if first.is_function() => first.name().unwrap_or_default().into_owned(),
        None => first.tokens().to_string(),
    })
}

/// A call of `describe`, `it`, `test` or a variant of them.
pub(super) fn script_block(node: Node) -> Option<Call> {
    // In `test.each(rows)("title", body)`, only the outer call is the test.
    let is_outer = node.kind() == "call_expression" && node.role() != "function";
    let call = is_outer.then(|| node.as_call())??;
    block_kind(&call).map(|_| call)
}

#[derive(PartialEq)]
enum Block {
    Suite,
    Test,
}

fn block_kind(call: &Call) -> Option<Block> {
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
    let path = call.path.iter().map(String::as_str);
    let path = path.filter(|name| !MODIFIERS.contains(name)).collect_vec();
    let has_body = call.list.children().any(Node::is_function);
    let kind = match path[..] {
        ["describe" | "xdescribe" | "fdescribe" | "context" | "xcontext" | "suite"]
        | [_, "describe"] => Block::Suite,
        ["it" | "xit" | "fit" | "test" | "xtest" | "specify"] => Block::Test,
        // Subtests, and `Deno.test`. Without a body it would be a regular expression's method.
        [_, "test" | "it"] if has_body => Block::Test,
        _ => return None,
    };
    let is_titled = call.list.children().next().is_some_and(Node::is_string);
    (has_body || is_titled).then_some(kind)
}

impl Node<'_> {
    /// The last name of a decorator, attribute or annotation: `skip` for `@pytest.mark.skip("why")`.
    pub fn decoration_name(self) -> String {
        let tokens = self.tokens();
        let path = tokens
            .iter()
            .take_while(|token| !matches!(token.as_str(), "(" | "="));
        path.filter(|token| Tokens::is_name(token))
            .last()
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn decoration_names(self) -> impl Iterator<Item = String> {
        self.decorations().into_iter().map(Node::decoration_name)
    }

    fn has_test_attribute(self) -> bool {
        self.decoration_names().any(|name| {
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
                ["#", "[", "cfg", "(", "all", "(", all @ .., ")", ")", "]"] => Tokens::of(all)
                    .items()
                    .iter()
                    .any(|condition| condition[..] == ["test"]),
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
