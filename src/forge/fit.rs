//! Shortens Markdown to a forge's size limit.

use pulldown_cmark::{Event, Options, Parser};

const NOTICE: &str = "_Shortened to fit the forge's size limit._\n";

/// Leaves out the largest blocks until the text has at most `limit` bytes.
///
/// Blocks go whole: a cut inside a code fence or span would turn quoted text into live Markdown.
pub fn fit(markdown: &str, limit: usize) -> String {
    if markdown.len() <= limit {
        return markdown.to_owned();
    }
    let mut blocks = Vec::new();
    let mut depth = 0;
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            // An indented code block's range starts after the indentation that makes it one.
            let start = markdown[..range.start].rfind('\n').map_or(0, |at| at + 1);
            blocks.push((
                start,
                format!("{}\n\n", markdown[start..range.end].trim_end()),
            ));
        }
    }
    blocks.sort_by_key(|(start, block)| (block.len(), *start));
    let mut size = NOTICE.len();
    blocks.retain(|(_, block)| {
        size += block.len();
        size <= limit
    });
    blocks.sort();
    blocks
        .into_iter()
        .map(|(_, block)| block)
        .chain([NOTICE.to_owned()])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_block_goes_whole_and_the_rest_keeps_its_order() {
        let text = format!(
            "Verdict\n\n```\n{}```\n\n    @indented\n\nCloses #1\n",
            "@all\n\n".repeat(100)
        );
        assert_eq!(
            fit(&text, 200),
            format!("Verdict\n\n    @indented\n\nCloses #1\n\n{NOTICE}")
        );
        assert_eq!(fit(&text, text.len()), text);
    }
}
