//! Reads a list of paths out of a line of a ticket. A line that could mean two things is an
//! error, because a misread scope is a wrong permission.

use anyhow::{Result, bail};

use crate::pattern;

/// The paths in one entry, such as ``sizes.py, `my tests.py` and docs/ (nothing else)``.
pub fn list(entry: &str) -> Result<Vec<String>> {
    if makes_exception(entry) {
        bail!("\"{entry}\" makes an exception: list only the files that may change");
    }
    if pattern!(r"(\*|\.\w+)`?\s+(files )?(in|under|inside)\s+\S*/").is_match(entry) {
        bail!("\"{entry}\" is not clearly a path: write it as one glob, such as `src/**/*.py`");
    }
    let mut paths = Vec::new();
    let entry = without_closing_words(entry);
    let entry = pattern!(r"^\[([^\[\]]*)\]$").replace(&entry, "$1");
    // A remark ends where the next path begins with a remark of its own.
    let entry = pattern!(r"[,;]\s+(\S*[./]\S*(\s[-–—]+|:)\s)").replace_all(&entry, "\n$1");
    let joiner = pattern!(
        r"(?i)^(the|plus|or|\+|also|all|any|everything|anything|under|in|inside|files?|folders?|directory)$"
    );
    for piece in entry.lines().flat_map(pieces) {
        let mut words: Vec<&str> = piece.text.split_whitespace().collect();
        // Alone in a list, such a word is the name of a folder.
        if !piece.quoted && (words.len() > 1 || entry.contains('`')) {
            words.retain(|word| !joiner.is_match(word));
        }
        let is_path = |word: &&str| word.contains(['.', '/', '*']);
        match words[..] {
            [] => {}
            _ if piece.quoted => paths.push(piece.text),
            [word] if is_path(&word) || word == piece.text => paths.push(word.to_owned()),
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

/// Whether an entry rules some files out.
pub fn makes_exception(entry: &str) -> bool {
    let entry = without_closing_words(entry);
    let words = pattern!("`[^`]*`").replace_all(&entry, "");
    pattern!(
        r"(?i)(^|[\s(*])(except|exclud(ing|ed?)|but|not|never|without|don['’]t|read-only|off.limits|forbidden)([\s),:*]|$)"
    )
    .is_match(&words)
}

/// "Do not touch anything else" only says what a scope means anyway.
fn without_closing_words(entry: &str) -> String {
    let closing = pattern!(
        r"(?ix) \b( (do\ not|don['’]t|never)\ (touch|change|edit|modify)\ (anything\ else|(any\ )?other\ files?)
        | (touch\ |change\ )?(nothing\ else|no\ other\ files?)(\ (may|should|must)\ (change|be\ \w+))? )\b\.?"
    );
    closing.replace_all(entry, "").trim().to_owned()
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
    let filler = pattern!(r"(?i)(^|\s)(and|only|just|nothing else)(\.?$|\s)|^new\s|(^|\s)new$");
    let text = filler.replace_all(text.trim(), " ");
    let text = text.trim();
    let text = if text.ends_with("..") {
        text
    } else {
        text.trim_end_matches('.')
    };
    let text =
        pattern!(r"^\*\*([^/*].*[^/*])\*\*$|^['‘](.*)['’]$|^[*_](\w[^*]*\.[[:alnum:]]+)[*_]$")
            .replace(text, "$1$2$3");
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
