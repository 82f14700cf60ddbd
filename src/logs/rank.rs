//! Ranks lines by how likely they are to explain the failure.
//!
//! A line that speaks of failure is a seed. Its weight falls if it is repeated, lies outside the
//! failing step, or was printed by a green run too. The weight then spreads to its neighbours:
//! far through the block that it opens, a little way backwards. The end of a failing step is a
//! seed too, because the last words of a tool explain its failure in whatever form they have.

use std::collections::HashMap;

use super::clean::{Line, shape};
use super::signal::Signal;
use super::steps::{Boundary, Role, Steps};

// Half-lives, in bytes of log, of a weight as it spreads.
const IN_BLOCK: f32 = 6000.0;
const PAST_BLOCK: f32 = 700.0;
const BACKWARDS: f32 = 400.0;
const FROM_END: f32 = 2200.0;
const NEAR_END: f32 = 8000.0;
/// How many times faster a weight fades across passes and progress.
const DULL: f32 = 4.0;

// Shares of a weight that are kept.
const LEAVING_BLOCK: f32 = 0.6;
const BEFORE_SEED: f32 = 0.8;
const IN_AFTERMATH: f32 = 0.3;
const ELSEWHERE: f32 = 0.15;
const ALSO_IN_GREEN: f32 = 0.03;
const FAR_FROM_END: f32 = 0.8;

// Weights of a failing step's end, and of its command.
const END: f32 = 0.5;
const COMMAND: f32 = 0.35;
/// The least weight of a line that a green run did not print.
const NOVEL: f32 = 0.3;

// Powers by which a seed fades with all its copies, and with those before it.
const COPIES: f32 = 0.1;
const EARLIER_COPIES: f32 = 0.25;

/// A cleaned log with what is known about each line.
pub(super) struct Reading {
    pub lines: Vec<Line>,
    pub signals: Vec<Signal>,
    pub steps: Steps,
    /// Whether a green run printed the line too.
    pub familiar: Vec<bool>,
    pub has_green: bool,
}

/// A little more than the larger score, which closes the gaps between nearby seeds.
fn combine(a: f32, b: f32) -> f32 {
    (a.powi(3) + b.powi(3)).cbrt()
}

impl Reading {
    /// A score for each line. Higher is better.
    pub fn scores(&self) -> Vec<f32> {
        let seeds = self.seeds();
        let mut scores = self.spread_forwards(&seeds);
        let mut carried = 0.0;
        for index in (0..seeds.len()).rev() {
            carried *= self.fade(index, BACKWARDS);
            scores[index] = combine(scores[index], carried);
            carried = if self.follows(index) {
                carried.max(seeds[index] * BEFORE_SEED)
            } else {
                0.0
            };
        }
        for step in &self.steps.failing {
            carried = END;
            for index in step.clone().rev() {
                carried *= self.fade(index, FROM_END);
                scores[index] = combine(scores[index], carried * self.novelty(index));
            }
            let first = &self.lines[step.start];
            if self.steps.name.is_some() && Boundary::of(first).is_some() && first.text.len() < 200
            {
                scores[step.start] = scores[step.start].max(COMMAND);
            }
        }
        scores
    }

    fn seeds(&self) -> Vec<f32> {
        let mut copies: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, line) in self.lines.iter().enumerate() {
            if self.weight(index) > 0.0 {
                copies
                    .entry(shape(line.text.as_bytes()))
                    .or_default()
                    .push(index);
            }
        }
        let mut seeds = vec![0.0; self.lines.len()];
        for copies in copies.values() {
            let mut earlier = 0.0f32;
            for &index in copies {
                let share = match self.steps.roles[index] {
                    Role::Failing => 1.0,
                    Role::Aftermath => IN_AFTERMATH,
                    Role::Script | Role::Elsewhere => ELSEWHERE,
                };
                let rarity =
                    (copies.len() as f32).powf(-COPIES) * (1.0 + earlier).powf(-EARLIER_COPIES);
                seeds[index] = self.weight(index) * share * rarity * self.novelty(index);
                earlier += share;
            }
        }
        for step in &self.steps.failing {
            let mut nearness = 1.0;
            for index in step.clone().rev() {
                seeds[index] *= FAR_FROM_END + (1.0 - FAR_FROM_END) * nearness;
                nearness *= self.fade(index, NEAR_END);
            }
        }
        seeds
    }

    fn spread_forwards(&self, seeds: &[f32]) -> Vec<f32> {
        let (mut carried, mut opener) = (0.0, None);
        let spread = seeds.iter().enumerate().map(|(index, &seed)| {
            if !self.follows(index) {
                (carried, opener) = (0.0, None);
            } else if opener.is_some_and(|opener| !self.continues(opener, index)) {
                (carried, opener) = (carried * LEAVING_BLOCK, None);
            }
            carried *= self.fade(
                index,
                if opener.is_some() {
                    IN_BLOCK
                } else {
                    PAST_BLOCK
                },
            );
            if seed > carried {
                (carried, opener) = (seed, opener.or(Some(index)));
            }
            carried
        });
        spread.collect()
    }

    /// The share of a weight that is left after it has crossed a line.
    fn fade(&self, index: usize, half_life: f32) -> f32 {
        let dull = self.signals[index].is_dull() || self.familiar[index];
        let bytes = (self.lines[index].text.len().min(300) + 8) as f32;
        (-bytes * if dull { DULL } else { 1.0 } / half_life).exp2()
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
                || line.indent() > self.lines[opener].indent()
                || !self.lines[index - 1].text.is_empty())
    }
}
