//! Replaces variables and constants by the expressions that they were given.
//!
//! A renamed or extracted variable then changes nothing, and a new value behind an old name shows.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::pattern;
use crate::syntax::{Node, Tokens};

/// Past these, a name stands for itself. They bound the growth of `b = a + a; c = b + b; …`.
const DEEPEST: usize = 8;
const LONGEST: usize = 2000;

struct Binding<'a> {
    /// Absent for parameters, loop variables, imports and functions.
    value: Option<Node<'a>>,
    /// Which part of the value, if it is taken apart.
    part: Option<usize>,
    statement: Node<'a>,
    /// The function, class or file that can see the name.
    scope: Node<'a>,
}

impl Binding<'_> {
    /// Whether a callback assigns to the variable, or code gets hold of the collection in it.
    fn is_changed(&self, name: &str) -> bool {
        let is_collection = self
            .value
            .is_some_and(|it| matches!(it.tokens().end(), "]" | "}"));
        let changes = |usage: Node| {
            let mut holders = usage.ancestors().take_while(|above| *above != self.scope);
            let is_target =
                |above: Node| assignment(above).is_some_and(|(target, _)| target.contains(usage));
            let checks = pattern!(r"(?i)assert|expect|equal|^t\.|^to");
            let is_lent = usage
                .ancestors()
                .take(3)
                .find_map(Node::as_call)
                .is_some_and(|call| !checks.is_match(&call.path.join(".")));
            is_collection && is_lent
                || usage.ancestors().take(2).any(is_target)
                    && (is_collection || holders.any(Node::is_function))
        };
        let mut usages = self
            .scope
            .descendants()
            .filter(|node| node.kind() == "identifier" && node.text() == name);
        self.scope.is_function()
            && usages.any(|usage| !self.statement.contains(usage) && changes(usage))
    }
}

#[derive(Default)]
pub(super) struct Bindings<'a> {
    /// By the scope's node and the name, in source order.
    known: HashMap<(usize, String), Vec<Binding<'a>>>,
    resolved: RefCell<HashMap<usize, Tokens>>,
}

fn is_scope(node: &Node) -> bool {
    node.is_function() || is_class(node) || node.kind() == "mod_item" || node.parent().is_none()
}

fn is_class(node: &Node) -> bool {
    matches!(node.kind(), "class_definition" | "class_declaration")
}

fn is_self(name: &str) -> bool {
    matches!(name, "self" | "this" | "cls")
}

/// Functions and modules stand for themselves, and so does a flag that a branch sets.
fn is_plain_value(value: Node, statement: Node, scope: Node) -> bool {
    let mut holders = statement.ancestors().take_while(|above| *above != scope);
    let is_flag = matches!(value.kind(), "true" | "false")
        && holders.any(|above| above.field("condition").is_some());
    !is_flag && !value.is_function() && !value.text().starts_with("require(")
}

impl<'a> Bindings<'a> {
    pub(super) fn read(nodes: impl Iterator<Item = Node<'a>>) -> Self {
        let mut bindings = Self::default();
        for statement in nodes {
            if let Some((target, value)) = assignment(statement)
                && let Some(scope) = statement.ancestors().find(is_scope)
            {
                let value = value.filter(|value| is_plain_value(*value, statement, scope));
                bindings.add(statement, scope, target, value);
            }
        }
        bindings
    }

    fn add(
        &mut self,
        statement: Node<'a>,
        mut scope: Node<'a>,
        target: Node,
        value: Option<Node<'a>>,
    ) {
        let is_member = target.field("object").is_some_and(|it| is_self(&it.text()));
        let names: Vec<Node> = match target.kind() {
            _ if is_member => target.children().skip(1).collect(),
            "attribute"
            | "member_expression"
            | "subscript"
            | "subscript_expression"
            | "field_expression"
            | "field_access" => return,
            _ => target
                .descendants()
                .filter(|name| is_variable(*name, target))
                .collect(),
        };
        // What a set-up method gives to `self`, the whole class sees.
        if is_member
            && scope
                .name()
                .is_some_and(|name| name.to_lowercase().starts_with("setup"))
        {
            scope = scope.ancestors().find(is_class).unwrap_or(scope);
        }
        let is_field = is_member || scope.kind() == "class_definition";
        let prefix = if is_field { "self." } else { "" };
        let list = value.filter(|list| list.kind() == "expression_list");
        let values: Vec<Node> = list.into_iter().flat_map(Node::children).collect();
        for (position, name) in names.iter().enumerate() {
            let (value, part) = match values.len() == names.len() {
                true => (Some(values[position]), None),
                false => (value, (names.len() > 1).then_some(position)),
            };
            let key = (scope.index, format!("{prefix}{}", name.text()));
            self.known.entry(key).or_default().push(Binding {
                value,
                part,
                statement,
                scope,
            });
        }
    }

    fn find(&self, name: &str, place: Node) -> Option<&Binding<'a>> {
        let scopes = place.ancestors().filter(is_scope);
        scopes.enumerate().find_map(|(distance, scope)| {
            let bindings = self.known.get(&(scope.index, name.to_owned()))?;
            // The code of an outer scope has run to its end by the time that a test does.
            if distance > 0 && !scope.is_function() {
                return bindings.last();
            }
            let is_earlier = |it: &Binding| it.statement.bytes().end <= place.bytes().start;
            bindings[..bindings.partition_point(is_earlier)].last()
        })
    }

    /// The expression that `name` was last given, as seen from `place`.
    pub(super) fn value(&self, name: &str, place: Node) -> Option<Node<'a>> {
        self.find(name, place)
            .or_else(|| self.find(&format!("self.{name}"), place))?
            .value
    }

    pub(super) fn resolve(&self, tokens: &Tokens, place: Node) -> Tokens {
        let expanded = self.expand(tokens, place, 0);
        // `items = [2, 1]; sort(items); assert items == [1, 2]` does not compare two constants.
        let is_changed = |name| {
            self.find(name, place)
                .is_some_and(|binding| binding.is_changed(name))
        };
        if expanded.is_constant() && tokens.names().any(is_changed) {
            tokens.clone()
        } else {
            expanded
        }
    }

    fn expand(&self, tokens: &Tokens, place: Node, depth: usize) -> Tokens {
        let mut expanded: Vec<String> = Vec::new();
        let mut at = 0;
        while at < tokens.len() {
            let is_member = is_self(tokens.at(at)) && tokens.at(at + 1) == ".";
            let (name, width) = if is_member {
                (format!("self.{}", tokens.at(at + 2)), 3)
            } else {
                (tokens.at(at).to_owned(), 1)
            };
            let (before, after) = (tokens.at(at.wrapping_sub(1)), tokens.at(at + width));
            let is_label =
                matches!(after, "=" | "!" | "::") || after == ":" && matches!(before, "{" | ",");
            let is_variable = Tokens::is_name(&name)
                && !matches!(before, "." | "::")
                && !is_label
                && depth < DEEPEST;
            let value = is_variable
                .then(|| self.find(&name, place))
                .flatten()
                .and_then(|binding| self.value_of(binding, depth));
            match value.filter(|value| expanded.len() + value.len() < LONGEST) {
                Some(value) => {
                    expanded.extend(value.0);
                    at += width;
                }
                None => {
                    expanded.push(tokens.at(at).to_owned());
                    at += 1;
                }
            }
        }
        Tokens(expanded)
    }

    fn value_of(&self, binding: &Binding, depth: usize) -> Option<Tokens> {
        let node = binding.value?;
        let cached = self.resolved.borrow().get(&node.index).cloned();
        let mut value = cached.unwrap_or_else(|| {
            let value = self.expand(&node.tokens(), binding.statement, depth + 1);
            self.resolved.borrow_mut().insert(node.index, value.clone());
            value
        });
        // An empty collection is there to be filled, and a counter to be raised.
        if matches!(value.concat().as_str(), "[]" | "{}" | "vec![]")
            || binding.statement.kind().contains("augmented")
        {
            return None;
        }
        if node.kind().contains("operator")
            || matches!(
                node.kind(),
                "binary_expression" | "conditional_expression" | "ternary_expression"
            )
        {
            value.0.insert(0, "(".to_owned());
            value.0.push(")".to_owned());
        }
        if let Some(part) = binding.part {
            value.0.extend([".".to_owned(), format!("_{part}")]);
        }
        Some(value)
    }
}

/// Whether a node within `target` is a name that gets a value, as opposed to a type or a default.
fn is_variable(name: Node, target: Node) -> bool {
    let is_aside = |part: Node| matches!(part.role(), "type" | "value" | "object" | "operand");
    matches!(
        name.kind(),
        "identifier" | "shorthand_property_identifier_pattern"
    ) && !name
        .upwards()
        .take_while(|part| *part != target)
        .any(is_aside)
}

/// What a node gives a value to, and that value if it is a plain expression.
fn assignment(node: Node) -> Option<(Node, Option<Node>)> {
    Some(match node.kind() {
        "assignment_statement" if !matches!(node.field("operator")?.kind(), "=") => {
            (node.field("left")?, None)
        }
        "assignment"
        | "assignment_expression"
        | "assignment_statement"
        | "short_var_declaration" => (node.field("left")?, node.field("right")),
        "augmented_assignment" | "augmented_assignment_expression" | "compound_assignment_expr" => {
            (node.field("left")?, None)
        }
        "update_expression" | "inc_statement" => (node.children().next()?, None),
        "let_declaration" => (node.field("pattern")?, node.field("value")),
        "variable_declarator" | "const_item" | "static_item" | "const_spec" | "var_spec" => {
            (node.field("name")?, node.field("value"))
        }
        "parameters" | "formal_parameters" | "parameter_list" | "closure_parameters"
        | "lambda_parameters" | "as_pattern_target" => (node, None),
        "identifier" if node.role() == "parameter" => (node, None),
        _ if matches!(node.role(), "left" | "pattern" | "name") && node.parent()?.is_loop() => {
            (node, None)
        }
        _ => return None,
    })
}
