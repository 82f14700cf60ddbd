//! Splits a ticket into labelled sections and their lists.

use std::iter::Peekable;

use itertools::Itertools;

use super::lines::{Line, Topic, heading, lines};
use super::paths::makes_exception;
use crate::pattern;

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

    /// A folder with paths indented below it, which may mean all of it or only those.
    pub fn folder_with_children(&self) -> Option<&str> {
        let lines = self.lines.iter().filter(|line| !line.is_blank());
        let mut pairs = lines.tuple_windows();
        let (folder, _) = pairs.find(|(line, next)| {
            line.bullet
                && next.bullet
                && next.indent > line.indent + 1
                && pattern!(r"/`?:?$").is_match(line.text)
        })?;
        Some(folder.text)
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
                .is_some_and(|item| item.ends_with(':') || is_unfinished(item));
            let continues = match top {
                _ if line.bullet || line.fenced => fold && (deeper || line.fenced),
                Some(_) => deeper || !after_blank,
                None => {
                    let wraps = || items.last().is_some_and(|item| carries_on(item, line.text));
                    !after_blank && (unfinished || fold && (deeper || wraps()))
                }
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
                // It must not be lost, or what it rules out would be read as allowed.
                _ if !fold && makes_exception(line.text) => items.push(line.text.to_owned()),
                // Prose around a list is no item of it.
                _ if top.is_some() && !line.bullet && (fold || line.text.ends_with([':', '.'])) => {
                    continue;
                }
                _ => items.push(line.text.to_owned()),
            }
            after_blank = false;
        }
        items.retain(|item| {
            !pattern!(r"(?i)^\W*(_no response_|none|n/a|tbd|todo|…)?\W*$|^~~[^~]*~~$")
                .is_match(item)
                || item.contains("**") && !fold
        });
        items
    }
}

#[derive(Debug, Default)]
pub struct Outline<'a> {
    pub title: Option<String>,
    sections: Vec<Section<'a>>,
    /// The indent of the open section's outermost items.
    item: Option<usize>,
    /// The indent of the labels, in a ticket that is one nested list.
    bullet_labels: Option<usize>,
    /// A list that a remark has interrupted, and that the next bullet takes up again.
    paused: Option<Topic>,
}

impl<'a> Outline<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut outline = Self::default();
        outline.open(Topic::Context, "");
        let mut lines = lines(text);
        let declared_title = take_front_matter(&mut lines);
        let mut lines = lines.into_iter().peekable();
        let mut level = usize::MAX;
        while let Some(line) = lines.next() {
            let underline =
                |next: &Line| !next.fenced && pattern!(r"^(={3,}|-{3,})\s*$").is_match(next.raw);
            let is_layout = pattern!(r"^\s*(([-*_=]\s*){3,}|</?details>\s*)$");
            if !line.fenced && is_layout.is_match(line.raw) {
                continue;
            }
            let plain = !line.bullet && !line.is_blank() && line.indent == 0;
            let underlined = lines.next_if(|next| plain && underline(next)).is_some();
            if outline.is_stray_rule(&line) {
                let (topic, lines) = (Topic::Constraints, vec![line]);
                let before_open = outline.sections.len() - 1;
                outline
                    .sections
                    .insert(before_open, Section { topic, lines });
                continue;
            }
            if let Some(topic) = outline.paused.filter(|_| line.bullet) {
                outline.open(topic, "");
            }
            if let Some((depth, words)) = heading(&line, underlined) {
                match Line::new(words, false)
                    .label()
                    .or(Topic::named(words).map(|topic| (topic, "")))
                {
                    Some((topic, rest)) => {
                        level = depth;
                        outline.open(topic, rest);
                    }
                    None if outline.is_empty() => outline.title = Some(words.replace("**", "")),
                    None if depth > level && !outline.topic().nests() => {}
                    // A list that opens with a bold line is in groups.
                    None if depth == 7 && outline.topic().is_list() && outline.is_bare() => {
                        level = 6
                    }
                    None => outline.open(Topic::Other, ""),
                }
            } else if let Some((topic, rest)) = outline.label(&line) {
                if topic.nests() && (line.bullet || !rest.is_empty()) {
                    outline.read_nested(&line, topic, rest, &mut lines);
                    continue;
                }
                let outer = outline.topic();
                let is_remark = topic == Topic::Other
                    && !line.bullet
                    && !rest.is_empty()
                    && !rest.ends_with(':');
                outline.open(topic, rest);
                if line.bullet {
                    outline.bullet_labels = Some(line.indent);
                }
                match is_remark && outer.is_list() {
                    true => outline.paused = Some(outer),
                    // Under a plain label, a bold line heads a group and any heading ends it.
                    false => level = 6,
                }
            } else if outline.is_empty() && !line.is_blank() && is_plain_title(line.text) {
                let title = pattern!(r"(?i)^(title:|h1\.)\s*").replace(line.text, "");
                outline.title = Some(title.trim_matches(['"', '\'']).to_owned());
            } else {
                outline.push(line);
            }
        }
        outline.title = outline.title.or(declared_title);
        outline
    }

    /// The label of a line, unless its place shows that it belongs to an item.
    fn label(&self, line: &Line<'a>) -> Option<(Topic, &'a str)> {
        let (topic, rest) = line.label()?;
        let in_item =
            self.topic().is_list() && self.item.is_some_and(|item| line.indent > item + 1);
        let is_last_word = self.last_line().is_some_and(|last| !last.is_blank())
            && line.text.chars().all(char::is_lowercase)
            && matches!(topic, Topic::Context | Topic::BareScope | Topic::Other);
        let is_label = match line.bullet {
            true => {
                topic.nests()
                    || topic.is_list() && rest.is_empty() && !in_item
                    || self.bullet_labels == Some(line.indent)
            }
            false => !is_last_word && (topic.nests() || topic.is_list() || !in_item),
        };
        is_label.then_some((topic, rest))
    }

    fn is_stray_rule(&self, line: &Line) -> bool {
        let follows_item = self.item.is_some_and(|item| line.indent <= item + 1) && !line.bullet;
        line.is_rule() && (!self.topic().is_list() || follows_item)
    }

    /// Reads a section that is one line or item of another, and returns to that one.
    fn read_nested(
        &mut self,
        line: &Line,
        topic: Topic,
        rest: &'a str,
        lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    ) {
        let (outer, ends_criteria) = (self.topic(), !line.bullet && !self.is_bare());
        self.open(topic, rest);
        let mut wraps = true;
        while let Some(next) = lines.next_if(|next| {
            let inner = next.indent > line.indent + 1 || next.is_blank();
            let sibling_path =
                rest.is_empty() && !next.text.contains(' ') && next.label().is_none();
            let goes_on = self
                .last_line()
                .is_some_and(|last| is_unfinished(last.text))
                || pattern!(r"^(and |\(|\S*(\.\w|/)\S*(,|$))").is_match(next.text);
            inner || sibling_path || wraps && !next.bullet && goes_on
        }) {
            wraps &= !next.is_blank();
            self.push(next);
        }
        if outer == Topic::Criteria && ends_criteria {
            self.open(Topic::Other, "");
            self.paused = Some(outer);
        } else {
            self.open(if outer.nests() { Topic::Other } else { outer }, "");
        }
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
        (self.item, self.paused) = (None, None);
        self.sections.push(Section {
            topic,
            lines: vec![Line::new(first_line, false)],
        });
    }

    fn push(&mut self, line: Line<'a>) {
        if line.bullet {
            self.item = Some(self.item.map_or(line.indent, |item| item.min(line.indent)));
        } else if line.text.ends_with(':') {
            self.paused = None;
        }
        if let Some(section) = self.sections.last_mut() {
            section.lines.push(line);
        }
    }

    fn topic(&self) -> Topic {
        self.sections
            .last()
            .map_or(Topic::Other, |section| section.topic)
    }

    fn last_line(&self) -> Option<&Line<'a>> {
        self.sections.last()?.lines.last()
    }

    /// Whether the open section has no text yet.
    fn is_bare(&self) -> bool {
        let mut lines = self
            .sections
            .last()
            .into_iter()
            .flat_map(|section| &section.lines);
        lines.all(Line::is_blank)
    }

    fn is_empty(&self) -> bool {
        self.title.is_none() && self.sections.len() == 1 && self.is_bare()
    }
}

/// Whether a line stops in the middle of a list or a remark.
fn is_unfinished(text: &str) -> bool {
    text.ends_with([',', ';']) || text.ends_with(" and") || text.rfind('(') > text.rfind(')')
}

/// Whether, with no bullet to tell, `line` goes on with the sentence of `item`.
fn carries_on(item: &str, line: &str) -> bool {
    let is_cut = item.len() >= 60 && !item.ends_with('.');
    is_cut && pattern!(r"^[a-z]+([ ,]|\.?$)").is_match(line)
        || item.starts_with("Given ") && pattern!("^(When|Then|And) ").is_match(line)
}

/// Takes out the fields of a YAML header that are no part of the ticket, and gives its id and title.
fn take_front_matter(lines: &mut Vec<Line>) -> Option<String> {
    let is_edge = |line: &Line| line.raw.trim_end() == "---";
    let (first, rest) = lines.split_first()?;
    let length = rest.iter().position(is_edge).filter(|_| is_edge(first))?;
    let field = pattern!(r#"^([a-z_-]+):\s*["']?(.*?)["']?\s*$"#);
    rest.first().filter(|line| field.is_match(line.raw))?;
    let value = |key: &str| {
        let mut fields = rest[..length]
            .iter()
            .filter_map(|line| field.captures(line.raw));
        fields
            .find(|found| &found[1] == key)
            .map(|found| found[2].to_owned())
    };
    let title = [value("id").map(|id| format!("#{id}")), value("title")];
    let title = title.into_iter().flatten().join(" ");
    let labelled = rest[..length].iter().position(|line| {
        line.label()
            .is_some_and(|(topic, _)| topic != Topic::Context)
    });
    lines.drain(..=labelled.unwrap_or(length));
    Some(title).filter(|title| !title.is_empty())
}

fn is_plain_title(text: &str) -> bool {
    text.len() <= 120 && !text.ends_with(['.', ','])
}
