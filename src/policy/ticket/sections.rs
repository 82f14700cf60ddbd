//! One labelled part of a ticket, and the items of its list.

use itertools::Itertools;

use super::lines::{Line, Topic};
use super::paths::makes_exception;
use crate::pattern;

#[derive(Debug)]
pub struct Section<'a> {
    pub topic: Topic,
    pub lines: Vec<Line<'a>>,
}

#[derive(PartialEq)]
enum SubItems {
    Folded,
    Apart,
}

impl Section<'_> {
    /// The list's items, with wrapped lines joined and sub-items folded into their parent.
    pub fn items(&self) -> Vec<String> {
        self.list(SubItems::Folded)
    }

    /// As [`Self::items`], but a sub-item stands alone.
    pub fn entries(&self) -> Vec<String> {
        self.list(SubItems::Apart)
    }

    /// A folder with paths indented below it, which may mean all of it or only those.
    pub fn folder_with_children(&self) -> Option<&str> {
        let lines = self.lines.iter().filter(|line| !line.is_blank());
        let mut pairs = lines.tuple_windows();
        let (folder, _) = pairs.find(|(line, next)| {
            line.bullet
                && next.bullet
                && next.is_deeper_than(line.indent)
                && pattern!(r"/`?:?$").is_match(line.text)
        })?;
        Some(folder.text)
    }

    fn list(&self, sub_items: SubItems) -> Vec<String> {
        let fold = sub_items == SubItems::Folded;
        let first_bullet = self.lines.iter().find(|line| line.bullet);
        let first = first_bullet.or(self.lines.iter().find(|line| !line.is_blank()));
        let mut items: Vec<String> = Vec::new();
        let mut after_blank = true;
        for line in &self.lines {
            if line.is_blank() {
                after_blank = true;
                continue;
            }
            let deeper = first.is_some_and(|first| line.is_deeper_than(first.indent));
            let unfinished = items
                .last()
                .is_some_and(|item| item.ends_with(':') || is_unfinished(item));
            let continues = match first_bullet {
                _ if line.bullet || line.fenced => fold && (deeper || line.fenced),
                Some(_) => deeper || !after_blank,
                None => {
                    let wraps = || items.last().is_some_and(|item| carries_on(item, line.text));
                    !after_blank && (unfinished || fold && (deeper || wraps()))
                }
            };
            match items.last_mut() {
                Some(item) if continues => {
                    let is_new_point = line.bullet && !unfinished;
                    *item += if is_new_point { "; " } else { " " };
                    *item += line.text;
                }
                // It must not be lost, or what it rules out would be read as allowed.
                _ if !fold && makes_exception(line.text) => items.push(line.text.to_owned()),
                // Prose around a list is no item of it.
                _ if first_bullet.is_some()
                    && !line.bullet
                    && (fold || line.text.ends_with([':', '.'])) =>
                {
                    continue;
                }
                _ => items.push(line.text.to_owned()),
            }
            after_blank = false;
        }
        let placeholder = pattern!(r"(?i)^\W*(_no response_|none|n/a|tbd|todo|…)?\W*$|^~~[^~]*~~$");
        let is_glob = |item: &str| !fold && item.contains("**");
        items.retain(|item| !placeholder.is_match(item) || is_glob(item));
        items
    }
}

/// Whether a line stops in the middle of a list or a remark.
pub fn is_unfinished(text: &str) -> bool {
    text.ends_with([',', ';']) || text.ends_with(" and") || text.rfind('(') > text.rfind(')')
}

/// Whether, with no bullet to tell, `line` goes on with the sentence of `item`.
fn carries_on(item: &str, line: &str) -> bool {
    const FULL_LINE: usize = 60;
    let is_cut = item.len() >= FULL_LINE && !item.ends_with('.');
    is_cut && pattern!(r"^[a-z]+([ ,]|\.?$)").is_match(line)
        || item.starts_with("Given ") && pattern!("^(When|Then|And) ").is_match(line)
}
