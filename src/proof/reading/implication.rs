//! Whether a new demand asks at least as much as an old one.

use itertools::Itertools;

use super::literals::{is_longer_text, is_subsequence, literals};
use super::sameness::{CONVERSIONS, Context, LOSSY};
use crate::syntax::Relation::*;
use crate::syntax::{Demand, Tokens};

/// The default tolerance of most libraries, and the room left for rounding in a given one.
const LEAST_TOLERANCE: f64 = 1e-6;
const ROUNDING: f64 = 1.001;

fn number(tokens: &Tokens) -> Option<f64> {
    tokens.concat().parse().ok()
}

fn joined(operands: &[Tokens]) -> Tokens {
    let tokens = operands
        .iter()
        .flat_map(|it| it.iter().map(String::as_str).chain([","]));
    Tokens::of(&tokens.collect_vec())
}

fn is_nothing(value: &Tokens) -> bool {
    matches!(&*value.concat(), "None" | "null" | "nil" | "undefined")
}

/// Whether `subject` is computed from `value`.
fn uses(subject: &Tokens, value: &Tokens) -> bool {
    !value.is_constant() && subject.windows(value.len()).contains(&&value[..])
}

impl Context<'_> {
    /// Whether `new` is `old` in other words, or with a tighter bound.
    pub fn restates(&self, old: &Demand, new: &Demand) -> bool {
        if new.is_vacuous() {
            return false;
        }
        let same_name = |old: &str, new: &str| {
            old == new || self.versions.drops(old.trim_start_matches("not "))
        };
        match (
            &old.relation,
            &new.relation,
            &old.operands[..],
            &new.operands[..],
        ) {
            (Equal, Equal, [a, b], [c, d])
            | (Unequal, Unequal, [a, b], [c, d])
            | (Similar, Similar | Equal, [a, b], [c, d])
            | (Near, Equal, [a, b, _], [c, d]) => self.same_pair([a, b], [c, d]),
            (Near, Near, [a, b, before], [c, d, after]) => {
                let is_tighter = number(before)
                    .zip(number(after))
                    .is_some_and(|(before, after)| after <= before.max(LEAST_TOLERANCE) * ROUNDING);
                (is_tighter || before == after) && self.same_pair([a, b], [c, d])
            }
            (Less, Less, [a, b], [c, d]) | (AtMost, AtMost | Less, [a, b], [c, d]) => {
                let at_least = |high: &Tokens, low: &Tokens| {
                    number(high)
                        .zip(number(low))
                        .map_or_else(|| self.same_value(low, high), |(high, low)| high >= low)
                };
                self.same_subject(a, c) && number(a).is_none() && at_least(b, d)
                    || self.same_subject(b, d) && number(b).is_none() && at_least(c, a)
            }
            (Holds, Holds, [a], [c]) | (HoldsNot, HoldsNot, [a], [c]) => self.same_subject(a, c),
            (AnyOf, AnyOf, before, after) => after.iter().all(|new| {
                before
                    .iter()
                    .any(|old| self.same_subject(old, new) && self.same_value(old, new))
            }),
            (Contains, Contains, [a, b], [c, d]) => {
                self.same_subject(a, c) && (self.same_value(b, d) || is_longer_text(b, d))
            }
            (Raises, Raises, [a, before @ ..], [c, after @ ..]) => {
                let raises_itself = ["raise", "throw"].iter().any(|it| c.has(it) && !a.has(it));
                (a.is_empty() || self.same_action(a, c) && !raises_itself)
                    && self.same_error(before, after)
            }
            (Named(before), Named(after), [a, b @ ..], [c, d @ ..]) => {
                same_name(before, after)
                    && self.same_subject(a, c)
                    && self.same_value(&joined(b), &joined(d))
            }
            (Delegates(_), Delegates(_), before, after) | (Row, Row, before, after) => {
                self.same_case(&joined(before), &joined(after))
            }
            (Rounds, Rounds, [before], [after]) => number(after) >= number(before),
            _ => false,
        }
    }

    /// Whether `new` is another kind of demand that says more about the same thing.
    pub fn implies(&self, old: &Demand, new: &Demand) -> bool {
        if old.relation == Fails || !new.is_check() {
            return new.is_check();
        }
        let Some(subject) = new.subject() else {
            return false;
        };
        match (
            &old.relation,
            &old.operands[..],
            &new.relation,
            &new.operands[..],
        ) {
            // Whatever looks into a value fails if there is none.
            (Unequal, [value, nothing], _, _) if is_nothing(nothing) => {
                uses(subject, value)
                    && !matches!(new.relation, AnyOf | HoldsNot | Unequal)
                    && (subject != value || !new.operands.iter().any(is_nothing))
            }
            (Holds, [value], Contains | Named(_), _) => subject == value,
            (Raises, [action, error, ..], Delegates(_), given) => {
                self.hands_error_on(action, error, &joined(given))
            }
            (Equal | Contains, [error, message], Raises, [_, described @ ..]) => {
                self.expects_message(error, message, described)
            }
            (AnyOf, parts, _, _) => {
                let whole = joined(&new.operands);
                let is_demanded = |part: &Tokens| {
                    is_subsequence(&literals(part), &literals(&whole))
                        && part.names().all(|name| whole.has(name))
                };
                new.relation != AnyOf && parts.iter().any(is_demanded)
            }
            (Named(before), [value, ..], Named(after), _) => {
                before.starts_with("is_") && after == "matches" && subject == value
            }
            (_, _, Equal, [_, expected]) => is_settled_by(old, subject, expected),
            _ => false,
        }
    }

    /// Whether a helper that handles errors is given the input, and told which error to expect.
    fn hands_error_on(&self, action: &Tokens, error: &Tokens, given: &Tokens) -> bool {
        let handlers = ["except", "catch", "raises", "assertRaises"];
        handlers.iter().any(|word| self.moved.contains(word))
            && error.names().all(|name| given.has(name))
            && literals(action).first().is_some_and(|it| given.has(it))
    }

    /// Whether a handler's check of the message has moved into the assertion that expects the error.
    fn expects_message(&self, error: &Tokens, message: &Tokens, described: &[Tokens]) -> bool {
        let plain = |text: &str| {
            text.replace('\\', "")
                .trim_matches(['"', '/', '^', '$'])
                .to_owned()
        };
        let mut given = described.iter().flat_map(literals).map(|text| plain(&text));
        matches!(&message[..], [text] if text.starts_with('"') && given.contains(&plain(text)))
            && literals(error).is_empty()
            && error.callees().all(|name| !self.versions.defines(name))
    }

    /// Whether `template`, a check with variables, is `old` once `case` has filled them in.
    pub fn is_template(&self, old: &Demand, template: &Demand, case: &Demand) -> bool {
        let (whole, given) = (joined(&template.operands), joined(&case.operands));
        // A helper may spell a bound or a predicate in a way of its own, but equality is equality.
        let is_reworded = matches!(case.relation, Delegates(_))
            && matches!(old.relation, Less | AtMost | Near | Holds);
        let is_alike =
            is_reworded || old.relation == template.relation || template.relation == Equal;
        let calls = |name: &str| whole.has(name) || given.has(name) || !self.versions.defines(name);
        is_alike
            && template.is_check()
            && old
                .subject()
                .is_none_or(|subject| subject.callees().all(calls))
    }
}

/// The names and values of an expression, without punctuation and conversions.
fn core(tokens: &Tokens) -> Vec<&str> {
    let counts = |token: &&str| {
        let converts = CONVERSIONS.contains(token) || token.starts_with("unwrap_err");
        !converts && (Tokens::is_name(token) || Tokens::is_literal(token))
    };
    tokens.iter().map(String::as_str).filter(counts).collect()
}

/// Whether `subject == expected` answers what `old` asked about that subject or a part of it.
fn is_settled_by(old: &Demand, subject: &Tokens, expected: &Tokens) -> bool {
    let whole = core(subject);
    let is_subject = |value: &Tokens| core(value) == whole;
    // What the subject's value makes of `value`, if that is the subject or its size.
    let amount = |value: &Tokens| {
        let mut sized = core(value);
        sized.retain(|token| !matches!(*token, "len" | "length" | "size"));
        let size = || Some(expected.last_group()?.1.items().len() as f64);
        match number(value) {
            None if is_subject(value) => number(expected),
            None if sized == whole => size(),
            written => written,
        }
    };
    let is_false = is_nothing(expected)
        || matches!(
            &*expected.concat(),
            "False" | "false" | "0" | "\"\"" | "[]" | "{}"
        );
    let holds = |part: &Tokens| {
        let texts = literals(expected);
        literals(part).iter().all(|wanted| {
            texts
                .iter()
                .any(|text| text.contains(wanted.trim_matches('"')))
        })
    };
    match (&old.relation, &old.operands[..]) {
        (Holds, [value]) if subject != value => {
            uses(subject, value) && !LOSSY.iter().any(|it| subject.has(it) && !value.has(it))
        }
        (Holds | HoldsNot, [value]) => subject == value && is_false == (old.relation == HoldsNot),
        (Less | AtMost, [low, high]) => amount(low)
            .zip(amount(high))
            .is_some_and(|(low, high)| low < high || low == high && old.relation == AtMost),
        (Unequal, [value, other]) => is_subject(value) && other != expected,
        (Contains, [choices, item]) if is_subject(item) => {
            is_subsequence(&literals(expected), &literals(choices))
        }
        (Contains, [value, item]) => is_subject(value) && holds(item),
        (Named(_), [value, ..]) => is_subject(value),
        // `len(items) == 2` gives way to `items == [a, b]`, and `user.name == "a"` to `user == User("a")`.
        (Equal, [value, part]) if !is_subject(value) => match amount(value) {
            Some(size) => Some(size) == number(part),
            None => {
                value.starts_with(subject)
                    && !literals(part).is_empty()
                    && literals(part).iter().all(|literal| expected.has(literal))
            }
        },
        _ => false,
    }
}
