//! The values that are written out in an expression.

use crate::pattern;
use crate::syntax::{Demand, Tokens};

/// The written values, with a minus sign kept on its number. The message of Rust's `expect` is none.
pub(super) fn literals(tokens: &Tokens) -> Vec<String> {
    let before = |at: usize, distance: usize| tokens.at(at.wrapping_sub(distance));
    // `"%s" % a`, `"{}".format(a)` and `f"{a}"` are one string.
    let is_format =
        |at: usize| matches!(tokens.at(at + 1), "%" | "(") || tokens.at(at + 2) == "format";
    let hole = pattern!(r"\$?\{[^{}]*\}|%[sdr]");
    let value = |(at, token): (usize, &String)| match (before(at, 3), before(at, 2), before(at, 1))
    {
        _ if !Tokens::is_literal(token) => None,
        (".", "expect", _) => None,
        (_, _, "-") => Some(format!("-{token}")),
        _ if is_format(at) => Some(hole.replace_all(token, "{}").into_owned()),
        _ => Some(token.clone()),
    };
    tokens.iter().enumerate().filter_map(value).collect()
}

/// The written values of a demand without their quotes, which a table in CSV does not have.
pub(super) fn values(demand: &Demand) -> Vec<String> {
    let all = demand.operands.iter().flat_map(literals);
    all.map(|literal| literal.trim_matches('"').to_owned())
        .collect()
}

pub(super) fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|item| item == wanted))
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
