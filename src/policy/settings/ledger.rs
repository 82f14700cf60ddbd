//! The `[ledger]` section: where the ledger is shared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the ledger branch lives beyond this clone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ledger {
    /// The name or URL of the git remote that holds the ledger; `origin` by default.
    /// Repositories that name the same one share one ledger and one budget.
    pub remote: Option<String>,
    /// When events are pushed to that remote.
    pub share: Share,
}

/// When the ledger is shared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    /// In CI, when `remote` is set, and wherever the remote already has the ledger branch.
    #[default]
    Auto,
    /// Always; the branch is created on the remote if it is missing.
    Always,
    /// Never. The budget then limits this clone alone.
    Never,
}
