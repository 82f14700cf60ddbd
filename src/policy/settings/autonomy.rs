//! The `[autonomy]` section: the numbers of the ladder.

use std::fmt;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// A rung of the ladder: 0, 1 or 2. None of them lets the agent approve or merge.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(try_from = "u8", into = "u8")]
pub struct Level(pub(in crate::policy) u8);

impl Level {
    /// Small routine tickets.
    pub const SMALL: Self = Self(0);
    /// One module a ticket.
    pub const MODULE: Self = Self(1);
    /// Labelled tickets are taken without being assigned.
    pub const UNASSIGNED: Self = Self(2);

    /// The level above, unless this is the highest.
    pub fn next(self) -> Option<Self> {
        Self::try_from(self.0 + 1).ok()
    }

    /// What the level allows, in words.
    pub fn allows(self, settings: &Autonomy) -> String {
        let modules = match settings.modules {
            1 => "one module a ticket".to_owned(),
            count => format!("{count} modules a ticket"),
        };
        match self {
            Self::SMALL => format!(
                "small routine tickets, at most {} files in scope",
                settings.files
            ),
            Self::MODULE => modules,
            _ => format!("{modules}, and tickets labelled agent-ok without being assigned"),
        }
    }
}

impl TryFrom<u8> for Level {
    type Error = &'static str;

    fn try_from(level: u8) -> Result<Self, Self::Error> {
        (level <= Self::UNASSIGNED.0)
            .then_some(Self(level))
            .ok_or("the levels are 0, 1 and 2")
    }
}

impl From<Level> for u8 {
    fn from(level: Level) -> Self {
        level.0
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
