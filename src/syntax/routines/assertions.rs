//! Reads the assertions of the common test libraries as demands.

use std::iter::once;

use itertools::Itertools;

use super::file::TestFile;
use super::matchers::{chain, library, verb};
use super::relation::{Demand, Relation};
use crate::syntax::discovery::script_block;
use crate::syntax::{Call, Language, Node, Tokens};

/// Every demand of the file's test code, with the node that makes it.
pub(super) fn all<'a>(file: &TestFile<'a>) -> Vec<(Node<'a>, Demand)> {
    let at = |node| read(file, node).into_iter().map(move |it| (node, it));
    file.nodes().flat_map(at).collect()
}

/// The demands that this very node makes.
pub(super) fn read(file: &TestFile, node: Node) -> Vec<Demand> {
    let value = |part: Node| file.bindings.resolve(&part.tokens(), node);
    match node.kind() {
        "assert_statement" => {
            let condition = node.children().next().map(value).unwrap_or_default();
            Demand::of_condition(condition, true, node.language())
        }
        "raise_statement" | "throw_statement" if is_failure(file, node) => {
            vec![Demand::new(Relation::Fails, [])]
        }
        "member_expression" => match (node.field("object"), node.field("property")) {
            (Some(subject), Some(name)) if name.text() == "should" => {
                chain(file, node, value(subject))
            }
            _ => Vec::new(),
        },
        "attribute_item" | "annotation" => expected_failure(node).into_iter().collect(),
        "comment" => example_output(node).into_iter().collect(),
        _ => node
            .as_call()
            .map(|call| read_call(file, &call))
            .unwrap_or_default(),
    }
}

/// A test double may raise anything, so only a test's own `raise`, or an assertion error, is a check.
fn is_failure(file: &TestFile, raise: Node) -> bool {
    let place = file.place_of(raise);
    let is_within = |above: &Node| above.is_function() && place.node.contains(*above);
    let is_own = place.test.is_some() && raise.ancestors().filter(is_within).count() == 1;
    let is_conditional = raise.ancestors().any(|it| it.kind() == "if_statement");
    raise.text().contains("Assertion") || is_own && is_conditional
}

/// `#[should_panic]` and `@Test(expected = …)`.
fn expected_failure(decoration: Node) -> Option<Demand> {
    let tokens = decoration.tokens();
    let name = decoration.decoration_name();
    let described = tokens.iter().skip_while(|token| *token != "=").nth(1);
    let operands = once(Tokens::default()).chain(described.map(|value| Tokens::of(&[value])));
    (name == "should_panic" || name == "Test" && tokens.has("expected"))
        .then(|| Demand::new(Relation::Raises, operands))
}

/// The `// Output:` comment of a Go example.
fn example_output(comment: Node) -> Option<Demand> {
    let content = |node: Node| node.text().trim_start_matches('/').trim().to_owned();
    (comment.language() == Language::Go && content(comment).starts_with("Output:")).then(|| {
        let later = comment.following().filter(|next| next.is_comment());
        let printed = format!("\"{}\"", once(comment).chain(later).map(content).join(" "));
        let operands = [Tokens::of(&["output"]), Tokens::of(&[printed])];
        Demand::new(Relation::Equal, operands)
    })
}

fn read_call(file: &TestFile, call: &Call) -> Vec<Demand> {
    let (node, name) = (call.node, call.name());
    let resolve = |tokens: &Tokens| file.bindings.resolve(tokens, node);
    let arguments = || call.arguments().iter().map(resolve).collect_vec();
    let is_local = file.helpers.contains_key(name)
        && (call.path.len() == 1 || matches!(call.head(), "self" | "this"));
    let takes_block =
        || script_block(node).is_some() || call.list.children().any(Node::is_function);
    if opens_chain(call) {
        chain(file, node, resolve(&call.first_argument()))
    } else if is_failure_call(call) {
        vec![Demand::new(Relation::Fails, [])]
    } else if !is_local && is_assertion(call) {
        assertion(file, call, arguments())
    } else if !is_statement(node) || takes_block() {
        Vec::new()
    } else if is_checking_helper(call) {
        vec![Demand::new(Relation::Delegates(name.into()), arguments())]
    } else {
        vec![Demand::new(Relation::Runs(name.into()), arguments())]
    }
}

/// Whether matchers follow the call, as after `expect(subject)`.
fn opens_chain(call: &Call) -> bool {
    let language = call.node.language();
    match call.name() {
        "expect" | "soft" => {
            language.is_script()
                && (call.path.len() == 1 || matches!(call.head(), "expect" | "chai"))
        }
        "assertThat" | "assertThatThrownBy" | "verify" => {
            language == Language::Java && call.node.role() == "object"
        }
        _ => false,
    }
}

/// Brings an assertion's arguments into the order of a demand, and reads its verb.
fn assertion(file: &TestFile, call: &Call, mut arguments: Vec<Tokens>) -> Vec<Demand> {
    let (node, language, name) = (call.node, call.node.language(), call.name());
    let value = |part: Node| file.bindings.resolve(&part.tokens(), node);
    let is_handle =
        |it: &Tokens| language == Language::Go && matches!(it.concat().as_str(), "t" | "b" | "tb");
    arguments.retain(|it| !is_handle(it) && (it.at(0), it.at(1)) != ("msg", "="));
    if name.starts_with("assert_")
        && (call.head() != "self" || call.path.len() > 2)
        && let Some(mock) = node.field("function").and_then(|it| it.field("object"))
    {
        arguments.insert(0, value(mock));
    }
    let (block, verb) = (guarded_block(node), verb(name));
    let expects_error = matches!(
        verb.as_str(),
        "raises" | "raisesregex" | "raisesregexp" | "warns" | "throws" | "throwsexactly"
    );
    if let Some(block) = block {
        arguments.insert(0, value(block));
    } else if expects_error && !language.is_script() {
        arguments = callable_first(call, arguments);
    }
    let unknown = match call.path.len() > 1 && call.head() != "self" || block.is_some() {
        true => Relation::Named(verb),
        false => Relation::Delegates(name.to_owned()),
    };
    library(call, arguments.clone()).unwrap_or_else(|| vec![Demand::new(unknown, arguments)])
}

/// Whether a call is named like a helper that checks, or is a macro that writes tests.
fn is_checking_helper(call: &Call) -> bool {
    let is_unqualified = call.path.len() == 1 || call.head() == "self" && call.path.len() == 2;
    let name = call.name().trim_start_matches('_').to_lowercase();
    let prefixes = ["check", "verify", "expect", "test"];
    let writes_tests = call.is_macro()
        && !call.node.ancestors().any(Node::is_function)
        && call.list.text().starts_with('(');
    is_unqualified && (prefixes.iter().any(|it| name.starts_with(it)) || writes_tests)
}

fn is_failure_call(call: &Call) -> bool {
    match call.node.language() {
        Language::Go => {
            let is_handle = call.path.len() > 1
                && !matches!(call.head(), "fmt" | "log" | "errors" | "http" | "status");
            let needs_message = matches!(call.name(), "Error" | "Errorf" | "Fatal" | "Fatalf");
            is_handle
                && is_statement(call.node)
                && (needs_message || matches!(call.name(), "Fail" | "FailNow"))
        }
        Language::Rust => call.is_macro() && matches!(call.name(), "panic" | "unreachable"),
        _ => {
            call.name() == "fail"
                && (call.path.len() == 1
                    || matches!(
                        call.head(),
                        "self" | "pytest" | "t" | "assert" | "Assert" | "Assertions" | "expect"
                    ))
        }
    }
}

fn is_assertion(call: &Call) -> bool {
    let name = call.name();
    let by_receiver = match call.node.language() {
        Language::Python => {
            matches!(name, "raises" | "warns" | "deprecated_call")
                || name.starts_with("failUnless")
                || name.starts_with("failIf")
        }
        Language::Go => matches!(call.head(), "assert" | "require") && name != "New",
        Language::JavaScript | Language::TypeScript => {
            let is_bare = call.path.len() == 1 && is_statement(call.node);
            let is_harness = matches!(call.head(), "t" | "st" | "tt" | "tap");
            let mut receivers = call.path.iter().rev().skip(1);
            (is_bare || is_harness) && library(call, vec![Tokens::default(); 2]).is_some()
                || receivers.any(|part| part == "assert")
        }
        Language::Rust | Language::Java => false,
    };
    let plain = name
        .trim_start_matches("debug_")
        .trim_start_matches("prop_");
    by_receiver || plain.starts_with("assert") && name != "assertions"
}

/// Whether a call stands for itself, with nobody using its value.
fn is_statement(node: Node) -> bool {
    let is_wrapper = |above: &Node| {
        matches!(
            above.kind(),
            "await" | "await_expression" | "try_expression"
        )
    };
    node.ancestors()
        .find(|above| !is_wrapper(above))
        .is_some_and(|above| {
            matches!(
                above.kind(),
                "expression_statement"
                    | "return_statement"
                    | "block"
                    | "declaration_list"
                    | "source_file"
            ) || above.is_function() && node.role() == "body"
        })
}

/// The body of `with pytest.raises(…):`.
fn guarded_block(call: Node) -> Option<Node> {
    let item = call
        .ancestors()
        .take(2)
        .find(|above| above.kind() == "with_item")?;
    item.ancestors().find_map(|above| above.field("body"))
}

/// Turns `(Error, f, a, b)` into `(f(a, b), Error)`, as the `with` form reads.
fn callable_first(call: &Call, mut arguments: Vec<Tokens>) -> Vec<Tokens> {
    let describing = if call.name().contains("Regex") { 2 } else { 1 };
    let mut rest = arguments
        .split_off(arguments.len().min(describing))
        .into_iter();
    let mut action = rest.next().unwrap_or_default();
    if call.node.language() == Language::Python && !action.has("lambda") {
        action.0.push("(".to_owned());
        action.0.extend(Tokens::joined(rest, ",").0);
        action.0.push(")".to_owned());
    }
    once(action).chain(arguments).collect()
}
