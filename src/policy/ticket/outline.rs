//! Splits a ticket into its title and its labelled sections.

use std::iter::Peekable;

use itertools::Itertools;

use super::lines::{BOLD, DEEPEST, Line, Topic, heading, lines};
use super::sections::{Section, is_unfinished};
use crate::pattern;

pub const LONGEST_TITLE: usize = 120;
/// The depth of an underlined heading.
const UNDERLINED: usize = 2;

type Lines<'a> = Peekable<std::vec::IntoIter<Line<'a>>>;

#[derive(Debug, Default)]
pub struct Outline<'a> {
    pub title: Option<String>,
    sections: Vec<Section<'a>>,
    /// The depth of the heading that opened the last section. Deeper ones do not end it.
    depth: Option<usize>,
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
        while let Some(line) = lines.next() {
            outline.read_line(line, &mut lines);
        }
        outline.title = outline.title.or(declared_title);
        outline
    }

    fn read_line(&mut self, line: Line<'a>, lines: &mut Lines<'a>) {
        if !line.fenced && pattern!(r"^\s*(([-*_=]\s*){3,}|</?details>\s*)$").is_match(line.raw) {
            return;
        }
        let is_plain = !line.bullet && !line.is_blank() && line.indent == 0;
        let underline = lines.next_if(|next| {
            is_plain && !next.fenced && pattern!(r"^(={3,}|-{3,})\s*$").is_match(next.raw)
        });
        if self.is_stray_rule(&line) {
            let (topic, lines) = (Topic::Constraints, vec![line]);
            let before_open = self.sections.len() - 1;
            return self.sections.insert(before_open, Section { topic, lines });
        }
        if let Some(topic) = self.paused.filter(|_| line.bullet) {
            self.open(topic, "");
        }
        let underlined = (underline.is_some() && !line.fenced).then_some((UNDERLINED, line.text));
        if let Some((depth, words)) = heading(&line).or(underlined) {
            self.read_heading(depth, words);
        } else if let Some((topic, rest)) = self.label(&line) {
            if topic.nests() && (line.bullet || !rest.is_empty()) {
                self.read_nested(&line, topic, rest, lines);
            } else {
                self.read_label(&line, topic, rest);
            }
        } else if self.is_empty() && !line.is_blank() && is_plain_title(line.text) {
            let title = pattern!(r"(?i)^(title:|h1\.)\s*").replace(line.text, "");
            self.title = Some(title.trim_matches(['"', '\'']).to_owned());
        } else {
            self.push(line);
        }
    }

    fn read_heading(&mut self, depth: usize, words: &'a str) {
        let named = Topic::named(words).map(|topic| (topic, ""));
        match Line::new(words, false).label().or(named) {
            Some((topic, rest)) => {
                self.depth = Some(depth);
                self.open(topic, rest);
            }
            None if self.is_empty() => self.title = Some(words.replace("**", "")),
            None if self.depth.is_some_and(|open| depth > open) && !self.topic().nests() => {}
            // A list that opens with a bold line is in groups.
            None if depth == BOLD && self.topic().is_list() && self.is_bare() => {
                self.depth = Some(DEEPEST)
            }
            None => self.open(Topic::Other, ""),
        }
    }

    fn read_label(&mut self, line: &Line, topic: Topic, rest: &'a str) {
        let outer = self.topic();
        let is_remark =
            topic == Topic::Other && !line.bullet && !rest.is_empty() && !rest.ends_with(':');
        self.open(topic, rest);
        if line.bullet {
            self.bullet_labels = Some(line.indent);
        }
        match is_remark && outer.is_list() {
            true => self.paused = Some(outer),
            // Under a plain label, a bold line heads a group and any heading ends it.
            false => self.depth = Some(DEEPEST),
        }
    }

    /// The label of a line, unless its place shows that it belongs to an item.
    fn label(&self, line: &Line<'a>) -> Option<(Topic, &'a str)> {
        let (topic, rest) = line.label()?;
        let in_item =
            self.topic().is_list() && self.item.is_some_and(|item| line.is_deeper_than(item));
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
        let follows_item = self.item.is_some_and(|item| !line.is_deeper_than(item)) && !line.bullet;
        line.is_rule() && (!self.topic().is_list() || follows_item)
    }

    /// Reads a section that is one line or item of another, and returns to that one.
    fn read_nested(&mut self, line: &Line, topic: Topic, rest: &'a str, lines: &mut Lines<'a>) {
        let (outer, ends_criteria) = (self.topic(), !line.bullet && !self.is_bare());
        self.open(topic, rest);
        let mut wraps = true;
        while let Some(next) = lines.next_if(|next| {
            let inner = next.is_deeper_than(line.indent) || next.is_blank();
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
        let open = self.sections.last();
        open.is_none_or(|section| section.lines.iter().all(Line::is_blank))
    }

    fn is_empty(&self) -> bool {
        self.title.is_none() && self.sections.len() == 1 && self.is_bare()
    }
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
    text.len() <= LONGEST_TITLE && !text.ends_with(['.', ','])
}
