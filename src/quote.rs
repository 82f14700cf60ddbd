//! Keeps text from users, logs and models as text, in Markdown and on terminals.

use itertools::Itertools;

use crate::pattern;

/// Invisible when shown, but breaks up what a forge or a CI runner would act on.
const BREAK: char = '\u{200b}';

/// One line of Markdown prose, also safe in a table cell. Code spans stay code spans. Nothing else
/// can format, link, load an image, mention, close an issue or start a quick action.
pub fn inline(text: &str) -> String {
    let text = one_line(text);
    let mut quoted = String::new();
    let mut done = 0;
    for span in pattern!("`[^`]+`").find_iter(&text) {
        quoted += &prose(&text[done..span.start()]);
        if quoted.ends_with('`') {
            quoted.push(' ');
        }
        quoted += &code(span.as_str().trim_matches('`'));
        done = span.end();
    }
    quoted += &prose(&text[done..]);
    if pattern!(r"^([/=+-]|[0-9]+[.)] )").is_match(&quoted) {
        quoted.insert(0, BREAK);
    }
    quoted
}

fn prose(text: &str) -> String {
    // An underscore inside a word starts no emphasis, and names read better unescaped.
    let escaped = pattern!(r"[\\`*\[\]<>|~&$]|^#|(?-u:\b)_+|_+(?-u:\b)").replace_all(
        text,
        |found: &regex::Captures| {
            found[0]
                .chars()
                .flat_map(|mark| ['\\', mark])
                .collect::<String>()
        },
    );
    inert(&escaped)
}

/// Plain text, such as a commit message, that mentions nobody and closes no issue.
pub fn inert(text: &str) -> String {
    pattern!(r"(@)([[:alnum:]])|(#|!|(?i:gh-)|/issues/)([0-9])")
        .replace_all(text, format!("${{1}}${{3}}{BREAK}${{2}}${{4}}"))
        .into_owned()
}

/// A Markdown code span, also safe in a table cell.
pub fn code(text: &str) -> String {
    let text = one_line(text).replace('|', "\\|");
    let fence = "`".repeat(longest_backticks(&text) + 1);
    let pad = if text.is_empty() || text.contains('`') {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A fenced Markdown block that its content cannot close.
pub fn block(text: &str) -> String {
    // GitLab looks for the end of a block by a line of three backticks, whatever opened it.
    let text = terminal(text);
    let text = pattern!(r"(?m)^([ \t]*)(```|/)").replace_all(&text, format!("${{1}}{BREAK}${{2}}"));
    format!("```text\n{}\n```", text.trim_end_matches('\n'))
}

/// Text that cannot move the cursor, reorder what is shown, or give a CI runner a command.
pub fn terminal(text: &str) -> String {
    let text: String = text
        .chars()
        .filter(|&c| c != '\r')
        .map(|c| match c {
            '\n' | '\t' => c,
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
            _ if c.is_control() => char::REPLACEMENT_CHARACTER,
            _ => c,
        })
        .collect();
    if !text.contains("::") && !text.contains("##") {
        return text;
    }
    pattern!(r"(?m)^([^\S\n]*:)(:)|(##)(\[|vso\[|teamcity\[)")
        .replace_all(&text, format!("${{1}}${{3}}{BREAK}${{2}}${{4}}"))
        .into_owned()
}

fn one_line(text: &str) -> String {
    terminal(&text.lines().map(str::trim).join(" "))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};

    use super::*;

    const HOSTILE: &str =
        r"([-`*_\[\]()<>!#@|\\~&=+/:. \n\r\x1b1a]|```|<img src=x>|::error::){0,24}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn prose_stays_one_plain_paragraph(text in HOSTILE) {
            let quoted = inline(&text);
            for event in Parser::new(&quoted) {
                let plain = matches!(
                    event,
                    Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph)
                );
                prop_assert!(plain, "{quoted:?} has {event:?}");
            }
        }

        #[test]
        fn a_block_cannot_be_closed_from_inside(text in HOSTILE) {
            let quoted = block(&text);
            let starts = Parser::new(&quoted).filter(|event| matches!(event, Event::Start(_)));
            prop_assert_eq!(starts.count(), 1);
        }
    }

    #[test]
    fn commands_mentions_and_references_are_broken_up() {
        assert_eq!(
            terminal("  ::error::x\na ##[group]b\x1b[2J"),
            "  :\u{200b}:error::x\na ##\u{200b}[group]b\u{fffd}[2J"
        );
        assert_eq!(
            inline("/close fixes #1 @all in `a_b` and a_b"),
            "\u{200b}/close fixes #\u{200b}1 @\u{200b}all in `a_b` and a_b"
        );
    }
}
