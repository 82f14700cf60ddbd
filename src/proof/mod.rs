//! Judges one commit against its base, by reading the change and by running it.

mod change;
mod finding;

pub use change::{Change, Claim};
pub use finding::{Finding, Place};
