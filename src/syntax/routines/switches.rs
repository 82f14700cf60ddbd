//! Finds the switches that apply to each test: in it, on it, and around it.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::collection::{file_switches, is_hidden_class, redefinitions};
use super::file::{REST, TestFile, suite_of};
use super::guards::Flow;
use super::marks::SwitchKind::{ExpectedFailure, Focus, Hidden, Shadow, Skip};
use super::marks::{Switch, marks};
use crate::syntax::discovery::script_block;
use crate::syntax::{Call, Language, Node, Tokens};

/// What a file holds that may switch its tests off.
pub(super) struct Switches<'a, 'f> {
    file: &'f TestFile<'a>,
    /// Those that statements set, by the position of the routine that they stand in.
    stated: HashMap<usize, Vec<(Node<'a>, Switch)>>,
    file_wide: Vec<Switch>,
    focused: Vec<Node<'a>>,
    redefinitions: HashMap<usize, Node<'a>>,
}

impl<'a, 'f> Switches<'a, 'f> {
    pub fn read(file: &'f TestFile<'a>, flow: &Flow<'a, '_>) -> Self {
        let stated = file.nodes().flat_map(|node| {
            let found = statement(file, flow, node).into_iter();
            found.map(move |switch| (file.owner(node), (node, switch)))
        });
        let focused = file.nodes().filter_map(script_block).filter(is_focused);
        Self {
            file,
            stated: stated.into_group_map(),
            file_wide: file_switches(file),
            focused: focused.map(|call| call.node).collect(),
            redefinitions: redefinitions(file),
        }
    }

    /// The switches of the routine at `position`, which runs those in `uses`. Only tests have any.
    pub fn of(&self, position: usize, uses: &BTreeSet<usize>) -> Vec<Switch> {
        let place = &self.file.places[position];
        if place.test.is_none() {
            return Vec::new();
        }
        let test = place.node;
        let stated_in = |position: &usize| self.stated.get(position).into_iter().flatten();
        let own = uses.iter().chain([&position]).flat_map(stated_in);
        let shared = stated_in(&REST).filter(|(node, _)| suite_of(*node).contains(test));
        let stated = own.chain(shared).map(|(_, switch)| switch);
        let mut switches = stated.chain(&self.file_wide).cloned().collect_vec();
        switches.extend(test.upwards().flat_map(|holder| self.on(holder)));
        let takes_in = |only: &Node| only.contains(test) || test.contains(*only);
        if !self.focused.iter().any(takes_in) {
            switches.extend(
                self.focused
                    .first()
                    .map(|only| Switch::always(Focus, *only)),
            );
        }
        // A local function that does not pass the call on may stand in for an imported one.
        for helper in uses.iter().map(|used| &self.file.places[*used]) {
            let passes_on = helper.node.calls().any(|call| call.name() == helper.name);
            if !passes_on && helper.node.field("receiver").is_none() {
                switches.push(Switch::double(&helper.name, helper.node));
            }
        }
        switches
    }

    /// What switches off a test, or a block, class or module with all that it holds.
    fn on(&self, holder: Node) -> Vec<Switch> {
        let decorations = holder.decorations().into_iter();
        let mut switches = decorations
            .flat_map(|it| decorated(self.file, it))
            .collect_vec();
        if let Some(block) = script_block(holder) {
            switches.extend(block_switches(self.file, &block));
        }
        if let Some(later) = self.redefinitions.get(&holder.index) {
            switches.push(Switch::always(Shadow, *later));
        }
        if is_hidden_class(self.file, holder) {
            switches.push(Switch::always(Hidden, holder));
        }
        if matches!(holder.role(), "consequence" | "alternative")
            && let Some(choice) = holder.parent()
            && let Some(condition) = choice.field("condition")
        {
            switches.push(Switch::when(Skip, condition.tokens(), choice));
        }
        switches
    }
}

fn decorated(file: &TestFile, decoration: Node) -> Vec<Switch> {
    let tokens = file.value(decoration);
    // What stands between the parentheses of `#[name(…)]`.
    let arguments = || {
        let open = tokens.iter().position(|token| token == "(");
        let inside = open.map_or(0, |open| open + 1)..tokens.len().saturating_sub(2);
        Tokens::of(tokens.get(inside).unwrap_or_default())
    };
    match decoration.decoration_name().as_str() {
        // A mark on one row switches off that row alone.
        "parametrize" | "case" | "test_case" | "allow" | "doc" | "expect" => Vec::new(),
        "cfg" => {
            let each = match arguments().last_group() {
                Some((name, all)) if name[..] == ["all"] => all.items(),
                _ => vec![arguments()],
            };
            let others = each.into_iter().filter(|part| part[..] != ["test"]);
            others
                .map(|part| Switch::when(Skip, part, decoration))
                .collect()
        }
        "cfg_attr" => {
            let mut marks = marks(&tokens, decoration);
            for mark in &mut marks {
                mark.condition = arguments().items().into_iter().next().unwrap_or_default();
            }
            marks
        }
        _ => marks(&tokens, decoration),
    }
}

/// The switches that a statement sets for its test, or outside any for its class or file.
fn statement<'a>(file: &TestFile<'a>, flow: &Flow<'a, '_>, node: Node<'a>) -> Vec<Switch> {
    const SKIP_ERRORS: &[&str] = &["SkipTest", "TestAbortedException", "SkipException"];
    let here = |kind| vec![Switch::when(kind, flow.condition_around(node), node)];
    match (node.kind(), node.field("left").zip(node.field("right"))) {
        ("inner_attribute_item", _) => return decorated(file, node),
        ("raise_statement" | "throw_statement", _) if node.tokens().has_any(SKIP_ERRORS) => {
            return here(Skip);
        }
        ("assignment" | "assignment_expression", Some((target, value))) => {
            return match &target.name_path()[..] {
                [.., name] if name == "pytestmark" => marks(&file.value(value), node),
                [name] if name == "__test__" && value.text() != "True" => here(Hidden),
                [owner, .., name] if owner != "self" && owner != "this" && value.is_function() => {
                    vec![Switch::double(name, node)]
                }
                _ => Vec::new(),
            };
        }
        _ => {}
    }
    let is_plain = |_: &Call| script_block(node).is_none() && node.role() != "function";
    let Some(call) = node.as_call().filter(is_plain) else {
        return Vec::new();
    };
    let is_runners = match call.path.len() {
        1 => node.language() == Language::Python && node.stands_alone(),
        2 => matches!(
            call.head(),
            "pytest" | "t" | "this" | "ctx" | "context" | "test"
        ),
        _ => false,
    };
    match call.name() {
        "skip" | "todo" if is_runners => here(Skip),
        "skipTest" | "Skip" | "Skipf" | "SkipNow" if node.stands_alone() => here(Skip),
        "xfail" if is_runners => here(ExpectedFailure),
        "importorskip" | "assumeTrue" | "assumeFalse" | "assumeThat" | "assumeNotNull"
        | "assumingThat" => vec![Switch::when(Skip, call.first_argument(), node)],
        "applymarker" | "add_marker" => marks(&call.first_argument(), node),
        _ => Vec::from_iter(doubled(&call).map(|name| Switch::double(&name, node))),
    }
}

/// The name of the function that a call of a mocking library replaces.
fn doubled(call: &Call) -> Option<String> {
    if !call.is_through(&[
        "patch",
        "setattr",
        "stub",
        "mockReturnValue",
        "mockImplementation",
    ]) {
        return None;
    }
    let spy = call.node.calls().find(|inner| inner.name() == "spyOn");
    let list = spy.as_ref().unwrap_or(call).list;
    let target = list.children().take(2).find_map(Node::string);
    let target = target.filter(|_| !list.tokens().has("wraps"))?;
    target.rsplit('.').next().map(str::to_owned)
}

fn is_focused(block: &Call) -> bool {
    matches!(block.head(), "fit" | "fdescribe")
        || block.is_through(&["only"])
        || option(block, "only").is_some()
}

/// The value of an option such as `{ skip: true }`, unless it is `false`.
fn option<'a>(block: &Call<'a>, name: &str) -> Option<Node<'a>> {
    let objects = block.list.children().filter(|it| it.kind() == "object");
    let pair = objects.flat_map(Node::children).find(|pair| {
        let key = pair.field("key").unwrap_or(*pair).text();
        key.trim_matches(['"', '\'']) == name
    })?;
    Some(pair.field("value").unwrap_or(pair)).filter(|value| value.text() != "false")
}

fn block_switches(file: &TestFile, block: &Call) -> Vec<Switch> {
    const SKIPS: &[&str] = &[
        "skip",
        "todo",
        "fixme",
        "xit",
        "xtest",
        "xdescribe",
        "xcontext",
    ];
    let mut switches = Vec::new();
    if block.is_through(&["skipIf", "runIf"])
        && let Some(callee) = block.node.field("function")
    {
        switches = marks(&callee.tokens(), block.node);
    }
    let only_argument = block.list.children().exactly_one();
    let is_pending = only_argument.is_ok_and(|title| !title.is_function());
    if is_pending || block.is_through(SKIPS) {
        switches.push(Switch::always(Skip, block.node));
    }
    if block.is_through(&["failing", "fails"]) {
        switches.push(Switch::always(ExpectedFailure, block.node));
    }
    for value in [option(block, "skip"), option(block, "todo")]
        .into_iter()
        .flatten()
    {
        let condition = Some(file.value(value)).filter(|it| !it.is_constant());
        switches.push(Switch::when(
            Skip,
            condition.unwrap_or_default(),
            block.node,
        ));
    }
    switches
}
