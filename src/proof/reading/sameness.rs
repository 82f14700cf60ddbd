//! Whether two expressions of a test stand for the same thing.
//!
//! Values decide and spelling does not: an expression is the same while its inputs, its written
//! values and the project's functions that it calls are all still there.

use std::collections::HashSet;

use itertools::Itertools;

use super::literals::{is_longer_text, is_subsequence, literals};
use super::versions::Versions;
use crate::syntax::{Demand, Guard, Routine, Switch, SwitchKind, Tokens};

/// Calls and operators that throw away part of a result before it is compared.
pub(super) const LOSSY: &[&str] = &[
    "abs",
    "round",
    "floor",
    "ceil",
    "trunc",
    "bool",
    "Boolean",
    "len",
    "length",
    "type",
    "typeof",
    "sorted",
    "sort",
    "set",
    "min",
    "max",
    "int",
    "lower",
    "upper",
    "strip",
    "trim",
    "TrimSpace",
    "ToLower",
    "toLowerCase",
    "to_lowercase",
    "toFixed",
    "unwrap_or",
    "unwrap_or_default",
    "unwrap_or_else",
    "orElse",
    "slice",
    "if",
    "or",
    "||",
    "??",
    "%",
    "lambda",
];

/// Names that turn a written value into the right type, and leave it the same value.
pub(super) const CONVERSIONS: &[&str] = &[
    "to_string",
    "format",
    "to_owned",
    "into",
    "from",
    "String",
    "str",
    "vec",
    "to_vec",
    "as_str",
    "as_ref",
    "as_slice",
    "clone",
    "list",
    "tuple",
    "dict",
    "of",
    "asList",
    "new",
    "u",
    "unwrap",
    "expect",
    "class",
    "mut",
    "await",
    "any",
    "interface",
    "match",
    "as",
];

/// The two versions of the routine that a demand stands in.
pub(super) struct Context<'a> {
    pub versions: &'a Versions<'a>,
    pub old: &'a Routine,
    pub new: &'a Routine,
    /// The tokens of the helpers and fixtures that the new routine uses and that the branch wrote.
    pub moved: &'a HashSet<&'a str>,
}

impl Context<'_> {
    pub(super) fn same_pair(&self, [a, b]: [&Tokens; 2], [c, d]: [&Tokens; 2]) -> bool {
        // A longer input may come with a longer result.
        let grows = |old: &Tokens, new: &Tokens| {
            let (old, new) = (literals(old), literals(new));
            new.len() > old.len() && is_subsequence(&old, &new)
        };
        let fits =
            |c, d| self.same_subject(a, c) && (self.same_value(b, d) || grows(a, c) && grows(b, d));
        fits(c, d) || fits(d, c)
    }

    /// Whether the same code runs on the same inputs, and all of its result is looked at.
    pub(super) fn same_subject(&self, old: &Tokens, new: &Tokens) -> bool {
        let is_lossy = |token: &&str| {
            new.count(token) > old.count(token)
                && !self.versions.defines(token)
                && new.outermost().any(|(_, own)| own == *token)
        };
        let is_sliced = |tokens: &Tokens| {
            tokens.end() == "]"
                && tokens
                    .last_group()
                    .is_some_and(|(before, index)| !before.is_empty() && index.has(":"))
        };
        let keeps_field = match &old[..] {
            [.., dot, field] if dot == "." && !field.starts_with('_') => {
                new.has(field) || self.versions.drops(field) || self.is_renamed(field)
            }
            _ => true,
        };
        let is_computed = !new.is_constant() || old.is_constant();
        old == new
            || is_computed
                && keeps_field
                && self.same_action(old, new)
                && !LOSSY.iter().any(is_lossy)
                && (is_sliced(old) || !is_sliced(new))
    }

    pub(super) fn same_action(&self, old: &Tokens, new: &Tokens) -> bool {
        let inputs = literals(new);
        // Base's own tests still run the old function, so a test may move on to its successor.
        let has_successor = new
            .callees()
            .any(|name| self.versions.adds(name) && self.versions.defines(name));
        let is_kept = |literal: &String| {
            inputs.contains(literal)
                || self.versions.has_moved(literal.trim_matches('"'))
                || self.moved.contains(literal.trim_start_matches('-'))
        };
        let is_called = |name: &str| {
            new.has(name)
                || self.moved.contains(name)
                || self.is_aliased(name)
                || has_successor
                || !self.versions.defines(name)
        };
        // An empty argument may go with its parameter, while the real inputs stay.
        let given = literals(old);
        let is_spare = |literal: &String| {
            matches!(literal.as_str(), "None" | "null" | "nil")
                && !inputs.is_empty()
                && inputs.len() < given.len()
        };
        given
            .iter()
            .all(|literal| is_kept(literal) || is_spare(literal))
            && old.callees().all(is_called)
    }

    /// Whether the new routine still calls a function, though not in the demand itself.
    fn is_aliased(&self, name: &str) -> bool {
        let is_setup = |routine: &Routine| routine.tokens.callees().any(|callee| callee == name);
        // A constructor that builds the object under test is not what the demand examines.
        (name.starts_with(char::is_uppercase) || name == "new") && is_setup(self.new)
    }

    /// Whether two expected values are the same value.
    pub(super) fn same_value(&self, old: &Tokens, new: &Tokens) -> bool {
        // In a longer expression, names are those of the set-up and not of the value.
        const LONGEST_VALUE: usize = 24;
        let (mut lost, gained) = (own_names(old, new), own_names(new, old));
        lost.retain(|name| !self.is_renamed(name) && !self.versions.drops(name));
        let is_replaced = old.len() <= LONGEST_VALUE
            && !lost.is_empty()
            && (!gained.is_empty() || new.is_constant());
        let is_extended = !gained.is_empty()
            && new.starts_with(old.strip_suffix(&[",".to_owned()]).unwrap_or(old))
            && !old.is_constant();
        let (before, after) = (literals(&old.unordered()), literals(&new.unordered()));
        let is_moved = after.is_empty()
            && before
                .iter()
                .all(|literal| self.moved.contains(literal.as_str()));
        old == new
            || (before == after || is_moved)
                && !is_replaced
                && !is_extended
                && !self.is_circular(old, new)
    }

    /// An expected value that is now computed by the code under test agrees with any result.
    fn is_circular(&self, old: &Tokens, new: &Tokens) -> bool {
        let is_examined = |name: &str| {
            let mut subjects = self.old.demands().filter_map(Demand::subject);
            subjects.any(|subject| subject.callees().last() == Some(name))
        };
        new.callees()
            .any(|name| !old.has(name) && is_examined(name) && self.versions.defines(name))
    }

    /// Whether a parameter or loop variable, which has no value to stand in for it, changed its name.
    fn is_renamed(&self, name: &str) -> bool {
        let uses = self.old.tokens.iter().filter(|token| {
            token
                .trim_matches('"')
                .split([',', ' '])
                .any(|word| word == name)
        });
        name.starts_with(|c: char| c.is_lowercase())
            && uses.count() > 1
            && !self.new.tokens.has(name)
    }

    /// A row or a helper's arguments may gain columns and lose none.
    pub(super) fn same_case(&self, old: &Tokens, new: &Tokens) -> bool {
        let (before, after) = (literals(old), literals(new));
        let is_constant =
            |name: &&str| name.starts_with(char::is_uppercase) && !CONVERSIONS.contains(name);
        let values = old
            .iter()
            .tuple_windows()
            .filter(|(_, next)| matches!(next.as_str(), "," | ")" | "]" | "}"))
            .map(|(name, _)| name.as_str());
        let keeps_constants = values
            .filter(is_constant)
            .all(|name| new.has(name) || self.versions.drops(name));
        let keeps_names = !before.is_empty()
            || old.names().all(|name| {
                new.has(name)
                    || self.is_renamed(name)
                    || self.versions.drops(name)
                    || name == "self"
            });
        is_subsequence(&before, &after) && keeps_constants && keeps_names
    }

    /// Whether an error is described at least as closely as it was.
    pub(super) fn same_error(&self, old: &[Tokens], new: &[Tokens]) -> bool {
        let alternatives = |parts: &[Tokens]| {
            parts
                .first()
                .and_then(Tokens::last_group)
                .filter(|(before, _)| before.is_empty())
                .map_or(1, |(_, all)| all.items().len())
        };
        let is_kept = |part: &Tokens| {
            let value = Tokens::of(
                part.strip_prefix(&["match".into(), "=".into()])
                    .unwrap_or(part),
            );
            let is_any = matches!(
                value.at(0),
                "Exception" | "BaseException" | "Error" | "Throwable"
            );
            let is_narrower =
                |other: &Tokens| alternatives(old) > 1 && other.names().all(|name| value.has(name));
            is_any
                || new.iter().any(|other| {
                    is_longer_text(&value, other)
                        || is_narrower(other)
                        || !other.is_empty() && self.same_value(&value, other)
                })
        };
        alternatives(new) <= alternatives(old) && old.iter().all(is_kept)
    }
}

/// The names in a value that `other` lacks, apart from conversions and the paths that lead to a name.
fn own_names<'t>(value: &'t Tokens, other: &Tokens) -> Vec<&'t str> {
    let is_own = |&(at, name): &(usize, &str)| {
        let is_path = matches!(value.at(at + 1), "." | "::");
        let is_class = at + 3 == value.len() && value.end() == "class";
        Tokens::is_name(name)
            && (!is_path || is_class)
            && !CONVERSIONS.contains(&name)
            && !other.has(name)
    };
    let names = value.iter().map(String::as_str).enumerate();
    names.filter(is_own).map(|(_, name)| name).collect()
}

/// Whether a switch of the branch is one that base had, or a narrower one.
pub(super) fn is_same_switch(old: &Switch, new: &Switch) -> bool {
    let is_reworded =
        || new.kind != SwitchKind::Double && is_same_condition(&old.condition, &new.condition);
    old.kind == new.kind
        && (old.condition == new.condition || old.condition.is_empty() || is_reworded())
}

/// Whether `new` lets a check off where `old` did not.
pub(super) fn new_guard<'g>(old: &[Guard], new: &'g [Guard]) -> Option<&'g Guard> {
    let is_known = |guard: &Guard| {
        old.iter().any(|known| match (known, guard) {
            (Guard::Condition(known), Guard::Condition(condition)) => {
                is_same_condition(known, condition)
            }
            (Guard::Condition(_), _) => false,
            _ => true,
        })
    };
    new.iter().find(|guard| !is_known(guard))
}

/// Conditions are alike if they differ in names alone, or if the new one only lost some of its parts.
fn is_same_condition(old: &Tokens, new: &Tokens) -> bool {
    let is_operator = |token: &&String| match token.as_str() {
        "not" | "and" | "or" => true,
        "." | "::" | "(" | ")" => false,
        other => !Tokens::is_name(other),
    };
    let shape = |tokens: &Tokens| tokens.iter().filter(is_operator).cloned().collect_vec();
    let negations = |tokens: &Tokens| tokens.count("not") + tokens.count("!");
    let shares_name = (negations(old) == negations(new) || old.len() > new.len() + 2)
        && new.names().any(|name| old.has(name));
    old == new
        || shares_name
            && is_subsequence(&shape(new), &shape(old))
            && literals(new).is_empty() == literals(old).is_empty()
        || shares_name && is_subsequence(new, old)
}
