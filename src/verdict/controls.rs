//! Checks that a conclusion is about the build, and not about how the trials were run: narrowed to
//! a few tests, and in a sandbox.

use anyhow::Result;

use super::case::Case;
use super::chance;
use super::inquiry::{Conclusion, Hint, Question, inquire};
use super::probe::Probe;
use super::red_log::may_be_outside;
use super::subject::{Reading, Subject};
use crate::git::Oid;
use crate::logs::{Cause, CauseKind};

/// Narrowed runs that a failure gets to show itself in, before the whole command is used.
const NARROWED_TRIES: u32 = 3;
/// Control runs that a failure gets to pass in, where one run may leave something for the next.
const STATEFUL_TRIES: u32 = 6;

/// Runs the inquiry, and leaves the probe set to the way of running that it could trust.
pub fn controlled_inquiry(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
) -> Result<Conclusion<Oid>> {
    let conclusion = whole_if_need_be(case, probe, question)?;
    if !probe.experiments.has_sandbox() || !case.allows_control_runs() {
        return Ok(conclusion);
    }
    // Each trial starts afresh, so a flake that lives in a file on the machine looks steady.
    let stateful = question.hint == Hint::None && chance::in_outside_files(case, &question.head)?;
    let witness = match &conclusion {
        Conclusion::Passes | Conclusion::Unreachable => question.head.clone(),
        Conclusion::NeverPassed if !case.certain && !stateful && fails_as_logged(case, probe) => {
            return Ok(conclusion);
        }
        Conclusion::BaselineFails | Conclusion::NeverPassed => {
            witness_of_old_failure(probe, question)?
        }
        Conclusion::Broken(_) if stateful => question.head.clone(),
        Conclusion::Flaky(_) | Conclusion::Broken(_) => return Ok(conclusion),
    };
    let steady = probe.read(&question.head)? == Reading::Fail;
    let is_foreign = |probe: &Probe| foreign_cause(case, probe).is_some();
    let (inside, foreign_inside) = (probe.read(&witness)?, is_foreign(probe));
    probe.way.sandboxed = false;
    // Whether a failure is the same one is told by the head's, made in the same way.
    if ![Reading::Pass, inside].contains(&probe.read(&witness)?) {
        probe.read(&question.head)?;
    }
    let sandbox_matters = probe.read(&witness)? != inside
        || is_foreign(probe) != foreign_inside
        || (stateful && steady && probe.seek(&question.head, Reading::Pass, STATEFUL_TRIES)?);
    if sandbox_matters {
        return whole_if_need_be(case, probe, question);
    }
    probe.way.sandboxed = true;
    Ok(conclusion)
}

/// Where to check a failure that no commit was without: before the change, or else on the head.
fn witness_of_old_failure(probe: &mut Probe, question: &Question<Oid>) -> Result<Oid> {
    Ok(question.before(probe)?.unwrap_or(question.head.clone()))
}

/// An outside cause that stops the head's trial and that the build did not have, such as a tool
/// that is missing on this machine.
pub fn foreign_cause<'p>(case: &Case, probe: &'p Probe) -> Option<&'p Cause> {
    let seen = case.log.causes();
    if seen.iter().all(|seen| seen.kind == CauseKind::TestFailure) {
        return None;
    }
    let logged = |cause: &Cause| seen.iter().any(|seen| seen.kind == cause.kind);
    let foreign = |cause: &&Cause| may_be_outside(cause) && !logged(cause);
    let run = probe.runs_of(&probe.head).next()?;
    let cause = run.causes.iter().find(foreign)?;
    let reproduced = run.causes.iter().any(logged) && probe.reading(run) == Reading::Fail;
    let is_the_failure = probe
        .messages()
        .any(|text| text.contains(without_margin(cause)));
    (!reproduced || is_the_failure).then_some(cause)
}

/// A cause's line without the margin that a runner prints before a test's message.
fn without_margin(cause: &Cause) -> &str {
    cause.text.trim_start_matches(['E', ' '])
}

/// A test may pass alone and fail in its suite. So narrowed runs count once they have reproduced the
/// failure, or once the suite has been seen to hide nothing from them.
fn narrowing_counts(case: &Case, probe: &mut Probe, head: &Oid) -> Result<bool> {
    probe.way.narrow = true;
    match probe.read(head)? {
        // What the test lacks when it runs alone may be something that its suite sets up.
        Reading::Fail => return Ok(foreign_cause(case, probe).is_none()),
        Reading::Pass if probe.exercised(head) => {}
        Reading::Pass | Reading::Unclear => return Ok(false),
    }
    probe.way.narrow = false;
    let in_suite = probe.read(head)?;
    probe.way.narrow = true;
    Ok(in_suite == Reading::Pass || probe.seek(head, Reading::Fail, NARROWED_TRIES)?)
}

/// Whether the trial failed with the very line that explains the build's failure.
fn fails_as_logged(case: &Case, probe: &Probe) -> bool {
    let both = probe.specimen().zip(case.log.causes().first());
    both.is_some_and(|(run, cause)| run.fingerprint.shows(&cause.text))
}

fn whole_if_need_be(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
) -> Result<Conclusion<Oid>> {
    probe.way.narrow = probe.test().is_some() && narrowing_counts(case, probe, &question.head)?;
    if probe.read(&question.head)? != Reading::Pass && foreign_cause(case, probe).is_some() {
        return Ok(Conclusion::Unreachable);
    }
    let conclusion = inquire(probe, question)?;
    // Two narrowed results need a run of the whole command. A test that needs its suite fails alone
    // on every commit. And a test that is missing before the boundary may have failed there under
    // another name.
    let (witness, misleading) = match &conclusion {
        _ if !probe.way.narrow => return Ok(conclusion),
        Conclusion::BaselineFails | Conclusion::NeverPassed => {
            (witness_of_old_failure(probe, question)?, Reading::Pass)
        }
        Conclusion::Broken(at) if !probe.exercised(&at.good) => (at.good.clone(), Reading::Unclear),
        _ => return Ok(conclusion),
    };
    probe.way.narrow = false;
    if probe.read(&witness)? == misleading {
        let whole = inquire(probe, question)?;
        // Older commits that fail for reasons of their own are no reason to drop a culprit.
        if misleading == Reading::Pass || matches!(whole, Conclusion::Broken(_)) {
            return Ok(whole);
        }
    }
    probe.way.narrow = true;
    Ok(conclusion)
}
