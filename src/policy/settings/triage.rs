//! The `[triage]` section: the experiments behind a verdict.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Triage {
    /// How long the experiments may take together, in seconds. After that, what is known is reported.
    pub seconds: u64,
    /// Whether the team's own commits may be run outside the sandbox, to see if it causes or hides
    /// a failure. The agent's unmerged commits and those from forks never are.
    pub control_runs: bool,
}

impl Default for Triage {
    fn default() -> Self {
        Self {
            seconds: 900,
            control_runs: true,
        }
    }
}
