//! Searches the files of a tree.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Oid, Repo};

/// Reading this many files is quicker than a search of a large tree.
const FEW_FILES: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Match {
    pub path: String,
    pub line: u32,
    pub text: String,
}

impl Repo {
    /// The lines of text files that match an extended regular expression, at most `per_file` of each.
    pub fn grep(&self, tree: &Oid, pattern: &str, per_file: u32) -> Result<Vec<Match>> {
        let options = [
            "grep",
            "-EInz",
            "--no-color",
            "--no-column",
            "--no-recurse-submodules",
        ];
        let limit = format!("--max-count={per_file}");
        let found = self
            .git(options)
            .args([&limit, "-e", pattern, tree.as_str()])
            .optional_text()?;
        let read = |record: &str| {
            let mut fields = record
                .strip_prefix(tree.as_str())?
                .strip_prefix(':')?
                .splitn(3, '\0');
            Some(Match {
                path: fields.next()?.to_owned(),
                line: fields.next()?.parse().ok()?,
                text: fields.next()?.to_owned(),
            })
        };
        Ok(found.unwrap_or_default().lines().filter_map(read).collect())
    }

    /// The files that contain any of `texts`, taken literally and not as part of a longer word.
    pub fn files_containing(&self, tree: &Oid, texts: &[&str]) -> Result<Vec<String>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let found = self
            .git([
                "grep",
                "-l",
                "-z",
                "-I",
                "-F",
                "-w",
                "--no-color",
                "--no-recurse-submodules",
            ])
            .args(["-f", "-", tree.as_str(), "--"])
            .stdin(texts.join("\n"))
            .optional_text()?
            .unwrap_or_default();
        let path = |record: &str| Some(record.split_once(':')?.1.to_owned());
        Ok(found.split('\0').filter_map(path).collect())
    }

    /// For each of `texts`, those of `paths` that contain it, for the cost of one search at most.
    pub fn homes<'p>(
        &self,
        tree: &Oid,
        paths: &[&'p str],
        texts: &[&str],
    ) -> Result<Vec<Vec<&'p str>>> {
        let mut paths = paths.to_vec();
        if paths.len() > FEW_FILES {
            let holders: HashSet<String> =
                self.files_containing(tree, texts)?.into_iter().collect();
            paths.retain(|path| holders.contains(*path));
        }
        let mut homes = vec![Vec::new(); texts.len()];
        let names = paths.iter().map(|path| format!("{tree}:{path}"));
        self.each_blob(names, |index, content| {
            let content = content.unwrap_or_default();
            for (text, home) in texts.iter().zip(&mut homes) {
                home.extend(holds(&content, text).then_some(paths[index]));
            }
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        Ok(homes)
    }

    /// Those of `texts` that [`Self::files_containing`] finds in no file, for the cost of one search.
    pub fn absent<'a>(&self, tree: &Oid, mut texts: Vec<&'a str>) -> Result<Vec<&'a str>> {
        let holders = self.files_containing(tree, &texts)?;
        let names = holders.iter().map(|path| format!("{tree}:{path}"));
        self.each_blob(names, |_, content| {
            let content = content.unwrap_or_default();
            texts.retain(|text| !holds(&content, text));
            Ok(match texts.is_empty() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            })
        })?;
        Ok(texts)
    }
}

/// Whether `text` stands in `content` and is no part of a longer word, as git defines words.
fn holds(content: &[u8], text: &str) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    content.find_iter(text).any(|at| {
        !content[..at].last().is_some_and(is_word)
            && !content.get(at + text.len()).is_some_and(is_word)
    })
}
