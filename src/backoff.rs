//! How long to wait before trying again.

use std::time::Duration;

/// The wait after failed attempt number `attempt`, counted from 0: `first`, doubling up to
/// `longest`, less up to a quarter so that rivals drift apart.
pub fn delay(attempt: u32, first: Duration, longest: Duration) -> Duration {
    first
        .saturating_mul(2u32.saturating_pow(attempt))
        .min(longest)
        .mul_f64(1.0 - fastrand::f64() / 4.0)
}
