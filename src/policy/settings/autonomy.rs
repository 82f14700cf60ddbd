//! The `[autonomy]` section: the numbers of the ladder.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::autonomy::Level;

/// What the agent may take on, and how it earns more.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Autonomy {
    /// The level at which an identity starts: 0, 1 or 2.
    pub start: Level,
    /// The most files that a ticket may have in scope at level 0.
    pub files: usize,
    /// The most modules that a ticket may have in scope from level 1 on.
    pub modules: usize,
    /// The clean merged pull requests in a row that earn the next level.
    pub streak: NonZeroUsize,
    /// The pull requests in a row with major rework that lead back to level 0.
    pub reworks: NonZeroUsize,
}

impl Default for Autonomy {
    fn default() -> Self {
        Self {
            start: Level::default(),
            files: 2,
            modules: 1,
            streak: const { NonZeroUsize::new(10).expect("not zero") },
            reworks: const { NonZeroUsize::new(2).expect("not zero") },
        }
    }
}
