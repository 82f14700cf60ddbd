//! Divides a CI log into its steps, and finds those that failed.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

use super::clean::{Line, Mark};
use super::pattern;

/// How Travis, GitHub, Azure, GitLab, Jenkins, CircleCI and Buildkite say that a step failed.
static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"^(?:The command ".*|[^"]*)" (?:failed and )?exited with [1-9]\d*(?: during .*)?\.$"#,
        r"|^No output has been received in the last|^The job exceeded the maximum",
        r"|^(?:Error: )?Process completed with exit code [1-9]|^\w+(?:\.exe)? exited with code '[1-9]",
        r"|^ERROR: Job failed|^ERROR: script returned exit code|^Exited with code (?:exit status )?[1-9]",
        r"|^\S* ?Error: The command exited with status [1-9]",
    ))
});

static PASSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:The command ".*|[^"]*)" exited with 0\.$"#));

/// What platforms do after the user's steps.
static CLEANUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:Post job cleanup\.|Cleaning up orphan processes|Running after[_ ]script",
        r"|Uploading artifacts for failed job|Cleaning up (?:project directory|file based variables))",
    ))
});

/// A line that starts or ends a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Boundary {
    Start,
    Cleanup,
    Passed,
    Failed,
}

impl Boundary {
    pub fn of(line: &Line) -> Option<Self> {
        let text = line.text.as_bytes();
        if FAILED.is_match(text) {
            Some(Self::Failed)
        } else if PASSED.is_match(text) {
            Some(Self::Passed)
        } else if CLEANUP.is_match(text) {
            Some(Self::Cleanup)
        } else {
            let run = line.mark == Mark::Group && text.starts_with(b"Run ");
            (run || line.mark == Mark::Section).then_some(Self::Start)
        }
    }
}

/// The part that a line plays in the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Output of a step that failed, or of any step when the log does not tell.
    Failing,
    /// The script and environment that a failing step lists before it runs.
    Script,
    /// Output of a later step, which may print the logs of the failing one.
    Aftermath,
    Elsewhere,
}

pub(super) struct Steps {
    /// One for each line.
    pub roles: Vec<Role>,
    /// Indexes of the lines of each failing step.
    pub failing: Vec<Range<usize>>,
    /// The command or title of the first failing step.
    pub name: Option<String>,
}

struct Step {
    lines: Range<usize>,
    cleanup: bool,
    end: Option<Boundary>,
}

impl Steps {
    pub fn of(lines: &[Line]) -> Self {
        let steps = divide(lines);
        let mut failing: Vec<_> = steps
            .iter()
            .filter(|step| step.end == Some(Boundary::Failed))
            .collect();
        if failing.is_empty() {
            // An action fails by printing an error, with no exit code after it.
            let annotated = |step: &&Step| {
                lines[step.lines.clone()]
                    .iter()
                    .any(|line| line.mark == Mark::Error)
            };
            failing = steps.iter().filter(annotated).collect();
        }
        let name = failing.first().and_then(|step| name(lines, &steps, step));
        let mut failing: Vec<_> = failing
            .iter()
            .flat_map(|step| output(&steps, step))
            .collect();
        if failing.is_empty() {
            let open = steps
                .iter()
                .filter(|step| !step.cleanup && step.end.is_none());
            failing = join(open.map(|step| step.lines.clone()));
        }
        let mut roles = vec![Role::Elsewhere; lines.len()];
        let first = failing.first().map_or(0, |step| step.start);
        for step in steps
            .iter()
            .filter(|step| step.lines.start > first && !step.cleanup && step.end.is_none())
        {
            roles[step.lines.clone()].fill(Role::Aftermath);
        }
        for step in &failing {
            roles[step.clone()].fill(Role::Failing);
            if lines[step.start].mark == Mark::Group
                && lines[step.start].text.starts_with("Run ")
                && let Some(end) = lines[step.clone()]
                    .iter()
                    .position(|line| line.mark == Mark::EndGroup)
            {
                roles[step.start..step.start + end].fill(Role::Script);
            }
        }
        Self {
            roles,
            failing,
            name,
        }
    }
}

fn divide(lines: &[Line]) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    let (mut start, mut cleanup) = (0, false);
    for (index, line) in lines.iter().enumerate() {
        match Boundary::of(line) {
            Some(end @ (Boundary::Passed | Boundary::Failed)) => {
                steps.push(Step {
                    lines: start..index + 1,
                    cleanup,
                    end: Some(end),
                });
                (start, cleanup) = (index + 1, false);
            }
            Some(Boundary::Start) if !opens_step(&lines[index..]) => {}
            Some(boundary) => {
                steps.push(Step {
                    lines: start..index,
                    cleanup,
                    end: None,
                });
                (start, cleanup) = (index, boundary == Boundary::Cleanup);
            }
            None => {}
        }
    }
    steps.push(Step {
        lines: start..lines.len(),
        cleanup,
        end: None,
    });
    steps.retain(|step| !step.lines.is_empty());
    steps
}

/// Tells the platform's own steps from the folds that a script prints inside one.
fn opens_step(lines: &[Line]) -> bool {
    let first = &lines[0];
    let Some(next) = lines.get(1).filter(|next| next.number == first.number + 1) else {
        // Of a huge log, only the marker was kept.
        return true;
    };
    if first.mark == Mark::Group {
        let mut header = lines[1..]
            .iter()
            .take(500)
            .take_while(|line| line.mark == Mark::None);
        next.mark == Mark::EndGroup
            || next.text == first.text["Run ".len()..]
            || header.any(|line| {
                ["shell: ", "with:", "env:"]
                    .iter()
                    .any(|key| line.text.starts_with(key))
            })
    } else {
        let title = if first.text.is_empty() { next } else { first };
        ["$ ", "Executing \"step_script\"", "Starting: "]
            .iter()
            .any(|start| title.text.starts_with(start))
    }
}

/// The last step that ran the user's commands. GitLab reports a failure only after its clean-up.
fn culprit<'a>(steps: &'a [Step], failed: &'a Step) -> &'a Step {
    let before = &steps[..steps.partition_point(|step| step.lines.start <= failed.lines.start)];
    before.iter().rfind(|step| !step.cleanup).unwrap_or(failed)
}

fn output(steps: &[Step], failed: &Step) -> Vec<Range<usize>> {
    if failed.cleanup {
        vec![
            culprit(steps, failed).lines.clone(),
            failed.lines.end - 1..failed.lines.end,
        ]
    } else {
        vec![failed.lines.clone()]
    }
}

fn name(lines: &[Line], steps: &[Step], failed: &Step) -> Option<String> {
    let lines = &lines[culprit(steps, failed).lines.clone()];
    let first = lines
        .first()
        .filter(|line| Boundary::of(line) == Some(Boundary::Start))?;
    // GitLab runs a whole script in one section, and echoes each command.
    let echoed = lines
        .iter()
        .rfind(|line| line.text.starts_with("$ "))
        .filter(|_| failed.cleanup);
    let title = echoed.unwrap_or(first);
    let title = if title.text.is_empty() {
        lines.get(1)?
    } else {
        title
    };
    Some(
        title
            .text
            .trim_start_matches("Run ")
            .trim_start_matches("$ ")
            .to_owned(),
    )
}

fn join(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    ranges
        .coalesce(|a, b| {
            if a.end == b.start {
                Ok(a.start..b.end)
            } else {
                Err((a, b))
            }
        })
        .collect()
}
