//! What stands between the start of a routine and one of its checks.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::file::TestFile;
use super::relation::{Demand, Relation};
use super::{assertions, tables};
use crate::syntax::discovery::script_block;
use crate::syntax::{Call, Language, Node, Tokens};

/// A reason why a check may not run, or may not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Whether it runs depends on this expression.
    Condition(Tokens),
    /// It follows a `return`, or stands in a function that nothing calls or waits for.
    Unreachable,
    /// Its failure is caught and dropped.
    Swallowed,
}

/// The control flow of a file's test code.
pub(super) struct Flow<'a, 'f> {
    file: &'f TestFile<'a>,
    checks: BTreeSet<usize>,
    /// Each routine's `return`, `break` and `continue` statements.
    exits: HashMap<usize, Vec<Node<'a>>>,
}

impl<'a, 'f> Flow<'a, 'f> {
    pub(super) fn read(file: &'f TestFile<'a>, checks: impl Iterator<Item = Node<'a>>) -> Self {
        let is_exit = |node: &Node| {
            let kind = node
                .kind()
                .trim_end_matches("_statement")
                .trim_end_matches("_expression");
            matches!(kind, "return" | "break" | "continue")
        };
        let exits = file
            .nodes()
            .filter(is_exit)
            .map(|exit| (file.owner(exit), exit))
            .into_group_map();
        let is_helper = |call: Call| file.helpers.contains_key(call.name());
        let delegations = file
            .nodes()
            .filter(|node| node.stands_alone() && node.as_call().is_some_and(is_helper));
        Self {
            file,
            checks: checks.chain(delegations).map(|node| node.index).collect(),
            exits,
        }
    }

    pub(super) fn has_check(&self, node: Node) -> bool {
        self.checks.range(node.index..node.end()).next().is_some()
    }

    /// The code to quote for a check: all of `expect(a).toBe(b)`, or the condition that leads to a failure.
    pub(super) fn shown(&self, mut node: Node<'a>) -> Node<'a> {
        while matches!(node.role(), "object" | "function")
            && let Some(parent) = node.parent()
        {
            node = parent;
        }
        let is_failure = assertions::read(self.file, node)
            .iter()
            .any(|demand| demand.relation == Relation::Fails);
        self.branches(node)
            .next()
            .filter(|_| is_failure)
            .and_then(|branch| branch.condition.parent())
            .unwrap_or(node)
    }

    /// The guards of a demand made at `node` on behalf of `owner`. A failure under a condition
    /// becomes the demand that the condition is false.
    pub(super) fn conditions_of(
        &self,
        owner: Node<'a>,
        node: Node<'a>,
        demand: Demand,
    ) -> (Vec<Demand>, Vec<Guard>) {
        let mut branches = self.branches(owner).peekable();
        let leads_to_failure = |branch: &Branch| {
            let mut between = owner.ancestors().take_while(|above| *above != branch.taken);
            demand.relation == Relation::Fails
                && !between.any(|above| is_arm(above) || above.kind() == "try_statement")
        };
        let demands = match branches.next_if(leads_to_failure) {
            Some(branch) => {
                Demand::of_condition(self.value(branch.condition), !branch.when, node.language())
            }
            None => vec![demand.clone()],
        };
        let conditions = branches
            .filter(|branch| !self.is_alternative(branch))
            .map(|branch| Guard::Condition(self.value(branch.condition)));
        let enclosures = self
            .path(owner)
            .filter_map(|(inner, outer)| self.enclosure(inner, outer));
        let exits = self
            .exits
            .get(&self.file.owner(owner))
            .into_iter()
            .flatten();
        let exits = exits
            .take_while(|exit| exit.end() <= owner.index)
            .filter_map(|exit| self.exit_guard(*exit, owner));
        let mut guards = conditions.chain(enclosures).chain(exits).collect_vec();
        if demand.relation == Relation::Row && tables::is_switched_off(node) {
            guards.push(Guard::Unreachable);
        }
        if demand.relation == Relation::Row && !owner.is_loop() {
            guards.extend(tables::limit(self.file, owner).map(Guard::Condition));
        }
        if is_dropped_promise(self.shown(node)) {
            guards.push(Guard::Unreachable);
        }
        (demands, guards)
    }

    /// The conditions that decide whether `node` is reached, joined.
    pub(super) fn condition_around(&self, node: Node<'a>) -> Tokens {
        let handlers = self
            .path(node)
            .filter(|(_, outer)| is_handler(*outer))
            .map(|_| Tokens::of(&["error"]));
        let conditions = self.branches(node).map(|it| self.value(it.condition));
        Tokens::joined(conditions.chain(handlers), "and")
    }

    fn value(&self, node: Node) -> Tokens {
        self.file.value(node).bare()
    }

    /// Each node from `node` up to its routine, with its parent.
    fn path(&self, node: Node<'a>) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let routine = self.file.place_of(node).node;
        node.upwards()
            .tuple_windows()
            .take_while(move |(inner, _)| *inner != routine || *inner == node)
    }

    fn branches(&self, node: Node<'a>) -> impl Iterator<Item = Branch<'a>> {
        self.path(node).filter_map(|(taken, outer)| {
            let is_choice = matches!(
                outer.kind(),
                "if_statement" | "if_expression" | "elif_clause" | "ternary_expression"
            );
            let condition = match outer.field("operator").map(Node::kind) {
                Some("&&" | "||" | "and" | "or") if taken.role() == "right" => {
                    outer.field("left")?
                }
                _ if is_choice && !matches!(taken.role(), "condition" | "initializer") => {
                    outer.field("condition")?
                }
                _ => return None,
            };
            Some(Branch {
                condition,
                taken,
                when: taken.role() != "alternative",
            })
        })
    }

    /// Whether a branch only picks one of several checks, as `if case.fails { … } else { … }` does.
    fn is_alternative(&self, branch: &Branch) -> bool {
        let others = branch.taken.preceding().chain(branch.taken.following());
        let mut others =
            others.filter(|other| matches!(other.role(), "consequence" | "alternative"));
        let condition = self.value(branch.condition);
        let is_plain = !condition.is_constant()
            && (branch.condition.language() == Language::Go
                || condition.callees().next().is_none());
        is_plain && others.any(|other| self.has_check(other))
    }

    fn enclosure(&self, inner: Node<'a>, outer: Node<'a>) -> Option<Guard> {
        let is_body = inner.role() == "body";
        match outer.kind() {
            "try_statement" | "try_with_resources_statement" if is_body => {
                let drops = |handler: Node| {
                    is_handler(handler) && catches_assertions(handler) && !self.passes_on(handler)
                };
                outer.children().any(drops).then_some(Guard::Swallowed)
            }
            "with_statement" if is_body => {
                let header = outer.children().next()?.tokens();
                let catches = header
                    .callees()
                    .any(|name| matches!(name, "suppress" | "raises" | "assertRaises"));
                (catches && header.names().any(is_assertion_error)).then_some(Guard::Swallowed)
            }
            "go_statement" => Some(Guard::Unreachable),
            _ if is_handler(outer)
                && outer.language() == Language::Python
                && !self.has_check(outer.parent()?.field("body")?) =>
            {
                let has_else = outer
                    .following()
                    .any(|clause| clause.kind() == "else_clause");
                (!has_else).then(|| Guard::Condition(Tokens::of(&["error"])))
            }
            _ if is_body && outer.is_loop() => {
                tables::limit(self.file, outer).map(Guard::Condition)
            }
            _ if is_body && outer.is_function() => self.function_guard(outer),
            _ => None,
        }
    }

    fn passes_on(&self, handler: Node) -> bool {
        let forwards = |node: Node| {
            node.as_call().is_some_and(|call| {
                matches!(call.name(), "done" | "reject") && call.list.children().next().is_some()
            })
        };
        self.has_check(handler)
            || handler.descendants().any(|node| {
                matches!(node.kind(), "raise_statement" | "throw_statement") || forwards(node)
            })
    }

    /// Whether a function inside a routine is never run, or run where its failure is lost.
    fn function_guard(&self, function: Node<'a>) -> Option<Guard> {
        let routine = self.file.place_of(function).node;
        let parent = function.parent().filter(|_| function != routine)?;
        let is_test_body = || script_block(routine).is_some_and(|test| test.list == parent);
        if let Some(call) = parent.parent().and_then(Node::as_call)
            && !is_test_body()
        {
            return self.callback_guard(&call, routine);
        }
        let is_unused = function.stands_alone() || {
            let name = local_name(function)?.text();
            name == "_" || !name.contains('.') && routine.tokens().count(&name) == 1
        };
        is_unused.then_some(Guard::Unreachable)
    }

    /// What becomes of a failure in a function that is handed to `call`.
    fn callback_guard(&self, call: &Call<'a>, routine: Node<'a>) -> Option<Guard> {
        const WAITS: &[&str] = &["done", "end", "plan", "Promise", "join", "useFakeTimers"];
        let is_checked = || {
            call.node
                .ancestors()
                .any(|it| self.checks.contains(&it.index))
        };
        let is_caught = || {
            let whole = call
                .node
                .ancestors()
                .find(|above| !matches!(above.role(), "function" | "object"));
            let last = whole.and_then(Node::as_call);
            last.is_some_and(|last| last.name() == "catch" && !self.passes_on(last.list))
        };
        match call.name() {
            "catch_unwind" if !is_checked() => Some(Guard::Swallowed),
            "then" if is_caught() => Some(Guard::Swallowed),
            "setTimeout" | "setImmediate" | "spawn" if !routine.tokens().has_any(WAITS) => {
                Some(Guard::Unreachable)
            }
            _ => tables::limit(self.file, call.node).map(Guard::Condition),
        }
    }

    fn exit_guard(&self, exit: Node<'a>, check: Node<'a>) -> Option<Guard> {
        let is_return = exit.kind().starts_with("return");
        let ends = |above: &Node| {
            above.is_function()
                || !is_return && (above.is_loop() || above.kind().contains("switch"))
        };
        exit.ancestors()
            .find(ends)
            .filter(|left| left.contains(check))?;
        let way: Vec<Node> = exit
            .ancestors()
            .take_while(|above| !above.contains(check))
            .collect();
        let common = way.last().unwrap_or(&exit).parent()?;
        if !matches!(
            common.kind(),
            "block" | "statement_block" | "statement_list" | "constructor_body"
        ) {
            return None;
        }
        let Some(choice) = way.iter().find(|above| {
            above.field("condition").is_some()
                || is_handler(**above)
                || is_arm(**above)
                || above.kind() == "let_declaration"
        }) else {
            return Some(Guard::Unreachable);
        };
        let condition = choice
            .field("condition")
            .or(choice.field("value"))
            .map_or_else(|| Tokens::of(&["error"]), |condition| self.value(condition));
        // A branch that makes its own check before it leaves is an alternative to this one.
        let is_alternative = self.has_check(*choice)
            && !condition.is_constant()
            && choice.kind() != "let_declaration";
        (!is_alternative).then_some(Guard::Condition(condition))
    }
}

/// One side of an `if`, or the right side of `&&`.
struct Branch<'a> {
    condition: Node<'a>,
    taken: Node<'a>,
    /// The value that the condition has on this side.
    when: bool,
}

/// Nothing waits for `expect(promise).rejects…` as a statement of its own.
fn is_dropped_promise(check: Node) -> bool {
    let settles = |name: &String| name == "rejects" || name == "resolves";
    check.language().is_script() && check.stands_alone() && check.name_path().iter().any(settles)
}

/// The name of an inner function. Methods and decorated functions have none: others call them.
fn local_name(function: Node) -> Option<Node> {
    let parent = function.parent()?;
    let is_local = matches!(parent.kind(), "block" | "statement_block")
        && parent
            .parent()
            .is_none_or(|above| above.kind() != "class_definition");
    let holder = function
        .ancestors()
        .find(|above| above.kind() != "expression_list")?;
    match (function.field("name"), holder.kind()) {
        (Some(name), _) if is_local => Some(name),
        (
            _,
            "assignment"
            | "variable_declarator"
            | "let_declaration"
            | "short_var_declaration"
            | "assignment_statement",
        ) => holder
            .parts()
            .find(|part| matches!(part.role(), "name" | "left" | "pattern")),
        _ => None,
    }
}

fn is_handler(node: Node) -> bool {
    matches!(node.kind(), "except_clause" | "catch_clause")
}

fn is_arm(node: Node) -> bool {
    matches!(
        node.kind(),
        "match_arm"
            | "case_clause"
            | "switch_case"
            | "expression_case"
            | "default_case"
            | "communication_case"
            | "type_case"
    )
}

fn is_assertion_error(name: &str) -> bool {
    matches!(
        name,
        "AssertionError"
            | "AssertionFailedError"
            | "Exception"
            | "BaseException"
            | "Throwable"
            | "Error"
            | "failureException"
    )
}

fn catches_assertions(handler: Node) -> bool {
    let Some(caught) = handler
        .children()
        .next()
        .filter(|caught| !caught.kind().ends_with("block"))
    else {
        return true;
    };
    // In Java an assertion error is not an `Exception`.
    let applies = |name: &str| {
        is_assertion_error(name) && (name != "Exception" || handler.language() != Language::Java)
    };
    handler.language().is_script() || caught.tokens().names().any(applies)
}
