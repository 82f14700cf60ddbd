//! Decides why a build is red, by running it.
//!
//! `inquiry` is the decision procedure. It knows only the `subject` trait, counts runs with `odds`
//! and searches with `bisect`, so a `simulation` can measure it. A `probe` is the real subject: one
//! failure, read from the `experiments` on a repository's `history`. `judge` takes the failures of
//! a `red_log` one by one, `examine` classifies each once the `controls` have passed, `culprit`
//! reduces a commit to hunks, and `wording` says what was found. With nothing to run, `from_log`
//! decides from signatures or asks a model.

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
mod probe;
mod red_log;
mod reduce;
mod report;
#[cfg(test)]
mod simulation;
mod subject;
mod wording;

pub use case::{Baseline, Case};
pub use from_log::{ask_model, from_log};
pub use judge::judge;
pub use odds::Tally;
pub use red_log::RedLog;
pub use report::{Basis, Class, Culprit, CulpritHunk, Failure, Flake, Runs, Verdict};
