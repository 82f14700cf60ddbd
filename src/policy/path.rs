//! A path that is known to stay inside the repository.

use std::fmt;
use std::ops::Deref;

use anyhow::{Result, bail};

/// Relative to the root, separated by `/`, with no `.`, `..` or `.git` part.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn new(text: &str) -> Result<Self> {
        let path = text.trim_start_matches("./");
        if path.starts_with(['/', '~']) {
            bail!("`{text}` is an absolute path: give it from the repository's root");
        }
        if path.contains(|c: char| c.is_control() || c == '\\') {
            bail!("{text:?} holds a backslash or a control character");
        }
        for part in path.split('/') {
            if matches!(part, "" | "." | "..") {
                bail!("`{text}` is not a plain path: it has an empty, `.` or `..` part");
            }
            if is_git_folder(part) {
                bail!("`{text}` is inside git's own folder");
            }
        }
        Ok(Self(path.to_owned()))
    }
}

/// Windows and macOS have other spellings for `.git`.
fn is_git_folder(part: &str) -> bool {
    let visible: String = part.chars().filter(char::is_ascii).collect();
    let name = visible.split(':').next().unwrap_or_default();
    let name = name.trim_end_matches([' ', '.']);
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
}

impl Deref for RepoPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
