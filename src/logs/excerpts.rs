//! Fills a number of bytes with the best lines of a log.

use itertools::Itertools;
use serde::Serialize;

use super::clean::Line;
use super::clues::first_clue;

/// Lines that score below this share of the best line are left out even when there is room.
const LEAST_SHARE: f32 = 0.01;
/// A line up to this long is not shortened to make room for others.
pub(super) const LONG_LINE: usize = 300;
/// With less room left than this, a new excerpt would be a scrap.
const SCRAP: usize = 200;

/// Neighbouring lines of a log, cleaned. The text has one line for each line of the original.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Excerpt {
    pub first_line: usize,
    pub last_line: usize,
    pub text: String,
}

impl Excerpt {
    /// Each line beside its number, with a mark at every gap.
    pub fn numbered(excerpts: &[Self]) -> String {
        let width = excerpts
            .last()
            .map_or(0, |last| last.last_line.to_string().len());
        let mut blocks = excerpts.iter().map(|excerpt| {
            let numbered = (excerpt.first_line..).zip(excerpt.text.split('\n'));
            numbered
                .map(|(number, text)| format!("{number:>width$} | {text}").trim_end().to_owned())
                .join("\n")
        });
        blocks.join(&format!("\n{:>width$} :\n", ""))
    }
}

pub(super) fn fill(lines: &[Line], scores: &[f32], max_bytes: usize) -> Vec<Excerpt> {
    let fits = lines.iter().map(|line| line.text.len() + 1).sum::<usize>() <= max_bytes;
    let chosen = match fits {
        true => lines
            .iter()
            .map(|line| (line.number, line.text.clone()))
            .collect(),
        false => choose(lines, scores, max_bytes),
    };
    let runs = chosen.chunk_by(|a, b| a.0 + 1 == b.0);
    runs.filter_map(|run| {
        let first = run.iter().position(|(_, text)| !text.is_empty())?;
        let last = run.iter().rposition(|(_, text)| !text.is_empty())?;
        Some(Excerpt {
            first_line: run[first].0,
            last_line: run[last].0,
            text: run[first..=last].iter().map(|(_, text)| text).join("\n"),
        })
    })
    .collect()
}

/// The numbers and texts of the best lines that fit, in the log's order.
fn choose(lines: &[Line], scores: &[f32], max_bytes: usize) -> Vec<(usize, String)> {
    let widest = (max_bytes / 3).max(LONG_LINE).min(max_bytes);
    let best = scores.iter().copied().fold(0.0, f32::max).min(1.0);
    let ranked = (0..lines.len())
        .filter(|&index| scores[index] >= best * LEAST_SHARE)
        .sorted_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(b.cmp(&a)));
    // Each line pays for a line break, which the last one does not need.
    let mut room = max_bytes + 1;
    let mut taken = vec![false; lines.len()];
    let mut chosen = Vec::new();
    for index in ranked {
        let Line { number, text, .. } = &lines[index];
        let touches = |&other: &usize| {
            lines
                .get(other)
                .is_some_and(|line| line.number.abs_diff(*number) == 1)
        };
        let neighbours = || {
            [index.wrapping_sub(1), index + 1]
                .into_iter()
                .filter(touches)
        };
        // An excerpt grows from its best line, so a line that does not fit ends it and leaves no hole.
        let grows = neighbours().any(|other| taken[other]);
        let is_peak = neighbours().all(|other| scores[other] <= scores[index]);
        let starts = is_peak && (chosen.is_empty() || room >= (max_bytes / 8).min(SCRAP));
        let text = clip(text, widest);
        if (grows || starts) && text.len() < room {
            room -= text.len() + 1;
            taken[index] = true;
            chosen.push((*number, text));
        }
    }
    chosen.sort_unstable();
    chosen
}

/// Shortens a line to at most `width` bytes, keeping its start and the part that speaks of failure,
/// or else its end.
pub(super) fn clip(text: &str, width: usize) -> String {
    const GAP: &str = "…";
    const LEAST_ROOM: usize = 40;
    /// A cut moves back by up to this many bytes, to the start of a character.
    const CUT_CHARACTER: usize = 3;
    if text.len() <= width {
        return text.to_owned();
    }
    let upto = |at: usize| {
        (0..=at.min(text.len()))
            .rfind(|&i| text.is_char_boundary(i))
            .unwrap_or(0)
    };
    let Some(room) = width
        .checked_sub(2 * GAP.len() + CUT_CHARACTER)
        .filter(|&room| room >= LEAST_ROOM)
    else {
        return text[..upto(width)].to_owned();
    };
    let (head, rest) = (room / 2, room - room / 2);
    let clue = first_clue(text.as_bytes()).filter(|&clue| clue >= head / 2);
    let start = clue
        .map_or(text.len(), |clue| clue.saturating_sub(rest / 4))
        .clamp(head, text.len() - rest);
    let before = if start > head { GAP } else { "" };
    let after = if start + rest < text.len() { GAP } else { "" };
    [
        &text[..upto(head)],
        before,
        &text[upto(start)..upto(start + rest)],
        after,
    ]
    .concat()
}
