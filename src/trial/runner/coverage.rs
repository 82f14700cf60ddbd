//! Which lines the failing tests run, and which the passing ones do.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Runner;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Coverage {
    /// How many tests failed.
    failed: u32,
    /// For each line of each file, how many failing and how many passing tests ran it.
    files: BTreeMap<String, BTreeMap<u32, (u32, u32)>>,
}

/// What coverage says of one line. Both figures lie between 0 and 1.
#[derive(Debug, Clone, Copy)]
pub struct Suspicion {
    /// The share of the failing tests that ran it.
    pub reach: f64,
    /// Ochiai's coefficient, which is 1 where the failing tests ran it and no other did.
    pub ochiai: f64,
}

impl Runner {
    pub fn offers_coverage(self) -> bool {
        matches!(self, Self::Pytest | Self::Unittest)
    }
}

impl Coverage {
    /// The files with a line that some failing test ran.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = self.files.keys().map(String::as_str);
        paths.filter(|path| self.lines(path).next().is_some())
    }

    /// The lines of a file that some failing test ran.
    pub fn lines(&self, path: &str) -> impl Iterator<Item = (u32, Suspicion)> {
        let lines = self.files.get(path).into_iter().flatten();
        lines
            .filter(|(_, (failing, _))| *failing > 0)
            .map(|(line, (failing, passing))| {
                let (failing, passing) = (f64::from(*failing), f64::from(*passing));
                let reach = failing / f64::from(self.failed).max(failing);
                let ochiai = (reach * failing / (failing + passing)).sqrt();
                (*line, Suspicion { reach, ochiai })
            })
    }

    /// Adds the coverage of another process.
    pub(super) fn plus(mut self, other: Self) -> Self {
        self.failed = self.failed.saturating_add(other.failed);
        for (path, lines) in other.files {
            let own = self.files.entry(path).or_default();
            for (line, (failing, passing)) in lines {
                let counts = own.entry(line).or_default();
                *counts = (
                    counts.0.saturating_add(failing),
                    counts.1.saturating_add(passing),
                );
            }
        }
        self
    }
}
