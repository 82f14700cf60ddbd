//! A file as the model sees it, and the way back to its bytes.
//!
//! The model gets plain lines: no byte order mark, no carriage returns, no secrets. When its
//! version comes back, every line that it left alone takes its original bytes again.

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

const BOM: &[u8] = b"\xef\xbb\xbf";

pub struct Text {
    bom: bool,
    /// Anything that is not UTF-8 is read a byte to a character, which can be undone exactly.
    utf8: bool,
    lines: Vec<Vec<u8>>,
    shown: Vec<String>,
}

impl Text {
    /// `hide` takes the secrets out of a text, and keeps its line breaks.
    pub fn new(bytes: &[u8], hide: impl Fn(&str) -> String) -> Result<Self> {
        ensure!(!bytes.contains(&0), "it is a binary file");
        let body = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let utf8 = body.is_utf8();
        let text = match utf8 {
            true => body.to_str_lossy(),
            false => body.iter().copied().map(char::from).collect(),
        };
        Ok(Self {
            bom: body.len() < bytes.len(),
            utf8,
            lines: body.lines_with_terminator().map(Vec::from).collect(),
            shown: hide(&text).lines().map(str::to_owned).collect(),
        })
    }

    pub fn shown(&self) -> String {
        self.shown.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The bytes of the file once it shows as `text`.
    pub fn rewritten(&self, text: &str) -> Result<Vec<u8>> {
        let crlf = self
            .lines
            .iter()
            .filter(|line| line.ends_with(b"\r\n"))
            .count();
        let ending: &[u8] = if crlf * 2 >= self.lines.len() && crlf > 0 {
            b"\r\n"
        } else {
            b"\n"
        };
        let old: Vec<&str> = self.shown.iter().map(String::as_str).collect();
        let new: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let mut bytes = if self.bom { BOM.to_vec() } else { Vec::new() };
        for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            let (tag, kept, added) = step.as_tag_tuple();
            let lines = match tag {
                DiffTag::Equal => self.lines[kept].to_vec(),
                _ => new[added]
                    .iter()
                    .map(|line| self.encode(line))
                    .collect::<Result<_>>()?,
            };
            for line in lines {
                bytes.extend(&line);
                if !line.ends_with(b"\n") {
                    bytes.extend(ending);
                }
            }
        }
        if self.lines.last().is_some_and(|line| !line.ends_with(b"\n")) && bytes.ends_with(b"\n") {
            bytes.truncate(bytes.len() - if bytes.ends_with(b"\r\n") { 2 } else { 1 });
        }
        Ok(bytes)
    }

    fn encode(&self, line: &str) -> Result<Vec<u8>> {
        if self.utf8 {
            return Ok(line.into());
        }
        let bytes = line
            .chars()
            .map(|c| u8::try_from(c).ok())
            .collect::<Option<_>>();
        bytes.context("the file is not UTF-8, so new lines must keep to Latin-1 characters")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rewrite(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
        let text = Text::new(bytes, |line| line.replace("hunter2", "[hidden]")).unwrap();
        text.rewritten(&text.shown().replace(from, to)).unwrap()
    }

    #[test]
    fn only_the_edited_line_changes() {
        assert_eq!(
            rewrite(b"\xef\xbb\xbfa\r\n\tb\r\nc", "b", "x\ny"),
            b"\xef\xbb\xbfa\r\n\tx\r\ny\r\nc"
        );
        assert_eq!(
            rewrite(b"caf\xe9 = 1\nk = hunter2\n", "1", "2"),
            b"caf\xe9 = 2\nk = hunter2\n"
        );
        assert_eq!(rewrite(b"a\nb", "b\n", "b\nc\n"), b"a\nb\nc");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_that_comes_back_unchanged_keeps_every_byte(
            bytes in prop::collection::vec(prop::sample::select(vec![&b"a"[..], b"\t", b"\n", b"\r\n", b"\xe9", b"\xc3\xa9"]), 0..30),
        ) {
            prop_assert_eq!(rewrite(&bytes.concat(), "z", "z"), bytes.concat());
        }
    }
}
