//! Scores functions by what the failing tests run and the passing ones do not.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::Finder;
use crate::agent::excerpt::Excerpt;
use crate::syntax::is_test_path;
use crate::trial::TestId;
use crate::trial::runner::Coverage;

/// For the function whose lines best part the failing tests from the others.
const BEST_FIT: f64 = 12.0;
/// What is left of the score of a function that no failing test ran.
const NEVER_RUN: f64 = 0.1;
/// Tracing slows tests severalfold, so of a slower suite only the failing tests are traced.
const QUICK_SUITE: Duration = Duration::from_secs(20);
const MOST_FILES: usize = 40;

impl Finder<'_> {
    pub(super) fn weigh_coverage(&mut self, failing: &[TestId]) -> Result<()> {
        let Some(coverage) = self.measure(failing)? else {
            return Ok(());
        };
        for (excerpt, score) in self.scores.values_mut() {
            if excerpt.function.is_some() && fit(&coverage, excerpt) == 0.0 {
                *score *= NEVER_RUN;
            }
        }
        let functions = self.functions_run(&coverage);
        let best = functions.iter().map(|(_, fit)| *fit).fold(0.0, f64::max);
        for (excerpt, fit) in functions {
            self.add(excerpt, BEST_FIT * (fit / best).powi(2));
        }
        self.coverage = Some(coverage);
        Ok(())
    }

    /// None where the runner has no coverage to offer, or the failing tests ran none of the code.
    fn measure(&self, failing: &[TestId]) -> Result<Option<Coverage>> {
        let is_traceable = |test: &TestId| test.runner.offers_coverage() && !test.is_whole();
        if !failing.iter().any(is_traceable) {
            return Ok(None);
        }
        log::info!("Tracing the lines that the failing tests run");
        let (lab, whole) = (self.task.shop.lab, self.task.trial(&self.tree));
        let duration = lab.run_cached(&whole)?.duration;
        let trial = match duration < QUICK_SUITE {
            true => whole,
            false => whole.only(failing.to_vec()),
        };
        let trial = trial.covered().timeout(duration * 5 + QUICK_SUITE);
        let coverage = lab.run_cached(&trial)?.coverage;
        Ok(coverage.filter(|coverage| coverage.paths().any(|path| !is_test_path(path))))
    }

    fn functions_run(&self, coverage: &Coverage) -> Vec<(Excerpt, f64)> {
        let peak = |path: &str| {
            let lines = coverage.lines(path);
            lines.map(|(_, line)| line.ochiai).fold(0.0, f64::max)
        };
        let paths = coverage.paths().filter(|path| !is_test_path(path));
        let paths = paths.map(|path| (path, peak(path)));
        let mut functions = Vec::new();
        for (path, _) in paths.sorted_by(|a, b| b.1.total_cmp(&a.1)).take(MOST_FILES) {
            let excerpts = self.draft.functions(path).into_iter();
            let fitted = excerpts.map(|excerpt| (fit(coverage, &excerpt), excerpt));
            let run = fitted.filter(|(fit, _)| *fit > 0.0);
            functions.extend(run.map(|(fit, excerpt)| (excerpt, fit)));
        }
        functions
    }
}

/// How well a function's best line fits the failures. One defect is run by every failing test.
pub(super) fn fit(coverage: &Coverage, excerpt: &Excerpt) -> f64 {
    let lines = coverage.lines(&excerpt.path);
    let own = lines.filter(|(number, _)| excerpt.lines.contains(number));
    own.map(|(_, line)| line.ochiai * line.reach)
        .fold(0.0, f64::max)
}
