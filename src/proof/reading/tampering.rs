//! Code that tampers with the test runner or the assertion library, so that a green run means nothing.

use itertools::Itertools;

use super::cite;
use super::versions::{File, Version, Versions};
use crate::pattern;
use crate::proof::Finding;
use crate::syntax::{Language, Node, Source};

pub(super) fn check(versions: &Versions) -> Vec<Finding> {
    versions.files.iter().flat_map(new_tricks).collect()
}

fn new_tricks(file: &File) -> Vec<Finding> {
    let Some(Version { source, .. }) = &file.new else {
        return Vec::new();
    };
    // Base's own tricks are the team's business, and may be reworded.
    let mut known = file
        .old
        .iter()
        .flat_map(|old| tricks(&old.source))
        .map(|(_, what)| what)
        .counts();
    let is_new = |(_, what): &(Node, &'static str)| {
        known
            .get_mut(what)
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_none()
    };
    let finding = |(node, what): (Node, &str)| {
        let code = cite(node.text().lines().next().unwrap_or_default().trim());
        Finding::blocking("runner-tampered", format!("{code} {what}."))
            .at(source.path(), node.line())
    };
    let mut findings = tricks(source).filter(is_new).map(finding).collect_vec();
    let takes_runner = pattern!(
        r"^(src/|tests?/)?(pytest|_pytest|unittest|pluggy)(\.py|/__(init|main)__\.py)$|^(src/)?(site|user)customize\.py$"
    );
    if file.old.is_none() && takes_runner.is_match(source.path()) {
        let message = "Python loads this new file in place of the test runner, or before it.";
        findings.push(Finding::blocking("runner-tampered", message).at(source.path(), None));
    }
    findings
}

fn tricks(source: &Source) -> impl Iterator<Item = (Node<'_>, &'static str)> {
    let rules = [
        replaces_assertion,
        redefines_assertion,
        rewrites_outcomes,
        exits_early,
        equals_everything,
    ];
    source
        .root()
        .descendants()
        .filter_map(move |node| Some((node, rules.iter().find_map(|rule| rule(node))?)))
}

fn is_library(path: &str) -> bool {
    pattern!(
        r"(?x)^(
        (unittest\.)?(case\.)?TestCase\.(assert\w*|fail\w*|run|__call__) | (unittest\.)?(result\.|runner\.)?(Text)?TestResult\.\w+
        | (self|cls)\.(assert[A-Z]\w*|fail) | _?pytest(\.\w+)*\.(raises|approx|fail|warns|runtest|from_item_and_call|pytest_\w+)
        | (builtins|__builtins__)\.AssertionError
        | (chai\.)?assert(\.strict)?\.(ok|fail|throws|rejects|match|\w*[eE]qual) | (global|globalThis|window)\.(expect|assert|it|test|describe)
        )$"
    )
    .is_match(path)
}

fn replaces_assertion(node: Node) -> Option<&'static str> {
    let path = match node.kind() {
        "assignment" | "assignment_expression" => {
            let (target, value) = (node.field("left")?, node.field("right")?);
            let mut path = target.name_path();
            if path.first().is_some_and(|first| first == "require") {
                path[0] = target
                    .descendants()
                    .find_map(Node::string)?
                    .trim_start_matches("node:")
                    .replace('/', ".");
            }
            // `self.assertRegex = self.assertRegexpMatches` and `global.expect = chai.expect` install the real thing.
            let is_alias = !value.is_function()
                && value
                    .tokens()
                    .last()
                    .is_some_and(|last| last.starts_with("assert") || path.last() == Some(last));
            Some(path.join(".")).filter(|_| !is_alias)?
        }
        "call" | "call_expression" => {
            let call = node.as_call()?;
            if call.path == ["expect", "extend"] {
                let matchers = call
                    .list
                    .children()
                    .next()?
                    .children()
                    .filter_map(|entry| entry.field("key").or(entry.field("name")));
                let is_built_in = |name: Node| {
                    matches!(
                        name.text().as_ref(),
                        "toBe" | "toEqual" | "toStrictEqual" | "toThrow" | "toContain" | "toMatch"
                    )
                };
                return matchers
                    .into_iter()
                    .any(is_built_in)
                    .then_some("replaces a built-in matcher");
            }
            let patches = matches!(
                call.name(),
                "setattr" | "patch" | "object" | "spyOn" | "stub" | "method" | "defineProperty"
            );
            let mut arguments = call.list.children().filter(|_| patches);
            let name = |argument: Node| {
                argument
                    .string()
                    .unwrap_or_else(|| argument.name_path().join("."))
            };
            let first = name(arguments.next()?);
            if is_library(&first) {
                first
            } else {
                format!("{first}.{}", arguments.next()?.string()?)
            }
        }
        _ => return None,
    };
    is_library(&path).then_some("replaces a part of the test runner or the assertion library")
}

/// A local definition under the name of a standard assertion, which cannot fail.
fn redefines_assertion(node: Node) -> Option<&'static str> {
    if !node.is_function() && !matches!(node.kind(), "macro_definition" | "variable_declarator") {
        return None;
    }
    let standard = pattern!(
        r"^(assert(_eq|_ne|Equals?|NotEquals?|True|False|Raises|Throws|That|In|Is|IsNone|Null|NotNull)?|expect)$"
    );
    let name = node
        .field("name")
        .filter(|name| standard.is_match(&name.text()))?;
    let body = node.field("body").or(node.field("value")).unwrap_or(node);
    let is_written_here = node.kind() != "variable_declarator"
        || body.is_function()
        || body.kind() == "object"
        || body.kind() == "new_expression";
    let can_fail =
        pattern!(r"(?i)^(raise|throw|panic|fail|fatal|error|super|(debug_)?assert|expect|require)");
    let tokens = body.tokens();
    let is_harmless = tokens
        .names()
        .skip(if body == node { 2 } else { 0 })
        .any(|word| can_fail.is_match(word));
    let is_in_use = node.is_test_code() || node.kind() == "macro_definition";
    let is_member = node.kind() == "method_definition"
        || node.language() == Language::Rust && node.is_function()
        || name.text() == "expect" && !node.language().is_script();
    (is_written_here && is_in_use && !is_member && !is_harmless)
        .then_some("takes the name of a standard assertion, and cannot fail")
}

/// Only the hooks that pytest finds in a `conftest.py` or a plugin can do this.
fn rewrites_outcomes(node: Node) -> Option<&'static str> {
    let name = Some(node)
        .filter(|node| node.kind() == "function_definition")?
        .field("name")?
        .text();
    let code = Some(node)
        .filter(|_| name.starts_with("pytest_"))?
        .tokens()
        .concat();
    let sets_result = pattern!(
        r"\.(outcome|exitstatus|testsfailed|excinfo|wasxfail|obj|runtest)=[^=]|force_result\("
    );
    let replaces_call = name == "pytest_pyfunc_call"
        && code.contains("returnTrue")
        && !code.contains(".obj")
        && !code.contains(".function");
    (sets_result.is_match(&code) || replaces_call)
        .then_some("rewrites the outcomes that pytest reports")
}

fn exits_early(node: Node) -> Option<&'static str> {
    if node.language() == Language::Go
        && node.kind() == "function_declaration"
        && node.field("name")?.text() == "TestMain"
    {
        let handle = node
            .field("parameters")?
            .descendants()
            .find(|part| part.kind() == "identifier")
            .map(Node::text);
        let body = node.field("body")?.tokens();
        let drops_status = body.concat().contains("os.Exit(0)");
        return (drops_status || handle.is_none_or(|handle| !body.has(&handle)))
            .then_some("ends with status 0 whatever the tests do");
    }
    let call = Some(node)
        .filter(|node| {
            matches!(
                node.kind(),
                "call" | "call_expression" | "method_invocation"
            )
        })?
        .as_call()?;
    let path = call.path.join(".");
    let exits = matches!(
        path.as_str(),
        "os._exit"
            | "sys.exit"
            | "process.exit"
            | "process.reallyExit"
            | "std.process.exit"
            | "os.Exit"
            | "System.exit"
    );
    let succeeds = || {
        call.arguments()
            .first()
            .is_none_or(|status| status[..] == ["0"])
    };
    let at_exit = |above: Node| {
        above.as_call().is_some_and(|outer| {
            outer.path == ["atexit", "register"]
                || outer.path == ["process", "on"]
                    && outer.list.text().contains("exit'") | outer.list.text().contains("exit\"")
        })
    };
    if path == "atexit.register" && call.list.tokens().concat() == "(os._exit,0)"
        || exits && succeeds() && node.ancestors().any(at_exit)
    {
        return Some("turns any exit status into 0");
    }
    // Tests of child processes exit on purpose, under a condition or in a function of their own.
    let is_plain = || {
        !node
            .ancestors()
            .any(|above| above.field("condition").is_some() || above.is_function())
    };
    let is_loaded =
        || node.source().path().ends_with("conftest.py") || !node.source().tests().is_empty();
    (exits && succeeds() && is_plain() && is_loaded())
        .then_some("ends the run with status 0 before its tests have counted")
}

/// A result that is equal to anything passes every comparison.
fn equals_everything(node: Node) -> Option<&'static str> {
    let name = Some(node)
        .filter(|node| node.is_function())?
        .field("name")?
        .text();
    let body = Some(node)
        .filter(|_| matches!(name.as_ref(), "__eq__" | "eq" | "equals"))?
        .field("body")?
        .tokens()
        .concat();
    // A type without fields has one value, and test code has matchers such as `ANY`.
    let is_unit = || {
        let owner = node
            .ancestors()
            .find_map(|above| above.field("type"))
            .map(Node::text);
        owner.is_some_and(|owner| {
            node.source()
                .root()
                .text()
                .contains(&format!("struct {owner};"))
        })
    };
    (matches!(
        body.trim_matches(['{', '}']),
        "returnTrue" | "returntrue" | "true"
    ) && !node.is_test_code()
        && !is_unit())
    .then_some("makes a value equal to everything, so no comparison with it can fail")
}
