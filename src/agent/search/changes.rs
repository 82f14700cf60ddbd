//! The differences between a file and a sample's version of it, to be applied one by one.
//!
//! Spacing, and comments that the sample dropped, are no differences: the file keeps its own.

use std::ops::Range;

use itertools::Itertools;
use similar::{Algorithm, DiffTag};

use crate::agent::edit::{first_indent, indent_of, shifted};
use crate::agent::excerpt::{Excerpt, likeness};
use crate::pattern;

/// The most parts of one sample that are tried apart.
const MOST_PARTS: usize = 6;
/// A new line at least this much like an old one may be meant as its correction.
const ALIKE: f32 = 0.55;

pub struct Changes<'a> {
    old: Vec<&'a str>,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Hunk {
    /// The lines that go, counted from 0.
    pub from: Range<usize>,
    pub lines: Vec<String>,
}

impl Hunk {
    pub fn size(&self) -> usize {
        self.from.len().max(self.lines.len())
    }
}

impl<'a> Changes<'a> {
    pub fn between(old: &'a str, new: &str) -> Self {
        let (old, new) = (old.lines().collect_vec(), new.lines().collect_vec());
        let keys = |lines: &[&str]| lines.iter().map(|line| essence(line)).collect_vec();
        let mut hunks = Vec::new();
        for step in similar::capture_diff_slices(Algorithm::Myers, &keys(&old), &keys(&new)) {
            let (tag, mut from, to) = step.as_tag_tuple();
            let mut lines = new[to].iter().map(|line| tidy(line)).collect_vec();
            // Only a new definition brings blank lines and comments of its own.
            if !lines.iter().any(|line| is_definition(line)) {
                lines.retain(|line| is_code(line));
            }
            while !from.is_empty() && !is_code(old[from.start]) {
                from.start += 1;
            }
            while !from.is_empty() && !is_code(old[from.end - 1]) {
                from.end -= 1;
            }
            if tag == DiffTag::Equal || from.is_empty() && lines.is_empty() {
                continue;
            }
            if from.len() == lines.len() {
                let pairs = from.zip(lines);
                hunks.extend(pairs.map(|(at, line)| Hunk {
                    from: at..at + 1,
                    lines: vec![line],
                }));
            } else {
                hunks.push(Hunk { from, lines });
            }
        }
        Self { old, hunks }
    }

    /// The file with the hunks whose positions are `wanted`.
    pub fn applied(&self, wanted: impl Fn(usize) -> bool) -> String {
        let hunks = self.hunks.iter().enumerate();
        patched(
            &self.old,
            hunks.filter(|(at, _)| wanted(*at)).map(|(_, hunk)| hunk),
        )
    }

    /// The file with one small piece of the changes each, the smallest first. No piece only
    /// deletes: less code passes a test more easily, and is seldom the fix.
    pub fn parts(&self) -> Vec<String> {
        let mut pieces = Vec::new();
        for hunk in self.hunks.iter().filter(|hunk| !hunk.lines.is_empty()) {
            pieces.extend(corrections(&self.old, hunk.from.clone(), &hunk.lines));
            pieces.push(hunk.clone());
            if hunk.lines.len() > hunk.from.len() {
                let from = hunk.from.start..hunk.from.start;
                let lines = hunk.lines[..hunk.lines.len() - hunk.from.len()].to_vec();
                pieces.push(Hunk { from, lines });
            }
        }
        let pieces = pieces.iter().unique().sorted_by_key(|piece| piece.size());
        let pieces = pieces.take(MOST_PARTS);
        pieces.map(|piece| patched(&self.old, [piece])).collect()
    }
}

/// The ways to set a few loose lines into `target`: for `line`, before it, or as corrections.
pub fn with_fragment(file: &str, target: &Excerpt, line: Option<u32>, reply: &str) -> Vec<String> {
    let old = file.lines().collect_vec();
    let reply = reply.trim_matches('`');
    let code = reply.lines().filter(|line| is_code(line)).join("\n");
    let mut pieces = Vec::new();
    let at = line.map(|line| line as usize - 1);
    if let Some(at) = at.filter(|at| *at < old.len() && !code.is_empty()) {
        let placed = shifted(&code, first_indent(&code), indent_of(old[at]));
        let lines = placed.lines().map(tidy).collect_vec();
        let is_echo = lines
            .iter()
            .map(|line| essence(line))
            .eq([essence(old[at])]);
        let places = [at..at + 1, at..at].into_iter().filter(|_| !is_echo);
        pieces.extend(places.map(|from| Hunk {
            from,
            lines: lines.clone(),
        }));
    }
    let within = *target.lines.start() as usize - 1..old.len().min(*target.lines.end() as usize);
    pieces.extend(corrections(
        &old,
        within,
        &code.lines().map(tidy).collect_vec(),
    ));
    let pieces = pieces.iter().unique().take(MOST_PARTS);
    pieces.map(|piece| patched(&old, [piece])).collect()
}

/// Each new line in place of the old one that it is most like.
fn corrections(old: &[&str], within: Range<usize>, new: &[String]) -> Vec<Hunk> {
    let correction = |line: &String| {
        let scored = within.clone().map(|at| (at, likeness(old[at], line)));
        let (at, alike) = scored.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let line = format!("{}{}", indent_of(old[at]), line.trim_start());
        (alike >= ALIKE && essence(&line) != essence(old[at])).then(|| Hunk {
            from: at..at + 1,
            lines: vec![line],
        })
    };
    new.iter().filter_map(correction).collect()
}

fn patched<'h>(old: &[&str], hunks: impl IntoIterator<Item = &'h Hunk>) -> String {
    let (mut lines, mut next) = (Vec::new(), 0);
    for hunk in hunks {
        lines.extend(&old[next..hunk.from.start]);
        lines.extend(hunk.lines.iter().map(String::as_str));
        next = hunk.from.end;
    }
    lines.extend(&old[next..]);
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

fn is_code(line: &str) -> bool {
    !pattern!(r"^\s*(#( .*)?|//.*)?$").is_match(line)
}

fn is_definition(line: &str) -> bool {
    pattern!(r"\b(def|fn|func|function|class) \w|^\s*(\w+ )*\w+\(.*\) *\{$").is_match(line)
        && !pattern!(r"^\s*(if|for|while|switch)\b").is_match(line)
}

/// A line without its comment, its spacing and its choice of quotes. Indentation counts.
fn essence(line: &str) -> String {
    let code = outside_strings(
        line.trim(),
        |gap| if gap.trim().is_empty() { "" } else { ";" },
    );
    let code = code.trim_end_matches(';').replace('\'', "\"");
    let indent = if code.is_empty() { "" } else { indent_of(line) };
    format!("{}{code}", indent.replace('\t', "    "))
}

/// Small models scatter double spaces through their code.
fn tidy(line: &str) -> String {
    let code = outside_strings(
        line.trim(),
        |gap| if gap.trim().is_empty() { " " } else { gap },
    );
    let indent = if code.is_empty() { "" } else { indent_of(line) };
    format!("{indent}{code}")
}

/// Replaces each run of spaces, and the closing comment, that is in no string.
fn outside_strings(code: &str, with: impl Fn(&str) -> &str) -> String {
    let pieces = pattern!(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|( +# .*| +)"#);
    let replace = |found: &regex::Captures| match found.get(1) {
        Some(gap) => with(gap.as_str()).to_owned(),
        None => found[0].to_owned(),
    };
    pieces.replace_all(code, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "def f(a):\n    # Why.\n    b = g('x  y')  # Note.\n\n    return a + b\n";

    #[test]
    fn spacing_quotes_and_dropped_comments_change_nothing() {
        let sample = "def  f(a):\n    b  = g(\"x  y\")\n    # Subtract.\n    return  a - b\n";
        let changes = Changes::between(FILE, sample);
        assert_eq!(changes.applied(|_| true), FILE.replace('+', "-"));
    }

    #[test]
    fn a_right_line_is_found_among_wrong_ones() {
        let sample = "def f(a):\n    import os\n    print(a)\n    if a:\n        return a * b\n";
        let parts = Changes::between(FILE, sample).parts();
        assert!(parts.contains(&FILE.replace('+', "*")), "{parts:#?}");
    }
}
