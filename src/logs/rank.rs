//! Ranks lines by how likely they are to explain the failure.
//!
//! A line that speaks of failure is a seed. Its weight falls if it is repeated, lies outside the
//! failing step, or was printed by a green run too. The weight then spreads to its neighbours:
//! far through the block that it opens, a little way backwards. The end of a failing step is a
//! seed too, because the last words of a tool explain its failure in whatever form they have.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::causes::Cause;
use super::clean::{Line, shape};
use super::excerpts::LONG_LINE;
use super::reading::Reading;
use super::signal::Signal;
use super::signatures::Hint;
use super::steps::{Boundary, Role};

// Half-lives, in bytes of log, of a weight as it spreads.
const IN_BLOCK: f32 = 6000.0;
const PAST_BLOCK: f32 = 700.0;
const BACKWARDS: f32 = 500.0;
const FROM_END: f32 = 2200.0;
/// How many times faster a weight fades across passes and progress.
const DULL: f32 = 4.0;

/// How much of a report is taken together with its first line.
const MESSAGE_BYTES: usize = 300;
/// What even an empty line counts for, in bytes.
const LINE_BYTES: usize = 8;
/// A line up to this long, such as "Failure:", can open many different reports.
const LONGEST_HEADING: usize = 40;
/// A longer command is not worth its room.
const LONGEST_COMMAND: usize = 100;

// Shares of a weight that are kept.
const LEAVING_BLOCK: f32 = 0.6;
const BEFORE_SEED: f32 = 0.8;
const IN_AFTERMATH: f32 = 0.3;
const ELSEWHERE: f32 = 0.15;
const VERBATIM: f32 = 0.7;
const ALSO_IN_GREEN: f32 = 0.03;

// Weights of a failing step's end, its command and its exit status.
const END: f32 = 0.55;
const COMMAND: f32 = 0.35;
const EXIT_STATUS: f32 = 0.8;
/// The least weight of a line that a green run did not print.
const NOVEL: f32 = 0.3;

// Powers by which a seed fades with all its copies, with those before it, and with the earlier
// seeds that start alike.
const COPIES: f32 = 0.1;
const EARLIER_COPIES: f32 = 0.15;
const EARLIER_SEEDS: f32 = 0.25;

/// A score for each line. Higher is better.
pub(super) fn scores(reading: &Reading, causes: &[Cause]) -> Vec<f32> {
    let seeds = reading.seeds();
    let mut scores = reading.spread_forwards(&seeds);
    reading.spread_backwards(&seeds, &mut scores);
    reading.spread_from_ends(&mut scores);
    reading.bind_messages(&mut scores);
    for cause in causes.iter().filter(|cause| cause.hint == Hint::Outside) {
        if let Ok(index) = reading
            .lines
            .binary_search_by_key(&cause.line, |line| line.number)
        {
            scores[index] += 1.0;
        }
    }
    scores
}

/// A little more than the larger score, which closes the gaps between nearby seeds.
fn combine(a: f32, b: f32) -> f32 {
    (a.powi(3) + b.powi(3)).cbrt()
}

impl Reading {
    fn seeds(&self) -> Vec<f32> {
        let copies = self.copies();
        let seed = |(index, copies): (usize, &Copies)| {
            let rarity = copies.all.max(1.0).powf(-COPIES)
                * (1.0 + copies.earlier).powf(-EARLIER_COPIES)
                * if copies.verbatim { VERBATIM } else { 1.0 };
            self.weight(index) * self.share(index) * self.novelty(index) * rarity
        };
        let mut seeds: Vec<_> = copies.iter().enumerate().map(seed).collect();
        for step in &self.steps.failing {
            // Later failures often follow from the first, or repeat it in other words.
            let mut earlier: HashMap<_, f32> = HashMap::new();
            for index in step.clone() {
                let count = earlier.entry(opening(&self.lines[index])).or_default();
                let seed = seeds[index];
                seeds[index] *= (1.0 + *count).powf(-EARLIER_SEEDS);
                *count += seed / (1.0 + copies[index].earlier);
            }
        }
        seeds
    }

    fn spread_forwards(&self, seeds: &[f32]) -> Vec<f32> {
        let (mut carried, mut opener, mut reach) = (0.0, None, PAST_BLOCK);
        let spread = seeds.iter().enumerate().map(|(index, &seed)| {
            if !self.follows(index) {
                (carried, opener) = (0.0, None);
            } else if opener.is_some_and(|opener| !self.continues(opener, index)) {
                (carried, opener, reach) = (carried * LEAVING_BLOCK, None, PAST_BLOCK);
            }
            carried *= self.fade(index, reach);
            if seed > carried {
                // A mere suspicion does not vouch for a long block.
                reach = (IN_BLOCK * self.weight(index).powi(2)).max(PAST_BLOCK);
                (carried, opener) = (seed, opener.or(Some(index)));
            }
            carried
        });
        spread.collect()
    }

    fn spread_backwards(&self, seeds: &[f32], scores: &mut [f32]) {
        let mut carried = 0.0;
        for index in (0..seeds.len()).rev() {
            carried = (carried * self.fade(index, BACKWARDS)).max(seeds[index] * BEFORE_SEED);
            scores[index] = combine(scores[index], carried);
            if !self.follows(index) {
                carried = 0.0;
            }
        }
    }

    /// Weighs the last words of each failing step, its command and its exit status.
    fn spread_from_ends(&self, scores: &mut [f32]) {
        for step in &self.steps.failing {
            let mut carried = END;
            for index in step.clone().rev() {
                carried *= self.fade(index, FROM_END);
                scores[index] = combine(scores[index], carried * self.novelty(index));
            }
            for (index, least) in [(step.start, COMMAND), (step.end - 1, EXIT_STATUS)] {
                let line = &self.lines[index];
                let is_marker = self.steps.name.is_some() && Boundary::of(line).is_some();
                if is_marker && line.text.len() < LONGEST_COMMAND {
                    scores[index] = scores[index].max(least);
                }
            }
        }
    }

    /// The share of a weight that is left after it has crossed a line.
    fn fade(&self, index: usize, half_life: f32) -> f32 {
        let dull = self.signals[index].is_dull() || self.familiar[index];
        let bytes = (self.lines[index].text.len().min(LONG_LINE) + LINE_BYTES) as f32;
        (-bytes * if dull { DULL } else { 1.0 } / half_life).exp2()
    }

    /// Gives the first lines of a report its rank, so that a hundred failed tests yield a few
    /// messages and not a hundred headings.
    fn bind_messages(&self, scores: &mut [f32]) {
        let openers = self.signals.iter().positions(|&it| it == Signal::Report);
        for opener in openers.rev() {
            let mut bytes = 0;
            for index in opener + 1..scores.len() {
                bytes += self.lines[index].text.len() + LINE_BYTES;
                if bytes > MESSAGE_BYTES || !self.follows(index) || !self.continues(opener, index) {
                    break;
                }
                scores[index] = scores[index].max(scores[index - 1].next_down());
            }
        }
    }

    fn copies(&self) -> Vec<Copies> {
        let shape_of = |line: &Line| shape(line.text.as_bytes());
        let shapes = self.lines.iter().map(shape_of).collect_vec();
        let mut alike: HashMap<u64, f32> = HashMap::new();
        let mut same = HashSet::new();
        let mut copies = Vec::with_capacity(shapes.len());
        for (index, line) in self.lines.iter().enumerate() {
            let (count, share) = (alike.entry(shapes[index]).or_default(), self.share(index));
            let verbatim =
                line.text.len() > LONGEST_HEADING && share == 1.0 && !same.insert(&line.text);
            copies.push(Copies {
                earlier: *count,
                all: 0.0,
                verbatim,
            });
            *count += share;
        }
        for (copies, shape) in copies.iter_mut().zip(shapes) {
            copies.all = alike[&shape];
        }
        copies
    }

    /// How much a line counts for the step that it is in.
    fn share(&self, index: usize) -> f32 {
        match self.steps.roles[index] {
            Role::Failing => 1.0,
            Role::Aftermath => IN_AFTERMATH,
            Role::Script | Role::Elsewhere => ELSEWHERE,
        }
    }

    fn weight(&self, index: usize) -> f32 {
        let signal = self.signals[index];
        let novel = self.has_green
            && !self.familiar[index]
            && !signal.is_dull()
            && !self.lines[index].text.is_empty();
        signal.weight().max(if novel { NOVEL } else { 0.0 })
    }

    fn novelty(&self, index: usize) -> f32 {
        if self.familiar[index] {
            ALSO_IN_GREEN
        } else {
            1.0
        }
    }

    /// Whether a line comes straight after the one before it, in the same part of the job.
    fn follows(&self, index: usize) -> bool {
        index > 0
            && self.lines[index - 1].number + 1 == self.lines[index].number
            && self.steps.roles[index - 1] == self.steps.roles[index]
    }

    /// Whether a line belongs to the block that an earlier one opened: it is indented under it, or
    /// no blank line or routine output has come between.
    fn continues(&self, opener: usize, index: usize) -> bool {
        let line = &self.lines[index];
        !self.signals[index].is_dull()
            && (line.text.is_empty()
                || !self.lines[index - 1].text.is_empty()
                || line.indent() > self.lines[opener].indent())
    }
}

/// The first characters of a line that are not digits, which the messages of one tool share.
fn opening(line: &Line) -> [Option<u8>; 3] {
    let mut bytes = line
        .body()
        .bytes()
        .filter(|byte| !byte.is_ascii_digit() && *byte != b' ');
    std::array::from_fn(|_| bytes.next())
}

/// How often a line occurs, apart from its numbers.
struct Copies {
    earlier: f32,
    all: f32,
    /// Whether the very same text came before.
    verbatim: bool,
}
