//! Finds the names of tests in prose.

use itertools::Itertools;

use crate::pattern;
use crate::proof::outcomes::leaf;
use crate::trial::{TestId, TestResult};

/// The most names of files or tests that are looked up. Each slows the search of a tree.
pub const MAX_NAMES: usize = 200;

/// The runner's tests, with their own names at hand.
pub struct Known<'a>(Vec<(String, &'a TestId)>);

impl<'a> Known<'a> {
    pub fn new(results: &'a [TestResult]) -> Self {
        let tests = results.iter().filter(|test| !test.id.is_whole());
        Self(tests.map(|test| (leaf(&test.id), &test.id)).collect())
    }

    /// Whether `written` names a test or its class, rather than a module or a `describe` block,
    /// which are often called after the code.
    pub fn has(&self, written: &str) -> bool {
        self.selected(written).next().is_some()
    }

    pub fn selected(&self, written: &str) -> impl Iterator<Item = &TestId> {
        let name = TestId::named(written, None);
        let is_class = pattern!(r"(^|::|\.)(Test[A-Z]\w*|[A-Z]\w*Tests?)$").is_match(written);
        let selected = self.0.iter().filter(move |(leaf, id)| {
            (is_class || written.contains(leaf.as_str())) && !name.is_whole() && name.selects(id)
        });
        selected.map(|(_, id)| *id)
    }

    /// The tests that `text` names: those that exist, and those that only a test would be called.
    pub fn named_in(&self, text: &str) -> Vec<String> {
        let mut names = Vec::new();
        let mut rest = text.to_owned();
        for quoted in pattern!(r#"`[^`]+`|"[^"]+"|“[^”]+”|\B'[^']+'\B"#).find_iter(text) {
            let inner = quoted.as_str().trim_matches(['`', '"', '“', '”', '\'']);
            if self.has(inner) {
                names.push(inner.to_owned());
                rest = rest.replace(quoted.as_str(), " ");
            }
        }
        let is_identifier = pattern!(r"_|::|#|[a-z][A-Z]");
        for word in pattern!(r"\w[\w./:#-]*\w(\[[^\]\s]*\])?")
            .find_iter(&rest)
            .map(|word| word.as_str())
        {
            if looks_like_test(word) || is_identifier.is_match(word) && self.has(word) {
                names.push(word.to_owned());
            }
        }
        // A JavaScript title needs no quotes.
        let titles = self
            .0
            .iter()
            .map(|(leaf, _)| leaf)
            .filter(|leaf| leaf.matches(' ').count() > 1);
        names.extend(
            titles
                .filter(|title| rest.contains(title.as_str()))
                .cloned(),
        );
        names.into_iter().unique().collect()
    }
}

pub fn looks_like_test(word: &str) -> bool {
    pattern!(r"(^|::|[.#])(test_\w*[^\W_]|[tT]est[A-Z]\w+)(\[.*\])?$|\btests::\w+$").is_match(word)
}

/// A text without the names of its tests.
pub fn without(text: &str, names: &[String]) -> String {
    let blank = |prose: String, name: &String| prose.replace(name, " ");
    names.iter().fold(text.to_owned(), blank)
}
