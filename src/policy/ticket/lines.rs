//! Reads one line of a ticket: its bullet, and whether it is a heading or a label.
//!
//! This works on lines and not on a Markdown tree: people write `__init__.py` and `src/**`
//! without backticks, and labels and bullets that Markdown does not know.

use itertools::Itertools;

use crate::pattern;

/// The depth of Markdown's deepest heading, and that given to a bold line.
pub const DEEPEST: usize = 6;
pub const BOLD: usize = DEEPEST + 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Context,
    Criteria,
    Constraints,
    Scope,
    /// "Scope" alone may head prose, so it counts only where no list is named outright.
    BareScope,
    ChangeableTests,
    Verification,
    Other,
}

impl Topic {
    pub fn named(label: &str) -> Option<Self> {
        let label = pattern!(r"\(.*\)|^:\w+:|^h[1-6]\. ")
            .replace_all(label, "")
            .to_lowercase();
        let words = label
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
            .join(" ");
        let topics = [
            (
                pattern!("^(context|description|background|problem|summary)$"),
                Self::Context,
            ),
            (
                pattern!(
                    "^((additional )?acceptance( criteria| criterion)?|(success )?criteria|definition of done|done when)$"
                ),
                Self::Criteria,
            ),
            (
                pattern!(
                    r"^(technical |other |additional |\w+ and |scope )?constraints?( and \w+| scope)?$"
                ),
                Self::Constraints,
            ),
            (
                pattern!("^((files?|paths) in scope|in scope files|allowed files)$"),
                Self::Scope,
            ),
            (
                pattern!("^(scope|in scope|files to (change|edit|modify))$"),
                Self::BareScope,
            ),
            (
                pattern!(
                    "^(existing )?tests? ((that|which) (may|can)|allowed to) (change|be changed)$"
                ),
                Self::ChangeableTests,
            ),
            (
                pattern!("^(verification|how to verify)$"),
                Self::Verification,
            ),
            (
                pattern!("^(notes?|(files )?(out of|not in) scope)$"),
                Self::Other,
            ),
        ];
        let mut topics = topics.into_iter();
        topics.find_map(|(names, topic)| names.is_match(&words).then_some(topic))
    }

    /// These are often one line among the constraints, which go on after it.
    pub fn nests(self) -> bool {
        matches!(self, Self::Scope | Self::BareScope | Self::ChangeableTests)
    }

    pub fn is_list(self) -> bool {
        matches!(self, Self::Criteria | Self::Constraints)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub raw: &'a str,
    pub indent: usize,
    /// It opens an item of a list, or is a row of a table.
    pub bullet: bool,
    pub fenced: bool,
    /// Without indent, bullet and checkbox.
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(raw: &'a str, fenced: bool) -> Self {
        let body = raw.trim();
        let lead = &raw[..raw.len() - raw.trim_start().len()];
        let item = pattern!(
            r#"(?x)
            ^(?:>\s*)*(?:(?:[-*+–—]|\(?[0-9]{1,3}[.)]|\(?[a-z]\))(?:\s+|$)|[•·▪◦☐☑✓✔✅]\s*|-\[[\ xX]?\]\s*|\[[\ xX]?\]\s+)
              (?:\[[\ xX]?\](?:\s+|$))?(.*)
            | ^(?:-|[0-9]{1,3}[.)])((?:[A-Z"`]|[a-z]\w\w).*)  # no space; `-v` and `-1` are text
            | ^\|\s*(?:[A-Z]*-?[0-9]+\.?\s*\|\s*)?(.*?)\s*\|$"#
        );
        let item = item.captures(body).filter(|_| !fenced);
        let item = item.as_ref().and_then(pattern::first_group);
        Self {
            raw,
            indent: lead.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum(),
            bullet: item.is_some(),
            fenced,
            text: item.unwrap_or(body),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// One space more is a slip of the hand, and no indent.
    pub fn is_deeper_than(&self, indent: usize) -> bool {
        self.indent > indent + 1
    }

    /// The topic and the rest of a line such as `**Files in scope:** a.py`.
    pub fn label(&self) -> Option<(Topic, &'a str)> {
        if self.fenced {
            return None;
        }
        let without_colon = pattern!(
            r"(?i)^[*_]*files in scope[*_]*\s+(?:(?:[-–—=]+|are|is)\s+)?([^\s(]*(?:\.\w|/|`).*)"
        );
        if let Some(found) = without_colon.captures(self.text) {
            return Some((Topic::Scope, found.get(1)?.as_str()));
        }
        let (label, rest) = self.text.split_once([':', '：']).unwrap_or((self.text, ""));
        let closes_emphasis = ["**", "__", "*", "_"]
            .into_iter()
            .find(|mark| label.starts_with(mark))
            .filter(|mark| !label.ends_with(mark));
        let rest = closes_emphasis
            .and_then(|mark| rest.strip_prefix(mark).or(rest.strip_suffix(mark)))
            .unwrap_or(rest);
        // A wrapped sentence can leave a word such as "context." on a line of its own.
        let is_sentence_end = label == self.text && label.ends_with(['.', ',']);
        Some((
            Topic::named(label).filter(|_| !is_sentence_end)?,
            rest.trim(),
        ))
    }

    /// One of the constraints that the proof checks, which binds wherever it stands.
    pub fn is_rule(&self) -> bool {
        let rule = pattern!(
            r"^[*_]*(No new (\w+ )?(dependencies|deps)|(Do not|Don['’]t) (add (any |new )*dependencies|change .*signatures?))\b"
        );
        !self.fenced && rule.is_match(self.text)
    }
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let mut fence: Option<&str> = None;
    let mut lines: Vec<Line> = Vec::new();
    for raw in text.lines() {
        let mark = pattern!(r"^(`{3,})[^`]*$|^(~{3,})").captures(raw.trim());
        let mark = mark.as_ref().and_then(pattern::first_group);
        match (fence, mark) {
            (None, Some(_)) => fence = mark,
            (Some(open), Some(close)) if close.starts_with(open) => fence = None,
            // The head of a table is no item of it.
            (None, _) if pattern!(r"^\s*\|[\s:|]*-[\s:|-]*$").is_match(raw) => {
                if let Some(head) = lines.last_mut() {
                    head.text = "";
                }
                lines.push(Line {
                    text: "",
                    ..Line::new(raw, false)
                });
            }
            _ => lines.push(Line::new(raw, fence.is_some())),
        }
    }
    lines
}

/// The depth and the words of a heading, or of a line that is bold throughout.
pub fn heading<'a>(line: &Line<'a>) -> Option<(usize, &'a str)> {
    if line.fenced || line.bullet {
        return None;
    }
    if let Some(found) = pattern!(r"^(#{1,6})(?:\s+|([[:alpha:]]))").captures(line.text) {
        let depth = found[1].len();
        return Some((depth, line.text[depth..].trim_end_matches('#').trim()));
    }
    let bold = pattern!(r"^(?:<details>\s*)?<summary>(?:<\w+>)?([^<]+)<|^\*\*([^*/.]+)\*\*:?$");
    Some((BOLD, pattern::first_group(&bold.captures(line.text)?)?))
}
