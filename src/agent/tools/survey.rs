//! Finds the files and definitions that a ticket is about, for no tokens.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::agent::draft::Draft;
use crate::agent::excerpt::{Excerpt, is_function, words};
use crate::agent::task::{Task, head};
use crate::pattern;
use crate::syntax::{Source, Symbol, SymbolKind, is_test_path};

const MOST_FILES: usize = 6;
const MOST_TEST_FILES: usize = 2;
const MOST_NAMES: usize = 12;
/// A name that more files than this hold says nothing about which one is meant.
const MOST_HOMES: usize = 20;
const MOST_DEFINITIONS: usize = 6;
const MOST_TESTS: usize = 3;
const MOST_IMPORT_LINES: u32 = 60;

pub struct File {
    pub path: String,
    pub text: String,
    source: Option<Source>,
    symbols: Vec<Symbol>,
    /// The definitions that the ticket names, and the tests that use them.
    pub relevant: Vec<Excerpt>,
}

/// The files among `paths` that matter most to `wish`, with tests last.
pub fn survey(task: &Task, draft: &Draft, paths: &[&str], wish: &str) -> Result<Vec<File>> {
    let file_names = pattern!(r"[\w.-]+/[\w./*-]*|\w+\.(pyi?|rs|go|java|[cm]?[jt]sx?)\b");
    let prose = file_names.replace_all(wish, " ");
    let counts = words(&prose).counts();
    let names = code_names(&prose);
    let names = names.sorted_by_key(|name| Reverse(counts.get(name)));
    let names = names.take(MOST_NAMES).collect_vec();

    let chosen = choose(task, paths, wish, &names)?.into_iter();
    let mut files = chosen
        .filter_map(|path| File::open(draft, path))
        .collect_vec();

    // A plain word such as "first" may be a function too, but is taken for one only as a last resort.
    let mut targets = defined(&files, |name| names.contains(&name));
    if targets.is_empty() {
        targets = defined(&files, |name| counts.contains_key(name));
    }
    let weight = |symbol: &Symbol| -> usize {
        words(&symbol.qualified)
            .filter_map(|word| counts.get(word))
            .sum()
    };
    for file in &mut files {
        let named = file
            .symbols
            .iter()
            .filter(|symbol| targets.contains(&symbol.name));
        let named = named.sorted_by_key(|symbol| Reverse(weight(symbol)));
        let named = named.take(MOST_DEFINITIONS);
        let named = named.map(|symbol| Excerpt::of(&file.path, &file.text, symbol));
        file.relevant = named.chain(file.tests_of(&targets)).collect();
    }
    Ok(files)
}

/// Files that `wish` names, then those that hold its rarer `names`. A small scope is taken whole.
fn choose<'p>(task: &Task, paths: &[&'p str], wish: &str, names: &[&str]) -> Result<Vec<&'p str>> {
    if paths.len() <= MOST_FILES {
        return Ok(paths
            .iter()
            .copied()
            .sorted_by_key(|path| is_test_path(path))
            .collect());
    }
    let mut scores: HashMap<&str, usize> = HashMap::new();
    let mut credit = |homes: Vec<&'p str>, points: usize| {
        for path in homes.iter().filter(|_| homes.len() <= MOST_HOMES) {
            *scores.entry(*path).or_default() += points / homes.len();
        }
    };
    let having =
        |wanted: &dyn Fn(&str) -> bool| paths.iter().copied().filter(|path| wanted(path)).collect();
    for mention in pattern!(r"[\w./-]*\w\.\w+")
        .find_iter(wish)
        .map(|found| found.as_str())
        .unique()
    {
        credit(having(&|path| Path::new(path).ends_with(mention)), 1000);
    }
    for homes in task.shop.repo.homes(task.start, paths, names)? {
        credit(homes, 100);
    }
    let ranked = scores
        .into_iter()
        .sorted_by_key(|(path, score)| (Reverse(*score), *path));
    let (mut tests, code): (Vec<_>, Vec<_>) = ranked
        .map(|(path, _)| path)
        .partition(|path| is_test_path(path));
    if tests.is_empty() {
        // Any test shows how the project writes them.
        let is_sample =
            |path: &&str| is_test_path(path) && pattern!(r"(?i)(test|spec)[^/]*$").is_match(path);
        tests.extend(paths.iter().copied().rfind(is_sample));
    }
    let code = code.into_iter().take(MOST_FILES - MOST_TEST_FILES);
    Ok(code
        .chain(tests.into_iter().take(MOST_TEST_FILES))
        .collect())
}

fn defined(files: &[File], is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let code = files.iter().filter(|file| !is_test_path(&file.path));
    let names = code
        .flat_map(|file| &file.symbols)
        .map(|symbol| &symbol.name);
    names.filter(|name| is_wanted(name)).cloned().collect()
}

/// The words that are written as code: quoted, called, qualified, or with an underscore or a hump.
fn code_names(text: &str) -> impl Iterator<Item = &str> {
    let code = pattern!(r"`[^`\n]+`|\w+((\.|::)\w+)+|\w+\(|\w*(_|[a-z][A-Z])\w*").find_iter(text);
    code.flat_map(|span| words(span.as_str()))
        .filter(|name| name.len() > 1)
        .unique()
}

impl File {
    pub fn open(draft: &Draft, path: &str) -> Option<Self> {
        let text = draft.show(path)?;
        let source = Source::parse(path, text.as_bytes());
        Some(Self {
            path: path.to_owned(),
            symbols: source.iter().flat_map(Source::symbols).collect(),
            text,
            source,
            relevant: Vec::new(),
        })
    }

    /// The import statements at the top.
    pub fn imports(&self) -> Option<Excerpt> {
        let start = |symbol: &Symbol| *symbol.lines.start();
        let code = self
            .symbols
            .iter()
            .find(|symbol| symbol.kind != SymbolKind::Constant);
        let imports = self
            .source
            .as_ref()?
            .imports()
            .into_iter()
            .map(|import| import.line);
        let imports = imports.filter(|line| code.is_none_or(|code| *line < start(code)));
        let first = imports.clone().min()?;
        let last = imports
            .filter(|line| *line < first + MOST_IMPORT_LINES)
            .max()?;
        let next = self.symbols.iter().map(start).find(|line| *line > last);
        let end = next.map_or(last, |next| (next - 1).min(last + 20));
        Some(Excerpt::lines(&self.path, &self.text, first..=end))
    }

    /// The last test or else function, as a pattern to follow and a place to add after.
    pub fn last_definition(&self) -> Option<Excerpt> {
        let last_test = || self.tests().pop().filter(|_| is_test_path(&self.path));
        last_test().or_else(|| {
            let last = self.symbols.iter().rfind(|symbol| is_function(symbol))?;
            Some(Excerpt::of(&self.path, &self.text, last))
        })
    }

    /// The signatures nearest to line `near` that fit in `max_bytes`, and how many there are in all.
    pub fn outline(&self, near: u32, max_bytes: usize) -> (Vec<String>, usize) {
        let rows = self.symbols.iter().map(|symbol| {
            let line = *symbol.lines.start();
            (line, format!("{line}: {}", head(&symbol.signature, 120)))
        });
        let mut bytes = 0;
        let rows = rows
            .sorted_by_key(|(line, _)| line.abs_diff(near))
            .take_while(|(_, row)| {
                bytes += row.len() + 1;
                bytes <= max_bytes
            });
        (
            rows.sorted().map(|(_, row)| row).collect(),
            self.symbols.len(),
        )
    }

    fn tests(&self) -> Vec<Excerpt> {
        let cases = self.source.iter().flat_map(Source::tests);
        cases
            .map(|case| Excerpt {
                path: self.path.clone(),
                code: self.text.get(case.bytes).unwrap_or_default().to_owned(),
                lines: case.lines,
                function: Some(case.qualified),
            })
            .collect()
    }

    /// The tests that use the most of `targets`. Those that are named after one come first.
    fn tests_of(&self, targets: &[String]) -> Vec<Excerpt> {
        let bare = |name: &str| name.replace('_', "").to_lowercase();
        let score = |test: &Excerpt| {
            let title = bare(test.function.as_deref().unwrap_or_default());
            let used = words(&test.code)
                .unique()
                .filter(|word| targets.iter().any(|name| name == word));
            used.map(|name| 1 + usize::from(title.contains(&bare(name))))
                .sum::<usize>()
        };
        let scored = self.tests().into_iter().map(|test| (score(&test), test));
        let using = scored.filter(|(score, _)| *score > 0);
        let best = using
            .sorted_by_key(|(score, _)| Reverse(*score))
            .take(MOST_TESTS);
        best.map(|(_, test)| test).collect()
    }
}
