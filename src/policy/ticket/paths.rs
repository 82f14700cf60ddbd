//! Reads a list of paths out of a line of a ticket. A line that could mean two things is an
//! error, because a misread scope is a wrong permission.

use anyhow::{Result, bail};

use crate::pattern;

/// The paths in one entry, such as ``sizes.py, `my tests.py` and docs/ (nothing else)``.
pub fn list(entry: &str) -> Result<Vec<String>> {
    let words = pattern!("`[^`]*`").replace_all(entry, "");
    let carves_out = pattern!(
        r"(?i)(^|[\s(])(except|excluding|but|not|never|without|don't|read-only)([\s),]|$)"
    );
    if carves_out.is_match(&words) {
        bail!("\"{entry}\" makes an exception: list only the files that may change");
    }
    let mut paths = Vec::new();
    for piece in pieces(entry) {
        let words: Vec<&str> = piece.text.split_whitespace().collect();
        let is_path = |word: &&str| word.contains(['.', '/', '*']);
        match words[..] {
            [] => {}
            [_] => paths.push(piece.text),
            _ if piece.quoted => paths.push(piece.text),
            // In `docs/user guide.md` the first word names no file of its own.
            [first, .., last]
                if first.contains('/')
                    && !ends_path(first)
                    && !last.contains('/')
                    && ends_path(last) =>
            {
                paths.push(piece.text);
            }
            _ if words.iter().all(is_path) => paths.extend(words.into_iter().map(str::to_owned)),
            _ => bail!(
                "\"{}\" is not clearly a path: separate paths with commas, and put one that has spaces in backticks",
                piece.text
            ),
        }
    }
    Ok(paths)
}

/// The names in one entry. Names of tests may hold spaces.
pub fn names(entry: &str) -> Vec<String> {
    pieces(entry)
        .into_iter()
        .map(|piece| piece.text)
        .filter(|name| !name.is_empty())
        .collect()
}

fn ends_path(word: &str) -> bool {
    pattern!(r"(\.[[:alnum:]]+|/|\*)$").is_match(word)
}

struct Piece {
    text: String,
    quoted: bool,
}

fn pieces(entry: &str) -> Vec<Piece> {
    let entry = pattern!(r"\[([^\]]+)\]\([^)]*\)").replace_all(entry, "$1");
    let token = pattern!(
        r#"(?x)
        `(?<ticked>[^`]+)` | ["“](?<quoted>[^"”]+)["”]
        | (?:^|\s)\([^)]*\)?(?:[\s,;.]|$)      # a remark in brackets
        | (?<remark>\s[-–—\#]+\s | :\s)        # a remark up to the end
        | [,;] | (?:^|\s)(?:and|&)\s
        | (?<bare>\{[^}]*\}|.)"#
    );
    let mut pieces = Vec::new();
    let mut bare = String::new();
    for found in token.captures_iter(&entry) {
        if let Some(part) = found.name("bare") {
            bare += part.as_str();
            continue;
        }
        pieces.push(unquoted(&std::mem::take(&mut bare)));
        if let Some(path) = found.name("ticked").or(found.name("quoted")) {
            pieces.push(Piece {
                text: path.as_str().trim().replace('\\', "/"),
                quoted: true,
            });
        } else if found.name("remark").is_some() {
            break;
        }
    }
    pieces.push(unquoted(&bare));
    pieces
}

fn unquoted(text: &str) -> Piece {
    let filler = pattern!(r"(?i)(^|\s)(and|only|just|nothing else|no other files?|new)(\.?$|\s)");
    let text = filler.replace_all(text.trim(), " ");
    let text = text.trim();
    let text = if text.ends_with("..") {
        text
    } else {
        text.trim_end_matches('.')
    };
    let text = pattern!(r"^\*\*([^/*].*[^/*])\*\*$|^['‘](.*)['’]$").replace(text, "$1$2");
    // A backslash is a Markdown escape where it guards every such mark, and otherwise a Windows separator.
    let escaped = text.contains('/') || !pattern!(r"(^|[^\\])[_*]").is_match(&text);
    let text = pattern!(r"\\([_*\[\]])")
        .replace_all(&text, if escaped { "$1" } else { "/$1" })
        .replace('\\', "/");
    Piece {
        text,
        quoted: false,
    }
}
