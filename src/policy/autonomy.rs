//! The autonomy ladder: what each level allows, and how levels are earned and lost.
//!
//! These are the rules alone. `ledger::Standing` feeds them from the record.

use std::collections::BTreeSet;

use super::settings::autonomy::Autonomy;
pub use super::settings::autonomy::Level;

/// Something in an agent's record that moves it on the ladder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// A pull request was merged.
    Merged,
    /// A defect after merge, or a pull request closed unmerged: the streak starts again.
    Setback,
    /// A scope block, a false claim or repeated major rework, under the starting level `start`.
    Demotion { start: Level },
    /// A human confirmed `level`, for which the policy then asked a streak of `streak`.
    Promotion { level: Level, streak: usize },
}

/// One identity's place on the ladder.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ladder {
    start: Level,
    earned: Level,
    /// The starting level that the last demotion took away.
    forfeited: Level,
    streak: usize,
}

impl Ladder {
    /// The place of an identity with no record.
    pub fn new(settings: &Autonomy) -> Self {
        Self {
            start: settings.start,
            earned: Level::SMALL,
            forfeited: Level::SMALL,
            streak: 0,
        }
    }

    /// The level in force. Raising the starting level after a demotion is a human's decision, so it counts.
    pub fn level(&self) -> Level {
        if self.start > self.forfeited {
            self.earned.max(self.start)
        } else {
            self.earned
        }
    }

    /// Clean merges in a row since the last setback or change of level.
    pub fn streak(&self) -> usize {
        self.streak
    }

    /// The lowest starting level that would lift the identity to `level`, if there is one.
    pub fn start_for(&self, level: Level) -> Option<Level> {
        Some(level.max(self.forfeited.next()?))
    }

    /// Takes the next signal in the record.
    pub fn apply(&mut self, signal: Signal) {
        match signal {
            Signal::Merged => self.streak += 1,
            Signal::Setback => self.streak = 0,
            Signal::Demotion { start } => {
                *self = Self {
                    earned: Level::SMALL,
                    forfeited: start,
                    streak: 0,
                    ..*self
                };
            }
            // A promotion made offline can reach the ledger after the event that voids it.
            Signal::Promotion { level, streak } => {
                if self.level().next() == Some(level) && self.streak >= streak {
                    *self = Self {
                        earned: level,
                        streak: 0,
                        ..*self
                    };
                }
            }
        }
    }
}

/// The modules that `files` lie in. A module is a folder with what is below it, except that the
/// root and the usual homes of all source code hold modules, and so stand for their own files only.
pub fn modules<'a>(files: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const HOMES: [&str; 9] = [
        ".", "src", "lib", "app", "apps", "crates", "packages", "pkg", "internal",
    ];
    let folder = |file: &'a str| file.rsplit_once('/').map_or(".", |(folder, _)| folder);
    let folders: BTreeSet<&str> = files.into_iter().map(folder).collect();
    let inside_another = |path: &str| {
        let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        parents.any(|parent| folders.contains(parent) && !HOMES.contains(&parent))
    };
    folders
        .iter()
        .copied()
        .filter(|path| !inside_another(path))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn signal(start: Level) -> impl Strategy<Value = Signal> {
        prop_oneof![
            8 => Just(Signal::Merged),
            1 => Just(Signal::Setback),
            1 => Just(Signal::Demotion { start }),
            3 => (0..3u8).prop_map(|level| Signal::Promotion { level: Level(level), streak: 3 }),
        ]
    }

    fn record() -> impl Strategy<Value = (Level, Vec<Signal>)> {
        (0..3u8).prop_flat_map(|start| {
            (
                Just(Level(start)),
                prop::collection::vec(signal(Level(start)), 0..60),
            )
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_level_rises_only_by_one_confirmed_step_after_a_clean_streak((start, signals) in record()) {
            let mut ladder = Ladder::new(&Autonomy { start, ..Autonomy::default() });
            prop_assert_eq!(ladder.level(), start);
            let mut clean = 0;
            for signal in signals {
                let before = ladder.level();
                ladder.apply(signal);
                let (expected, streak) = match signal {
                    Signal::Merged => (before, clean + 1),
                    Signal::Setback => (before, 0),
                    Signal::Demotion { .. } => (Level::SMALL, 0),
                    Signal::Promotion { level, .. } if clean >= 3 && level.0 == before.0 + 1 => (level, 0),
                    Signal::Promotion { .. } => (before, clean),
                };
                clean = streak;
                prop_assert_eq!((ladder.level(), ladder.streak()), (expected, clean));
            }
        }
    }

    #[test]
    fn raising_the_starting_level_outranks_an_earlier_demotion() {
        let mut ladder = Ladder::new(&Autonomy {
            start: Level::MODULE,
            ..Autonomy::default()
        });
        ladder.apply(Signal::Demotion {
            start: Level::SMALL,
        });
        assert_eq!(ladder.level(), Level::MODULE);
        ladder.apply(Signal::Demotion {
            start: Level::MODULE,
        });
        assert_eq!(ladder.level(), Level::SMALL);
        assert_eq!(ladder.start_for(Level::MODULE), Some(Level::UNASSIGNED));
    }

    #[test]
    fn a_module_takes_in_its_subfolders_but_src_does_not() {
        assert_eq!(modules(["src/pay/a.py", "src/pay/card/b.py"]), ["src/pay"]);
        assert_eq!(
            modules(["src/lib.rs", "src/pay/a.rs", "src/payroll/b.rs"]),
            ["src", "src/pay", "src/payroll"]
        );
        assert_eq!(modules(["a.py", "b.py"]), ["."]);
    }
}
