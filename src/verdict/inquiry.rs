//! The decision procedure: which commits to run, how often, and what follows from the runs.

use anyhow::Result;

use super::bisect::{Boundary, first_bad};
use super::odds::{self, Tally};
use super::subject::{Reading, Subject};

/// Runs in which the head may pass before anything else is tried, and the fewest that count as repeated.
const FIRST_RUNS: u32 = 2;
/// Passes in a row after which a failure counts as not reproduced.
const QUIET_RUNS: u32 = 8;
/// The most runs a side that go into asking whether a flake is new.
const COMPARED_RUNS: u32 = 40;
/// How far below the baseline to look for a pass.
const REACH: usize = 256;
/// The same when the log blames something outside. An old commit that passes only shows that the
/// project did not need that thing yet.
const REACH_FOR_OUTSIDE_CAUSE: usize = 8;

/// What the log suggests before anything is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// A cause outside the code.
    Outside,
    /// An error that does not come and go, such as a compiler's.
    Steady,
    None,
}

pub struct Question<C> {
    pub head: C,
    /// The commit from which the change starts.
    pub baseline: Option<C>,
    /// Whether the baseline is known to have been green.
    pub was_green: bool,
    pub hint: Hint,
}

impl<C: Clone> Question<C> {
    /// The commit before the change. With no baseline, the change is the last commit.
    pub fn before<S: Subject<Commit = C>>(&self, s: &mut S) -> Result<Option<C>> {
        Ok(match &self.baseline {
            Some(baseline) => Some(baseline.clone()),
            None => s.parent(&self.head)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion<C> {
    /// The head breaks in another way before it gets to the failure.
    Unreachable,
    /// The head never failed.
    Passes,
    /// The head both passed and failed.
    Flaky(Origin<C>),
    /// The baseline fails in the same way, and was green or fails for an outside cause.
    BaselineFails,
    /// The head always fails, and no commit was found that passes.
    NeverPassed,
    /// The head always fails, starting here.
    Broken(Boundary<C>),
}

/// Where a flake comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin<C> {
    Older,
    /// The change brought it in, with this commit if it could be found.
    Introduced(Option<C>),
    Unknown,
}

pub fn inquire<S: Subject>(s: &mut S, q: &Question<S::Commit>) -> Result<Conclusion<S::Commit>> {
    if s.read(&q.head)? == Reading::Unclear {
        return Ok(Conclusion::Unreachable);
    }
    if s.seek(&q.head, Reading::Pass, FIRST_RUNS)? {
        return unsteady(s, q);
    }
    let outside = q.hint == Hint::Outside;
    if let Some(baseline) = q.baseline.as_ref().filter(|_| q.was_green || outside)
        && s.read(baseline)? == Reading::Fail
    {
        let holds = if outside {
            !s.seek(baseline, Reading::Pass, reruns(s, q))?
        } else if *baseline == q.head {
            keep_failing(s, &[baseline])?
        } else {
            keep_failing(s, &[&q.head, baseline])?
        };
        return if holds {
            Ok(Conclusion::BaselineFails)
        } else {
            contradicted(s, q)
        };
    }
    let Some(boundary) = search(s, q, &mut S::read)? else {
        let holds = match q.hint {
            Hint::Steady => true,
            Hint::Outside => !s.seek(&q.head, Reading::Pass, reruns(s, q))?,
            Hint::None => keep_failing(s, &[&q.head])?,
        };
        return if holds {
            Ok(Conclusion::NeverPassed)
        } else {
            unsteady(s, q)
        };
    };
    let holds = confirm(s, &q.head, &boundary)?
        && (q.hint == Hint::Steady
            || !s.smells_of_chance(&boundary.good, &boundary.bad)?
            || keep_failing(s, &[&q.head])?);
    if holds {
        Ok(Conclusion::Broken(boundary))
    } else {
        contradicted(s, q)
    }
}

/// How often to repeat a run that has nothing to be contrasted with. A flake can speak like an
/// outage, so the log's explanation saves runs only where they cost something.
fn reruns<S: Subject>(s: &S, q: &Question<S::Commit>) -> u32 {
    if q.hint == Hint::None || s.is_quick() {
        QUIET_RUNS
    } else {
        FIRST_RUNS
    }
}

fn search<S: Subject>(
    s: &mut S,
    q: &Question<S::Commit>,
    test: &mut impl FnMut(&mut S, &S::Commit) -> Result<Reading>,
) -> Result<Option<Boundary<S::Commit>>> {
    let reach = match q.hint {
        Hint::Outside => REACH_FOR_OUTSIDE_CAUSE,
        Hint::Steady | Hint::None => REACH,
    };
    first_bad(s, &q.head, q.baseline.as_ref(), reach, test)
}

/// Reruns both sides of a boundary until a flake could not have faked it.
///
/// The runs of the bisection do not count: whatever they give, some boundary fits them.
fn confirm<S: Subject>(s: &mut S, head: &S::Commit, at: &Boundary<S::Commit>) -> Result<bool> {
    let mut predicted = Tally {
        failed: s.tally(head).failed,
        passed: 0,
    };
    while !odds::beyond_chance(predicted) {
        let (commit, expected, count) = if predicted.passed < predicted.failed {
            (&at.good, Reading::Pass, &mut predicted.passed)
        } else {
            (&at.bad, Reading::Fail, &mut predicted.failed)
        };
        if s.run(commit)? != expected {
            return Ok(false);
        }
        *count += 1;
    }
    Ok(true)
}

/// Reruns commits in turn until one passes, chance is ruled out, or patience ends.
fn keep_failing<S: Subject>(s: &mut S, commits: &[&S::Commit]) -> Result<bool> {
    for commit in commits.iter().cycle() {
        let failed = commits.iter().map(|c| s.tally(c).failed).sum();
        if odds::beyond_chance(Tally { failed, passed: 0 }) || !s.patient() {
            break;
        }
        if s.run(commit)? != Reading::Fail {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Some commit has both passed and failed. The head may still be broken for good, on top of a
/// flake, so from here on a commit is bad only if it fails every time.
fn contradicted<S: Subject>(s: &mut S, q: &Question<S::Commit>) -> Result<Conclusion<S::Commit>> {
    let mut always_fails = |s: &mut S, commit: &S::Commit| {
        while s.tally(commit).passed == 0 {
            if s.readings(commit).contains(&Reading::Unclear) {
                return Ok(Reading::Unclear);
            }
            if odds::beyond_chance(s.tally(commit)) {
                return Ok(Reading::Fail);
            }
            s.run(commit)?;
        }
        Ok(Reading::Pass)
    };
    match always_fails(s, &q.head)? {
        Reading::Pass => unsteady(s, q),
        Reading::Unclear => Ok(Conclusion::Unreachable),
        Reading::Fail => Ok(match search(s, q, &mut always_fails)? {
            Some(boundary) => Conclusion::Broken(boundary),
            None => Conclusion::NeverPassed,
        }),
    }
}

/// The head has passed. Measures how often it fails, and whether it did so before the change.
fn unsteady<S: Subject>(s: &mut S, q: &Question<S::Commit>) -> Result<Conclusion<S::Commit>> {
    let runs = reruns(s, q);
    while s.readings(&q.head).len() < runs as usize && s.patient() {
        s.run(&q.head)?;
    }
    if s.tally(&q.head).failed == 0 {
        return Ok(Conclusion::Passes);
    }
    Ok(Conclusion::Flaky(origin(s, q)?))
}

fn origin<S: Subject>(s: &mut S, q: &Question<S::Commit>) -> Result<Origin<S::Commit>> {
    let Some(before) = q.before(s)?.filter(|before| *before != q.head) else {
        return Ok(Origin::Unknown);
    };
    loop {
        let (old, new) = (s.tally(&before), s.tally(&q.head));
        if old.failed > 0 {
            return Ok(Origin::Older);
        }
        if odds::only_after(new, old.passed) {
            break;
        }
        let next = if old.runs() <= new.runs() {
            &before
        } else {
            &q.head
        };
        if old.runs() >= COMPARED_RUNS || !s.patient() || s.run(next)? == Reading::Unclear {
            return Ok(Origin::Unknown);
        }
    }
    let runs = odds::passes_to_clear(s.tally(&q.head));
    let mut finished = true;
    let mut ever_fails = |s: &mut S, commit: &S::Commit| {
        if *commit == before {
            return Ok(Reading::Pass);
        }
        finished &= s.patient();
        Ok(if !finished || s.seek(commit, Reading::Fail, runs)? {
            Reading::Fail
        } else {
            Reading::Pass
        })
    };
    let boundary = first_bad(s, &q.head, Some(&before), 0, &mut ever_fails)?;
    Ok(Origin::Introduced(
        boundary.filter(|_| finished).map(|at| at.bad),
    ))
}
