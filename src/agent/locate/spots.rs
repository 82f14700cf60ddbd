//! Ranks the lines within the suspected functions.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{Finder, coverage};
use crate::agent::excerpt::Excerpt;
use crate::syntax::{Node, Source};

/// For a line that the culprit or the log names.
const POINTED_AT: f64 = 2.0;
/// For a line that no failing test ran. It may hold a default, or be wrongly passed over.
const NOT_RUN: f64 = 0.05;

/// A line that may hold the defect.
#[derive(Debug, Clone, Copy)]
pub struct Spot {
    /// The position of its function among the suspects.
    pub suspect: usize,
    pub line: u32,
    /// How likely it is, beside the other spots.
    pub weight: f64,
}

impl Finder<'_> {
    pub(super) fn spots(&self, suspects: &[(Excerpt, f64)]) -> Vec<Spot> {
        let mut spots = Vec::new();
        for (suspect, (excerpt, score)) in suspects.iter().enumerate() {
            let lines = match self.draft.parse(&excerpt.path) {
                Some((_, source)) => lines_of_code(&source, excerpt),
                None => excerpt.lines.clone().collect(),
            };
            let by_coverage = self.by_coverage(excerpt);
            spots.extend(lines.into_iter().map(|line| {
                let is_pointed_at = (self.pointed.iter())
                    .any(|(path, lines)| *path == excerpt.path && lines.contains(&line));
                let covered = (by_coverage.as_ref())
                    .map_or(1.0, |run| run.get(&line).copied().unwrap_or(NOT_RUN));
                Spot {
                    suspect,
                    line,
                    weight: score.powi(2) * covered * if is_pointed_at { POINTED_AT } else { 1.0 },
                }
            }));
        }
        spots.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        spots
    }

    /// A wrong condition is run by passing tests too, and only the branch below it stands out. So
    /// every line that all failing tests ran gets half the weight of the function's best.
    fn by_coverage(&self, excerpt: &Excerpt) -> Option<HashMap<u32, f64>> {
        let measured = self.coverage.as_ref()?;
        let best = Some(coverage::fit(measured, excerpt)).filter(|best| *best > 0.0)?;
        let weights = measured.lines(&excerpt.path).map(|(number, line)| {
            let weight = line.reach.powi(2) * (1.0 + line.ochiai * line.reach / best) / 2.0;
            (number, weight.max(NOT_RUN))
        });
        Some(weights.collect())
    }
}

/// The lines on which a name or a value starts. A docstring is no value.
fn lines_of_code(source: &Source, excerpt: &Excerpt) -> BTreeSet<u32> {
    let is_docstring = |node: Node| {
        let statement = node.parent().map(Node::kind);
        node.is_string() && statement == Some("expression_statement")
    };
    let is_prose = |node: Node| node.is_comment() || is_docstring(node);
    let nodes = source.root().descendants();
    nodes
        .filter(|node| excerpt.lines.contains(&node.line()) && node.children().next().is_none())
        .filter(|node| !is_prose(*node) && !node.ancestors().take(2).any(is_prose))
        .map(Node::line)
        .dedup()
        .collect()
}
