//! The lines of a log that explain its failure, within a number of bytes.

use std::io::Read;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::causes::{self, Cause};
use super::clean::Line;
use super::green::GreenLog;
use super::rank::Reading;
use super::signal::Signal;
use super::signatures::Hint;
use super::steps::Steps;
use super::{Redactor, sieve};

/// Lines that score below this share of the best line are left out even when there is room.
const LEAST_SHARE: f32 = 0.01;

#[derive(Clone, Debug)]
pub struct Options {
    /// The most bytes that the text of all excerpts may have together.
    pub max_bytes: usize,
    /// A passing run of the same job. What it printed too ranks low.
    pub green: Option<GreenLog>,
    /// Applied before any line is cut or counted, so no part of a secret is left and the cap holds.
    pub redactor: Redactor,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_bytes: 8000,
            green: None,
            redactor: Redactor::default(),
        }
    }
}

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

#[derive(Clone, Debug, Default, Serialize)]
pub struct Distilled {
    /// In the log's order. There are none only if the log has no text.
    pub excerpts: Vec<Excerpt>,
    /// Known kinds of failure that the log shows, the most telling first.
    pub causes: Vec<Cause>,
    /// The number of lines in the whole log.
    pub lines: usize,
    /// The command or title of the step that failed, where the log marks steps.
    pub failing_step: Option<String>,
}

/// Reads a log of any size in bounded memory, and picks the lines that explain its failure.
pub fn distill(log: impl Read, options: &Options) -> Result<Distilled> {
    let (mut lines, count) = sieve::sift(log, options.green.as_ref())?;
    // All at once, because a private key spans lines.
    let redacted = options
        .redactor
        .redact(&lines.iter().map(|line| &line.text).join("\n"));
    for (line, text) in lines.iter_mut().zip(redacted.split('\n')) {
        text.clone_into(&mut line.text);
    }
    drop(redacted);
    let familiar = |line: &Line| {
        !line.text.is_empty()
            && options
                .green
                .as_ref()
                .is_some_and(|green| green.printed(line))
    };
    let reading = Reading {
        signals: lines.iter().map(Signal::of).collect(),
        steps: Steps::of(&lines),
        familiar: lines.iter().map(familiar).collect(),
        has_green: options.green.is_some(),
        lines,
    };
    let causes = causes::find(&reading);
    let mut scores = reading.scores();
    let Reading { lines, steps, .. } = reading;
    for cause in causes.iter().filter(|cause| cause.hint == Hint::Outside) {
        if let Ok(index) = lines.binary_search_by_key(&cause.line, |line| line.number) {
            scores[index] += 1.0;
        }
    }
    Ok(Distilled {
        excerpts: excerpts(&lines, &scores, options.max_bytes),
        causes,
        lines: count,
        failing_step: steps.name.map(|name| clip(&name, 200)),
    })
}

fn excerpts(lines: &[Line], scores: &[f32], max_bytes: usize) -> Vec<Excerpt> {
    let widest = (max_bytes / 3).max(300).min(max_bytes);
    let best = scores.iter().copied().fold(0.0, f32::max).min(1.0);
    let fits = lines.iter().map(|line| line.text.len() + 1).sum::<usize>() <= max_bytes;
    let widest = if fits { max_bytes } else { widest };
    let ranked = (0..lines.len())
        .filter(|&index| fits || scores[index] >= best * LEAST_SHARE)
        .sorted_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(b.cmp(&a)));
    // Each line pays for a line break, which the last one does not need.
    let mut room = max_bytes.saturating_add(1);
    let mut taken = vec![false; lines.len()];
    let mut chosen = Vec::new();
    for index in ranked {
        // An excerpt grows from its best line, so a line that does not fit ends it and leaves no hole.
        let neighbours = [index.wrapping_sub(1), index + 1]
            .into_iter()
            .filter(|&other| {
                lines
                    .get(other)
                    .is_some_and(|line| line.number.abs_diff(lines[index].number) == 1)
            });
        let grows = neighbours.clone().any(|other| taken[other]);
        let peak = { neighbours }.all(|other| scores[other] <= scores[index]);
        // With little room left, a new excerpt would be a scrap.
        let starts = peak && (chosen.is_empty() || fits || room >= (max_bytes / 8).min(200));
        let text = clip(&lines[index].text, widest);
        if (grows || starts) && text.len() < room {
            room -= text.len() + 1;
            taken[index] = true;
            chosen.push((lines[index].number, text));
        }
    }
    chosen.sort_unstable();
    chosen
        .chunk_by(|a, b| a.0 + 1 == b.0)
        .filter_map(|run| {
            let first = run.iter().position(|(_, text)| !text.is_empty())?;
            let last = run.iter().rposition(|(_, text)| !text.is_empty())?;
            let text = run[first..=last].iter().map(|(_, text)| text).join("\n");
            Some(Excerpt {
                first_line: run[first].0,
                last_line: run[last].0,
                text,
            })
        })
        .collect()
}

/// Shortens a line to at most `width` bytes, keeping its start and the part that speaks of failure,
/// or else its end.
pub(super) fn clip(text: &str, width: usize) -> String {
    const GAP: &str = "…";
    if text.len() <= width {
        return text.to_owned();
    }
    let upto = |at: usize| {
        (0..=at.min(text.len()))
            .rfind(|&i| text.is_char_boundary(i))
            .unwrap_or(0)
    };
    let Some(room) = width
        .checked_sub(2 * GAP.len() + 3)
        .filter(|&room| room >= 40)
    else {
        return text[..upto(width)].to_owned();
    };
    let (head, rest) = (room / 2, room - room / 2);
    let clue = sieve::first_clue(text.as_bytes()).filter(|&clue| clue >= head / 2);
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
