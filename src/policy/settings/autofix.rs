//! The `[autofix]` section: what may be done about a red build.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::Scope;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Autofix {
    /// The files, folders and globs that a fix may change. An empty list turns fixes off.
    pub scope: Scope,
    /// Whether to offer the removal of the culprit hunks when there is no repair.
    pub back_out: bool,
}

impl Default for Autofix {
    fn default() -> Self {
        Self {
            scope: Scope::new(["src/", "tests/"]).expect("these are valid patterns"),
            back_out: true,
        }
    }
}
