//! How strongly one line, read alone, speaks of failure.

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::clean::{Line, Mark};
use super::patterns::patterns;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Signal {
    /// Reports a test that passed or was skipped, whatever its name says.
    Pass,
    /// Reports progress, or a count of no failures.
    Routine,
    Plain,
    Warning,
    /// A warning about a place in a file, which fails a build that denies warnings.
    Lint,
    /// Has a word that failures often have.
    Suspect,
    /// A wrapper's closing words, which do not say what went wrong.
    Summary,
    /// Says in prose that something failed.
    Failed,
    /// Counts failures.
    Tally,
    /// Has the form of an error message.
    Error,
    /// Opens the report of a failed test, a crash or a compiler error.
    Report,
}

patterns! {
    PASS =
        r"^\s*(?:✓|✔|√|ok\b|PASS\b|PASSED\b|SKIP\b|SKIPPED\b|XFAIL\b|--- (?:PASS|SKIP)|\[ *(?:OK|PASSED|PASS|SKIPPED) *\])"
        r"|(?:\.\.\.|\s-) ?(?:ok|OK|ignored|skipped|passed|expected failure)\b[^:]*$|\S (?:PASSED|SKIPPED|XFAIL)\b"
        r"|[^\s\d] (?:passed|skipped)(?: \(| --|$)|\.\.+ +Passed\b";

    PROGRESS =
        r"^\s*(?:=== (?:RUN|PAUSE|CONT)|\[ *RUN *\]|# Subtest:|Test (?:Case|Suite) .* started)| (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE)$"
        r"|^\s*(?:Compiling|Checking|Download(?:ing|ed)|Installing|Collecting|Fetching|Unpacking|Setting up|Selecting|Preparing to"
        r"|Requirement already satisfied:|Using cached) [^:]*(?::\S[^:]*)*$";

    REPORT =
        // Test runners.
        r"^\s*(?:--- FAIL|FAIL(?:ED|URE)?\b[: \t]+\S|not ok\b|\[ *(?:FAILED|FAIL|Fail) *\]|(?:✗|✘|✕|✖|×|●|❌) |\d+\) (?:\S|$)|\d+\)$"
        r"|(?:Failure|Error|Failures|failures|Fail(?:ed|ing) tests|Tests in error):\s*$|\d+ failing|E   +\S|ERROR: \w+ \(|ERROR in |# +Failed test)"
        r"|^_{3,} .+ _{3,}$|^=+ (?:FAILURES|ERRORS) =+$|^---- .+ stdout ----$|\S FAILED$|<<< (?:FAILURE|ERROR)|\*\*\* FAILED"
        // Crashes.
        r"|^\s*(?:\w+(?:Error|Exception): |panic: |fatal error: |Fatal Python error|Exception in thread|(?:PHP )?Fatal error)"
        r"|panicked at|Assertion(?:Failed)?Error|[Aa]ssertion .*failed|Segmentation fault|\w+Sanitizer: |WARNING: DATA RACE"
        // Compilers, linters and build tools.
        r"|^(?:error: |! [A-Z]|\* What went wrong|CMake Error|[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`])|undefined reference to"
        r"|\berror(?:\[\w+\]| [A-Z]+\d+):|:\d+(?::\d+)?:? +(?:fatal )?(?i:error)\b|^\s+\d+:\d+\s+error\s|^\[ERROR\] \S+:\[\d";

    SUMMARY =
        r"^g?make(?:\[\d+\])?: \*\*\* .*Error \d|(?i:build failed|build failure|command failed)|^npm (?:ERR!|error)"
        r"|(?i:exit(?:ed)?(?: with)?(?: exit)? (?:code|status):? [1-9])|^error: (?:aborting due|could not compile|test failed)"
        r"|^FAIL$|^Done\. Your build exited|^\[ERROR\] *(?:$|-> \[Help|\[Help|To see the full|Re-run Maven|For more information)";

    ERROR =
        r"(?:^|[\s\[(])(?i:error|fatal|failure|failed|exception)(?: ?[:!]|\])|\b(?:ERROR|FATAL|FAILED|FAIL|FAILURE)(?:\s|$)"
        r"|^\s*(?:error|Error|Failed|Cannot|Could not|Couldn't|Unable to) |\w(?:Error|Exception)(?::|$| \[|\) )|^E: |^(?:\S+: )?\*\*\* \S"
        r"|command not found|: not found|No such file or directory|Permission denied|No space left|\bKilled\b"
        r"|[Oo]ut of memory|core dumped|Could not resolve|Connection refused|^\s*Traceback \(most recent|^diff --git|^Diff in |^[Ww]ould reformat"
        r"|^\s*(?:Reason|Caused by): |❌|✗|✘";

    /// A message that starts with the place that it is about.
    LOCATED =
        r"^\s*(?:\S{1,8} +)?\S+\.[A-Za-z]\w*(?::\d+(?::\d+)?| ?\(\d+, ?\d+\)):(?: |[A-Za-z]|$)|^\s+\d+:\d+\s+warning\s";

    COUNTER = r"^\s*\[ *\d+(?:/| of )\d+\]|\(\d+/\d+\)$|\[ *\d+%\]|^\s*\.{20,}\s*$";

    WARNING = r"(?i)(?:^|[\s\[:(])warn(?:ing)?\b|\wWarning:|deprecat|⚠|: note:";

    FAILED = r"(?i)(?:^|\s|\.\.)(?:failed|errored|crashed|aborted|timed out)(?:[\s.,;]|$)";

    SUSPECT =
        r"(?i)(?:^|[\s\[('])(?:errors?|fail(?:ed|s|ures?|ing)?|fatal|exception|cannot|can't|could not|couldn't"
        r"|unable to|not found|no such|denied|refused|invalid|(?:un)?expected|missing|timeout|undefined"
        r"|unknown|illegal|crash|exceeded|mismatch|violations?|issues|problems?|broken|does not|must be"
        r"|should be|not allowed|conflict)(?:[\s\]).,:;!]|$)";

    NO_FAILURES =
        r"(?i)\b(?:0|no) (?:tests? )?(?:fail|error|problem|issue)|\b(?:fail(?:ures|ed)?|errors)[:= ] *0\b";

    FAILING_NUMBER =
        r"(?i)\b[1-9]\d* (?:tests? )?(?:fail|error)|\b(?:fail(?:ures|ed)?|errors|exit code|exited with)[:= ] *[1-9]";
}

/// Whether a count of failures or an exit status in the line is not zero.
pub(super) fn has_failing_number(text: &str) -> bool {
    FAILING_NUMBER.is_match(text.as_bytes())
}

impl Signal {
    pub fn of(line: &Line) -> Self {
        let text = line.body().as_bytes();
        let is = |form: &Regex| form.is_match(text);
        let annotated = line.mark == Mark::Error;
        if text.is_empty() {
            Self::Plain
        } else if !annotated && is(&PASS) && !text.starts_with(b"E  ") && !text.starts_with(b"FAIL")
        {
            Self::Pass
        } else if !annotated && is(&PROGRESS) {
            Self::Routine
        } else if is(&SUMMARY) {
            Self::Summary
        } else if annotated || is(&REPORT) {
            Self::Report
        } else if line.mark == Mark::Warning || warns(text) {
            if is(&LOCATED) {
                Self::Lint
            } else {
                Self::Warning
            }
        } else if is(&NO_FAILURES) && !is(&FAILING_NUMBER) {
            Self::Routine
        } else if is(&ERROR) || is(&LOCATED) {
            Self::Error
        } else if is(&FAILING_NUMBER) {
            Self::Tally
        } else if is(&FAILED) {
            Self::Failed
        } else if is(&SUSPECT) || line.red {
            Self::Suspect
        } else if is(&COUNTER) {
            Self::Routine
        } else {
            Self::Plain
        }
    }

    pub fn is_warning(self) -> bool {
        matches!(self, Self::Warning | Self::Lint)
    }

    pub fn is_dull(self) -> bool {
        matches!(self, Self::Pass | Self::Routine)
    }

    pub fn weight(self) -> f32 {
        match self {
            Self::Pass | Self::Routine | Self::Plain => 0.0,
            Self::Warning => 0.08,
            Self::Suspect => 0.25,
            Self::Lint => 0.3,
            Self::Summary => 0.3,
            Self::Failed => 0.5,
            Self::Tally => 0.65,
            Self::Error => 0.75,
            Self::Report => 1.0,
        }
    }
}

/// Whether the line is a warning, as opposed to an error about one.
fn warns(text: &[u8]) -> bool {
    WARNING.find(text).is_some_and(|warning| {
        !text[..warning.start()]
            .to_ascii_lowercase()
            .contains_str("error")
            && !FAILING_NUMBER.is_match(text)
    })
}
