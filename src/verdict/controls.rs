//! Checks that a conclusion is about the build, and not about how the trials were run: narrowed to
//! a few tests, and in a sandbox.

use anyhow::Result;

use super::case::Case;
use super::inquiry::{Conclusion, Question, inquire};
use super::probe::Probe;
use super::red_log::may_be_outside;
use super::subject::{Reading, Subject};
use crate::git::Oid;
use crate::logs::Cause;

/// Narrowed runs that a failure gets to show itself in, before the whole command is used.
const NARROWED_TRIES: u32 = 3;

/// Runs the inquiry, and leaves the probe set to the way of running that it could trust.
pub fn controlled_inquiry(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
    has_sandbox: bool,
) -> Result<Conclusion<Oid>> {
    let conclusion = whole_if_need_be(case, probe, question)?;
    let witness = match &conclusion {
        Conclusion::Passes | Conclusion::Unreachable => question.head.clone(),
        Conclusion::BaselineFails | Conclusion::NeverPassed => {
            question.before(probe)?.unwrap_or(question.head.clone())
        }
        Conclusion::Flaky(_) | Conclusion::Broken(_) => return Ok(conclusion),
    };
    if !has_sandbox || !case.allows_control_runs() {
        return Ok(conclusion);
    }
    let inside = (probe.read(&witness)?, foreign_cause(case, probe).is_some());
    probe.sandboxed = false;
    let outside = (probe.read(&witness)?, foreign_cause(case, probe).is_some());
    if inside == outside {
        probe.sandboxed = true;
        return Ok(conclusion);
    }
    whole_if_need_be(case, probe, question)
}

/// An outside cause that stops the head's trial and that the build did not have, such as a tool
/// that is missing on this machine.
pub fn foreign_cause<'p>(case: &Case, probe: &'p Probe) -> Option<&'p Cause> {
    let logged = |cause: &Cause| case.log.causes().iter().any(|seen| seen.kind == cause.kind);
    let run = probe.runs_of(&probe.head).next()?;
    let reproduced = run.causes.iter().any(logged) && probe.reading(run) == Reading::Fail;
    let foreign = |cause: &&Cause| may_be_outside(cause) && !logged(cause);
    let cause = run.causes.iter().find(foreign)?;
    let is_the_failure = || {
        probe
            .messages()
            .any(|text| text.contains(without_margin(cause)))
    };
    (!case.log.causes().is_empty() && (!reproduced || is_the_failure())).then_some(cause)
}

/// A cause's line without the margin that a runner prints before a test's message.
fn without_margin(cause: &Cause) -> &str {
    cause.text.trim_start_matches(['E', ' '])
}

fn whole_if_need_be(
    case: &Case,
    probe: &mut Probe,
    question: &Question<Oid>,
) -> Result<Conclusion<Oid>> {
    // A test may pass alone and fail in its suite, so narrowing counts only once it has failed.
    probe.narrow = probe.test().is_some();
    if probe.narrow {
        let tries = match probe.read(&question.head)? {
            Reading::Pass if probe.patient() => NARROWED_TRIES,
            _ => 1,
        };
        probe.narrow = probe.seek(&question.head, Reading::Fail, tries)?;
    }
    if probe.read(&question.head)? != Reading::Pass && foreign_cause(case, probe).is_some() {
        return Ok(Conclusion::Unreachable);
    }
    let conclusion = inquire(probe, question)?;
    // The reverse: a test that needs its suite fails alone on every commit.
    if probe.narrow
        && matches!(
            conclusion,
            Conclusion::BaselineFails | Conclusion::NeverPassed
        )
    {
        let before = question.before(probe)?.unwrap_or(question.head.clone());
        probe.narrow = false;
        if probe.read(&before)? == Reading::Pass {
            return inquire(probe, question);
        }
        probe.narrow = true;
    }
    Ok(conclusion)
}
