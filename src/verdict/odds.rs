//! How many runs it takes to rule out chance.
//!
//! Every conclusion competes with one rival: a flaky test that fails at the same rate on every
//! commit. A conclusion stands once that rival, at whichever rate suits it best, would have
//! produced the observed runs less often than [`RISK`].

use serde::Serialize;

/// The highest failure rate that still counts as a flake.
const WORST_FLAKE: f64 = 0.8;

/// A commit can be blamed by two routes, so each gets half of the promised 1%.
const RISK: f64 = 0.005;

/// How often one failure showed on one tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub failed: u32,
    pub passed: u32,
}

impl Tally {
    pub fn runs(self) -> u32 {
        self.failed + self.passed
    }

    pub fn is_mixed(self) -> bool {
        self.failed > 0 && self.passed > 0
    }

    fn rate(self) -> f64 {
        f64::from(self.failed) / f64::from(self.runs().max(1))
    }
}

/// Whether this many predicted failures and predicted passes are too much for a flake.
///
/// Failures alone take 24 runs. Passes on a neighbouring commit are worth far more, because no
/// rate makes both likely: four of each are enough.
pub fn beyond_chance(predicted: Tally) -> bool {
    let rate = predicted.rate().min(WORST_FLAKE);
    rate.powf(predicted.failed.into()) * (1.0 - rate).powf(predicted.passed.into()) < RISK
        && predicted.failed > 0
}

/// Whether it is too much for chance that every failure fell on the new tree (Fisher's exact test).
pub fn only_after(after: Tally, passes_before: u32) -> bool {
    let chance: f64 = (0..after.failed)
        .map(|i| f64::from(after.runs() - i) / f64::from(after.runs() + passes_before - i))
        .product();
    chance < RISK
}

/// The number of passes in a row that a flake with this tally is unlikely to give.
pub fn passes_to_clear(flake: Tally) -> u32 {
    (RISK.ln() / (1.0 - flake.rate().clamp(0.1, WORST_FLAKE)).ln()).ceil() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(failed: u32, passed: u32) -> bool {
        beyond_chance(Tally { failed, passed })
    }

    #[test]
    fn failures_alone_take_24_runs() {
        assert_eq!((settled(23, 0), settled(24, 0)), (false, true));
    }

    #[test]
    fn a_contrast_takes_four_runs_a_side() {
        assert_eq!((settled(4, 3), settled(4, 4)), (false, true));
    }

    #[test]
    fn passes_alone_settle_nothing() {
        assert!(!settled(0, 100));
    }
}
