//! Ranks the lines within the suspected functions.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::{Finder, coverage};
use crate::agent::excerpt::Excerpt;
use crate::pattern;
use crate::syntax::{Node, Source};

/// For a line that the culprit or the log names.
const POINTED_AT: f64 = 2.0;
/// For a line with a string that a failing test has too.
const SHARES_STRING: f64 = 2.0;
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
    pub(super) fn spots(&self, suspects: &[(Excerpt, f64)], tests: &[Excerpt]) -> Vec<Spot> {
        let tested: HashSet<&str> = tests.iter().flat_map(|test| strings(&test.code)).collect();
        let mut spots = Vec::new();
        for (suspect, (excerpt, score)) in suspects.iter().enumerate() {
            let source = self.draft.parse(&excerpt.path);
            let code = source.map(|(_, source)| lines_of_code(&source, excerpt));
            let by_coverage = self.by_coverage(excerpt);
            for (line, text) in excerpt.lines.clone().zip(excerpt.code.lines()) {
                if code.as_ref().is_some_and(|code| !code.contains(&line)) {
                    continue;
                }
                let mut weight = score.powi(2);
                if let Some(run) = &by_coverage {
                    weight *= run.get(&line).unwrap_or(&NOT_RUN);
                }
                if self.is_pointed_at(&excerpt.path, line) {
                    weight *= POINTED_AT;
                }
                if strings(text).any(|string| tested.contains(string)) {
                    weight *= SHARES_STRING;
                }
                spots.push(Spot {
                    suspect,
                    line,
                    weight,
                });
            }
        }
        spots.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        spots
    }

    fn is_pointed_at(&self, path: &str, line: u32) -> bool {
        let mut pointed = self.pointed.iter();
        pointed.any(|(named, lines)| named == path && lines.contains(&line))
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

fn strings(code: &str) -> impl Iterator<Item = &str> {
    let quoted = pattern!(r#""[^"\n]*"|'[^'\n]*'"#).find_iter(code);
    let contents = quoted.map(|string| &string.as_str()[1..string.len() - 1]);
    contents.filter(|content| !content.is_empty())
}
