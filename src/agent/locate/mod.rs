//! Finds where a failure most likely comes from, for no tokens: from the culprit's lines, the
//! places in the log, the `calls` that lead away from the failing tests, and their `coverage`.

mod calls;
mod coverage;
mod spots;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use itertools::Itertools;

pub use self::spots::Spot;
use super::draft::Draft;
use super::excerpt::{Excerpt, last_name, overlap, uses};
use super::task::Task;
use crate::git::Oid;
use crate::syntax::{Language, SymbolKind, is_test_path};
use crate::trial::TestId;
use crate::trial::runner::Coverage;
use crate::{logs, pattern};

// What each clue adds to the score of a function.
const IN_CULPRIT: f64 = 24.0;
const IN_LOG: f64 = 4.0;
/// A failing test is named after it.
const NAMESAKE: f64 = 3.0;
/// The share of a function's score that goes to a constant which it uses.
const OF_ITS_USER: f64 = 0.4;

/// Lines shown around a place that is in no function.
const MARGIN: u32 = 4;
const MOST_PLACES: usize = 24;
const MOST_SUSPECTS: usize = 8;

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
    /// The suspects' lines of code, the likeliest first.
    pub spots: Vec<Spot>,
    /// Files of settings or data that the tests and the suspects name.
    pub data: Vec<String>,
}

struct Finder<'a> {
    task: &'a Task<'a>,
    draft: &'a Draft<'a>,
    tree: Oid,
    paths: Vec<String>,
    scores: BTreeMap<(String, u32), (Excerpt, f64)>,
    /// The lines that the culprit or the log names.
    pointed: Vec<(String, RangeInclusive<u32>)>,
    coverage: Option<Coverage>,
}

pub fn locate(task: &Task, draft: &Draft, clues: &Clues) -> Result<Located> {
    let mut finder = Finder::new(task, draft)?;
    for (path, lines) in clues.culprit {
        finder.point_at(path, lines.clone(), IN_CULPRIT);
    }
    let places = finder.places(clues.log);
    let mut tests = finder.tests(clues.failing)?;
    if tests.is_empty() {
        tests = finder.tests_at(&places);
    }
    for (path, line) in places {
        // A test is where a failure shows, and seldom where it starts. A linter has no such bias.
        if clues.failing.is_empty() || !finder.is_in_test(&path, line) {
            finder.point_at(&path, line..=line, IN_LOG);
        }
    }
    finder.follow_calls(&tests)?;
    // The culprit is the better evidence, and it is paid for.
    if clues.culprit.is_empty() {
        finder.weigh_coverage(clues.failing)?;
    }
    finder.fall_back_on_words(&tests);
    finder.favour_namesakes(clues.failing);
    finder.add_constants();

    let ranked = finder.ranked();
    let spots = finder.spots(&ranked, &tests);
    let suspects = ranked.into_iter().map(|(excerpt, _)| excerpt).collect_vec();
    let data = finder.data_files(tests.iter().chain(&suspects));
    Ok(Located {
        tests,
        suspects,
        spots,
        data,
    })
}

impl<'a> Finder<'a> {
    fn new(task: &'a Task<'a>, draft: &'a Draft<'a>) -> Result<Self> {
        let tree = draft.tree()?;
        Ok(Self {
            task,
            draft,
            paths: task.shop.repo.paths(&tree)?,
            tree,
            scores: BTreeMap::new(),
            pointed: Vec::new(),
            coverage: None,
        })
    }

    /// The lines of the project that a log names.
    fn places(&self, log: &str) -> Vec<(String, u32)> {
        let places = logs::places(log).into_iter();
        let own = places.filter_map(|place| Some((self.resolve(&place.path)?, place.line)));
        own.unique().take(MOST_PLACES).collect()
    }

    fn favour_namesakes(&mut self, failing: &[TestId]) {
        let tests = failing.iter().map(|test| letters(&test.name)).collect_vec();
        for (excerpt, score) in self.scores.values_mut() {
            let name = letters(last_name(excerpt.function.as_deref().unwrap_or_default()));
            if name.len() > 2 && tests.iter().any(|test| test.contains(&name)) {
                *score += NAMESAKE;
            }
        }
    }

    /// A wrong table or pattern shows only in the functions that use it.
    fn add_constants(&mut self) {
        for (user, score) in self.ranked().into_iter().take(3) {
            let Some((text, source)) = self.draft.parse(&user.path) else {
                continue;
            };
            for symbol in source.symbols() {
                let is_used = symbol.kind == SymbolKind::Constant && uses(&user.code, &symbol.name);
                if is_used && !overlap(&symbol.lines, &user.lines) {
                    let constant = Excerpt::lines(&user.path, &text, symbol.lines);
                    self.add(constant, score * OF_ITS_USER);
                }
            }
        }
    }

    fn ranked(&self) -> Vec<(Excerpt, f64)> {
        let scored = self.scores.values().cloned();
        let ranked = scored.sorted_by(|a, b| b.1.total_cmp(&a.1));
        ranked.take(MOST_SUSPECTS).collect()
    }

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
        self.pointed.push((path.to_owned(), lines.clone()));
        let mut excerpts = self.draft.functions(path);
        excerpts.retain(|function| overlap(&function.lines, &lines));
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
