//! The checks that read code. `docs/rules.md` has an entry for each of their findings.

mod citing;
mod constraints;
mod dependencies;
mod existing_tests;
mod function;
mod implication;
mod imports;
mod literals;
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
