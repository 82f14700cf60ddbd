//! Whether two expressions of a test stand for the same thing.
//!
//! Values decide and spelling does not: an expression is the same while its inputs, its written
//! values and the project's functions that it calls are all still there.

use std::collections::HashSet;

use itertools::Itertools;

use super::versions::Versions;
use crate::pattern;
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
        let grows = |old, new| {
            literals(new).len() > literals(old).len()
                && is_subsequence(&literals(old), &literals(new))
        };
        let fits = |c, d| {
            self.same_subject(a, c)
                && (self.same_value(b, d)
                    || grows(a, c)
                        && literals(b)
                            .iter()
                            .all(|literal| literals(d).contains(literal))
                        && grows(b, d))
        };
        fits(c, d) || fits(d, c)
    }

    /// Whether the same code runs on the same inputs, and all of its result is looked at.
    pub(super) fn same_subject(&self, old: &Tokens, new: &Tokens) -> bool {
        let count =
            |tokens: &Tokens, wanted: &str| tokens.iter().filter(|token| *token == wanted).count();
        let is_lossy = |token: &&str| {
            count(new, token) > count(old, token)
                && !self.versions.defines(token)
                && new.outermost().any(|(_, own)| own == *token)
        };
        let is_sliced = |tokens: &Tokens| {
            tokens.last().is_some_and(|last| last == "]")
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
        let is_computed = new.names().next().is_some() || old.names().next().is_none();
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
        let own_names = |tokens: &Tokens, other: &Tokens| {
            let names = tokens
                .iter()
                .zip(tokens.iter().skip(1).map(String::as_str).chain([""]));
            let is_own = |(name, next): &(&String, &str)| {
                Tokens::is_name(name)
                    && (!matches!(*next, "." | "::")
                        || tokens.ends_with(&[name.to_string(), ".".into(), "class".into()]))
                    && !CONVERSIONS.contains(&name.as_str())
                    && !other.has(name)
            };
            names
                .filter(is_own)
                .map(|(name, _)| name.clone())
                .collect_vec()
        };
        let (mut lost, gained) = (own_names(old, new), own_names(new, old));
        lost.retain(|name| !self.is_renamed(name) && !self.versions.drops(name));
        let is_replaced = old.len() <= LONGEST_VALUE
            && !lost.is_empty()
            && (!gained.is_empty() || new.names().next().is_none());
        let is_extended = !gained.is_empty()
            && new.starts_with(old.strip_suffix(&[",".to_owned()]).unwrap_or(old))
            && old.names().next().is_some();
        let (before, after) = (literals(&old.unordered()), literals(&new.unordered()));
        let is_moved = after.is_empty()
            && before
                .iter()
                .all(|literal| self.moved.contains(literal.as_str()));
        // An expected value that is now computed by the code under test agrees with any result.
        let is_circular = new.callees().any(|name| {
            !old.has(name)
                && self.old.expectations.iter().any(|own| {
                    own.demand
                        .operands
                        .first()
                        .is_some_and(|subject| subject.callees().last() == Some(name))
                })
                && self.versions.defines(name)
        });
        old == new || (before == after || is_moved) && !is_replaced && !is_extended && !is_circular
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
                .map_or(1, |(_, all)| all.split(&[","]).len())
        };
        let is_kept = |part: &Tokens| {
            let value = Tokens::of(
                part.strip_prefix(&["match".into(), "=".into()])
                    .unwrap_or(part),
            );
            let is_any = matches!(
                value.first().map(String::as_str),
                Some("Exception" | "BaseException" | "Error" | "Throwable")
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

/// The written values, with a minus sign kept on its number. The message of Rust's `expect` is none.
pub(super) fn literals(tokens: &Tokens) -> Vec<String> {
    let before = |at: usize, distance: usize| {
        tokens
            .get(at.wrapping_sub(distance))
            .map_or("", String::as_str)
    };
    // `"%s" % a`, `"{}".format(a)` and `f"{a}"` are one string.
    let is_format = |at: usize| {
        matches!(tokens.get(at + 1).map(String::as_str), Some("%" | "("))
            || tokens.get(at + 2).is_some_and(|name| name == "format")
    };
    let values = tokens.iter().enumerate().filter(|(at, token)| {
        Tokens::is_literal(token) && (before(*at, 3), before(*at, 2)) != (".", "expect")
    });
    values
        .map(|(at, token)| {
            if before(at, 1) == "-" {
                format!("-{token}")
            } else if is_format(at) {
                pattern!(r"\$?\{[^{}]*\}|%[sdr]")
                    .replace_all(token, "{}")
                    .into_owned()
            } else {
                token.clone()
            }
        })
        .collect()
}

/// The written values of a demand without their quotes, which a table in CSV does not have.
pub(super) fn values(demand: &Demand) -> Vec<String> {
    let all = demand.operands.iter().flat_map(literals);
    all.map(|literal| literal.trim_matches('"').to_owned())
        .collect()
}

/// Whether a switch of the branch is one that base had, or a narrower one.
pub(super) fn is_same_switch(old: &Switch, new: &Switch) -> bool {
    let is_reworded =
        || new.kind != SwitchKind::Double && is_same_condition(&old.condition, &new.condition);
    old.kind == new.kind
        && (old.condition == new.condition || old.condition.is_empty() || is_reworded())
}

pub(super) fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|item| item == wanted))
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
    let shape = |tokens: &Tokens| {
        tokens
            .iter()
            .filter(|token| {
                matches!(token.as_str(), "not" | "and" | "or")
                    || !Tokens::is_name(token) && !matches!(token.as_str(), "." | "::" | "(" | ")")
            })
            .cloned()
            .collect_vec()
    };
    let negations = |tokens: &Tokens| {
        tokens
            .iter()
            .filter(|token| matches!(token.as_str(), "not" | "!"))
            .count()
    };
    let shares_name = (negations(old) == negations(new) || old.len() > new.len() + 2)
        && new.names().any(|name| old.has(name));
    old == new
        || shares_name
            && is_subsequence(&shape(new), &shape(old))
            && literals(new).is_empty() == literals(old).is_empty()
        || shares_name && is_subsequence(new, old)
}

/// Whether the new text to look for has the old one within it.
pub(super) fn is_longer_text(old: &Tokens, new: &Tokens) -> bool {
    let text = |tokens: &Tokens| {
        tokens
            .last()?
            .strip_prefix('"')
            .map(|text| text.trim_end_matches('"').trim_matches('/').to_owned())
    };
    text(old)
        .zip(text(new))
        .is_some_and(|(old, new)| new.contains(&old) && new.contains('|') == old.contains('|'))
}
