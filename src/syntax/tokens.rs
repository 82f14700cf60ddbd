//! Code as a list of tokens, in a form that formatters cannot change.
//!
//! Comments, line breaks, semicolons and trailing commas are dropped. Strings and numbers are
//! spelled one way, whatever quotes or digit separators the source used.

use std::fmt;
use std::ops::Deref;

use itertools::Itertools;

use super::{Language, Node};
use crate::pattern;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tokens(pub(super) Vec<String>);

impl Node<'_> {
    pub fn tokens(self) -> Tokens {
        let mut tokens: Vec<String> = Vec::new();
        let mut index = self.index;
        while index < self.end() {
            let node = self.source().node(index);
            let is_string = node.is_string();
            if !is_string
                && !node.is_comment()
                && node.kind() != "string_content"
                && node.end() > index + 1
            {
                index += 1;
                continue;
            }
            // The expressions within an interpolated string follow it, each in parentheses.
            let is_open = is_string && node.children().any(is_interpolation);
            index = if is_open { index + 1 } else { node.end() };
            match node.parent().filter(|_| node != self) {
                Some(string) if string.is_string() => continue,
                Some(hole) if is_interpolation(hole) && matches!(node.kind(), "{" | "${" | "}") => {
                    tokens.push(if node.kind() == "}" { ")" } else { "(" }.to_owned());
                    continue;
                }
                _ => {}
            }
            let text = node.text();
            if is_string {
                let content = string_content(&text);
                // JavaScript's formatters add and drop the quotes around keys.
                if node.role() == "key" && self.language().is_script() {
                    tokens.push(content);
                    continue;
                }
                // Python joins neighbouring strings, and formatters split and join them freely.
                match tokens
                    .last_mut()
                    .filter(|last| last.starts_with('"') && self.language() == Language::Python)
                {
                    Some(last) => last.insert_str(last.len() - 1, &content),
                    None => tokens.push(format!("\"{content}\"")),
                }
            } else if text.starts_with(|c: char| c.is_ascii_digit()) {
                let digits = text.replace('_', "").to_lowercase();
                let digits = pattern!(r"^([\d.]+)(?:[iuf]\d+|[iu]size|[lfd])$")
                    .replace(&digits, "$1")
                    .into_owned();
                let is_float = digits.contains(['.', 'e']);
                tokens.push(
                    digits
                        .parse::<f64>()
                        .ok()
                        .filter(|_| is_float)
                        .map_or(digits, |n| n.to_string()),
                );
            } else if !node.is_comment() && !matches!(text.trim(), "" | ";" | "\\") {
                if closes(&text) && tokens.last().is_some_and(|last| last == ",") {
                    tokens.pop();
                }
                tokens.push(text.into_owned());
            }
        }
        Tokens(tokens)
    }

    pub fn is_string(self) -> bool {
        let is_literal = matches!(
            self.kind(),
            "string"
                | "template_string"
                | "regex"
                | "string_literal"
                | "raw_string_literal"
                | "char_literal"
                | "interpreted_string_literal"
                | "rune_literal"
                | "character_literal"
        );
        // TypeScript's type `string` has the kind of a string literal.
        is_literal && self.text() != "string"
    }

    /// What a string literal holds.
    pub fn string(self) -> Option<String> {
        self.is_string().then(|| string_content(&self.text()))
    }
}

fn is_interpolation(node: Node) -> bool {
    matches!(node.kind(), "interpolation" | "template_substitution")
}

fn string_content(literal: &str) -> String {
    let quoted = literal.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let is_raw = literal[..literal.len() - quoted.len()].contains(['r', 'R']);
    let quoted = quoted.trim_matches('#');
    let content = ["\"\"\"", "'''", "\"", "'", "`"]
        .iter()
        .find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(quoted)
        .replace("\r\n", "\n");
    if is_raw {
        content
    } else {
        content
            .replace("\\\"", "\"")
            .replace("\\'", "'")
            .replace("\\t", "\t")
            .replace("\\\\", "\\")
    }
}

fn opens(token: &str) -> bool {
    matches!(token, "(" | "[" | "{")
}

fn closes(token: &str) -> bool {
    matches!(token, ")" | "]" | "}")
}

impl Tokens {
    pub fn of(tokens: &[impl AsRef<str>]) -> Self {
        Self(
            tokens
                .iter()
                .map(|token| token.as_ref().to_owned())
                .collect(),
        )
    }

    pub fn is_literal(token: &str) -> bool {
        token.starts_with(|c: char| c == '"' || c.is_ascii_digit())
            || matches!(
                token,
                "True" | "False" | "None" | "true" | "false" | "null" | "nil" | "undefined"
            )
    }

    pub fn is_name(token: &str) -> bool {
        token.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$')
            && !Self::is_literal(token)
    }

    pub fn has(&self, token: &str) -> bool {
        self.iter().any(|own| own == token)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter()
            .map(String::as_str)
            .filter(|token| Self::is_name(token))
    }

    /// The names that are followed by an argument list.
    pub fn callees(&self) -> impl Iterator<Item = &str> {
        let is_callee = |name: &str| {
            Self::is_name(name) && !matches!(name, "in" | "not" | "and" | "or" | "is" | "if")
        };
        self.iter()
            .tuple_windows()
            .filter(move |(name, next)| *next == "(" && is_callee(name))
            .map(|(name, _)| name.as_str())
    }

    /// The tokens outside all brackets, with their positions. The outermost brackets are among them.
    pub fn outermost(&self) -> impl Iterator<Item = (usize, &str)> {
        let mut depth = 0_usize;
        self.iter()
            .map(String::as_str)
            .enumerate()
            .filter(move |(_, token)| {
                depth = depth.saturating_sub(usize::from(closes(token)));
                let is_outside = depth == 0;
                depth += usize::from(opens(token));
                is_outside
            })
    }

    /// The pieces between those of the `separators` that stand outside all brackets.
    pub fn split(&self, separators: &[&str]) -> Vec<Self> {
        let cuts = self
            .outermost()
            .filter(|(_, token)| separators.contains(token))
            .map(|(at, _)| at);
        let mut start = 0;
        let pieces = cuts
            .chain([self.len()])
            .map(|end| Self::of(&self[std::mem::replace(&mut start, end + 1)..end]));
        pieces.filter(|piece| !piece.is_empty()).collect()
    }

    /// What stands before the last pair of brackets and what they hold, if the tokens end in one.
    pub fn last_group(&self) -> Option<(Self, Self)> {
        let (open, _) = self.outermost().filter(|(_, token)| opens(token)).last()?;
        let (close, _) = self.outermost().find(|(at, _)| *at > open)?;
        (close == self.len() - 1)
            .then(|| (Self::of(&self[..open]), Self::of(&self[open + 1..close])))
    }

    /// The same value with the entries of its sets, maps and keyed structs in one order.
    pub fn unordered(&self) -> Self {
        let mut outer: Vec<Vec<String>> = Vec::new();
        let mut current: Vec<String> = Vec::new();
        for token in self.iter() {
            if token == "{" {
                outer.push(std::mem::take(&mut current));
            } else if token == "}"
                && let Some(before) = outer.pop()
            {
                let mut entries = Self(std::mem::replace(&mut current, before)).split(&[","]);
                // After a type, braces without keys hold an array.
                let is_typed = current
                    .last()
                    .is_some_and(|last| Self::is_name(last) || last == "]");
                if !is_typed || entries.iter().all(|entry| entry.has(":")) {
                    entries.sort();
                }
                current.push("{".to_owned());
                current.extend(
                    entries
                        .into_iter()
                        .flat_map(|entry| entry.0.into_iter().chain([",".to_owned()])),
                );
                current.push("}".to_owned());
            } else {
                current.push(token.clone());
            }
        }
        Self(outer.into_iter().flatten().chain(current).collect())
    }

    /// The same expression without parentheses around the whole of it.
    pub fn bare(mut self) -> Self {
        while self.first().is_some_and(|first| first == "(")
            && let Some((before, inner)) = self.last_group()
            && before.is_empty()
            && inner.split(&[","]).len() == 1
        {
            self = inner;
        }
        self
    }
}

impl Deref for Tokens {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

/// Spaces the tokens roughly as people do.
impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = "(";
        for token in self.iter() {
            let follows_value = Self::is_name(previous)
                && !matches!(previous, "in" | "not" | "and" | "or")
                || closes(previous);
            let is_tight = opens(previous)
                || closes(token)
                || matches!(previous, "." | "::" | "!" | "&" | "#" | "@")
                || matches!(token.as_str(), "." | "::" | "," | ":" | "?")
                || follows_value && matches!(token.as_str(), "(" | "[" | "!");
            write!(f, "{}{token}", if is_tight { "" } else { " " })?;
            previous = token;
        }
        Ok(())
    }
}
