//! Decides which signatures in a log are causes of its failure, and which only look like one.

use itertools::Itertools;
use serde::Serialize;

use super::clean::Line;
use super::excerpts::{LONG_LINE, clip};
use super::patterns::patterns;
use super::reading::Reading;
use super::signal::Signal;
use super::signatures::{self, CauseKind, Hint};
use super::steps::Role;

/// A known kind of failure, and the line that shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    pub hint: Hint,
    pub line: usize,
    pub text: String,
    pub next_step: &'static str,
}

patterns! {
    /// Lines that show source code, a diff or a command, and so can say anything.
    LISTING =
        r"^\s*(?:>? *\d+ +\||\| |>   |\$ |\+ |(?:E +)?[-+?] |// |@|(?:raise|throw|def|assert|with|return|except|if|echo|let|const) )"
        r"|^\s+[\w.\[\]]+ += |^\w+ += |^\s+(?:self\.|mock|monkeypatch\.|\x22{3})";

    /// What comes before a value that a test compared.
    COMPARED =
        r"Assertion(?:Failed)?Error|\bassert(?:ion)?\b|ComparisonFailure|\b(?:[Ee]xpected|[Ww]ant(?:ed)?)\b"
        r"|^\s*(?:E +)?(?:left|right|[Aa]ctual|Received|Input|Regex|got|have)\b[\w ]*:";

    WANTED = r"[,;] (?:want|expected)\b";

    /// Lines that name a failed test. In pytest's summary the message follows " - ".
    TEST_NAME =
        r"^\s*(?:(?:✗|✘|✕|✖|×|●|▶|❯) .*|not ok .*|--- FAIL.*|FAIL[: ].*|ERROR: \w+ \(.*|\d+\) .*|_{3,} .*|---- .*"
        r"|(?:FAILED|ERROR) \S+\.py\b.*?(?: - |$)|\S+::\S+\[.*|.*(?: > .*|::.*| \.\.\.) (?:FAIL|FAILED|ERROR)(?: +\[ *\d+%\])?$|.*<<< (?:FAILURE|ERROR).*)";

    /// A tool that retries may still give up; one that falls back has got past the problem.
    RETRIES =
        r"(?i)retrying|will retry|trying again|retry in|tries remaining|attempt \d|- skipping$";

    FALLS_BACK =
        r"(?i)\b(?:fall(?:ing)? ?back|ignor(?:ed|ing)|continuing|skipped|using (?:the )?cache|non-fatal|\(expected\))";

    RECOVERED =
        r"^\s*(?:Successfully (?:installed|built)|added \d+ packages|Downloaded |Finished `?(?:dev|test|release))"
        r"|(?i:(?:[a-z]|attempt \d+) succeeded|\brecovered\b|(?:^|[:\]] )(?:re)?connected\b|\bis (?:ready|up)\b)";

    /// The form of an error that ended a test or a program, as opposed to one that was only logged.
    RAISED =
        r"^E  |^(?:FAILED|ERROR) \S+ - |^\s*(?:Caused by: |\[cause\]: )?[\w.]*(?:Error|Exception)\b"
        r"|on an `Err` value|: Os \{ code|_test\.go:\d+: |^\s*(?:fatal|panic|error): ";
}

/// A tool that gave up after retrying ends within this many lines of its last try.
const LAST_WORDS: usize = 25;
/// How many lines above its error a traceback has its last frame, and its last few.
const LAST_FRAME: usize = 2;
const LAST_FRAMES: usize = 12;

/// The index of a line, and the kind of failure that it reports.
type Sighting = (usize, CauseKind);

/// Where a line stands among the results of tests.
#[derive(Clone, Copy, Default)]
struct Position {
    /// The line that names the failed test whose report this is part of.
    report: Option<usize>,
    /// In output that a runner captured, and shows below the real failure.
    captured: bool,
    /// Printed by a test that went on to pass.
    by_passing_test: bool,
}

struct Judge<'a> {
    reading: &'a Reading,
    positions: Vec<Position>,
    /// The lines that show a defect themselves, unlike a closing "could not compile".
    defects: Vec<usize>,
    last_recovery: Option<usize>,
}

/// The causes that the failing steps show, one of each kind, the most telling first.
pub(super) fn find(reading: &Reading) -> Vec<Cause> {
    let Reading { lines, signals, .. } = reading;
    let positions = positions(reading);
    let mut sightings = sightings(reading, &positions);
    let is_defect = |&(index, kind): &Sighting| {
        kind.hint() == Hint::Defect && signals[index] != Signal::Summary
    };
    let recovers = |&index: &usize| {
        signals[index].weight() == 0.0 && RECOVERED.is_match(lines[index].body().as_bytes())
    };
    let defects = sightings.iter().copied().filter(is_defect);
    let judge = Judge {
        reading,
        positions,
        defects: defects.map(|(index, _)| index).collect(),
        last_recovery: failing(reading).rfind(recovers),
    };
    let is_outside = |(_, kind): &Sighting| kind.hint() == Hint::Outside;
    sightings.retain(|one| !is_outside(one) || judge.failed_the_build(*one));
    if sightings.iter().any(is_outside) {
        sightings.retain(|one| one.1.hint() != Hint::Defect || is_defect(one));
    }
    sightings
        .into_iter()
        .sorted_by_key(|&(index, kind)| (kind.hint(), signals[index].is_warning()))
        .unique_by(|&(_, kind)| kind)
        .map(|(index, kind)| Cause {
            kind,
            hint: kind.hint(),
            line: lines[index].number,
            text: clip(lines[index].text.trim(), LONG_LINE),
            next_step: kind.next_step(),
        })
        .collect()
}

/// The indexes of the lines in failing steps.
fn failing(reading: &Reading) -> impl DoubleEndedIterator<Item = usize> {
    let roles = reading.steps.roles.iter();
    roles.positions(|&role| role == Role::Failing)
}

/// The lines of the failing steps that report a known kind of failure, which no run got past.
fn sightings(reading: &Reading, positions: &[Position]) -> Vec<Sighting> {
    use CauseKind::{Assertion, Compile, Lint, TestFailure};
    let is_harmless = |index: usize| {
        reading.familiar[index]
            || positions[index].by_passing_test
            || FALLS_BACK.is_match(reading.lines[index].text.as_bytes())
    };
    failing(reading)
        .filter(|&index| !reading.signals[index].is_dull())
        .filter_map(|index| Some((index, read(&reading.lines, index)?)))
        .filter(|&(index, kind)| {
            matches!(kind, Compile | Lint | Assertion | TestFailure) || !is_harmless(index)
        })
        .collect()
}

impl Judge<'_> {
    /// A shell that a test started prints past the runner, and the test then fails on its status.
    /// What ties the two together is the name of the missing program.
    fn is_named_by_a_failure(&self, index: usize) -> bool {
        let lines = &self.reading.lines;
        let missing =
            crate::pattern!(r"([\w.+-]+): (?:command )?not found$").captures(&lines[index].text);
        missing.is_some_and(|missing| {
            let quoted = ['"', '\''].map(|quote| format!("{quote}{}", &missing[1]));
            let mut later = lines.iter().zip(&self.positions).skip(index + 1);
            self.positions[index].report.is_none()
                && later.any(|(line, position)| {
                    position.report.is_some() && quoted.iter().any(|name| line.text.contains(name))
                })
        })
    }

    /// Whether the step ends soon after a retry, with no more progress and no test.
    fn is_last_try(&self, index: usize) -> bool {
        let Reading { signals, steps, .. } = self.reading;
        let rest =
            (index + 1..signals.len()).take_while(|&after| steps.roles[after] == Role::Failing);
        rest.enumerate().all(|(count, after)| {
            count < LAST_WORDS
                && !signals[after].is_dull()
                && self.positions[after].report.is_none()
        })
    }

    /// Whether an outside cause is what failed the build or one of its tests.
    fn failed_the_build(&self, (index, kind): Sighting) -> bool {
        let text = self.reading.lines[index].body().as_bytes();
        let Position {
            report, captured, ..
        } = self.positions[index];
        let (earlier, later) = self
            .defects
            .split_at(self.defects.partition_point(|&defect| defect < index));
        if kind == CauseKind::MissingTool && self.is_named_by_a_failure(index) {
            return true;
        }
        if report.is_none() && (self.last_recovery > Some(index) || !later.is_empty()) {
            return false;
        }
        if RETRIES.is_match(text) {
            return self.defects.is_empty() && self.is_last_try(index);
        }
        if self.reading.signals[index].is_warning() {
            return false;
        }
        let in_same_report =
            |defect: &usize| report.is_some() && self.positions[*defect].report == report;
        if earlier.last().is_some_and(in_same_report) && captured
            || later.first().is_some_and(in_same_report)
        {
            return false;
        }
        let fatal = matches!(
            kind,
            CauseKind::Disk | CauseKind::Memory | CauseKind::Killed
        );
        self.defects.is_empty()
            || RAISED.is_match(text)
            || (fatal && !earlier.last().is_some_and(in_same_report))
    }
}

fn positions(reading: &Reading) -> Vec<Position> {
    let Reading { lines, signals, .. } = reading;
    let mut position = Position::default();
    let mut positions = Vec::with_capacity(lines.len());
    for (index, line) in lines.iter().enumerate() {
        if signals[index] == Signal::Pass || line.text.starts_with("=== RUN") {
            position = Position::default();
        } else if TEST_NAME.is_match(line.body().as_bytes()) {
            position = Position {
                report: Some(index),
                ..Position::default()
            };
        } else if line.text.contains("-- Captured ") {
            position.captured = true;
        }
        positions.push(position);
    }
    let mut pass_is_next = false;
    for (position, &signal) in positions.iter_mut().zip(signals).rev() {
        pass_is_next = signal == Signal::Pass || (pass_is_next && position.report.is_none());
        position.by_passing_test = pass_is_next;
    }
    positions
}

/// The kind of failure that a line reports, as opposed to one that it quotes or is named after.
fn read(lines: &[Line], index: usize) -> Option<CauseKind> {
    let text = lines[index].body();
    let found = signatures::matches(text).collect_vec();
    if found.is_empty() || LISTING.is_match(text.as_bytes()) || is_python_source(lines, index) {
        return None;
    }
    let name_end = TEST_NAME.find(text.as_bytes()).map_or(0, |name| name.end());
    let diagnostic = found
        .iter()
        .any(|(kind, _)| matches!(kind, CauseKind::Compile | CauseKind::Lint));
    let is_above = |reach: usize, word: &str| {
        let mut above = lines[..index].iter().rev().take(reach);
        above.any(|line| line.text.contains(word))
    };
    let reported = |&(kind, at): &(CauseKind, usize)| {
        let (before, after) = text.as_bytes().split_at(at);
        match kind.hint() {
            _ if kind == CauseKind::TestFailure => true,
            _ if at < name_end => false,
            // Python words a missing program and a missing file alike.
            _ if after.starts_with(b"FileNotFoundError") => {
                is_above(LAST_FRAME, "child_exception_type")
            }
            // And a missing variable like any other missing key.
            _ if kind == CauseKind::MissingVariable && after.starts_with(b"KeyError") => {
                is_above(LAST_FRAMES, "environ") || is_above(LAST_FRAMES, "<frozen os>")
            }
            Hint::Outside | Hint::Transient => {
                let open = |quote: &u8| memchr::memchr_iter(*quote, before).count() % 2 == 1;
                let quotes_code = diagnostic && b"\"'`".iter().any(open);
                !(quotes_code || COMPARED.is_match(before) || WANTED.is_match(after))
            }
            Hint::Defect | Hint::Unclear => true,
        }
    };
    found.into_iter().find(reported).map(|(kind, _)| kind)
}

/// Whether a line is the source under a frame of a traceback, or a docstring under a test's name.
fn is_python_source(lines: &[Line], index: usize) -> bool {
    let Some(above) = lines[..index].last() else {
        return false;
    };
    let ruled_off = lines
        .get(index + 1)
        .is_some_and(|below| below.text.starts_with("-------"));
    (above.body().trim_start().starts_with("File \"") && lines[index].indent() > above.indent())
        || (ruled_off && TEST_NAME.is_match(above.text.as_bytes()))
}
