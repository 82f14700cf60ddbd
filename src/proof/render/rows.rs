//! The tests of a proof as lines of a list, with the cases of each taken together.

use itertools::Itertools;

use crate::proof::outcomes::family;
use crate::proof::{Before, CriterionProof, Proof, TestProof};
use crate::trial::TestId;

/// A test's name, and what it did on base's code.
pub type Row = (String, String);

pub fn of_criterion(proof: &Proof, criterion: &CriterionProof) -> Vec<Row> {
    rows(proof, |id| criterion.tests.contains(id))
}

/// The tests that are named for no criterion.
pub fn others(proof: &Proof) -> Vec<Row> {
    rows(proof, |id| {
        !proof.criteria.iter().any(|it| it.tests.contains(id))
    })
}

fn rows(proof: &Proof, wanted: impl Fn(&TestId) -> bool) -> Vec<Row> {
    let tests = proof.tests.iter().filter(|test| wanted(&test.id));
    let families = tests.into_group_map_by(|test| family(&test.id));
    let row = |(id, cases): (TestId, Vec<_>)| (id.to_string(), before(&cases));
    families.into_iter().map(row).sorted().collect()
}

fn before(cases: &[&TestProof]) -> String {
    let worst = cases.iter().map(|case| case.before).max_set();
    let verb = match worst.first() {
        Some(Before::Failed) => "fails",
        Some(Before::Errored) => "does not import or compile",
        Some(Before::Passed) => "passes",
        Some(Before::NotRun) | None => "not run",
    };
    match worst.len() == cases.len() {
        true => verb.to_owned(),
        false => format!("{verb} in {} of {} cases", worst.len(), cases.len()),
    }
}

/// The first `most` lines, and then one that counts the rest.
pub fn capped(lines: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut lines = lines.collect_vec();
    if lines.len() > most {
        let more = lines.drain(most..).count();
        lines.push(format!("and {more} more"));
    }
    lines
}
