//! A cleaned log with what is known about each line.

use super::clean::Line;
use super::green::GreenLog;
use super::signal::Signal;
use super::steps::Steps;

pub(super) struct Reading {
    pub lines: Vec<Line>,
    pub signals: Vec<Signal>,
    pub steps: Steps,
    /// Whether a green run printed the line too.
    pub familiar: Vec<bool>,
    pub has_green: bool,
}

impl Reading {
    pub fn of(lines: Vec<Line>, green: Option<&GreenLog>) -> Self {
        let is_familiar =
            |line: &Line| !line.text.is_empty() && green.is_some_and(|green| green.printed(line));
        Self {
            signals: lines.iter().map(Signal::of).collect(),
            steps: Steps::of(&lines),
            familiar: lines.iter().map(is_familiar).collect(),
            has_green: green.is_some(),
            lines,
        }
    }
}
