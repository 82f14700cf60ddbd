//! Build logs: cleaning them, finding the lines that explain a failure, and redacting secrets.
//!
//! [`distill`] streams a log through a `sieve` that bounds it, `clean`s what is left, divides it
//! into `steps`, reads each line's `signal`, names the `causes`, `rank`s the lines, and fills
//! the `excerpts` with the best.

mod causes;
mod chunks;
mod clean;
mod clues;
mod distill;
mod excerpts;
mod green;
mod patterns;
mod places;
mod rank;
mod reading;
mod redact;
mod secrets;
mod sieve;
mod signal;
mod signatures;
mod steps;

pub use causes::Cause;
pub use clean::clean;
pub use distill::{Distilled, Options, distill};
pub use excerpts::Excerpt;
pub use green::GreenLog;
pub use places::{Place, places};
pub use redact::{MASK, Redacted, Redactor};
pub use secrets::{Secret, find_secrets};
pub use signatures::{CauseKind, Hint};
