//! The checks that read code. `docs/rules.md` has an entry for each of their findings.

mod constraints;
mod dependencies;
mod existing_tests;
mod implication;
mod manifests;
mod pairing;
mod permission;
mod sameness;
mod search;
mod signatures;
mod special_cases;
mod standard_library;
mod tampering;
mod versions;

use anyhow::Result;

pub use self::constraints::{Constraint, constraints};
pub use self::permission::may_change;
use self::versions::Versions;
use super::{Change, Finding};

pub fn check(change: &Change) -> Result<Vec<Finding>> {
    let versions = Versions::read(change);
    let mut findings = existing_tests::check(&versions);
    findings.extend(tampering::check(&versions));
    findings.extend(constraints::check(&versions)?);
    findings.extend(special_cases::check(&versions));
    Ok(findings)
}

/// Code as a message shows it: on one line, short, and in backticks.
fn cite(code: impl std::fmt::Display) -> String {
    const LONGEST: usize = 100;
    let code = code.to_string().replace('`', "'").replace('\n', "\\n");
    match code.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("`{}…`", &code[..end]),
        None => format!("`{code}`"),
    }
}

/// Two versions of some code, cited from shortly before the place where they differ.
fn contrast(old: impl std::fmt::Display, new: impl std::fmt::Display) -> (String, String) {
    const LEAD: usize = 30;
    let (old, new) = (old.to_string(), new.to_string());
    let shared = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let from_difference = |code: &str| match shared > 2 * LEAD {
        true => cite(format!(
            "…{}",
            code.chars().skip(shared - LEAD).collect::<String>()
        )),
        false => cite(code),
    };
    (from_difference(&old), from_difference(&new))
}
