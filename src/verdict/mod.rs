//! Decides why a build is red, by running it.
//!
//! `inquiry` is the decision procedure. It knows only the `subject` trait, counts runs with `odds`
//! and searches with `bisect`, so a `simulation` can measure it. A `probe` is the real subject: one
//! failure, read from the `experiments` on a repository's `history`. `judge` takes the failures of
//! a `red_log` one by one. `examine` classifies each from its `suspicion` and its inquiry, once the
//! `controls` have passed, and `culprit` reduces a commit to hunks. `summing_up` makes the verdict,
//! in the sentences of `wording`. With nothing to run, `from_log` decides, or a model's `opinion`.

mod bisect;
mod case;
mod chance;
mod controls;
mod culprit;
mod examine;
mod experiments;
mod fingerprint;
mod from_log;
mod history;
mod inquiry;
mod judge;
mod odds;
mod opinion;
mod probe;
mod red_log;
mod reduce;
mod report;
#[cfg(test)]
mod simulation;
mod subject;
mod summing_up;
mod suspicion;
mod wording;

pub use case::{Baseline, Case};
pub use from_log::from_log;
pub use judge::judge;
pub use opinion::ask_model;
pub use red_log::RedLog;
pub use report::{Basis, Class, Culprit, Failure, Runs, Verdict};
