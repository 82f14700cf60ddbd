//! Finds the commit at which a failure starts.
//!
//! The search follows first parents, which are the states that a branch really had, and steps into
//! a merged branch only when that branch fails by itself.

use anyhow::Result;

use super::subject::{Line, Reading, Subject};

/// Where a failure starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary<C> {
    pub good: C,
    pub bad: C,
    /// Commits between the two that could not be tested, newest first.
    pub untestable: Vec<C>,
}

/// Finds the boundary below `tip`, which fails. `floor` is where a pass is expected; if it fails
/// too, the search goes on for `reach` commits. `None` means that no commit was seen to pass.
pub fn first_bad<S: Subject>(
    subject: &mut S,
    tip: &S::Commit,
    floor: Option<&S::Commit>,
    reach: usize,
    test: &mut impl FnMut(&mut S, &S::Commit) -> Result<Reading>,
) -> Result<Option<Boundary<S::Commit>>> {
    let line = subject.line(tip, floor)?;
    let Some((bad, good)) = bracket(subject, &line, reach, test)? else {
        return Ok(None);
    };
    let boundary = halve(subject, &line.commits[bad..=good], test)?;
    for side in subject.merged_in(&boundary.bad)? {
        if test(subject, &side)? == Reading::Fail
            && let Some(inner) = first_bad(subject, &side, Some(&boundary.good), reach, test)?
        {
            return Ok(Some(inner));
        }
    }
    Ok(Some(boundary))
}

/// Steps back from the floor in doubling strides, to the indices of a failure and an older pass.
fn bracket<S: Subject>(
    subject: &mut S,
    line: &Line<S::Commit>,
    reach: usize,
    test: &mut impl FnMut(&mut S, &S::Commit) -> Result<Reading>,
) -> Result<Option<(usize, usize)>> {
    let start = line.floor.unwrap_or(0);
    let last = (start + reach).min(line.commits.len() - 1);
    let (mut bad, mut index, mut stride) = (0, start.max(1), 1);
    let mut unclear = None;
    while index <= last {
        match test(subject, &line.commits[index])? {
            Reading::Pass => return Ok(Some((bad, index))),
            Reading::Fail => (bad, unclear) = (index, None),
            Reading::Unclear => unclear = unclear.or(Some(index)),
        }
        if index == last {
            break;
        }
        index = (index + stride).min(last);
        stride *= 2;
    }
    // Old commits often cannot run with today's tools, and a pass may lie just above them.
    while let Some(broken) = unclear.filter(|broken| broken - bad > 1) {
        let middle = bad.midpoint(broken);
        match test(subject, &line.commits[middle])? {
            Reading::Pass => return Ok(Some((bad, middle))),
            Reading::Fail => bad = middle,
            Reading::Unclear => unclear = Some(middle),
        }
    }
    Ok(None)
}

/// Bisects commits of which the first fails and the last passes.
fn halve<S: Subject>(
    subject: &mut S,
    commits: &[S::Commit],
    test: &mut impl FnMut(&mut S, &S::Commit) -> Result<Reading>,
) -> Result<Boundary<S::Commit>> {
    let (mut bad, mut good) = (0, commits.len() - 1);
    let mut unclear = Vec::new();
    while let Some(next) = next_probe(bad, good, &unclear) {
        match test(subject, &commits[next])? {
            Reading::Fail => bad = next,
            Reading::Pass => good = next,
            Reading::Unclear => unclear.push(next),
        }
    }
    Ok(Boundary {
        good: commits[good].clone(),
        bad: commits[bad].clone(),
        untestable: commits[bad + 1..good].to_vec(),
    })
}

/// Commits that do not build come in stretches, so only the gaps on either side of the known ones
/// are searched, and a long stretch costs no more than two bisections.
fn next_probe(bad: usize, good: usize, unclear: &[usize]) -> Option<usize> {
    let inside = || unclear.iter().copied().filter(|i| (bad..good).contains(i));
    let newer = (bad, inside().min().unwrap_or(good));
    let older = (inside().max().unwrap_or(bad), good);
    [newer, older]
        .into_iter()
        .filter(|(from, to)| to - from > 1)
        .max_by_key(|(from, to)| to - from)
        .map(|(from, to)| from.midpoint(to))
}
