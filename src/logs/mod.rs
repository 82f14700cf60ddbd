//! Build logs: cleaning them, finding the lines that explain a failure, and redacting secrets.
//!
//! [`distill`] streams a log through a `sieve` that bounds it, `clean`s what is left, divides it
//! into `steps`, reads each line's `signal`, `rank`s the lines, and names the `causes`.

mod causes;
mod clean;
mod distill;
mod green;
mod places;
mod rank;
mod redact;
mod secrets;
mod sieve;
mod signal;
mod signatures;
mod steps;

pub use causes::Cause;
pub use clean::clean;
pub use distill::{Distilled, Excerpt, Options, distill};
pub use green::GreenLog;
pub use places::{Place, places};
pub use redact::{MASK, Redacted, Redactor};
pub use secrets::{Secret, find_secrets};
pub use signatures::{CauseKind, Hint};

use regex::bytes::{Regex, RegexBuilder};

/// Compiles a built-in pattern. Leaving out Unicode classes keeps start-up and matching fast.
fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("built-in patterns are valid")
}
