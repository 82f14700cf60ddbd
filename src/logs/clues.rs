//! A quick first look for the lines that may speak of failure.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// Fragments of which a failure or a step marker has at least one. Only lines that hold one are
/// looked at while streaming; few and case-sensitive, they can be searched with SIMD.
const CLUES: [&str; 26] = [
    "rror",
    "ERR",
    "fail",
    "Fail",
    "FAIL",
    "anic",
    "xception",
    "atal",
    "FATAL",
    "Traceback",
    "not ok",
    "not found",
    "denied",
    "refused",
    "Killed",
    "No space",
    "No such",
    "of memory",
    "imed out",
    "resolve host",
    "Segmentation",
    "ssertion",
    "undefined ref",
    "exited with",
    "##[group]Run",
    "_start:",
];

static CLUE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(aho_corasick::MatchKind::LeftmostFirst)
        .build(CLUES)
        .expect("the clues are few")
});

pub(super) fn first_clue(text: &[u8]) -> Option<usize> {
    CLUE.find(text).map(|clue| clue.start())
}

/// Whether a clue is only part of a name, as in `test_error_page`.
pub(super) fn is_in_name(bytes: &[u8], clue: usize) -> bool {
    let before = bytes[..clue]
        .iter()
        .rev()
        .take(16)
        .find(|byte| !byte.is_ascii_alphabetic());
    let after = bytes[clue..]
        .iter()
        .take(16)
        .find(|byte| !byte.is_ascii_alphabetic());
    bytes[clue] != b'_' && (before == Some(&b'_') || after == Some(&b'_'))
}
