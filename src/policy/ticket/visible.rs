//! Drops what a person reading the ticket on a forge would not see, so that nothing hidden
//! reaches the scope or the model.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use crate::pattern;

pub fn text(source: &str) -> String {
    let text = source
        .replace("\r\n", "\n")
        .replace(['\r', '\u{2028}', '\u{2029}'], "\n");
    let text = pattern!(r"\x1b\[[0-9;]*m|[\p{Default_Ignorable_Code_Point}\p{Cc}--[\n\t]]")
        .replace_all(&text, "");
    let text = pattern!(r"[\p{Zs}--[ ]]").replace_all(&text, " ");
    without_comments(&text).trim_matches('\n').to_owned() + "\n"
}

fn without_comments(text: &str) -> String {
    let code: Vec<Range<usize>> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .collect();
    // A comment that opens a line and never closes hides all the rest. Link definitions, the
    // other way to write a comment, are never shown either.
    let hidden = pattern!(
        r"(?ms)^[ ]{0,3}<!--.*?(?:-->(?:[ \t]*\n)?|\z)|<!--.*?-->|^[ ]{0,3}\[[^\]\n]+\]:[ \t]*(?:#|<>)[^\n]*\n?"
    );
    let (mut shown, mut done) = (String::new(), 0);
    while let Some(found) = hidden.find_at(text, done) {
        let next_code = code.get(code.partition_point(|range| range.end <= found.start()));
        let (keep, resume) = match next_code.filter(|range| range.contains(&found.start())) {
            Some(range) => (range.end, range.end),
            None => (found.start(), found.end()),
        };
        shown += &text[done..keep];
        done = resume;
    }
    shown + &text[done..]
}
