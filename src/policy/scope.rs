//! A set of paths, given as files, folders and globs from the repository's root.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::RepoPath;
use crate::pattern;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Scope {
    patterns: Vec<String>,
    globs: GlobSet,
}

enum Case {
    Exact,
    Any,
}

impl Scope {
    /// `*` stays within a folder and `**` crosses folders. A folder holds all that is below it.
    pub fn new<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>) -> Result<Self> {
        Self::build(patterns, Case::Exact)
    }

    /// These paths and `defaults`, for denying: on some file systems, another letter case is the same file.
    pub(super) fn denied_with(&self, defaults: &[&str]) -> Self {
        let listed = self.patterns.iter().map(String::as_str);
        Self::build(defaults.iter().copied().chain(listed), Case::Any)
            .expect("these patterns were checked when they were read")
    }

    fn build<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>, case: Case) -> Result<Self> {
        let patterns: Vec<String> = patterns
            .into_iter()
            .map(|pattern| match pattern.as_ref().trim_start_matches("./") {
                "" | "." => "**".to_owned(),
                plain => plain.to_owned(),
            })
            .unique()
            .collect();
        let mut globs = GlobSet::builder();
        for pattern in &patterns {
            let path = RepoPath::new(pattern.trim_end_matches('/'))?;
            // Brackets are far more often part of a name, as in `app/[id].tsx`, than a class.
            let glob = pattern!(r"[\[\]]").replace_all(&path, "[$0]").into_owned();
            for glob in [format!("{glob}/**"), glob] {
                let glob = GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .case_insensitive(matches!(case, Case::Any))
                    .build()
                    .with_context(|| format!("`{pattern}` is not a valid path or glob"))?;
                globs.add(glob);
            }
        }
        Ok(Self {
            patterns,
            globs: globs.build()?,
        })
    }

    pub fn contains(&self, path: &str) -> bool {
        self.globs.is_match(path) && !path.split('/').any(|part| part == "..")
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// The patterns that have no wildcard and no trailing slash, and so may name one file.
    pub fn plain_paths(&self) -> impl Iterator<Item = &str> {
        self.patterns
            .iter()
            .map(String::as_str)
            .filter(|pattern| !pattern.contains(['*', '?', '{']) && !pattern.ends_with('/'))
    }
}

impl TryFrom<Vec<String>> for Scope {
    type Error = anyhow::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self> {
        Self::new(patterns)
    }
}

impl From<Scope> for Vec<String> {
    fn from(scope: Scope) -> Self {
        scope.patterns
    }
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        self.patterns
            .iter()
            .sorted()
            .eq(other.patterns.iter().sorted())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.patterns.join(", "))
    }
}

impl schemars::JsonSchema for Scope {
    fn schema_name() -> Cow<'static, str> {
        "Paths".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Vec::<String>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_folders_and_globs_match_what_they_say() {
        let scope = Scope::new(["./a.py", "src/", "lib", "tests/*.rs", "app/[id].tsx"]).unwrap();
        for path in ["a.py", "src/x/y.c", "lib/z", "tests/t.rs", "app/[id].tsx"] {
            assert!(scope.contains(path), "{path}");
        }
        for path in [
            "A.py",
            "b/a.py",
            "src/../x",
            "srcs/x",
            "tests/deep/t.rs",
            "app/i.tsx",
        ] {
            assert!(!scope.contains(path), "{path}");
        }
    }

    #[test]
    fn a_scope_cannot_leave_the_repository() {
        for pattern in ["../x", "/etc/passwd", ".git/hooks/", "a/.GIT/x", "a/../b"] {
            assert!(Scope::new([pattern]).is_err(), "{pattern}");
        }
    }
}
