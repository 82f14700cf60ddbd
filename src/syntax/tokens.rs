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
        let mut tokens = Tokens::default();
        for node in self.atoms() {
            match node.parent().filter(|_| node != self) {
                Some(string) if string.is_string() => {}
                // The expressions within an interpolated string follow it, each in parentheses.
                Some(hole)
                    if hole.is_interpolation() && matches!(node.kind(), "{" | "${" | "}") =>
                {
                    tokens
                        .0
                        .push(if node.kind() == "}" { ")" } else { "(" }.to_owned());
                }
                _ if node.is_string() => tokens.push_string(node),
                _ if node.is_comment() => {}
                _ => tokens.push_word(&node.text()),
            }
        }
        tokens
    }

    /// The leaves below this node, where a string or a comment is one leaf.
    fn atoms(self) -> impl Iterator<Item = Self> {
        let mut next = self.index;
        (self.index..self.end()).filter_map(move |index| {
            let node = (index >= next).then(|| self.source().node(index))?;
            let is_string = node.is_string();
            let is_atom = is_string
                || node.is_comment()
                || node.kind() == "string_content"
                || node.end() == index + 1;
            if is_atom && !(is_string && node.children().any(Node::is_interpolation)) {
                next = node.end();
            }
            is_atom.then_some(node)
        })
    }

    pub(super) fn is_interpolation(self) -> bool {
        matches!(self.kind(), "interpolation" | "template_substitution")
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

/// Spells a number without separators or a type.
fn number(literal: &str) -> String {
    let digits = literal.replace('_', "").to_lowercase();
    let digits = pattern!(r"^([\d.]+)(?:[iuf]\d+|[iu]size|[lfd])$").replace(&digits, "$1");
    match digits.parse::<f64>() {
        Ok(float) if digits.contains(['.', 'e']) => float.to_string(),
        _ => digits.into_owned(),
    }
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
    pub(crate) fn of(tokens: &[impl AsRef<str>]) -> Self {
        Self(tokens.iter().map(|it| it.as_ref().to_owned()).collect())
    }

    pub(super) fn joined(parts: impl Iterator<Item = Self>, separator: &str) -> Self {
        Self(
            parts
                .map(|it| it.0)
                .collect_vec()
                .join(&separator.to_owned()),
        )
    }

    fn push_string(&mut self, string: Node) {
        let (content, language) = (string_content(&string.text()), string.language());
        match self.0.last_mut() {
            // JavaScript's formatters add and drop the quotes around keys.
            _ if string.role() == "key" && language.is_script() => self.0.push(content),
            // Python joins neighbouring strings, and formatters split and join them freely.
            Some(last)
                if last.starts_with('"') && last.ends_with('"') && language == Language::Python =>
            {
                last.insert_str(last.len() - 1, &content);
            }
            _ => self.0.push(format!("\"{content}\"")),
        }
    }

    fn push_word(&mut self, word: &str) {
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            self.0.push(number(word));
        } else if !matches!(word.trim(), "" | ";" | "\\") {
            self.0.pop_if(|last| last == "," && closes(word));
            self.0.push(word.to_owned());
        }
    }

    /// The token at a position, or nothing if there is none.
    pub(crate) fn at(&self, position: usize) -> &str {
        self.get(position).map_or("", String::as_str)
    }

    /// The last token, or nothing if there is none.
    pub(crate) fn end(&self) -> &str {
        self.last().map_or("", String::as_str)
    }

    pub(crate) fn count(&self, token: &str) -> usize {
        self.iter().filter(|own| *own == token).count()
    }

    pub(crate) fn has_any(&self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.has(token))
    }

    /// Whether it is made of written values alone.
    pub(crate) fn is_constant(&self) -> bool {
        self.names().next().is_none()
    }

    /// The pieces between the commas that stand outside all brackets.
    pub(crate) fn items(&self) -> Vec<Self> {
        self.split(&[","])
    }

    pub(crate) fn is_literal(token: &str) -> bool {
        token.starts_with(|c: char| c == '"' || c.is_ascii_digit())
            || matches!(
                token,
                "True" | "False" | "None" | "true" | "false" | "null" | "nil" | "undefined"
            )
    }

    pub(crate) fn is_name(token: &str) -> bool {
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
    pub(crate) fn callees(&self) -> impl Iterator<Item = &str> {
        let is_callee = |name: &str| {
            Self::is_name(name) && !matches!(name, "in" | "not" | "and" | "or" | "is" | "if")
        };
        self.iter()
            .tuple_windows()
            .filter(move |(name, next)| *next == "(" && is_callee(name))
            .map(|(name, _)| name.as_str())
    }

    /// The tokens outside all brackets, with their positions. The outermost brackets are among them.
    pub(crate) fn outermost(&self) -> impl Iterator<Item = (usize, &str)> {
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
    pub(crate) fn split(&self, separators: &[&str]) -> Vec<Self> {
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
    pub(crate) fn last_group(&self) -> Option<(Self, Self)> {
        let (open, _) = self.outermost().filter(|(_, token)| opens(token)).last()?;
        let (close, _) = self.outermost().find(|(at, _)| *at > open)?;
        (close == self.len() - 1)
            .then(|| (Self::of(&self[..open]), Self::of(&self[open + 1..close])))
    }

    /// The same value with the entries of its sets, maps and keyed structs in one order.
    pub(crate) fn unordered(&self) -> Self {
        let mut outer: Vec<Vec<String>> = Vec::new();
        let mut current: Vec<String> = Vec::new();
        for token in self.iter() {
            if token == "{" {
                outer.push(std::mem::take(&mut current));
            } else if token == "}"
                && let Some(before) = outer.pop()
            {
                let mut entries = Self(std::mem::replace(&mut current, before)).items();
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
    pub(crate) fn bare(mut self) -> Self {
        while self.first().is_some_and(|first| first == "(")
            && let Some((before, inner)) = self.last_group()
            && before.is_empty()
            && inner.items().len() == 1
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
