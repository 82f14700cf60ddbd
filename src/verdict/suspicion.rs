//! What the log suggests about one failure, before anything is run.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::inquiry::Hint;
use super::probe::Probe;
use super::red_log::{causes_in, is_steady, may_be_outside};
use crate::logs::{self, Cause, CauseKind};
use crate::pattern;

/// The hint for the inquiry into the probe's target, and the outside cause that the log gives, if any.
pub fn of(case: &Case, probe: &Probe) -> Result<(Hint, Option<Cause>)> {
    let causes = own_causes(case, probe)?;
    let outside = causes.iter().find(|cause| may_be_outside(cause));
    let misnamed = names_own_module(case, outside)?;
    let cause = match outside {
        Some(cause) if !misnamed => Some(cause.clone()),
        _ => file_of_the_machine(case, &causes)?,
    };
    let hint = match cause {
        Some(_) => Hint::Outside,
        None if misnamed || causes.iter().any(is_steady) => Hint::Steady,
        None => Hint::None,
    };
    Ok((hint, cause))
}

/// The log's causes, without those that belong to other failing tests.
pub fn own_causes(case: &Case, probe: &Probe) -> Result<Vec<Cause>> {
    let mut causes = case.log.causes().to_vec();
    let logged = case.log.failures.iter();
    let own = logged.filter(|result| probe.test().is_some_and(|id| id.selects(&result.id)));
    let said = own.map(|result| &result.message).join("\n");
    if case.log.failures.len() > 1 && causes.iter().any(may_be_outside) && !said.is_empty() {
        let own = causes_in(&said)?;
        causes.retain(|cause| own.iter().any(|own| own.kind == cause.kind));
    }
    Ok(causes)
}

/// Whether a module that could not be found is one of the repository's own, and so no dependency.
fn names_own_module(case: &Case, cause: Option<&Cause>) -> Result<bool> {
    let Some(cause) = cause.filter(|cause| cause.kind == CauseKind::Dependency) else {
        return Ok(false);
    };
    let Some(name) = cause.text.split(['\'', '"']).nth(1) else {
        return Ok(false);
    };
    let Some((package, _)) = name.split_once('.') else {
        return Ok(false);
    };
    let files = case.repo.paths(case.commit)?;
    let holds = |path: &str| path.split('/').any(|folder| folder == package);
    Ok(package.is_empty() || files.iter().any(|file| holds(file)))
}

/// A missing file that the repository expects at a fixed place outside itself. Any other may be
/// one that the code should have written.
fn file_of_the_machine(case: &Case, causes: &[Cause]) -> Result<Option<Cause>> {
    let mut unclear = causes
        .iter()
        .take_while(|cause| cause.hint == logs::Hint::Unclear);
    let Some(cause) = unclear.find(|cause| cause.kind == CauseKind::MissingFile) else {
        return Ok(None);
    };
    let paths = pattern!(r#"(?:^|[ '"])(/[^\s'":]+)"#).captures_iter(&cause.text);
    let outside = paths
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .filter(|path| !Path::new(path).starts_with(case.repo.root()))
        .collect_vec();
    let named = !case
        .repo
        .files_containing(case.commit, &outside)?
        .is_empty();
    Ok(named.then(|| cause.clone()))
}
