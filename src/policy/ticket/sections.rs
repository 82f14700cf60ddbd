//! Splits a ticket into labelled sections and their lists.
//!
//! This works on lines and not on a Markdown tree: people write `__init__.py` and `src/**`
//! without backticks, and labels and bullets that Markdown does not know.

use itertools::Itertools;

use crate::pattern;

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
    fn named(label: &str) -> Option<Self> {
        let label = pattern!(r"\(.*\)").replace(label, "").to_lowercase();
        let words = label
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty());
        Some(match words.format(" ").to_string().as_str() {
            "context" | "description" | "background" | "problem" | "summary" => Self::Context,
            "acceptance criteria"
            | "acceptance criterion"
            | "acceptance"
            | "criteria"
            | "definition of done"
            | "done when" => Self::Criteria,
            "constraints" | "constraint" => Self::Constraints,
            "files in scope" | "file in scope" | "file s in scope" | "in scope files"
            | "paths in scope" | "allowed files" => Self::Scope,
            "scope" | "in scope" => Self::BareScope,
            "tests that may change" | "test that may change" => Self::ChangeableTests,
            "verification" | "how to verify" => Self::Verification,
            "note" | "notes" | "out of scope" | "files out of scope" => Self::Other,
            _ => return None,
        })
    }

    /// These are often one line among the constraints, which go on after it.
    fn nests(self) -> bool {
        matches!(self, Self::Scope | Self::BareScope | Self::ChangeableTests)
    }
}

#[derive(Debug)]
struct Line<'a> {
    raw: &'a str,
    indent: usize,
    bullet: bool,
    fenced: bool,
    /// Without indent, bullet and checkbox.
    text: &'a str,
}

impl<'a> Line<'a> {
    fn new(raw: &'a str, fenced: bool) -> Self {
        let body = raw.trim_start();
        let lead = &raw[..raw.len() - body.len()];
        let marker = pattern!(
            r"^(?:(?:[-*+–—]|\(?[0-9]{1,3}[.)]|\(?[a-z]\))(?:\s+|$)|[•·▪◦☐☑✓]\s*|-\[[ xX]?\]\s*|\[[ xX]?\]\s+)(?:\[[ xX]?\](?:\s+|$))?"
        );
        let marker = marker.find(body).filter(|_| !fenced);
        Self {
            raw,
            indent: lead.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum(),
            bullet: marker.is_some(),
            fenced,
            text: body[marker.map_or(0, |found| found.end())..].trim_end(),
        }
    }

    fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// The topic and the rest of a line such as `**Files in scope:** a.py`.
    fn label(&self) -> Option<(Topic, &'a str)> {
        let (label, rest) = self.text.split_once([':', '：']).unwrap_or((self.text, ""));
        let closes_emphasis = ["**", "__", "*", "_"]
            .into_iter()
            .find(|mark| label.starts_with(mark) && !label.ends_with(mark));
        let rest = closes_emphasis
            .and_then(|mark| rest.strip_prefix(mark))
            .unwrap_or(rest);
        let topic = Topic::named(label).filter(|_| !self.fenced)?;
        // A wrapped sentence can leave a word such as "context." on a line of its own.
        let is_sentence_end = label == self.text && label.ends_with(['.', ',']);
        let is_list_entry = self.bullet && !topic.nests();
        (!is_sentence_end && !is_list_entry).then_some((topic, rest.trim()))
    }
}

#[derive(Debug)]
pub struct Section<'a> {
    topic: Topic,
    lines: Vec<Line<'a>>,
}

impl Section<'_> {
    /// The list's items, with wrapped lines joined and sub-items folded into their parent.
    fn items(&self) -> Vec<String> {
        self.list(true)
    }

    /// As [`Self::items`], but a sub-item stands alone.
    pub fn entries(&self) -> impl Iterator<Item = String> {
        self.list(false).into_iter()
    }

    fn list(&self, fold: bool) -> Vec<String> {
        let top = self
            .lines
            .iter()
            .find(|line| line.bullet)
            .map(|line| line.indent);
        let margin = top.or(self
            .lines
            .iter()
            .find(|line| !line.is_blank())
            .map(|line| line.indent));
        let mut items: Vec<String> = Vec::new();
        let mut after_blank = true;
        for line in &self.lines {
            if line.is_blank() {
                after_blank = true;
                continue;
            }
            let deeper = margin.is_some_and(|margin| line.indent > margin + 1);
            let unfinished = items
                .last()
                .is_some_and(|item| item.ends_with([',', ';', ':']));
            let continues = match top {
                _ if line.bullet || line.fenced => fold && (deeper || line.fenced),
                Some(_) => deeper || !after_blank,
                None => !after_blank && (unfinished || deeper && fold),
            };
            match items.last_mut() {
                Some(item) if continues => {
                    *item += if line.bullet && !unfinished {
                        "; "
                    } else {
                        " "
                    };
                    *item += line.text;
                }
                // Prose around a list is no item of it.
                _ if top.is_some() && !line.bullet && (fold || line.text.ends_with([':', '.'])) => {
                    continue;
                }
                _ => items.push(line.text.to_owned()),
            }
            after_blank = false;
        }
        items.retain(|item| {
            !pattern!(r"(?i)^\W*(_no response_|none|n/a|tbd|todo|…)?\W*$").is_match(item)
                || item.contains("**") && !fold
        });
        items
    }
}

#[derive(Debug)]
pub struct Outline<'a> {
    pub title: Option<String>,
    sections: Vec<Section<'a>>,
}

impl<'a> Outline<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut outline = Self {
            title: None,
            sections: Vec::new(),
        };
        outline.open(Topic::Context, "");
        let mut lines = lines(text).into_iter().peekable();
        let mut level = usize::MAX;
        while let Some(line) = lines.next() {
            let underline =
                |next: &Line| !next.fenced && pattern!(r"^(={3,}|-{3,})\s*$").is_match(next.raw);
            if !line.fenced && pattern!(r"^\s*([-*_=]\s*){3,}$").is_match(line.raw) {
                continue;
            }
            let plain = !line.bullet && !line.is_blank() && line.indent == 0;
            let underlined = lines.next_if(|next| plain && underline(next)).is_some();
            if let Some((depth, words)) = heading(&line, underlined) {
                match Line::new(words, false)
                    .label()
                    .or(Topic::named(words).map(|topic| (topic, "")))
                {
                    Some((topic, rest)) => {
                        level = depth;
                        outline.open(topic, rest);
                    }
                    None if outline.is_empty() => outline.title = Some(words.to_owned()),
                    None if depth > level && !outline.topic().nests() => {}
                    None => outline.open(Topic::Other, ""),
                }
            } else if let Some((topic, rest)) = line.label() {
                let outer = outline.topic();
                outline.open(topic, rest);
                if topic.nests() && (line.bullet || !rest.is_empty()) {
                    let mut wraps = true;
                    while let Some(next) = lines.next_if(|next| {
                        let inner = next.indent > line.indent + 1 || next.is_blank();
                        let sibling_path = rest.is_empty() && !next.text.contains(' ');
                        inner || sibling_path || wraps && !next.bullet && outline.is_unfinished()
                    }) {
                        wraps &= !next.is_blank();
                        outline.push(next);
                    }
                    outline.open(if outer.nests() { Topic::Other } else { outer }, "");
                } else {
                    level = usize::MAX;
                }
            } else if outline.is_empty() && !line.is_blank() && is_plain_title(line.text) {
                let title = pattern!(r"(?i)^title:\s*").replace(line.text, "");
                outline.title = Some(title.trim_matches(['"', '\'']).to_owned());
            } else {
                outline.push(line);
            }
        }
        outline
    }

    pub fn sections(&self, topic: Topic) -> impl Iterator<Item = &Section<'a>> {
        self.sections
            .iter()
            .filter(move |section| section.topic == topic)
    }

    pub fn items(&self, topic: Topic) -> impl Iterator<Item = String> {
        self.sections(topic).flat_map(Section::items)
    }

    pub fn prose(&self, topic: Topic) -> String {
        let lines = self.sections(topic).flat_map(|section| &section.lines);
        lines
            .map(|line| line.raw.trim_end())
            .join("\n")
            .trim()
            .to_owned()
    }

    fn open(&mut self, topic: Topic, first_line: &'a str) {
        self.sections.push(Section {
            topic,
            lines: vec![Line::new(first_line, false)],
        });
    }

    fn push(&mut self, line: Line<'a>) {
        if let Some(section) = self.sections.last_mut() {
            section.lines.push(line);
        }
    }

    fn topic(&self) -> Topic {
        self.sections
            .last()
            .map_or(Topic::Other, |section| section.topic)
    }

    fn is_unfinished(&self) -> bool {
        let last = self
            .sections
            .last()
            .and_then(|section| section.lines.last());
        last.is_some_and(|line| line.text.ends_with([',', ';']) || line.text.ends_with(" and"))
    }

    fn is_empty(&self) -> bool {
        self.title.is_none()
            && self.sections.len() == 1
            && self.sections[0].lines.iter().all(Line::is_blank)
    }
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut fence: Option<&str> = None;
    let mut lines = Vec::new();
    for raw in text.lines() {
        let mark = pattern!(r"^(`{3,})[^`]*$|^(~{3,})").captures(raw.trim());
        let mark = mark
            .and_then(|found| found.get(1).or(found.get(2)))
            .map(|found| found.as_str());
        match (fence, mark) {
            (None, Some(_)) => fence = mark,
            (Some(open), Some(close)) if close.starts_with(open) => fence = None,
            _ => lines.push(Line::new(raw, fence.is_some())),
        }
    }
    lines
}

/// The depth and the words of a heading, or of a line that is bold throughout.
fn heading<'a>(line: &Line<'a>, underlined: bool) -> Option<(usize, &'a str)> {
    if line.fenced || line.bullet {
        return None;
    }
    if let Some(found) = pattern!(r"^(#{1,6})(?:\s+|([[:alpha:]]))").captures(line.text) {
        let depth = found[1].len();
        return Some((depth, line.text[depth..].trim_end_matches('#').trim()));
    }
    if let Some(found) = pattern!(r"^\*\*([^*/.]+)\*\*:?$").captures(line.text) {
        return Some((7, found.get(1)?.as_str()));
    }
    underlined.then_some((2, line.text))
}

fn is_plain_title(text: &str) -> bool {
    text.len() <= 120 && !text.ends_with(['.', ','])
}
