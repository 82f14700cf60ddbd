//! Reads the assertions of the common test libraries as demands.

use super::TestFile;
use super::matchers::{chain, library, verb};
use super::relation::{Demand, Relation};
use crate::syntax::discovery::script_block;
use crate::syntax::{Call, Language, Node, Tokens};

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
        "member_expression"
            if node
                .field("property")
                .is_some_and(|name| name.text() == "should") =>
        {
            node.field("object")
                .map(|subject| chain(file, node, value(subject)))
                .unwrap_or_default()
        }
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
    let place = &file.places[file.owner(raise)];
    let depth = raise
        .ancestors()
        .filter(|above| above.is_function() && place.node.contains(*above))
        .count();
    raise.text().contains("Assertion")
        || place.test.is_some()
            && depth == 1
            && raise
                .ancestors()
                .any(|above| above.kind() == "if_statement")
}

/// `#[should_panic]` and `@Test(expected = …)`.
fn expected_failure(decoration: Node) -> Option<Demand> {
    let tokens = decoration.tokens();
    let name = decoration.decoration_name();
    let described = tokens
        .iter()
        .skip_while(|token| *token != "=")
        .nth(1)
        .map(|value| Tokens::of(&[value]));
    (name == "should_panic" || name == "Test" && tokens.has("expected")).then(|| {
        Demand::new(
            Relation::Raises,
            [Tokens::default()].into_iter().chain(described),
        )
    })
}

/// The `// Output:` comment of a Go example.
fn example_output(comment: Node) -> Option<Demand> {
    let content = |node: Node| node.text().trim_start_matches('/').trim().to_owned();
    (comment.language() == Language::Go && content(comment).starts_with("Output:")).then(|| {
        let lines: Vec<String> = [comment]
            .into_iter()
            .chain(comment.following().filter(|next| next.is_comment()))
            .map(content)
            .collect();
        Demand::new(
            Relation::Equal,
            [
                Tokens::of(&["output"]),
                Tokens::of(&[format!("\"{}\"", lines.join(" "))]),
            ],
        )
    })
}

fn read_call(file: &TestFile, call: &Call) -> Vec<Demand> {
    let (node, language, name) = (call.node, call.node.language(), call.name());
    let resolve = |tokens: &Tokens| file.bindings.resolve(tokens, node);
    let arguments = || -> Vec<Tokens> { call.arguments().iter().map(resolve).collect() };
    let is_local = file.helpers.contains_key(name)
        && (call.path.len() == 1 || matches!(call.head(), "self" | "this"));
    let is_fluent = match name {
        "expect" | "soft" => {
            language.is_script()
                && (call.path.len() == 1 || matches!(call.head(), "expect" | "chai"))
        }
        "assertThat" | "assertThatThrownBy" | "verify" => {
            language == Language::Java && node.role() == "object"
        }
        _ => false,
    };
    if is_fluent {
        return chain(
            file,
            node,
            arguments().into_iter().next().unwrap_or_default(),
        );
    }
    if is_failure_call(call) {
        return vec![Demand::new(Relation::Fails, [])];
    }
    if !is_local && is_assertion(call) {
        let mut arguments = arguments();
        let is_handle = |first: &Tokens| {
            language == Language::Go
                && first.len() == 1
                && matches!(first[0].as_str(), "t" | "b" | "tb")
        };
        arguments.retain(|argument| {
            !is_handle(argument) && !argument.starts_with(&["msg".into(), "=".into()])
        });
        let receiver = node
            .field("function")
            .and_then(|callee| callee.field("object"));
        if name.starts_with("assert_")
            && let Some(mock) = receiver.filter(|_| call.head() != "self" || call.path.len() > 2)
        {
            arguments.insert(0, resolve(&mock.tokens()));
        }
        if let Some(block) = guarded_block(node) {
            arguments.insert(0, resolve(&block.tokens()));
        } else if matches!(
            verb(name).as_str(),
            "raises" | "raisesregex" | "raisesregexp" | "warns" | "throws" | "throwsexactly"
        ) && !language.is_script()
        {
            arguments = callable_first(arguments, name.contains("Regex"), language);
        }
        if let Some(demands) = library(call, arguments.clone()) {
            return demands;
        }
        let is_library =
            call.path.len() > 1 && call.head() != "self" || guarded_block(node).is_some();
        let relation = if is_library {
            Relation::Named(verb(name))
        } else {
            Relation::Delegates(name.to_owned())
        };
        return vec![Demand::new(relation, arguments)];
    }
    if !is_statement(node)
        || script_block(node).is_some()
        || call.list.children().any(Node::is_function)
    {
        return Vec::new();
    }
    let lower = name.trim_start_matches('_').to_lowercase();
    let is_helper = (call.path.len() == 1 || call.head() == "self" && call.path.len() == 2)
        && (["check", "verify", "expect", "test"]
            .iter()
            .any(|prefix| lower.starts_with(prefix))
            || call.is_macro()
                && !node.ancestors().any(Node::is_function)
                && call.list.text().starts_with('('));
    let relation = if is_helper {
        Relation::Delegates(name.to_owned())
    } else {
        Relation::Runs(name.to_owned())
    };
    vec![Demand::new(relation, arguments())]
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
            let is_bare = call.path.len() == 1
                && is_statement(call.node)
                && library(call, vec![Tokens::default(); 2]).is_some();
            let is_harness = matches!(call.head(), "t" | "st" | "tt" | "tap")
                && library(call, vec![Tokens::default(); 2]).is_some();
            is_bare
                || is_harness
                || call.path[..call.path.len().saturating_sub(1)]
                    .iter()
                    .any(|part| part == "assert")
        }
        Language::Rust | Language::Java => false,
    };
    by_receiver
        || name
            .trim_start_matches("debug_")
            .trim_start_matches("prop_")
            .starts_with("assert")
            && name != "assertions"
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
fn callable_first(
    mut arguments: Vec<Tokens>,
    has_pattern: bool,
    language: Language,
) -> Vec<Tokens> {
    let mut rest = arguments
        .split_off(arguments.len().min(1 + usize::from(has_pattern)))
        .into_iter();
    let mut action = rest.next().unwrap_or_default();
    if language == Language::Python && !action.has("lambda") {
        let passed: Vec<Vec<String>> = rest.map(|argument| argument.0).collect();
        action.0.extend(
            [
                vec!["(".to_owned()],
                passed.join(&",".to_owned()),
                vec![")".to_owned()],
            ]
            .concat(),
        );
    }
    [action].into_iter().chain(arguments).collect()
}
