//! Finds tests that touch no code. Such a test is red on base whenever an import beside it is.

use crate::pattern;
use crate::syntax::{Routine, Source};

/// A larger file is not worth the time to read.
const MAX_BYTES: usize = 2 << 20;

/// The qualified names of a file's tests that are empty, or only compare constants.
pub fn tests_in(path: &str, bytes: &[u8]) -> Vec<String> {
    let source = Source::parse(path, bytes).filter(|_| bytes.len() <= MAX_BYTES);
    let routines = source.iter().flat_map(Source::routines);
    routines
        .filter(is_hollow)
        .filter_map(|routine| Some(routine.test?.qualified))
        .collect()
}

fn is_hollow(routine: &Routine) -> bool {
    let is_frame = |name: &str| {
        let frame = pattern!(
            r"(?x)^( def | fn | func | function | async | public | void | self | pass | return | it | [tT]est | [tT] | testing
            | expect | toBe | toEqual | ok | equal | strictEqual | assert(_eq|True|False|Equals?)? | [tT]rue | [fF]alse | None )$"
        );
        name == routine.name || frame.is_match(name)
    };
    let demands = || routine.expectations.iter().map(|one| &one.demand);
    let compares_constants =
        demands().next().is_some() && demands().all(|demand| demand.is_vacuous());
    routine.tokens.names().all(is_frame)
        || compares_constants && routine.tokens.callees().all(is_frame)
}
