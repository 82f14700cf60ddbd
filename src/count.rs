//! Numbers as people read them.

use std::fmt::Display;

/// `count` with its thousands set apart.
pub fn grouped(count: impl Display) -> String {
    let mut digits = count.to_string();
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    digits
}

/// `count` with a noun whose plural adds an s.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = grouped(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn thousands_are_set_apart() {
        assert_eq!(
            [0, 999, 1_000, 12_345_678].map(super::grouped),
            ["0", "999", "1,000", "12,345,678"]
        );
    }
}
