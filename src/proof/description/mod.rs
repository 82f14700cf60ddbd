//! Reads the description of a pull request, in whatever form its author chose.

mod claims;
mod files;
mod mapping;
mod names;
mod references;
mod results;
mod statements;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub use self::mapping::{Entry, Map};
use super::Claim;
use crate::pattern;

/// A heading, paragraph, list item, table row or code block, without its formatting. Code spans
/// keep their backticks, and cells end in `|`.
struct Block {
    kind: Kind,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Heading,
    Paragraph,
    Item { depth: usize, number: Option<u64> },
    Row,
    Code,
}

pub struct Description {
    blocks: Vec<Block>,
}

impl Description {
    pub fn of(claim: &Claim) -> Self {
        Self::read(claim.description.as_deref().unwrap_or_default())
    }

    fn read(markdown: &str) -> Self {
        let markdown = markdown.replace(['\u{200b}', '\u{feff}', '\r'], "");
        let mut blocks: Vec<Block> = Vec::new();
        let mut lists: Vec<Option<u64>> = Vec::new();
        let mut quotes_request = false;
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            // Copilot folds the request that it was given into its description.
            if let Event::Html(html) = &event {
                let opens = pattern!(r"(?i)<summary>.*original (prompt|issue|request)");
                quotes_request =
                    opens.is_match(html) || quotes_request && !html.contains("</details>");
            }
            if quotes_request {
                continue;
            }
            if let Some(kind) = opened(&event, &mut lists) {
                let text = String::new();
                blocks.push(Block { kind, text });
            } else if let Some(block) = blocks.last_mut() {
                block.add(&event);
            }
        }
        Self { blocks }
    }
}

impl Block {
    fn add(&mut self, event: &Event) {
        match event {
            Event::Text(text) => self.text += text,
            Event::Code(text) => self.text += &format!("`{text}`"),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph) => {
                self.text += "\n"
            }
            Event::InlineHtml(_) => self.text += " ",
            Event::End(TagEnd::TableCell) => self.text += " | ",
            _ => {}
        }
    }
}

/// The block that an event opens. `lists` has the next number of each list around it.
fn opened(event: &Event, lists: &mut Vec<Option<u64>>) -> Option<Kind> {
    match event {
        Event::Start(Tag::Heading { .. }) => return Some(Kind::Heading),
        Event::Start(Tag::Paragraph) if lists.is_empty() => return Some(Kind::Paragraph),
        Event::Start(Tag::TableHead | Tag::TableRow) => return Some(Kind::Row),
        Event::Start(Tag::CodeBlock(_)) => return Some(Kind::Code),
        Event::Start(Tag::Item) => {
            let (depth, next) = (lists.len(), lists.last_mut().and_then(Option::as_mut));
            let number = next.map(|next| std::mem::replace(next, *next + 1));
            return Some(Kind::Item { depth, number });
        }
        Event::Start(Tag::List(first)) => lists.push(*first),
        Event::End(TagEnd::List(_)) => drop(lists.pop()),
        _ => {}
    }
    None
}
