//! Finds where a failure most likely comes from, for no tokens: from the culprit's lines, the
//! places in the log, and the calls that lead away from the failing tests.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;
use itertools::Itertools;

use super::draft::Draft;
use super::excerpt::{Excerpt, byte_range, is_function, last_name, overlap};
use super::task::Task;
use crate::syntax::{Language, Symbol, is_test_path};
use crate::trial::TestId;
use crate::{logs, pattern};

/// Lines shown around a place that is in no function.
const MARGIN: u32 = 4;
const CALL_DEPTH: i32 = 4;
const MOST_TESTS: usize = 4;
/// A name that more files than this define says little about which one is meant.
const MOST_DEFINITIONS: usize = 6;

/// What is known about a failure.
pub struct Clues<'a> {
    pub failing: &'a [TestId],
    pub log: &'a str,
    pub culprit: &'a [(String, RangeInclusive<u32>)],
}

pub struct Located {
    /// The failing tests' own source.
    pub tests: Vec<Excerpt>,
    /// The likeliest first.
    pub suspects: Vec<Excerpt>,
    /// Files of settings or data that the tests and the suspects name.
    pub data: Vec<String>,
}

struct Finder<'a> {
    task: &'a Task<'a>,
    draft: &'a Draft<'a>,
    tree: crate::git::Oid,
    paths: Vec<String>,
    scores: BTreeMap<(String, u32), (Excerpt, f64)>,
}

pub fn locate(task: &Task, draft: &Draft, clues: &Clues) -> Result<Located> {
    let tree = draft.tree()?;
    let paths = task
        .shop
        .repo
        .list(&tree)?
        .into_iter()
        .filter(|entry| entry.mode.is_file())
        .map(|entry| entry.path);
    let mut finder = Finder {
        task,
        draft,
        paths: paths.collect(),
        tree,
        scores: BTreeMap::new(),
    };

    for (path, lines) in clues.culprit {
        finder.point_at(path, lines.clone(), 12.0);
    }
    let places = logs::places(clues.log)
        .into_iter()
        .filter_map(|place| Some((finder.resolve(&place.path)?, place.line)));
    for (path, line) in places.unique().take(24).collect_vec() {
        // A test is where a failure shows, and seldom where it starts. A linter has no such bias.
        if clues.failing.is_empty() || !finder.is_in_test(&path, line) {
            finder.point_at(&path, line..=line, 4.0);
        }
    }
    let tests = finder.tests(clues.failing)?;
    finder.follow_calls(&tests)?;

    let names = clues
        .failing
        .iter()
        .map(|test| letters(&test.name))
        .collect_vec();
    let rank = |(excerpt, score): (Excerpt, f64)| {
        let name = excerpt
            .function
            .as_deref()
            .map(|name| letters(last_name(name)));
        let named = name
            .is_some_and(|name| name.len() > 2 && names.iter().any(|test| test.contains(&name)));
        // A function of one statement mostly hands the work on.
        let weight = if excerpt.lines.clone().count() <= 2 {
            0.8
        } else {
            1.0
        };
        (excerpt, (score + if named { 3.0 } else { 0.0 }) * weight)
    };
    let ranked = std::mem::take(&mut finder.scores)
        .into_values()
        .map(rank)
        .sorted_by(|a, b| b.1.total_cmp(&a.1));
    let suspects = ranked.map(|(excerpt, _)| excerpt).take(8).collect_vec();
    let data = finder.data_files(tests.iter().chain(&suspects));
    Ok(Located {
        tests,
        suspects,
        data,
    })
}

impl Finder<'_> {
    /// The file that a log means, which may name it from another machine's root or from a subfolder.
    fn resolve(&self, named: &str) -> Option<String> {
        let ends_with = |long: &str, short: &str| {
            long.strip_suffix(short)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        if pattern!(r"(site-packages|node_modules|\.cargo|/lib/python[0-9.]+)/").is_match(named) {
            return None;
        }
        let named = named.trim_start_matches("./");
        let whole = self
            .paths
            .iter()
            .filter(|path| ends_with(named, path))
            .max_by_key(|path| path.len());
        whole
            .or_else(|| {
                self.paths
                    .iter()
                    .filter(|path| ends_with(path, named))
                    .exactly_one()
                    .ok()
            })
            .cloned()
    }

    /// Whether a line is in a test, or in a helper that only tests have.
    fn is_in_test(&self, path: &str, line: u32) -> bool {
        is_test_path(path)
            || self.draft.parse(path).is_some_and(|(_, source)| {
                let symbols = source.symbols();
                let mut around = symbols.iter().filter(|symbol| symbol.lines.contains(&line));
                around.any(|symbol| source.definition(symbol).is_test_code())
            })
    }

    fn point_at(&mut self, path: &str, lines: RangeInclusive<u32>, score: f64) {
        let Some(text) = self.draft.show(path) else {
            return;
        };
        let symbols = self
            .draft
            .parse(path)
            .map(|(_, source)| source.symbols())
            .unwrap_or_default();
        let overlaps = |symbol: &&Symbol| overlap(&symbol.lines, &lines);
        let mut excerpts = symbols
            .iter()
            .filter(|symbol| is_function(symbol))
            .filter(overlaps)
            .map(|symbol| Excerpt::of(path, &text, symbol))
            .collect_vec();
        if excerpts.is_empty() {
            excerpts.push(Excerpt::lines(
                path,
                &text,
                lines.start().saturating_sub(MARGIN).max(1)..=lines.end() + MARGIN,
            ));
        }
        for excerpt in excerpts {
            self.add(excerpt, score);
        }
    }

    fn add(&mut self, excerpt: Excerpt, score: f64) {
        self.scores
            .entry((excerpt.path.clone(), *excerpt.lines.start()))
            .or_insert((excerpt, 0.0))
            .1 += score;
    }

    fn tests(&self, failing: &[TestId]) -> Result<Vec<Excerpt>> {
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
    fn follow_calls(&mut self, tests: &[Excerpt]) -> Result<()> {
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
                let score = 3.0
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

    fn data_files<'e>(&self, excerpts: impl Iterator<Item = &'e Excerpt>) -> Vec<String> {
        let sources = excerpts
            .map(|excerpt| &excerpt.path)
            .unique()
            .filter_map(|path| self.draft.show(path))
            .collect_vec();
        let names = sources.iter().flat_map(|text| {
            pattern!(r#"["'/]([\w-]+\.[[:alpha:]]{2,10})["']"#).captures_iter(text)
        });
        names
            .filter_map(|name| self.resolve(&name[1]))
            .filter(|path| Language::of(path).is_none())
            .unique()
            .take(4)
            .collect()
    }
}

fn letters(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .collect::<String>()
        .to_lowercase()
}
