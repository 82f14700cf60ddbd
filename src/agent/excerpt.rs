//! A function, or a run of lines, taken from a file to be shown or replaced.

use std::ops::RangeInclusive;

use crate::syntax::{Source, Symbol, SymbolKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    pub lines: RangeInclusive<u32>,
    /// The qualified name, where the lines are one function.
    pub function: Option<String>,
    pub code: String,
}

impl Excerpt {
    pub fn of(path: &str, text: &str, symbol: &Symbol) -> Self {
        Self {
            function: Some(symbol.qualified.clone()),
            ..Self::lines(path, text, symbol.lines.clone())
        }
    }

    /// Each function and method of a file.
    pub fn functions(path: &str, text: &str) -> Vec<Self> {
        let symbols = Source::parse(path, text.as_bytes()).map(|source| source.symbols());
        let functions = symbols.into_iter().flatten().filter(is_function);
        functions
            .map(|symbol| Self::of(path, text, &symbol))
            .collect()
    }

    pub fn lines(path: &str, text: &str, lines: RangeInclusive<u32>) -> Self {
        let code = text[byte_range(text, &lines)].to_owned();
        Self {
            path: path.to_owned(),
            lines,
            function: None,
            code,
        }
    }

    /// The function's own name, or else the file's.
    pub fn name(&self) -> &str {
        self.function.as_deref().map_or(&self.path, last_name)
    }

    /// The class of a method.
    pub fn owner(&self) -> Option<&str> {
        let outer = self.function.as_deref()?.strip_suffix(self.name())?;
        words(outer).last()
    }
}

/// Where these lines are in `text`, without the last one's line break.
pub fn byte_range(text: &str, lines: &RangeInclusive<u32>) -> std::ops::Range<usize> {
    let start_of = |line: u32| {
        text.split_inclusive('\n')
            .take(line as usize - 1)
            .map(str::len)
            .sum::<usize>()
    };
    let (start, end) = (start_of(*lines.start()), start_of(lines.end() + 1));
    start..if text[start..end].ends_with('\n') {
        end - 1
    } else {
        end
    }
}

pub fn overlap(one: &RangeInclusive<u32>, other: &RangeInclusive<u32>) -> bool {
    one.start() <= other.end() && other.start() <= one.end()
}

pub fn is_function(symbol: &Symbol) -> bool {
    matches!(symbol.kind, SymbolKind::Function | SymbolKind::Method)
}

pub fn last_name(qualified: &str) -> &str {
    qualified
        .rsplit(['.', ':', '>', '#'])
        .next()
        .unwrap_or(qualified)
        .trim()
}

pub fn words(code: &str) -> impl Iterator<Item = &str> {
    let parts = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty())
}

pub fn uses(code: &str, name: &str) -> bool {
    words(code).any(|word| word == name)
}

/// How alike two texts are, from 0 to 1.
pub fn likeness(one: &str, other: &str) -> f32 {
    similar::TextDiff::from_chars(one.trim(), other.trim()).ratio()
}

/// A file's name, up to its first dot.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name)
}
