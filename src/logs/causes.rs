//! Decides which signatures in a log are causes of its failure, and which only look like one.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;
use serde::Serialize;

use super::clean::Line;
use super::distill::clip;
use super::pattern;
use super::rank::Reading;
use super::signal::Signal;
use super::signatures::{self, CauseKind, Hint};
use super::steps::{Role, Steps};

/// A known kind of failure, and the line that shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub hint: Hint,
    pub line: usize,
    pub text: String,
    pub next_step: &'static str,
}

/// Lines that show source code, a diff or a command, and so can say anything.
static LISTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:>? *\d+ +\||\| |>   |\$ |\+ |(?:E +)?[-+?] |// |@|(?:raise|throw|def|assert|with|return|except|if|echo|let|const) )",
        r"|^\s+[\w.\[\]]+ += |^\w+ += |^\s+(?:self\.|mock|monkeypatch\.|\x22{3})",
    ))
});

/// What comes before a value that a test compared.
static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"Assertion(?:Failed)?Error|\bassert(?:ion)?\b|ComparisonFailure|\b(?:[Ee]xpected|[Ww]ant(?:ed)?)\b",
        r"|^\s*(?:E +)?(?:left|right|[Aa]ctual|Received|Input|Regex|got|have)\b[\w ]*:",
    ))
});
static WANTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[,;] (?:want|expected)\b"));

/// Lines that carry a test's name. In pytest's summary the message follows " - ".
static TEST_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:(?:✗|✘|✕|✖|×|●|▶|❯) .*|not ok .*|--- FAIL.*|FAIL[: ].*|\d+\) .*|_{3,} .*|---- .*|test \S+ \.\.\..*",
        r"|(?:FAILED|ERROR) \S+::.*?(?: - |$)|\S+::\S+\[.*|.* > .* FAILED$|.* \.\.\. (?:FAIL|ERROR)$)",
    ))
});

/// Lines by which a tool says that it is carrying on.
static CARRIES_ON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)retrying|will retry|trying again|retry in|tries remaining|attempt \d|falling back|fall back|ignor(?:ed|ing)|continuing|skipping",
    )
});

static RECOVERED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:Successfully (?:installed|built)|added \d+ packages|Downloaded |Finished |Fetched \d)|(?i:succeeded|recovered|connected to|is ready)",
    )
});

/// The form of an error that ended a test or a program, as opposed to one that was only logged.
static RAISED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^E  |^(?:FAILED|ERROR) \S+ - |^\s*(?:Caused by: |\[cause\]: )?[\w.]*(?:Error|Exception)\b|on an `Err` value|_test\.go:\d+: |^(?:fatal|panic|error): ",
    )
});

/// The causes that the failing steps show, one of each kind, the most telling first.
pub(super) fn find(reading: &Reading) -> Vec<Cause> {
    let Reading {
        lines,
        signals,
        steps,
        familiar,
    } = reading;
    let sightings: Vec<_> = (0..lines.len())
        .filter(|&index| steps.roles[index] == Role::Failing && signals[index] != Signal::Routine)
        .filter_map(|index| Some((index, read(lines, index)?)))
        .filter(|&(index, kind)| kind.hint() == Hint::Defect || !familiar[index])
        .collect();
    let last_defect = sightings
        .iter()
        .rfind(|(_, kind)| kind.hint() == Hint::Defect)
        .map(|&(index, _)| index);
    let last_recovery = (0..lines.len()).rfind(|&index| {
        steps.roles[index] == Role::Failing
            && signals[index].weight() == 0.0
            && RECOVERED.is_match(lines[index].text.as_bytes())
    });
    let stands = |index: usize, kind: CauseKind| {
        let text = lines[index].text.as_bytes();
        let tentative = signals[index] == Signal::Warning || CARRIES_ON.is_match(text);
        let fatal = matches!(
            kind,
            CauseKind::Disk | CauseKind::Memory | CauseKind::Killed
        );
        if RAISED.is_match(text) && !tentative {
            // The build went on, and failed later for a reason of its own.
            let overtaken = last_defect > Some(index)
                && (last_recovery > Some(index) || !in_report(lines, signals, index));
            !overtaken
        } else if last_defect.is_some() {
            !tentative && last_defect < Some(index) && fatal
        } else {
            last_recovery < Some(index) && !(tentative && passes_follow(signals, steps, index))
        }
    };
    sightings
        .iter()
        .filter(|&&(index, kind)| kind.hint() != Hint::Outside || stands(index, kind))
        .sorted_by_key(|&&(index, kind)| (kind.hint(), signals[index] == Signal::Warning))
        .unique_by(|(_, kind)| *kind)
        .map(|&(index, kind)| Cause {
            kind,
            hint: kind.hint(),
            line: lines[index].number,
            text: clip(lines[index].text.trim(), 300),
            next_step: kind.next_step(),
        })
        .collect()
}

/// The kind of failure that a line reports, as opposed to one that it quotes or is named after.
fn read(lines: &[Line], index: usize) -> Option<CauseKind> {
    let text = lines[index].text.as_bytes();
    let found: Vec<_> = signatures::matches(&lines[index].text).collect();
    // A Python traceback shows the source line under each frame.
    let source = || {
        index > 0
            && lines[index - 1].text.trim_start().starts_with("File \"")
            && lines[index].indent() > lines[index - 1].indent()
    };
    if found.is_empty() || LISTING.is_match(text) || source() {
        return None;
    }
    let name_end = TEST_NAME.find(text).map_or(0, |name| name.end());
    // A compiler or linter quotes code, unless the machine stopped it.
    let diagnostic = found
        .iter()
        .find(|(kind, _)| matches!(kind, CauseKind::Compile | CauseKind::Lint));
    let reported = |&&(kind, at): &&(CauseKind, usize)| match kind.hint() {
        _ if kind == CauseKind::TestFailure => true,
        _ if at < name_end => false,
        Hint::Outside | Hint::Transient => {
            !COMPARED.is_match(&text[..at])
                && !WANTED.is_match(&text[at..])
                && (diagnostic.is_none() || matches!(kind, CauseKind::Disk | CauseKind::Memory))
        }
        Hint::Defect | Hint::Unclear => true,
    };
    found.iter().find(reported).map(|&(kind, _)| kind)
}

/// Whether a line is part of the report of a failure, which a runner prints with no pass between.
fn in_report(lines: &[Line], signals: &[Signal], index: usize) -> bool {
    (0..=index)
        .rev()
        .take(60)
        .take_while(|&before| {
            signals[before] != Signal::Routine && !lines[before].text.contains("- Captured ")
        })
        .any(|before| signals[before] == Signal::Report)
}

/// Whether routine work went on after a line, in the same step.
fn passes_follow(signals: &[Signal], steps: &Steps, index: usize) -> bool {
    (index + 1..signals.len())
        .take(200)
        .take_while(|&after| steps.roles[after] == Role::Failing)
        .any(|after| signals[after] == Signal::Routine)
}
