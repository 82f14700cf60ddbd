//! Finds tests that run none of the code. One that is empty is red on base whenever an import
//! beside it is, and one that searches the source for a word is red until the word is there.

use std::path::Path;

use itertools::Itertools;

use super::change::{Change, defines};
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
    let changed = || {
        change
            .paths()
            .filter(|path| !is_test_path(path) && Language::of(path).is_some())
    };
    let names_changed = |token: &str| {
        let named = Path::new(token.trim_matches('"')).file_name();
        token.starts_with('"') && changed().any(|path| Path::new(path).file_name() == named)
    };
    let callees = || code.iter().flat_map(|tokens| tokens.callees());
    // The change may itself be to a function called `search` or `count`.
    let defines_callee = |path: &str| {
        let mut others = callees().filter(|name| *name != test.name);
        others.any(|name| defines(path, change.after(path), name))
    };
    let tokens = || code.iter().flat_map(|tokens| tokens.iter());
    callees().all(is_inert)
        && tokens().any(|token| reads.is_match(token))
        && tokens().any(|token| token == "getsource" || names_changed(token))
        && !changed().any(defines_callee)
}
