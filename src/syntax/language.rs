//! What a path says about a file: its language, and whether it belongs to the tests.

use crate::pattern;

/// A language that deputy can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Language {
    Python,
    Rust,
    JavaScript,
    TypeScript,
    Go,
    Java,
}

impl Language {
    /// The language that a file's extension names.
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" | "pyi" => Self::Python,
            "rs" => Self::Rust,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "tsx" | "mts" | "cts" => Self::TypeScript,
            "go" => Self::Go,
            "java" => Self::Java,
            _ => return None,
        })
    }

    /// The name that Markdown code fences use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Rust => "rust",
            Self::JavaScript => "javascript",
            Self::TypeScript => "typescript",
            Self::Go => "go",
            Self::Java => "java",
        }
    }

    /// JavaScript and TypeScript share their runners, their packages and most of their grammar.
    pub fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript)
    }

    /// What stands between the parts of a qualified name.
    pub(super) fn separator(self) -> &'static str {
        if self == Self::Rust { "::" } else { "." }
    }

    pub(super) fn grammar(self, path: &str) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript if path.ends_with(".tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
        }
        .into()
    }
}

/// Whether a file is source code in a language that deputy cannot read.
pub fn is_other_source(path: &str) -> bool {
    pattern!(
        r"\.(c|cc|cpp|cxx|h|hpp|cs|kt|scala|swift|rb|php|pl|pm|lua|sh|bash|exs?|erl|hs|ml|dart|zig|vue|svelte)$"
    )
    .is_match(path)
}

/// Whether a file holds tests, their helpers or their data, by the conventions of its language.
///
/// A Rust file with inline tests is not a test path: see [`graft_tests`](super::graft_tests).
pub fn is_test_path(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "test",
        "tests",
        "spec",
        "specs",
        "testdata",
        "__tests__",
        "__mocks__",
        "__snapshots__",
        "__fixtures__",
    ];
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let language = Language::of(path);
    // Below `src/main`, a Java package may well be called `spec` or `test`.
    if language == Some(Language::Java) && format!("/{path}").contains("/src/main/") {
        return false;
    }
    let in_folder = folder
        .split('/')
        .any(|part| FOLDERS.iter().any(|name| name.eq_ignore_ascii_case(part)));
    let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    in_folder
        || match language {
            Some(Language::Python) => {
                matches!(stem, "conftest" | "test" | "tests")
                    || stem.starts_with("test_")
                    || ends(&["_test", "_tests"])
            }
            Some(Language::Rust) => matches!(stem, "test" | "tests") || ends(&["_test", "_tests"]),
            Some(Language::JavaScript | Language::TypeScript) => {
                matches!(stem, "test" | "tests")
                    || stem.starts_with("test-")
                    || ends(&[
                        ".test", ".spec", "_test", "-test", "_spec", ".test-d", ".cy",
                    ])
            }
            Some(Language::Go) => ends(&["_test"]),
            Some(Language::Java) => ends(&["Test", "Tests", "TestCase", "IT"]),
            None => {
                let is_named = pattern!(r"^(unit)?tests?($|-)|[_-](unit)?tests?$|[a-z]Tests?$");
                stem.starts_with("test_")
                    || is_other_source(file) && is_named.is_match(stem)
                    || ends(&["_test", "_spec", ".test", ".spec"])
                    || file.ends_with(".snap")
            }
        }
}
