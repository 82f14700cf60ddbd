//! Finds tests that run none of the code. One that is empty is red on base whenever an import
//! beside it is, and one that searches the source for a word is red until the word is there.

use itertools::Itertools;

use super::Change;
use crate::pattern;
use crate::syntax::{Language, Routine, TestCase, is_test_path};

/// `routines` are those of the test's file.
pub fn is_hollow(test: &TestCase, routines: &[Routine], change: &Change) -> bool {
    let routine = routines.iter().find(|it| it.test.as_ref() == Some(test));
    routine.is_some_and(|it| is_empty(it) || only_reads_source(it, routines, change))
}

/// Whether a name is one that any test has.
fn is_frame(routine: &Routine, name: &str) -> bool {
    let frame = pattern!(
        r"(?x)^( def | fn | func | function | async | public | void | self | pass | return | it | [tT]est | [tT] | testing
        | expect | toBe | toEqual | ok | equal | strictEqual | assert(_eq|True|False|Equals?)? | [tT]rue | [fF]alse | None )$"
    );
    name == routine.name || frame.is_match(name)
}

/// Whether a test does nothing, or only compares constants.
fn is_empty(test: &Routine) -> bool {
    let compares_constants =
        !test.expectations.is_empty() && test.demands().all(|it| it.is_vacuous());
    test.tokens.names().all(|name| is_frame(test, name))
        || compares_constants && test.tokens.callees().all(|name| is_frame(test, name))
}

/// Whether a test, with its helpers, reads the text of changed code and calls nothing else.
fn only_reads_source(test: &Routine, routines: &[Routine], change: &Change) -> bool {
    let reads =
        pattern!(r"(?i)^(open|getsource|include_str|read_?(text|file(sync)?|string|to_string))$");
    let handles_text = pattern!(
        r"(?x)^( Path | Paths | URL | of | get | join | Join | resolve | dirname | abspath | with_name | read | [sS]tring | toString
        | unwrap | lower | count | len | not | [cC]ontains | includes | find | findall | search | match | toContain | toMatch
        | assert(Not)?(In|Regex) | assertIsNotNone | Error | Errorf | Fatal | Fatalf )$"
    );
    let parts = test
        .uses
        .iter()
        .map(|used| &routines[*used])
        .chain([test])
        .collect_vec();
    let operands = test.demands().flat_map(|demand| &demand.operands);
    let code = parts
        .iter()
        .map(|it| &it.tokens)
        .chain(operands)
        .collect_vec();
    let is_inert = |name: &str| {
        reads.is_match(name)
            || handles_text.is_match(name)
            || parts.iter().any(|part| is_frame(part, name))
    };
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let is_changed_code = |token: &str| {
        let named = token.trim_matches('"');
        let mut changed = change.paths().filter(|path| !is_test_path(path));
        token.starts_with('"')
            && Language::of(named).is_some()
            && changed.any(|path| file_name(path) == file_name(named))
    };
    let tokens = || code.iter().flat_map(|tokens| tokens.iter());
    code.iter().flat_map(|it| it.callees()).all(is_inert)
        && tokens().any(|token| reads.is_match(token))
        && tokens().any(|token| token == "getsource" || is_changed_code(token))
}
