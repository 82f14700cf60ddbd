//! Feeds every parser with real samples that have been damaged, and checks what must still hold.
//!
//! The seed is fixed. `DEPUTY_TEST_ROUNDS=N` tries N times as many cases, and
//! `DEPUTY_TEST_SEED=N` other ones.

mod code;
mod logs;
mod records;
mod texts;

use std::fs;
use std::ops::Range;
use std::path::Path;

use bstr::{BString, ByteSlice};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use super::effort;

/// Wide characters that pass for spaces, digits or letters, letters whose other case has another
/// length, marks that open or close something, and numbers at the edge of a type.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "é", "漢", "🦀", "\u{a0}", "\u{3000}", "\u{2028}", "\u{85}", "٣", "İ", "ß", "\u{212a}", "\u{301}",
    "\u{feff}", "\u{200b}", "“", "—", "\0", "\r", "\r\n", "\n", "\n\n", "\t", " ", "    ", "\x1b[31m", "\x1b[",
    "\"", "'", "\"\"\"", "`", "```", "\\", "(", ")", "[", "]", "{", "}", "<", ">", "()", "[]", "\"\"",
    "<!--", "-->", "#", "## ", "- ", "|", "*", "**", "~~", ":", "::", ",", ".", "..", "/", "=", "==", "!", "@", "$", "&",
    "", "0", "-1", "1e999", "4294967296", "9223372036854775807", "18446744073709551615", "99999999999999999999999",
];

#[derive(Debug, Clone)]
enum Edit {
    Insert(&'static str),
    /// Replaces a word.
    Replace(&'static str),
    /// Replaces it with a word from any sample, which often leaves the text well formed.
    Reword(Index, Index),
    Byte(u8),
    Remove(usize),
    RemoveToEndOfLine,
    RemoveFromStartOfLine,
    Repeat(usize, usize),
    /// Puts a few lines of any sample before this line.
    Borrow(Index, Index, usize),
    CutOff,
}

impl Edit {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            6 => select(AWKWARD).prop_map(Self::Insert),
            8 => select(AWKWARD).prop_map(Self::Replace),
            6 => any::<(Index, Index)>().prop_map(|(sample, at)| Self::Reword(sample, at)),
            1 => any::<u8>().prop_map(Self::Byte),
            3 => (1..40usize).prop_map(Self::Remove),
            2 => Just(Self::RemoveToEndOfLine),
            2 => Just(Self::RemoveFromStartOfLine),
            1 => (1..20usize, 2..60usize).prop_map(|(length, times)| Self::Repeat(length, times)),
            4 => (any::<Index>(), any::<Index>(), 1..4usize).prop_map(|(sample, line, count)| Self::Borrow(sample, line, count)),
            1 => Just(Self::CutOff),
        ]
    }

    fn apply(&self, text: &mut Vec<u8>, at: usize, samples: &[BString]) {
        let (before, after) = text.split_at(at);
        let line_start = before.rfind_byte(b'\n').map_or(0, |end| end + 1);
        let line_end = at + after.find_byte(b'\n').unwrap_or(after.len());
        let upto = |length: usize| text.len().min(at + length);
        let (range, new) = match *self {
            Self::Insert(new) => (at..at, new.into()),
            Self::Replace(new) => (word_at(text, at), new.into()),
            Self::Reword(sample, from) => {
                let sample = sample.get(samples);
                (
                    word_at(text, at),
                    sample[word_at(sample, from.index(sample.len() + 1))].to_vec(),
                )
            }
            Self::Byte(byte) => (at..upto(1), vec![byte]),
            Self::Remove(length) => (at..upto(length), Vec::new()),
            Self::RemoveToEndOfLine => (at..line_end, Vec::new()),
            Self::RemoveFromStartOfLine => (line_start..at, Vec::new()),
            Self::Repeat(length, times) => (at..at, text[at..upto(length)].repeat(times)),
            Self::Borrow(sample, line, count) => {
                let lines: Vec<_> = sample.get(samples).lines_with_terminator().collect();
                let lines = lines.iter().skip(line.index(lines.len() + 1)).take(count);
                (line_start..line_start, bstr::concat(lines))
            }
            Self::CutOff => (at..text.len(), Vec::new()),
        };
        text.splice(range, new);
    }
}

/// The word or the number at this place, or else one byte.
fn word_at(text: &[u8], at: usize) -> Range<usize> {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    match text[at..].iter().take_while(in_word).count() {
        0 => at..text.len().min(at + 1),
        ahead => at - text[..at].iter().rev().take_while(in_word).count()..at + ahead,
    }
}

/// Hands `check` the number of a sample and a damaged copy of it, `cases` times in each round.
/// A failure is shrunk, and shown with its input.
fn fuzz<S: AsRef<[u8]>>(
    cases: usize,
    samples: impl IntoIterator<Item = S>,
    check: impl Fn(usize, &[u8]),
) {
    let samples: Vec<BString> = samples
        .into_iter()
        .map(|sample| sample.as_ref().into())
        .collect();
    let edits = vec((any::<Index>(), Edit::any()), 1..12);
    let inputs = (0..samples.len(), edits).prop_map(|(number, edits)| {
        let mut text = samples[number].clone();
        for (at, edit) in edits {
            let at = at.index(text.len() + 1);
            edit.apply(&mut text, at, &samples);
        }
        (number, text)
    });
    let mut runner = TestRunner::new(ProptestConfig {
        cases: (cases * effort("DEPUTY_TEST_ROUNDS").unwrap_or(1)) as u32,
        rng_seed: RngSeed::Fixed(effort("DEPUTY_TEST_SEED").unwrap_or(8) as u64),
        failure_persistence: None,
        max_shrink_iters: 60,
        ..ProptestConfig::default()
    });
    let tried = runner.run(&inputs, |(number, text)| {
        check(number, &text);
        Ok(())
    });
    tried.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The texts of the project's files with this extension below `folder`, in a fixed order.
fn files(folder: &str, extension: &str) -> Vec<String> {
    let walk = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let paths = walk
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    wanted
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// The manual's examples in this language.
fn examples(language: &str) -> Vec<String> {
    let (manual, fence) = (files("docs", "md").concat(), format!("```{language}\n"));
    let blocks = manual.split(&fence).skip(1);
    blocks
        .map(|block| block.split("```").next().unwrap().to_owned())
        .collect()
}
