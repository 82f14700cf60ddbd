//! Code that tampers with the test runner or the assertion library, so that a green run means nothing.

use itertools::Itertools;

use super::citing::cite;
use super::versions::{File, Version, Versions};
use crate::pattern;
use crate::proof::Finding;
use crate::syntax::{Call, Language, Node, Source};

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
    let is_new = |(_, what): &(Node, &'static str)| match known.get_mut(what) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    };
    let finding = |(node, what): (Node, &str)| {
        let message = format!("{} {what}.", cite(node.first_line()));
        Finding::blocking("runner-tampered", message).at(source.path(), node.line())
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
        replaces_matcher,
        redefines_assertion,
        rewrites_outcomes,
        drops_status,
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
        "assignment" | "assignment_expression" => assigned(node)?,
        "call" | "call_expression" => patched(&node.as_call()?)?,
        _ => return None,
    };
    is_library(&path).then_some("replaces a part of the test runner or the assertion library")
}

/// The dotted name that an assignment gives a new meaning to.
fn assigned(assignment: Node) -> Option<String> {
    let (target, value) = (assignment.field("left")?, assignment.field("right")?);
    let mut path = target.name_path();
    if let Some(first) = path.first_mut().filter(|first| *first == "require") {
        let module = target.descendants().find_map(Node::string)?;
        *first = module.trim_start_matches("node:").replace('/', ".");
    }
    // `self.assertRegex = self.assertRegexpMatches` and `global.expect = chai.expect` install the real thing.
    let is_real = |last: &String| last.starts_with("assert") || path.last() == Some(last);
    let is_alias = !value.is_function() && value.tokens().last().is_some_and(is_real);
    (!is_alias).then(|| path.join("."))
}

/// The dotted name that a call such as `setattr(a, "b", c)` replaces.
fn patched(call: &Call) -> Option<String> {
    let patches = matches!(
        call.name(),
        "setattr" | "patch" | "object" | "spyOn" | "stub" | "method" | "defineProperty"
    );
    let mut arguments = patches.then(|| call.list.children())?;
    let first = arguments.next()?;
    let first = first
        .string()
        .unwrap_or_else(|| first.name_path().join("."));
    match is_library(&first) {
        true => Some(first),
        false => Some(format!("{first}.{}", arguments.next()?.string()?)),
    }
}

fn replaces_matcher(node: Node) -> Option<&'static str> {
    let call = node
        .as_call()
        .filter(|it| it.path == ["expect", "extend"])?;
    let entries = call.list.children().next()?.children();
    let built_in = pattern!("^to(Be|Equal|StrictEqual|Throw|Contain|Match)$");
    entries
        .filter_map(|entry| entry.field("key").or(entry.field("name")))
        .any(|name| built_in.is_match(&name.text()))
        .then_some("replaces a built-in matcher")
}

/// A local definition under the name of a standard assertion, which cannot fail.
fn redefines_assertion(node: Node) -> Option<&'static str> {
    if !node.is_function() && !matches!(node.kind(), "macro_definition" | "variable_declarator") {
        return None;
    }
    let standard = pattern!(
        r"^(assert(_eq|_ne|Equals?|NotEquals?|True|False|Raises|Throws|That|In|Is|IsNone|Null|NotNull)?|expect)$"
    );
    let name = node.name().filter(|name| standard.is_match(name))?;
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
        || name == "expect" && !node.language().is_script();
    (is_written_here && is_in_use && !is_member && !is_harmless)
        .then_some("takes the name of a standard assertion, and cannot fail")
}

/// Only the hooks that pytest finds in a `conftest.py` or a plugin can do this.
fn rewrites_outcomes(node: Node) -> Option<&'static str> {
    let name = (node.kind() == "function_definition").then(|| node.name())??;
    let code = name
        .starts_with("pytest_")
        .then(|| node.tokens().concat())?;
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

/// Go's `TestMain` has the last word on the exit status.
fn drops_status(node: Node) -> Option<&'static str> {
    if node.language() != Language::Go
        || node.kind() != "function_declaration"
        || node.name()? != "TestMain"
    {
        return None;
    }
    let mut parameters = node.field("parameters")?.descendants();
    let handle = parameters.find(|part| part.kind() == "identifier");
    let body = node.field("body")?.tokens();
    (body.concat().contains("os.Exit(0)") || handle.is_none_or(|handle| !body.has(&handle.text())))
        .then_some("ends with status 0 whatever the tests do")
}

fn exits_early(node: Node) -> Option<&'static str> {
    let call = matches!(
        node.kind(),
        "call" | "call_expression" | "method_invocation"
    )
    .then(|| node.as_call())??;
    let path = call.path.join(".");
    let exit =
        pattern!(r"^(os\.(_exit|Exit)|(sys|System|(std\.)?process)\.exit|process\.reallyExit)$");
    let succeeds = exit.is_match(&path) && matches!(&*call.first_argument().concat(), "" | "0");
    let at_exit = |outer: Call| {
        outer.path == ["atexit", "register"]
            || outer.path == ["process", "on"]
                && pattern!(r#"exit['"]"#).is_match(&outer.list.text())
    };
    if path == "atexit.register" && call.list.tokens().concat() == "(os._exit,0)"
        || succeeds && node.ancestors().filter_map(Node::as_call).any(at_exit)
    {
        return Some("turns any exit status into 0");
    }
    // Tests of child processes exit on purpose, under a condition or in a function of their own.
    let is_purpose = |above: Node| above.field("condition").is_some() || above.is_function();
    let is_loaded =
        || node.source().path().ends_with("conftest.py") || !node.source().tests().is_empty();
    (succeeds && !node.ancestors().any(is_purpose) && is_loaded())
        .then_some("ends the run with status 0 before its tests have counted")
}

/// A result that is equal to anything passes every comparison.
fn equals_everything(node: Node) -> Option<&'static str> {
    if !node.is_function() || !matches!(&*node.name()?, "__eq__" | "eq" | "equals") {
        return None;
    }
    let body = node.field("body")?.tokens().concat();
    let is_true = matches!(
        body.trim_matches(['{', '}']),
        "returnTrue" | "returntrue" | "true"
    );
    // A type without fields has one value, and test code has matchers such as `ANY`.
    let is_unit = |owner: Node| node.source().mentions(&format!("struct {};", owner.text()));
    let owner = node.ancestors().find_map(|above| above.field("type"));
    (is_true && !node.is_test_code() && !owner.is_some_and(is_unit))
        .then_some("makes a value equal to everything, so no comparison with it can fail")
}
