//! Divides a CI log into its steps, and finds those that failed.

use std::ops::Range;

use itertools::Itertools;

use super::clean::{Line, Mark};
use super::patterns::patterns;

patterns! {
    /// How Travis, GitHub, Azure, GitLab, Jenkins, CircleCI and Buildkite say that a step failed.
    FAILED =
        r#"^(?:The command ".*|[^"]*)" (?:failed and )?exited with [1-9]\d*(?: during .*)?\.$"#
        r"|^No output has been received in the last|^The job exceeded the maximum"
        r"|^(?:Error: )?Process completed with exit code [1-9]|^\w+(?:\.exe)? exited with code '[1-9]"
        r"|^ERROR: Job failed|^ERROR: script returned exit code|^Exited with code (?:exit status )?[1-9]"
        r"|^\S* ?Error: The command exited with status [1-9]";

    PASSED = r#"^(?:The command ".*|[^"]*)" exited with 0\.$"#;

    /// What platforms do after the user's steps.
    CLEANUP =
        r"^(?:Post job cleanup\.|Cleaning up orphan processes|Running after[_ ]script"
        r"|Uploading artifacts for failed job|Cleaning up (?:project directory|file based variables))";
}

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
            (is_run_group(line) || line.mark == Mark::Section).then_some(Self::Start)
        }
    }
}

/// How GitHub opens a step.
fn is_run_group(line: &Line) -> bool {
    line.mark == Mark::Group && line.text.starts_with("Run ")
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

impl Step {
    /// One of the user's steps, of which the log does not say how it ended.
    fn is_open(&self) -> bool {
        !self.cleanup && self.end.is_none()
    }
}

impl Steps {
    pub fn of(lines: &[Line]) -> Self {
        let steps = divide(lines);
        let failed = failed(lines, &steps);
        let failing = if failed.is_empty() {
            let open = steps.iter().filter(|step| step.is_open());
            join(open.map(|step| step.lines.clone()))
        } else {
            failed
                .iter()
                .flat_map(|step| output(&steps, step))
                .collect()
        };
        Self {
            roles: roles(lines, &steps, &failing),
            failing,
            name: failed.first().and_then(|step| name(lines, &steps, step)),
        }
    }
}

fn failed<'a>(lines: &[Line], steps: &'a [Step]) -> Vec<&'a Step> {
    let exited = |step: &&Step| step.end == Some(Boundary::Failed);
    // An action fails by printing an error, with no exit code after it.
    let annotated = |step: &&Step| {
        let mut marks = lines[step.lines.clone()].iter().map(|line| line.mark);
        marks.contains(&Mark::Error)
    };
    match steps.iter().filter(exited).collect_vec() {
        none if none.is_empty() => steps.iter().filter(annotated).collect(),
        failed => failed,
    }
}

fn roles(lines: &[Line], steps: &[Step], failing: &[Range<usize>]) -> Vec<Role> {
    let mut roles = vec![Role::Elsewhere; lines.len()];
    let first = failing.first().map_or(0, |step| step.start);
    for step in steps {
        if step.lines.start > first && step.is_open() {
            roles[step.lines.clone()].fill(Role::Aftermath);
        }
    }
    for step in failing {
        let (lines, roles) = (&lines[step.clone()], &mut roles[step.clone()]);
        roles.fill(Role::Failing);
        if is_run_group(&lines[0])
            && let Some(end) = lines.iter().position(|line| line.mark == Mark::EndGroup)
        {
            roles[..end].fill(Role::Script);
        }
    }
    roles
}

fn divide(lines: &[Line]) -> Vec<Step> {
    let mut steps = Vec::new();
    let (mut start, mut cleanup) = (0, false);
    let mut close = |stop: usize, end: Option<Boundary>, next_is_cleanup: bool| {
        let lines = start..stop;
        steps.push(Step {
            lines,
            cleanup,
            end,
        });
        (start, cleanup) = (stop, next_is_cleanup);
    };
    for (index, line) in lines.iter().enumerate() {
        match Boundary::of(line) {
            end @ Some(Boundary::Passed | Boundary::Failed) => close(index + 1, end, false),
            Some(Boundary::Start) if !opens_step(&lines[index..]) => {}
            Some(boundary) => close(index, None, boundary == Boundary::Cleanup),
            None => {}
        }
    }
    close(lines.len(), None, false);
    steps.retain(|step| !step.lines.is_empty());
    steps
}

/// Tells the platform's own steps from the folds that a script prints inside one.
fn opens_step(lines: &[Line]) -> bool {
    const LONGEST_SCRIPT: usize = 500;
    let first = &lines[0];
    let Some(next) = lines.get(1).filter(|next| next.number == first.number + 1) else {
        // Of a huge log, only the marker was kept.
        return true;
    };
    if first.mark == Mark::Group {
        let mut header = lines[1..]
            .iter()
            .take(LONGEST_SCRIPT)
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
