//! Reads the description of a pull request, in whatever form its author chose.

mod claims;
mod files;
mod mapping;
mod names;
mod results;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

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
            let mut add = |text: &str| {
                blocks
                    .last_mut()
                    .into_iter()
                    .for_each(|block| block.text += text)
            };
            let kind = match event {
                Event::Start(Tag::Heading { .. }) => Kind::Heading,
                Event::Start(Tag::Paragraph) if lists.is_empty() => Kind::Paragraph,
                Event::Start(Tag::TableHead | Tag::TableRow) => Kind::Row,
                Event::Start(Tag::CodeBlock(_)) => Kind::Code,
                Event::Start(Tag::Item) => {
                    let next = lists.last_mut().and_then(Option::as_mut);
                    let number = next.map(|next| std::mem::replace(next, *next + 1));
                    Kind::Item {
                        depth: lists.len(),
                        number,
                    }
                }
                other => {
                    match other {
                        Event::Start(Tag::List(first)) => lists.push(first),
                        Event::End(TagEnd::List(_)) => drop(lists.pop()),
                        Event::Text(text) => add(&text),
                        Event::Code(text) => add(&format!("`{text}`")),
                        Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph) => {
                            add("\n")
                        }
                        Event::InlineHtml(_) => add(" "),
                        Event::End(TagEnd::TableCell) => add(" | "),
                        _ => {}
                    }
                    continue;
                }
            };
            blocks.push(Block {
                kind,
                text: String::new(),
            });
        }
        Self { blocks }
    }
}
