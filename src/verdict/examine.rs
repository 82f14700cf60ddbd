//! Classifies one failure from the conclusion of its inquiry and from what its log says.

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::controls::{controlled_inquiry, foreign_cause};
use super::culprit::Cut;
use super::inquiry::{Conclusion, Hint, Origin, Question};
use super::odds::Tally;
use super::probe::Probe;
use super::red_log::may_be_outside;
use super::report::Flake;
use super::subject::{Reading, Subject};
use super::suspicion;
use crate::git::Oid;
use crate::interrupt;
use crate::logs::{self, Cause, CauseKind};

/// How many earlier commits are tried as the source of a log that this commit does not explain.
const EARLIER_SOURCES: usize = 3;
/// Failures in a row that make one of them the likely source.
const SOURCE_RUNS: u32 = 4;

const OTHER_STEP: &str = "the command passes here, so the log may be from another commit or step. \
Name the failing step's command after `--`";

/// What was learned about one failure.
pub enum Finding {
    /// It starts at a commit, and taking out these hunks ends it.
    Broken(Cut),
    /// It is steady, and no commit was found that passes.
    Steady,
    /// It is steady, and starts somewhere after this commit. There was no time to find where.
    Since(Oid),
    /// The baseline fails too.
    BaselineFails,
    /// The log shows an outside cause, which is gone or is still there.
    Outside {
        cleared: bool,
    },
    Flaky(Flake),
    /// It does not show here, and does on this earlier commit.
    FromEarlier(Oid),
    /// It does not show here, and that is no reason to call it a flake.
    Unexplained(&'static str),
    /// The experiments say nothing about it, for this reason, which leaves the log.
    Untested(String),
}

impl Finding {
    pub fn cut(&self) -> Option<&Cut> {
        match self {
            Self::Broken(cut) => Some(cut),
            _ => None,
        }
    }
}

pub struct Examined {
    pub finding: Finding,
    /// The outside cause that the log gives for this failure.
    pub cause: Option<Cause>,
    /// Why the experiments stopped early.
    pub stopped: Option<String>,
}

/// Examines the probe's target. An error in a trial ends the experiments, and not the triage.
pub fn examine(case: &Case, probe: &mut Probe) -> Result<Examined> {
    let (hint, cause) = suspicion::of(case, probe)?;
    let question = Question {
        head: probe.head.clone(),
        baseline: case.baseline.as_ref().map(|at| at.commit.clone()),
        was_green: case.baseline.as_ref().is_some_and(|at| at.was_green),
        hint,
    };
    let found = controlled_inquiry(case, probe, &question)
        .and_then(|conclusion| classify(case, probe, &question, conclusion, cause.as_ref()));
    let (finding, error) = match found {
        Ok(Finding::Broken(mut cut)) => {
            let error = cut.shrink(probe).err();
            (Finding::Broken(cut), error)
        }
        Ok(finding) => (finding, None),
        Err(error) => (known_so_far(case, probe), Some(error)),
    };
    interrupt::check()?;
    Ok(Examined {
        finding,
        cause,
        stopped: error.map(|error| format!("{error:#}")),
    })
}

fn classify(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
    conclusion: Conclusion<Oid>,
    cause: Option<&Cause>,
) -> Result<Finding> {
    let hung = probe.specimen().is_some_and(|run| run.hung);
    let in_trial = probe
        .specimen()
        .map(|run| run.causes.clone())
        .unwrap_or_default();
    Ok(match conclusion {
        Conclusion::Unreachable => Finding::Untested(match foreign_cause(case, probe) {
            Some(cause) => format!("here {}: `{}`", cause.kind, cause.text.replace('`', "'")),
            None => "here the command stops before it gets to the failing test".to_owned(),
        }),
        Conclusion::Broken(at) => {
            // With no green run to go by, a test that never passed may have needed its service from
            // the start. So too a tool or module, unless the failing commit itself chose to need it.
            let unreachable = cause.is_some_and(|cause| {
                at.bad != question.head
                    || !matches!(cause.kind, CauseKind::MissingTool | CauseKind::Dependency)
            });
            if unreachable && case.baseline.is_none() && !probe.exercised(&at.good) {
                Finding::Outside { cleared: false }
            } else {
                Finding::Broken(Cut::whole(case.repo, at, &case.log.places())?)
            }
        }
        Conclusion::BaselineFails | Conclusion::NeverPassed if hung && cause.is_none() => {
            Finding::Unexplained(
                "it is stopped at a limit of [trial] on every commit that was tried",
            )
        }
        Conclusion::BaselineFails => Finding::BaselineFails,
        Conclusion::NeverPassed if cause.is_some() => Finding::Outside { cleared: false },
        Conclusion::NeverPassed
            if in_trial.iter().any(may_be_outside) && question.hint == Hint::None =>
        {
            Finding::Unexplained("here it fails for an outside cause, which the log does not show")
        }
        Conclusion::NeverPassed if question.hint == Hint::Steady => Finding::Steady,
        Conclusion::NeverPassed if points_at_code(case, probe, &in_trial)? => Finding::Steady,
        Conclusion::NeverPassed => Finding::Unexplained(
            "it fails on every commit that was tried, and its output does not say why",
        ),
        Conclusion::Flaky(origin) => flaky(case, probe, question, origin)?,
        Conclusion::Passes if cause.is_some() => Finding::Outside { cleared: true },
        Conclusion::Passes => not_reproduced(case, probe, question)?,
    })
}

fn points_at_code(case: &Case, probe: &Probe, in_trial: &[Cause]) -> Result<bool> {
    let mut causes = case.log.causes().iter().chain(in_trial);
    if probe.test().is_some() || causes.any(|cause| cause.hint == logs::Hint::Defect) {
        return Ok(true);
    }
    let text = case.log.text();
    let files = case.repo.paths(case.commit)?;
    Ok(files.iter().any(|file| text.contains(file)))
}

/// The head passed every rerun. With the build's own failure that makes a flake, provided that the
/// log is a failure of this very tree and command.
fn not_reproduced(case: &Case, probe: &mut Probe, question: &Question<Oid>) -> Result<Finding> {
    if case.log.is_empty() {
        return Ok(Finding::Unexplained(
            "the log is empty, and the command passes here",
        ));
    }
    if case.log.looks_green && !case.certain {
        return Ok(Finding::Unexplained(
            "the log shows no failure, and the command passes here",
        ));
    }
    if let Some(os) = case.log.other_platform {
        return Ok(Finding::Untested(format!(
            "the log is from {os}, and the command passes here"
        )));
    }
    if !probe.exercised(&question.head) {
        return Ok(Finding::Unexplained(
            "here that test is skipped or not run, so the log may be from another commit or command",
        ));
    }
    if !case.certain {
        let line = probe.line(&question.head, None)?;
        for commit in line.commits.iter().skip(1).take(EARLIER_SOURCES) {
            if probe.read(commit)? == Reading::Fail
                && !probe.seek(commit, Reading::Pass, SOURCE_RUNS)?
            {
                return Ok(Finding::FromEarlier(commit.clone()));
            }
        }
        if !case.log.checkouts.is_empty() {
            return Ok(Finding::Unexplained(
                "it passes here, and the log names a commit that this repository does not have",
            ));
        }
    }
    Ok(match question.hint {
        Hint::Steady if case.certain => Finding::Unexplained(
            "it passes on a fresh copy of the same files, so look for stale build output",
        ),
        Hint::Steady => Finding::Untested(OTHER_STEP.to_owned()),
        _ if probe.test().is_none() && !case.is_the_step => {
            Finding::Untested(OTHER_STEP.to_owned())
        }
        Hint::Outside | Hint::None => flaky(case, probe, question, Origin::Unknown)?,
    })
}

fn flaky(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
    mut origin: Origin<Oid>,
) -> Result<Finding> {
    // A flake too rare to compare is still the change's own if its test is new.
    if origin == Origin::Unknown
        && let Some(before) = question.before(probe)?
        && probe.read(&before)? == Reading::Pass
        && !probe.exercised(&before)
    {
        origin = Origin::Introduced(None);
    }
    Ok(Finding::Flaky(flake(case, probe, origin)))
}

fn flake(case: &Case, probe: &Probe, origin: Origin<Oid>) -> Flake {
    Flake {
        reruns: probe.tally(&probe.head),
        introduced: matches!(origin, Origin::Introduced(_)),
        introduced_by: match origin {
            Origin::Introduced(commit) => commit,
            Origin::Older | Origin::Unknown => None,
        },
        earlier: probe.test().map_or(0, case.earlier_flakes),
    }
}

/// What the runs so far support, when no more can be made. It blames no commit.
fn known_so_far(case: &Case, probe: &Probe) -> Finding {
    let Tally { failed, passed } = probe.tally(&probe.head);
    let trees = || probe.comparable().map(|run| &run.tree).unique();
    let steady = passed == 0 && !trees().any(|tree| probe.tally(tree).is_mixed());
    // A bisection only ever moves its passing end towards the head.
    match trees().filter(|tree| probe.tally(tree).passed > 0).last() {
        _ if failed > 0 && passed > 0 => Finding::Flaky(flake(case, probe, Origin::Unknown)),
        Some(good) if failed > 0 && steady => Finding::Since(good.clone()),
        _ => Finding::Untested("the experiments ended before they settled anything".to_owned()),
    }
}
