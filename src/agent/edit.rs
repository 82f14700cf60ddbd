//! Applies a model's edits to text. Errors are written for the model, which can try again.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::pattern;

/// A rewrite that loses more lines than this has more likely been cut short than meant.
const MOST_LINES_LOST: usize = 40;

const APPLIED: &str = "the file already has this edit";

/// Replaces the one place that holds `old`. Matching relaxes in steps: the exact text; whole lines
/// but for trailing space; whole lines but for indentation, which `new` then follows. The first
/// step that matches decides, and it must match once.
pub fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    ensure!(
        !old.trim().is_empty(),
        "`old` is empty: quote the lines to replace"
    );
    ensure!(old != new, "`old` and `new` are the same");
    refuse_elision(old, new)?;
    // Where `new` holds `old`, an edit that was applied still matches, and would apply twice.
    ensure!(!(new.contains(old) && text.contains(new)), APPLIED);
    let exact = only(text, occurrences(text, old))?;
    if let Some(place) = exact.filter(|place| !lacks_indent(text, place, new)) {
        return Ok(spliced(text, place, new));
    }
    let applied = matching_lines(text, new, str::trim);
    for loosen in [str::trim_end, str::trim] {
        let Some(mut place) = only(text, matching_lines(text, old, loosen))? else {
            continue;
        };
        let holds_it =
            |run: &Range<usize>| *run != place && run.start <= place.start && place.end <= run.end;
        ensure!(!applied.iter().any(holds_it), APPLIED);
        let new = reindented(new.trim_matches('\n'), old, &text[place.clone()])?;
        if new.is_empty() {
            place.end = text.len().min(place.end + 1);
        }
        return Ok(spliced(text, place, &new));
    }
    ensure!(
        applied.is_empty(),
        "`old` is not in the file, but `new` is: the file may already have this edit"
    );
    let first = filled(old).next().unwrap_or_default();
    let hint = match &matching_lines(text, first, str::trim)[..] {
        [place] => format!(", though its first line is line {}", line_at(text, place)),
        _ => String::new(),
    };
    bail!("`old` is not in the file{hint}: read the file again, and quote its lines exactly")
}

/// Whether `place` is one line less its indentation, and `new` goes on as if there were none.
fn lacks_indent(text: &str, place: &Range<usize>, new: &str) -> bool {
    let before = text[..place.start].rsplit('\n').next().unwrap_or_default();
    let old = text[place.clone()].trim_end();
    let line = text[place.start..].lines().next().unwrap_or_default();
    let next = new.lines().nth(1).unwrap_or_default();
    !before.is_empty()
        && before.trim().is_empty()
        && line.trim_end() == old
        && !next.trim().is_empty()
        && indent_of(next).len() < before.len() + indent_of(old).len()
}

/// `new` with each level of indentation changed as it is between `old` and `found`.
fn reindented(new: &str, old: &str, found: &str) -> Result<String> {
    let levels = filled(old).map(indent_of).zip(filled(found).map(indent_of));
    let levels = levels.collect_vec();
    // Quotes often leave out the first line's indentation, so only the others must agree.
    let others = levels.iter().skip(1).unique();
    ensure!(
        others.map(|(quoted, _)| quoted).all_unique(),
        "the lines of `old` are nested otherwise in the file:\n{found}"
    );
    let shift = |(number, line): (usize, &str)| {
        let level = match levels.first() {
            Some(first) if number == 0 && first.0 == indent_of(line) => Some(first),
            _ => levels
                .iter()
                .filter(|(quoted, _)| line.starts_with(quoted))
                .max_by_key(|(quoted, _)| quoted.len()),
        };
        level.map_or_else(|| line.to_owned(), |(from, to)| shifted(line, from, to))
    };
    Ok(new.split('\n').enumerate().map(shift).join("\n"))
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
    indent_of(filled(code).next().unwrap_or_default())
}

pub fn spliced(text: &str, place: Range<usize>, new: &str) -> String {
    format!("{}{new}{}", &text[..place.start], &text[place.end..])
}

fn filled(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter(|line| !line.trim().is_empty())
}

fn line_at(text: &str, place: &Range<usize>) -> usize {
    text[..place.start].matches('\n').count() + 1
}

/// Where `wanted` stands. One place can overlap another, as in a run of equal lines.
fn occurrences(text: &str, wanted: &str) -> Vec<Range<usize>> {
    let mut starts = text.match_indices(wanted).map(|(at, _)| at).collect_vec();
    if let [first] = starts[..] {
        let next = first + wanted.chars().next().map_or(0, char::len_utf8);
        starts.extend(text[next..].find(wanted).map(|at| next + at));
    }
    starts.into_iter().map(|at| at..at + wanted.len()).collect()
}

fn only(text: &str, mut places: Vec<Range<usize>>) -> Result<Option<Range<usize>>> {
    if places.len() > 1 {
        let lines = places.iter().take(8).map(|place| line_at(text, place));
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
    if wanted.iter().all(|line| line.is_empty()) {
        return Vec::new();
    }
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
    use proptest::prelude::*;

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
    fn the_lines_around_a_loose_match_keep_their_place() {
        for (text, old, new, edited) in [
            ("  a\nb\n", "a \nb", "x\nb", "  x\nb\n"),
            (
                "f {\n\ta\n}\n",
                "f {\n    a",
                "f {\n    b\n        c",
                "f {\n\tb\n\t\tc\n}\n",
            ),
            ("a\n  b\nc\n", "b \n", "", "a\nc\n"),
            ("f:\n  a\n", "a", "a\n\ng:\n  b", "f:\n  a\n\ng:\n  b\n"),
            ("  a(1)\n", "a(", "b(\n", "  b(\n1)\n"),
        ] {
            assert_eq!(replace(text, old, new).unwrap(), edited);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn a_sloppy_quote_makes_the_edit_that_was_meant_and_only_once(
            depths in prop::collection::vec(0..3usize, 1..8),
            pick: [prop::sample::Index; 2],
            unit in "\t|  |    ",
            quoted_unit in "\t|  |    ",
            trailing in " ?",
        ) {
            let line = |number: usize, unit: &str, name| format!("{}{name}{number};", unit.repeat(depths[number]));
            let first = pick[0].index(depths.len());
            let last = first + pick[1].index(depths.len() - first);
            let old = (first..=last).map(|number| line(number, &quoted_unit, "a") + &trailing).join("\n");
            let new = format!("{old}\n{}", line(last, &quoted_unit, "b"));
            let mut lines = (0..depths.len()).map(|number| line(number, &unit, "a")).collect_vec();
            let text = lines.join("\n") + "\n";
            lines.insert(last + 1, line(last, &unit, "b"));

            let edited = replace(&text, &old, &new).unwrap();
            prop_assert_eq!(edited.lines().map(str::trim_end).collect_vec(), lines);
            prop_assert!(replace(&edited, &old, &new).is_err());
        }

        #[test]
        fn any_edit_swaps_old_for_new_at_one_place_or_is_refused(
            text in "[aé \t\n]{0,14}",
            old in "[aé \t\n]{0,4}",
            new in "[ab \n]{0,4}",
        ) {
            if let Ok(edited) = replace(&text, &old, &new) {
                prop_assert!(text.char_indices().filter(|(at, _)| text[*at..].starts_with(&old)).count() <= 1);
                let [text, old, new, edited] = [text, old, new, edited].map(|it| it.split_whitespace().join(""));
                let mut places = text.char_indices().filter(|(at, _)| text[*at..].starts_with(&old));
                prop_assert!(places.any(|(at, _)| spliced(&text, at..at + old.len(), &new) == edited));
            }
        }
    }

    #[test]
    fn an_unclear_edit_goes_back_with_the_reason() {
        assert!(error("return 1", "return 2").contains("matches 2 places, at lines 3, 4"));
        assert!(error("if b:", "if a:").contains("already"));
        assert!(error("if a:", "if a:\n        return 1").contains("already"));
        assert!(error("if a:\n  pass", "pass").contains("its first line is line 2"));
        assert!(error("if a:\nreturn 1\nreturn 1", "pass").contains("nested otherwise"));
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
