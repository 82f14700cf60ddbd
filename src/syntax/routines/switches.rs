//! What switches a test off: skips, expected failures, a second definition, build conditions.

use std::collections::HashMap;

use super::collection::{file_switches, is_hidden_class, redefinitions};
use super::guards::Flow;
use super::{Routine, TestFile, suite_of};
use crate::syntax::discovery::script_block;
use crate::syntax::{Call, Language, Node, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchKind {
    Skip,
    ExpectedFailure,
    /// Another test of the file is marked as the only one to run.
    Focus,
    /// A later definition takes the test's name.
    Shadow,
    /// The runner does not look at the test's class or file.
    Hidden,
    /// The function that the condition names is replaced by a double.
    Double,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub kind: SwitchKind,
    /// When it applies. Empty for always.
    pub condition: Tokens,
    pub written: String,
    pub line: u32,
}

pub(super) fn switch(kind: SwitchKind, condition: Tokens, node: Node) -> Switch {
    let written = node
        .text()
        .lines()
        .next()
        .unwrap_or_default()
        .trim()
        .to_owned();
    Switch {
        kind,
        condition: condition.bare(),
        written,
        line: node.line(),
    }
}

/// Gives each test the switches that apply to it.
pub(super) fn attach<'a>(file: &TestFile<'a>, flow: &Flow<'a, '_>, routines: &mut [Routine]) {
    let mut inside: HashMap<usize, Vec<(Node, Switch)>> = HashMap::new();
    for node in file.nodes() {
        let found = statement(file, flow, node)
            .into_iter()
            .map(|switch| (node, switch));
        inside.entry(file.owner(node)).or_default().extend(found);
    }
    let blocks = file.nodes().filter_map(script_block).map(|(call, _)| call);
    let focused: Vec<Node> = blocks.filter(is_focused).map(|call| call.node).collect();
    let file_wide = file_switches(file);
    let redefinitions = redefinitions(file);
    for (position, place) in file
        .places
        .iter()
        .enumerate()
        .filter(|(_, place)| place.test.is_some())
    {
        let test = place.node;
        let routine = &mut routines[position];
        let own = routine
            .uses
            .iter()
            .chain([&position])
            .filter_map(|user| inside.get(user))
            .flatten();
        let shared = inside
            .get(&0)
            .into_iter()
            .flatten()
            .filter(|(node, _)| suite_of(*node).contains(test));
        let mut switches: Vec<Switch> = own
            .chain(shared)
            .map(|(_, switch)| switch)
            .chain(&file_wide)
            .cloned()
            .collect();
        for holder in [test].into_iter().chain(test.ancestors()) {
            switches.extend(
                holder
                    .decorations()
                    .into_iter()
                    .flat_map(|decoration| decorated(file, decoration)),
            );
            switches.extend(
                script_block(holder)
                    .into_iter()
                    .flat_map(|(call, _)| block_switches(file, &call)),
            );
            switches.extend(
                redefinitions
                    .get(&holder.index)
                    .map(|later| switch(SwitchKind::Shadow, Tokens::default(), *later)),
            );
            switches.extend(
                is_hidden_class(file, holder)
                    .then(|| switch(SwitchKind::Hidden, Tokens::default(), holder)),
            );
            if let Some(choice) = holder
                .parent()
                .filter(|_| matches!(holder.role(), "consequence" | "alternative"))
            {
                switches.extend(
                    choice
                        .field("condition")
                        .map(|condition| switch(SwitchKind::Skip, condition.tokens(), choice)),
                );
            }
        }
        if !focused
            .iter()
            .any(|only| only.contains(test) || test.contains(*only))
        {
            switches.extend(
                focused
                    .first()
                    .map(|only| switch(SwitchKind::Focus, Tokens::default(), *only)),
            );
        }
        // A local function that does not pass the call on may stand in for an imported one.
        for helper in routine.uses.iter().map(|used| &file.places[*used]) {
            if helper.node.calls().all(|call| call.name() != helper.name)
                && helper.node.field("receiver").is_none()
            {
                switches.push(switch(
                    SwitchKind::Double,
                    Tokens::of(&[&helper.name]),
                    helper.node,
                ));
            }
        }
        routine.switches = switches;
    }
}

/// Reads `skip`, `skipif(condition)`, `xfail` and their relatives from the tokens of a mark.
pub(super) fn marks(tokens: &Tokens, node: Node) -> Vec<Switch> {
    let read = |(at, name): (usize, &String)| {
        let rest = Tokens::of(&tokens[at + 1..]);
        let end = rest
            .outermost()
            .nth(1)
            .filter(|_| rest.first().is_some_and(|open| open == "("));
        let arguments = end
            .map(|(end, _)| Tokens::of(&rest[1..end]).split(&[","]))
            .unwrap_or_default();
        let is_reason = |first: &Tokens| {
            first.get(1).is_some_and(|sign| sign == "=") && first[0] != "condition"
        };
        let first = arguments
            .into_iter()
            .next()
            .filter(|first| !is_reason(first))
            .unwrap_or_default();
        let (kind, condition) = match name.as_str() {
            "skip" | "ignore" | "Disabled" | "Ignore" => (SwitchKind::Skip, Tokens::default()),
            "skipif" | "skipIf" | "skipUnless" | "runIf" => (SwitchKind::Skip, first),
            "xfail" if !first.concat().starts_with('"') => (SwitchKind::ExpectedFailure, first),
            "xfail" | "expectedFailure" | "should_panic" => {
                (SwitchKind::ExpectedFailure, Tokens::default())
            }
            "expected" if tokens.has("Test") => (SwitchKind::ExpectedFailure, Tokens::default()),
            "enabled" if rest.has("false") => (SwitchKind::Skip, Tokens::default()),
            name if name.starts_with("Disabled") || name.starts_with("Enabled") => {
                (SwitchKind::Skip, tokens.clone())
            }
            _ => return None,
        };
        Some(switch(kind, condition, node))
    };
    tokens.iter().enumerate().filter_map(read).collect()
}

fn decorated(file: &TestFile, decoration: Node) -> Vec<Switch> {
    let tokens = file.bindings.resolve(&decoration.tokens(), decoration);
    let arguments = || {
        let start = tokens
            .iter()
            .position(|token| token == "(")
            .map_or(0, |open| open + 1);
        Tokens::of(
            tokens
                .get(start..tokens.len().saturating_sub(2))
                .unwrap_or_default(),
        )
    };
    match decoration.decoration_name().as_str() {
        // A mark on one row switches off that row alone.
        "parametrize" | "case" | "test_case" | "allow" | "doc" | "expect" => Vec::new(),
        "cfg" => {
            let whole = arguments();
            let each = whole
                .last_group()
                .filter(|(name, _)| name[..] == ["all"])
                .map_or(vec![whole], |(_, all)| all.split(&[","]));
            each.into_iter()
                .filter(|part| part[..] != ["test"])
                .map(|part| switch(SwitchKind::Skip, part, decoration))
                .collect()
        }
        "cfg_attr" => {
            let condition = arguments()
                .split(&[","])
                .into_iter()
                .next()
                .unwrap_or_default();
            marks(&tokens, decoration)
                .into_iter()
                .map(|mark| Switch {
                    condition: condition.clone(),
                    ..mark
                })
                .collect()
        }
        _ => marks(&tokens, decoration),
    }
}

/// The switches that a statement sets for its test, or outside any for its class or file.
fn statement<'a>(file: &TestFile<'a>, flow: &Flow<'a, '_>, node: Node<'a>) -> Vec<Switch> {
    let here = |kind| vec![switch(kind, flow.condition_around(node), node)];
    let is_python = node.language() == Language::Python;
    match node.kind() {
        "inner_attribute_item" => decorated(file, node),
        "raise_statement" | "throw_statement"
            if node.tokens().names().any(|name| {
                matches!(name, "SkipTest" | "TestAbortedException" | "SkipException")
            }) =>
        {
            here(SwitchKind::Skip)
        }
        "assignment" | "assignment_expression" => {
            let (Some(target), Some(value)) = (node.field("left"), node.field("right")) else {
                return Vec::new();
            };
            let path = target.name_path();
            match path.last().map_or("", String::as_str) {
                "pytestmark" => marks(&file.bindings.resolve(&value.tokens(), node), node),
                "__test__" if path.len() == 1 && value.text() != "True" => here(SwitchKind::Hidden),
                name if path.len() > 1
                    && !matches!(path[0].as_str(), "self" | "this")
                    && value.is_function() =>
                {
                    vec![switch(SwitchKind::Double, Tokens::of(&[name]), node)]
                }
                _ => Vec::new(),
            }
        }
        _ => {
            let Some(call) = node
                .as_call()
                .filter(|_| script_block(node).is_none() && node.role() != "function")
            else {
                return Vec::new();
            };
            let is_runner = matches!(&call.path[..], [receiver, _] if matches!(receiver.as_str(), "pytest" | "t" | "this" | "ctx" | "context" | "test"));
            let is_bare = is_python
                && call.path.len() == 1
                && node
                    .parent()
                    .is_some_and(|parent| parent.kind() == "expression_statement");
            let first = || call.arguments().into_iter().next().unwrap_or_default();
            match call.name() {
                "skip" | "todo" if is_runner || is_bare => here(SwitchKind::Skip),
                "skipTest" | "Skip" | "Skipf" | "SkipNow"
                    if node
                        .parent()
                        .is_some_and(|parent| parent.kind() == "expression_statement") =>
                {
                    here(SwitchKind::Skip)
                }
                "xfail" if is_runner || is_bare => here(SwitchKind::ExpectedFailure),
                "importorskip" | "assumeTrue" | "assumeFalse" | "assumeThat" | "assumeNotNull"
                | "assumingThat" => vec![switch(SwitchKind::Skip, first(), node)],
                "applymarker" | "add_marker" => marks(&first(), node),
                _ => doubled(&call)
                    .map(|name| switch(SwitchKind::Double, Tokens::of(&[name]), node))
                    .into_iter()
                    .collect(),
            }
        }
    }
}

/// The name of the function that a call of a mocking library replaces.
fn doubled(call: &Call) -> Option<String> {
    let replaces = call.path.iter().any(|name| {
        matches!(
            name.as_str(),
            "patch" | "setattr" | "stub" | "mockReturnValue" | "mockImplementation"
        )
    });
    let spy = call.node.calls().find(|inner| inner.name() == "spyOn");
    let list = spy.as_ref().unwrap_or(call).list;
    let target = list
        .children()
        .take(2)
        .find_map(Node::string)
        .filter(|_| replaces && !list.tokens().has("wraps"))?;
    target.rsplit('.').next().map(str::to_owned)
}

fn is_focused(block: &Call) -> bool {
    matches!(block.head(), "fit" | "fdescribe")
        || block.path.iter().any(|name| name == "only")
        || option(block, "only").is_some()
}

/// The value of an option such as `{ skip: true }`, unless it is `false`.
fn option<'a>(block: &Call<'a>, name: &str) -> Option<Node<'a>> {
    let mut pairs = block
        .list
        .children()
        .filter(|argument| argument.kind() == "object")
        .flat_map(Node::children);
    let pair = pairs.find(|pair| {
        pair.field("key")
            .unwrap_or(*pair)
            .text()
            .trim_matches(['"', '\''])
            == name
    })?;
    Some(pair.field("value").unwrap_or(pair)).filter(|value| value.text() != "false")
}

fn block_switches(file: &TestFile, block: &Call) -> Vec<Switch> {
    let always = |kind| switch(kind, Tokens::default(), block.node);
    let has = |names: &[&str]| block.path.iter().any(|name| names.contains(&name.as_str()));
    let callee = block
        .node
        .field("function")
        .filter(|_| has(&["skipIf", "runIf"]));
    let mut switches = callee
        .map(|callee| marks(&callee.tokens(), block.node))
        .unwrap_or_default();
    let is_pending =
        block.list.children().count() == 1 && !block.list.children().any(Node::is_function);
    switches.extend(
        (is_pending
            || has(&[
                "skip",
                "todo",
                "fixme",
                "xit",
                "xtest",
                "xdescribe",
                "xcontext",
            ]))
        .then(|| always(SwitchKind::Skip)),
    );
    switches.extend(has(&["failing", "fails"]).then(|| always(SwitchKind::ExpectedFailure)));
    for value in ["skip", "todo"]
        .iter()
        .filter_map(|name| option(block, name))
    {
        let condition = file.bindings.resolve(&value.tokens(), value);
        let is_constant = condition.names().next().is_none();
        switches.push(switch(
            SwitchKind::Skip,
            if is_constant {
                Tokens::default()
            } else {
                condition
            },
            block.node,
        ));
    }
    switches
}
