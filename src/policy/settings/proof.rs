//! The `[proof]` section: what a proof may cost beyond its three runs of the whole suite.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Proof {
    /// The time for all of a proof's narrowed runs together, in seconds.
    pub narrowed_seconds: u64,
    /// How much of that time may go to advice (flaky new tests, unnoticed hunks). 0 turns it off.
    pub advice_seconds: u64,
}

impl Default for Proof {
    fn default() -> Self {
        Self {
            narrowed_seconds: 900,
            advice_seconds: 30,
        }
    }
}
