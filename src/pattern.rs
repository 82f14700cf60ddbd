//! Regular expressions that are part of the source.

/// A pattern written in the source, compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("a pattern in the source is valid")
        });
        &*PATTERN
    }};
}

/// The first group that took part in a match, for a pattern with one in each alternative.
pub fn first_group<'t>(found: &regex::Captures<'t>) -> Option<&'t str> {
    Some(found.iter().skip(1).flatten().next()?.as_str())
}
