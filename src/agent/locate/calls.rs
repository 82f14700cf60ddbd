//! Finds the failing tests in the source, and follows the calls that lead away from them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use super::Finder;
use crate::agent::excerpt::{Excerpt, byte_range, is_function, last_name};
use crate::pattern;
use crate::syntax::Language;
use crate::trial::TestId;

/// For a function that one failing test calls.
const CALLED: f64 = 3.0;
const CALL_DEPTH: i32 = 4;
const MOST_TESTS: usize = 4;
/// A name that more files than this define says little about which one is meant.
const MOST_DEFINITIONS: usize = 6;

impl Finder<'_> {
    /// The source of the failing tests.
    pub(super) fn tests(&self, failing: &[TestId]) -> Result<Vec<Excerpt>> {
        let mut found = Vec::new();
        let plain_name = |test: &TestId| {
            pattern!(r"[\[(/].*")
                .replace(&test.name, "")
                .trim()
                .to_owned()
        };
        for test in failing
            .iter()
            .unique_by(|test| plain_name(test))
            .take(MOST_TESTS)
        {
            let files = match test.file.as_ref().filter(|file| self.paths.contains(file)) {
                Some(file) => vec![file.clone()],
                None => self.files_matching(&regex::escape(last_name(&plain_name(test))))?,
            };
            found.extend(files.iter().take(MOST_DEFINITIONS).find_map(|path| {
                let (text, source) = self.draft.parse(path)?;
                let case = source
                    .tests()
                    .into_iter()
                    .find(|case| test.is_named(&case.qualified, None))?;
                Some(Excerpt {
                    function: Some(case.qualified),
                    ..Excerpt::lines(path, &text, case.lines)
                })
            }));
        }
        Ok(found)
    }

    /// Scores what the tests call, what that calls, and so on, by less at each step.
    pub(super) fn follow_calls(&mut self, tests: &[Excerpt]) -> Result<()> {
        let (mut frontier, mut seen) = (tests.to_vec(), HashSet::new());
        for depth in 0..CALL_DEPTH {
            let callers: HashMap<String, usize> = frontier
                .iter()
                .flat_map(|excerpt| self.calls(excerpt))
                .filter(|name| !seen.contains(name))
                .counts();
            if callers.is_empty() {
                break;
            }
            let names = callers
                .keys()
                .sorted()
                .map(|name| regex::escape(name))
                .join("|");
            let definition = format!(
                r"(def|fn|func|function|class|const|let|struct|\)|>|[a-z\]]) +({names}) *[(<=:\[{{]|^ +({names})\(.*\{{$"
            );
            let mut defined: HashMap<String, Vec<Excerpt>> = HashMap::new();
            for path in self.files_matching(&definition)?.iter().take(200) {
                let Some((text, source)) = self.draft.parse(path) else {
                    continue;
                };
                for symbol in source.symbols().iter().filter(|symbol| is_function(symbol)) {
                    // Calling a class runs its constructor.
                    let owner = symbol
                        .qualified
                        .strip_suffix(".__init__")
                        .or(symbol.qualified.strip_suffix(".constructor"));
                    let name = owner.map_or(&*symbol.name, last_name);
                    if callers.contains_key(name) {
                        defined
                            .entry(name.to_owned())
                            .or_default()
                            .push(Excerpt::of(path, &text, symbol));
                    }
                }
            }
            frontier.clear();
            for (name, excerpts) in defined
                .into_iter()
                .filter(|(_, excerpts)| excerpts.len() <= MOST_DEFINITIONS)
            {
                let score = CALLED
                    * 0.6f64.powi(depth)
                    * (callers[&name] as f64 / excerpts.len() as f64).sqrt();
                for excerpt in excerpts {
                    if !self.is_in_test(&excerpt.path, *excerpt.lines.start()) {
                        self.add(excerpt.clone(), score);
                    }
                    frontier.push(excerpt);
                }
            }
            seen.extend(callers.into_keys());
        }
        Ok(())
    }

    fn calls(&self, excerpt: &Excerpt) -> Vec<String> {
        let Some((text, source)) = self.draft.parse(&excerpt.path) else {
            return Vec::new();
        };
        source.calls_in(byte_range(&text, &excerpt.lines))
    }

    fn files_matching(&self, pattern: &str) -> Result<Vec<String>> {
        let matches = self.task.shop.repo.grep(&self.tree, pattern, 1)?;
        Ok(matches
            .into_iter()
            .map(|found| found.path)
            .filter(|path| Language::of(path).is_some())
            .collect())
    }
}
