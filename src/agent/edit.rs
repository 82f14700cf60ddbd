//! Applies a model's edits to text. Errors are written for the model, which can try again.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::pattern;

/// A rewrite that loses more lines than this has more likely been cut short than meant.
const MOST_LINES_LOST: usize = 40;

/// Replaces the one place that holds `old`. Matching relaxes in steps: the exact text; whole lines
/// but for trailing space; whole lines but for indentation, which `new` then follows. The first
/// step that matches decides, and it must match once.
pub fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    ensure!(
        !old.trim().is_empty(),
        "`old` is empty: quote the lines to replace"
    );
    refuse_elision(old, new)?;
    // Where `new` holds `old`, an edit that was applied still matches, and would apply twice.
    if new.contains(old) && text.contains(new) {
        bail!("the file already has this edit");
    }
    let exact = text
        .match_indices(old)
        .map(|(at, _)| at..at + old.len())
        .collect_vec();
    // A match that starts inside a line's indentation would leave `new` misaligned.
    let inside_indent = |at: &Range<usize>| {
        let before = text[..at.start].rsplit('\n').next().unwrap_or_default();
        !before.is_empty()
            && before.trim().is_empty()
            && new.trim_end().contains('\n')
            && !old.trim_end().contains('\n')
            && indent_of(new.lines().nth(1).unwrap_or_default()).len() < before.len()
    };
    if let Some(place) = only(text, exact)?.filter(|place| !inside_indent(place)) {
        return Ok(spliced(text, place, new));
    }
    for loosen in [str::trim_end, str::trim] {
        if let Some(place) = only(text, matching_lines(text, old, loosen))? {
            let new = shifted(
                new.trim_matches('\n'),
                first_indent(old),
                first_indent(&text[place.clone()]),
            );
            return Ok(spliced(text, place, &new));
        }
    }
    if !new.trim().is_empty() && !matching_lines(text, new, str::trim).is_empty() {
        bail!("`old` is not in the file, but `new` is: the file may already have this edit");
    }
    bail!("`old` is not in the file: read the file again, and quote its lines exactly")
}

/// Checks a whole new version of a file for signs that parts were left out.
pub fn refuse_truncation(old: &str, new: &str) -> Result<()> {
    refuse_elision(old, new)?;
    let lost = old.lines().count().saturating_sub(new.lines().count());
    ensure!(
        lost <= MOST_LINES_LOST,
        "this would drop {lost} lines of the file: use `edit` to change a part of it"
    );
    Ok(())
}

pub fn refuse_elision(old: &str, new: &str) -> Result<()> {
    let elision = pattern!(
        r"(?ix)^\s*(?:\#|//|/\*|<!--|--|\.\.\.|…|\(|\[)\W*
          (?: (?:the\s)?(?:rest|remainder|remaining|existing|other|previous|everything\selse)\b.*(?:unchanged|\bsame\b|as\sbefore|omitted|\bhere\b|\.\.\.|…)
            | (?:the\s)?rest\sof\s(?:the\s|your\s)?(?:file|code|function|class|module|tests)\W*$
            | (?:unchanged|same\sas\sbefore)(?:\s\w+)?\W*$ )"
    );
    match new
        .lines()
        .find(|line| elision.is_match(line) && !old.contains(line.trim()))
    {
        Some(line) => bail!(
            "`{}` stands for code that was left out: write all of it",
            line.trim()
        ),
        None => Ok(()),
    }
}

/// `code` with the indentation `from` changed to `to`, on every line that has it.
pub fn shifted(code: &str, from: &str, to: &str) -> String {
    let retab = to.starts_with('\t') && !code.contains('\t');
    let shift = |line: &str| match line.strip_prefix(from) {
        Some(rest) if retab && !line.trim().is_empty() => {
            format!(
                "{to}{}{}",
                indent_of(rest).replace("    ", "\t"),
                rest.trim_start()
            )
        }
        Some(rest) if !line.trim().is_empty() => format!("{to}{rest}"),
        _ => line.to_owned(),
    };
    code.split('\n').map(shift).join("\n")
}

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn first_indent(code: &str) -> &str {
    indent_of(
        code.lines()
            .find(|line| !line.trim().is_empty())
            .unwrap_or_default(),
    )
}

pub fn spliced(text: &str, place: Range<usize>, new: &str) -> String {
    format!("{}{new}{}", &text[..place.start], &text[place.end..])
}

fn only(text: &str, mut places: Vec<Range<usize>>) -> Result<Option<Range<usize>>> {
    if places.len() > 1 {
        let lines = places
            .iter()
            .take(8)
            .map(|place| text[..place.start].matches('\n').count() + 1);
        bail!(
            "`old` matches {} places, at lines {}: quote more lines around the one you mean",
            places.len(),
            lines.format(", ")
        );
    }
    Ok(places.pop())
}

/// The runs of whole lines that equal `wanted` once `loosen` has been applied to both.
fn matching_lines(text: &str, wanted: &str, loosen: fn(&str) -> &str) -> Vec<Range<usize>> {
    let wanted = wanted.trim_matches('\n').lines().map(loosen).collect_vec();
    let mut start = 0;
    let lines = text.split('\n').map(|line| {
        let place = start..start + line.len();
        start = place.end + 1;
        (place, loosen(line))
    });
    lines
        .collect_vec()
        .windows(wanted.len())
        .filter(|run| run.iter().map(|(_, line)| line).eq(&wanted))
        .map(|run| run[0].0.start..run[run.len() - 1].0.end)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "def f(a):  \n    if a:\n        return 1\n    return 1\n";

    fn error(old: &str, new: &str) -> String {
        replace(FILE, old, new).unwrap_err().to_string()
    }

    #[test]
    fn matching_relaxes_in_steps() {
        assert_eq!(
            replace(FILE, "if a:", "if not a:").unwrap(),
            FILE.replace("if a", "if not a")
        );
        assert_eq!(
            replace(FILE, "def f(a):\n    if a:\n", "def f(b):\n    if b:\n").unwrap(),
            FILE.replace("(a):  ", "(b):").replace("if a", "if b")
        );
        assert_eq!(
            replace(FILE, "if a:\n    return 1", "if a:\n    return 2").unwrap(),
            FILE.replacen('1', "2", 1)
        );
        assert_eq!(
            replace(FILE, "if a:", "a += 1\nif a:").unwrap(),
            FILE.replace("if a", "a += 1\n    if a")
        );
    }

    #[test]
    fn an_unclear_edit_goes_back_with_the_reason() {
        assert!(error("return 1", "return 2").contains("matches 2 places, at lines 3, 4"));
        assert!(error("if b:", "if a:").contains("already"));
        assert!(error("if a:", "if a:\n        return 1").contains("already"));
        assert!(error("while a:", "pass").contains("not in the file"));
    }

    #[test]
    fn code_that_was_left_out_is_noticed() {
        for line in [
            "# ... rest unchanged ...",
            "// ... existing code ...",
            "# rest of the file",
            "/* Other methods stay the same */",
            "... (unchanged)",
        ] {
            assert!(
                refuse_truncation(FILE, &format!("a = 1\n{line}\n")).is_err(),
                "{line}"
            );
        }
        assert!(refuse_truncation(&"a = 1\n".repeat(2000), "a = 2\n").is_err());
        assert!(refuse_truncation(FILE, "# Other callers pass None\ndef f(): ...\n").is_ok());
    }
}
