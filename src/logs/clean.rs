//! Turns raw log lines into what a person saw: no colours, timestamps, redraws or CI markers.

use bstr::ByteSlice;

use super::patterns::patterns;

patterns! {
    /// Terminal escapes, also in the `^[` spelling that `gh run view --log` writes.
    ESCAPE =
        r"(?:\x1b|\^\[)\[[0-?]*[ -/]*[@-~]|\x1b[\]_P][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]";

    /// The time that GitHub, Azure, Jenkins and GitLab put before a line, after the job and step
    /// columns of `gh run view --log`, and before GitLab's stream number.
    STAMP =
        r"^(?:[^\t]+\t[^\t]+\t)?(?:\xEF\xBB\xBF)?\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\]?(?: \d\d[OE][ +]| |$)";

    SECTION = r"travis_(?:time|fold):(?:start|end):\S*|section_(?:start|end):\d+:\S*";

    ERROR = r"(?:rror|ERROR|fatal|FAIL(?:ED)?): ";

    /// What BuildKit, Compose, Turborepo, Gulp, Maven and sbt put before the lines of the tools they run.
    WRAPPER =
        r"^(?:#\d+ \d+\.\d+ |[a-z][\w.-]*[-_]\d+ +\| |[@a-z][\w/-]*:(?:test|build|lint|typecheck): |\[?\d\d:\d\d:\d\d\]? |\[(?:INFO|info)\] )";
}

/// What the CI platform said about a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mark {
    #[default]
    None,
    /// Opens a GitHub or Azure group.
    Group,
    EndGroup,
    /// Opens a GitLab section or a timed Travis command.
    Section,
    Error,
    Warning,
}

const MARKS: [(&str, Mark); 10] = [
    ("##[group]", Mark::Group),
    ("::group::", Mark::Group),
    ("##[endgroup]", Mark::EndGroup),
    ("::endgroup::", Mark::EndGroup),
    ("##[section]", Mark::Section),
    ("##[error]", Mark::Error),
    ("::error::", Mark::Error),
    ("##[warning]", Mark::Warning),
    ("##[command]", Mark::None),
    ("[command]", Mark::None),
];

/// One cleaned line.
#[derive(Debug)]
pub(super) struct Line {
    /// Its number in the original log, from 1.
    pub number: usize,
    pub text: String,
    pub mark: Mark,
    /// Whether the tool printed some of it in red.
    pub red: bool,
}

impl Line {
    pub fn new(number: usize, raw: &[u8]) -> Self {
        const REDS: [&str; 4] = ["[31m", ";31m", "[31;", "[91m"];
        let red = raw.contains(&b'[') && REDS.iter().any(|red| raw.contains_str(red));
        let plain = ESCAPE.replace_all(raw, &b""[..]);
        let (shown, mark) = last_drawn(&plain);
        let (shown, mark) = MARKS
            .iter()
            .find_map(|(marker, mark)| Some((shown.strip_prefix(marker.as_bytes())?, *mark)))
            .unwrap_or((shown, mark));
        let mut text = String::from_utf8_lossy(shown).into_owned();
        text.retain(|c| c == '\t' || !(c.is_control() || c == '\u{feff}'));
        Self {
            number,
            text,
            mark,
            red,
        }
    }

    /// The text as the innermost tool printed it.
    pub fn body(&self) -> &str {
        let wrapper = WRAPPER.find(self.text.as_bytes());
        &self.text[wrapper.map_or(0, |wrapper| wrapper.end())..]
    }

    pub fn indent(&self) -> usize {
        let body = self.body();
        body.len() - body.trim_start().len()
    }
}

/// What is left of a line once each carriage return has let the next text overwrite it.
fn last_drawn(line: &[u8]) -> (&[u8], Mark) {
    let (mut shown, mut mark) = (&b""[..], Mark::None);
    for mut drawn in line.split_str("\r") {
        if let Some(stamp) = STAMP.find(drawn) {
            drawn = &drawn[stamp.end()..];
        }
        if let Some(section) = SECTION.find(drawn) {
            if section.as_bytes().contains_str("start:") {
                mark = Mark::Section;
            }
            drawn = match drawn[section.end()..].trim_ascii() {
                [] => &drawn[..section.start()],
                after => after,
            };
        }
        // A progress bar may draw over an error, which is then the more useful of the two.
        let hides_error = !shown.is_empty() && ERROR.is_match(shown) && !ERROR.is_match(drawn);
        if !drawn.trim_ascii().is_empty() && !hides_error {
            shown = drawn.trim_ascii_end();
        }
    }
    (shown, mark)
}

/// Removes colours, timestamps, redrawn text and CI markers. Every line keeps its number.
pub fn clean(log: &str) -> String {
    let lines = log.split('\n').map(|raw| Line::new(0, raw.as_bytes()).text);
    itertools::join(lines, "\n")
}

/// Hashes a line without the words that hold a digit, which are what differs between two runs
/// or two turns of a loop: times, counts, addresses, ids.
pub(super) fn shape(line: &[u8]) -> u64 {
    let (mut hash, mut word, mut numeric) = (0u64, 0u64, false);
    for &byte in line.iter().chain(b" ") {
        if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
            word = word.rotate_left(7) ^ u64::from(byte);
            numeric |= byte.is_ascii_digit();
        } else if word != 0 {
            if !numeric {
                hash = (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            }
            (word, numeric) = (0, false);
        }
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoration_is_removed_and_text_is_kept() {
        for (raw, cleaned) in [
            ("\x1b[1;31merror\x1b[0m:\tbad\r", "error:\tbad"),
            ("^[[31mFAIL^[[0m x", "FAIL x"),
            ("\x1b]8;;file:///a\x1b\\a.rs\x1b]8;;\x1b\\", "a.rs"),
            ("10%\rerror: lost\r20%", "error: lost"),
            ("10%\r50%\rdone\r\r", "done"),
            ("\u{feff}2026-01-02T03:04:05.1234567Z ##[error]boom", "boom"),
            (
                "build\tRun tests\t2026-01-02T03:04:05.1234567Z   indented",
                "  indented",
            ),
            ("2026-01-02T03:04:05.123456Z 01O ok", "ok"),
            ("\x1b_bk;t=1700000000000\x07ok", "ok"),
            (
                "section_start:1700000000:step_script\r\x1b[0KExecuting",
                "Executing",
            ),
            (
                "no newlinetravis_time:end:0a:start=1,finish=2\r\x1b[0K",
                "no newline",
            ),
            ("a\n\n##[endgroup]\nb\n", "a\n\n\nb\n"),
        ] {
            assert_eq!(clean(raw), cleaned);
        }
    }

    #[test]
    fn shapes_ignore_numbers_but_not_words() {
        assert_eq!(shape(b"took 12ms at 0x7fa1"), shape(b"took 7ms at 0xbeef"));
        assert_ne!(shape(b"test a ... ok"), shape(b"test a ... FAILED"));
    }
}
