//! Finds the failing tests in the source, and follows the calls that lead away from them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use super::Finder;
use crate::agent::excerpt::{Excerpt, byte_range, last_name, stem, words};
use crate::pattern;
use crate::syntax::{Language, TestCase, is_test_path};
use crate::trial::TestId;

/// For a function that one failing test calls.
const CALLED: f64 = 3.0;
const CALL_DEPTH: i32 = 4;
const MOST_FILES: usize = 200;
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
                Some(excerpt_of(path, &text, case))
            }));
        }
        Ok(found)
    }

    /// The tests in which the log places a failure, for runners that name none.
    pub(super) fn tests_at(&self, places: &[(String, u32)]) -> Vec<Excerpt> {
        let around = |(path, line): &(String, u32)| {
            let (text, source) = self.draft.parse(path)?;
            let case = source
                .tests()
                .into_iter()
                .rfind(|case| case.lines.contains(line))?;
            Some(excerpt_of(path, &text, case))
        };
        let tests = places.iter().filter_map(around).dedup();
        tests.take(MOST_TESTS).collect()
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
            let defined = self.definitions(&callers)?;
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

    /// The functions that these names may mean.
    fn definitions(
        &self,
        called: &HashMap<String, usize>,
    ) -> Result<HashMap<String, Vec<Excerpt>>> {
        let names = called
            .keys()
            .sorted()
            .map(|name| regex::escape(name))
            .join("|");
        let definition = format!(
            r"(def|fn|func|function|class|const|let|struct|\)|>|[a-z\]]) +({names}) *[(<=:\[{{]|^ +({names})\(.*\{{$|[. ]({names}) *[=:] *(async )?function"
        );
        let namesakes = self
            .paths
            .iter()
            .filter(|path| called.contains_key(stem(path)));
        let paths = self.files_matching(&definition)?;
        let mut defined: HashMap<String, Vec<Excerpt>> = HashMap::new();
        for path in paths.iter().chain(namesakes).unique().take(MOST_FILES) {
            for function in self.draft.functions(path) {
                let name = match function.name() {
                    // Calling a class runs its constructor.
                    "__init__" | "constructor" => function.owner().unwrap_or_default(),
                    // A module that is one function goes by the name of its file.
                    "exports" => stem(path),
                    name => name,
                };
                if called.contains_key(name) {
                    defined.entry(name.to_owned()).or_default().push(function);
                }
            }
        }
        Ok(defined)
    }

    /// Where no call leads into the scope, as under another name, its functions are ranked by the
    /// words that they share with the tests.
    pub(super) fn fall_back_on_words(&mut self, tests: &[Excerpt]) {
        let may_change = |path: &String| self.task.guard.allows(path) && !is_test_path(path);
        if self.scores.keys().any(|(path, _)| may_change(path)) {
            return;
        }
        let wanted: HashSet<&str> = tests.iter().flat_map(|test| words(&test.code)).collect();
        let paths = self
            .paths
            .iter()
            .filter(|path| may_change(path) && Language::of(path).is_some());
        let functions = paths
            .take(MOST_FILES)
            .flat_map(|path| self.draft.functions(path));
        for function in functions.collect_vec() {
            let shared = words(&function.code)
                .unique()
                .filter(|word| wanted.contains(word));
            let share = shared.count() as f64 / wanted.len() as f64;
            if share > 0.0 && !self.is_in_test(&function.path, *function.lines.start()) {
                self.add(function, share);
            }
        }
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

fn excerpt_of(path: &str, text: &str, case: TestCase) -> Excerpt {
    Excerpt {
        function: Some(case.qualified),
        ..Excerpt::lines(path, text, case.lines)
    }
}
