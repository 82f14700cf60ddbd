//! Finds the files of a tree that hold a word.

use anyhow::Result;

use super::{Oid, Repo};

impl Repo {
    /// The text files of a commit or tree in which `word` stands as a whole word.
    pub fn files_with_word(&self, tree: &Oid, word: &str) -> Result<Vec<String>> {
        let options = [
            "grep",
            "-l",
            "-z",
            "-w",
            "-F",
            "-I",
            "--no-color",
            "-e",
            word,
            tree.as_str(),
        ];
        let found = self.git(options).optional_text()?.unwrap_or_default();
        let paths = found.split('\0').filter_map(|name| name.split_once(':'));
        Ok(paths.map(|(_, path)| path.to_owned()).collect())
    }
}
