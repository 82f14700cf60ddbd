//! How strongly one line, read alone, speaks of failure.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::clean::{Line, Mark};
use super::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Signal {
    /// Reports a pass or routine progress, whatever other words it has.
    Routine,
    Plain,
    Warning,
    /// Has a word that failures often have.
    Suspect,
    /// Says that something failed, without saying what went wrong.
    Summary,
    /// Has the form of an error message.
    Error,
    /// Opens the report of a failed test, a crash or a compiler error.
    Report,
}

static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:✓|✔|√|ok\b|PASS\b|PASSED\b|SKIP\b|SKIPPED\b|XFAIL\b|--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT)",
        r"|\[ *(?:OK|RUN|PASSED|PASS|SKIPPED) *\]|# Subtest:|(?:\[INFO\] )?(?:Compiling|Checking|Download(?:ing|ed)",
        r"|Installing|Collecting|Fetching|Unpacking|Setting up|Selecting|Preparing to|Requirement already|Using cached) [^:]*(?::\S[^:]*)*$)",
        r"|(?:\.\.\.|\s-) ?(?:ok|OK|ignored|skipped|passed|expected failure)\b[^:]*$",
        r"| (?:PASSED|SKIPPED|XFAIL|UP-TO-DATE|NO-SOURCE|FROM-CACHE)\b|\bpassed \(\d|\.\.+ +Passed\b",
    ))
});

static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:--- FAIL|FAIL(?:ED|URE)?\b[: \t]+\S|not ok\b|\[ *(?:FAILED|FAIL|Fail) *\]|(?:✗|✘|✕|✖|×|●|❌) ",
        r"|\d+\) (?:\S|$)|(?:Failure|Error|Failures|failures|Failed tests|Tests in error):\s*$|\d+ failing",
        r"|Traceback \(most recent|panic: |fatal error: |Fatal Python error|\* What went wrong|E   +\S)",
        r"|^_{3,} .+ _{3,}$|^=+ (?:FAILURES|ERRORS) =+$|^---- .+ stdout ----$|\S FAILED$|<<< (?:FAILURE|ERROR)|\*\*\* FAILED",
        r"|panicked at|Assertion(?:Failed)?Error|[Aa]ssertion .*failed|Segmentation fault|\w+Sanitizer: ",
        r"|\berror(?:\[\w+\]| [A-Z]+\d+):|:\d+(?::\d+)?:? +(?:fatal )?(?i:error)\b|^\s+\d+:\d+\s+error\s|undefined reference to",
    ))
});

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^npm (?:ERR!|error)|^g?make(?:\[\d+\])?: \*\*\* .*Error \d|(?i:build failed|build failure|command failed)",
        r"|(?i:exit(?:ed)?(?: with)?(?: exit)? (?:code|status):? [1-9])|^error: (?:aborting due|could not compile|test failed)",
        r"|^FAIL$|^Done\. Your build exited|^\[ERROR\] *(?:$|-> \[Help|\[Help|To see the full|Re-run Maven|For more information)",
    ))
});

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|[\s\[(])(?i:error|fatal|failure|failed|exception)(?: ?[:!]|\])|\b(?:ERROR|FATAL|FAILED|FAIL|FAILURE)(?:\s|$)",
        r"|^\s*(?:error|Error|Failed|Cannot|Could not|Couldn't|Unable to) |\w(?:Error|Exception)(?::|$| \[|\) )|^E: |\*\*\* \S",
        r"|command not found|: not found|No such file or directory|Permission denied|No space left|\bKilled\b",
        r"|[Oo]ut of memory|core dumped|Could not resolve|Connection refused|^diff --git|^Diff in |^Would reformat",
        r"|^\s*\S+\.\w+:\d+:(?:\d+:)? ?[A-Za-z]",
    ))
});

static WARNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|[\s\[:(])warn(?:ing)?\b|\wWarning:|deprecat|: note:"));

static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:^|[\s\[('])(?:errors?|errored|fail(?:ed|s|ures?|ing)?|fatal|exception|cannot|can't|could not|couldn't",
        r"|unable to|not found|no such|denied|refused|invalid|(?:un)?expected|missing|timed out|timeout|undefined",
        r"|unknown|illegal|aborted|crash(?:ed)?|exceeded|mismatch|violations?|issues|problems?|broken|does not|must be",
        r"|should be|not allowed|conflict)(?:[\s\]).,:;!]|$)",
    ))
});

static NO_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:0|no) (?:tests? )?(?:fail|error|problem|issue)|\b(?:fail(?:ures|ed)?|errors)[:= ] *0\b",
    )
});

static SOME_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b[1-9]\d* (?:tests? )?(?:fail|error)|\b(?:fail(?:ures|ed)?|errors)[:= ] *[1-9]")
});

pub(super) fn counts_failures(text: &str) -> bool {
    SOME_FAILURES.is_match(text.as_bytes())
}

impl Signal {
    pub fn of(line: &Line) -> Self {
        let text = line.text.as_bytes();
        let is = |form: &Regex| form.is_match(text);
        if line.mark != Mark::Error && is(&ROUTINE) {
            Self::Routine
        } else if is(&SUMMARY) {
            Self::Summary
        } else if is(&REPORT) || line.mark == Mark::Error {
            Self::Report
        } else if line.mark == Mark::Warning || warns(text) {
            Self::Warning
        } else if is(&NO_FAILURES) && !is(&SOME_FAILURES) {
            Self::Routine
        } else if is(&ERROR) {
            Self::Error
        } else if is(&SOME_FAILURES) {
            Self::Summary
        } else if is(&SUSPECT) || (line.red && !text.is_empty()) {
            Self::Suspect
        } else {
            Self::Plain
        }
    }

    pub fn weight(self) -> f32 {
        match self {
            Self::Routine | Self::Plain => 0.0,
            Self::Warning => 0.08,
            Self::Suspect => 0.25,
            Self::Summary => 0.4,
            Self::Error => 0.65,
            Self::Report => 1.0,
        }
    }
}

/// Whether the line is a warning, as opposed to an error about one.
fn warns(text: &[u8]) -> bool {
    WARNING.find(text).is_some_and(|warning| {
        let before = text[..warning.start()].to_ascii_lowercase();
        memchr::memmem::find(&before, b"error").is_none() && !SOME_FAILURES.is_match(text)
    })
}
