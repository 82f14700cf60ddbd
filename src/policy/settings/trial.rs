//! `[trial]`: the limits of one run of the test command.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The limits of one run of the test command. A trial that passes one is stopped.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Trial {
    /// Wall-clock time.
    pub timeout_seconds: NonZeroU64,
    /// Standard output and standard error together, in MiB.
    pub output_mib: NonZeroU64,
    /// Processes alive at once.
    pub processes: NonZeroU64,
    /// Memory of all processes together, in MiB. By default, three quarters of the machine's.
    pub memory_mib: Option<NonZeroU64>,
}

impl Default for Trial {
    fn default() -> Self {
        let limit = |n| NonZeroU64::new(n).unwrap_or(NonZeroU64::MIN);
        Self {
            timeout_seconds: limit(900),
            output_mib: limit(64),
            processes: limit(1024),
            memory_mib: None,
        }
    }
}
