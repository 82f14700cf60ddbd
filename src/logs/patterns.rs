//! The patterns that read logs. They match bytes, since a log need not be valid UTF-8.

use regex::bytes::{Regex, RegexBuilder};

/// Leaving out Unicode classes keeps start-up and matching fast.
pub(super) fn compile(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("built-in patterns are valid")
}

/// Declares patterns, each joined from its parts and compiled on first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $($part:literal)+;)*) => {$(
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::bytes::Regex> =
            std::sync::LazyLock::new(|| $crate::logs::patterns::compile(concat!($($part),+)));
    )*};
}
pub(super) use patterns;
