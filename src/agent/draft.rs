//! The model's edits so far. They live in memory and in git's object store, never in a checkout.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::excerpt::Excerpt;
use super::task::Task;
use super::text::Text;
use crate::git::{Oid, TreeEdit};
use crate::policy::RepoPath;
use crate::syntax::Source;

const MAX_FILE_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Draft<'a> {
    task: &'a Task<'a>,
    /// None for a file that was deleted.
    edits: BTreeMap<RepoPath, Option<Vec<u8>>>,
}

impl<'a> Draft<'a> {
    pub fn new(task: &'a Task<'a>) -> Self {
        Self {
            task,
            edits: BTreeMap::new(),
        }
    }

    /// The file as the model may see it, or None if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<String>> {
        Ok(self.text(&RepoPath::new(path)?)?.map(|text| text.shown()))
    }

    /// As [`Self::read`], but a file that cannot be shown is None too.
    pub fn show(&self, path: &str) -> Option<String> {
        self.read(path).ok().flatten()
    }

    /// A source file's text and its syntax.
    pub fn parse(&self, path: &str) -> Option<(String, Source)> {
        let text = self.show(path)?;
        let source = Source::parse(path, text.as_bytes())?;
        Some((text, source))
    }

    /// The functions and methods of a source file.
    pub fn functions(&self, path: &str) -> Vec<Excerpt> {
        Excerpt::functions(path, &self.show(path).unwrap_or_default())
    }

    pub fn write(&mut self, path: &str, new: &str) -> Result<()> {
        let path = self.task.guard.admit(path)?;
        let old = self
            .text(&path)?
            .map_or_else(|| Text::new(b"", str::to_owned), Ok)?;
        let bytes = old.rewritten(new)?;
        // The model saw the mask in place of a secret. Written back, it would destroy the value.
        let masks = |bytes: &[u8]| memchr::memmem::find_iter(bytes, crate::logs::MASK).count();
        ensure!(
            masks(&bytes) <= self.bytes(&path)?.map_or(0, |old| masks(&old)),
            "a line that holds {} cannot be changed or copied",
            crate::logs::MASK
        );
        self.edits.insert(path, Some(bytes));
        Ok(())
    }

    pub fn delete(&mut self, path: &str) -> Result<()> {
        let path = self.task.guard.admit(path)?;
        ensure!(self.bytes(&path)?.is_some(), "there is no file `{path}`");
        self.edits.insert(path, None);
        Ok(())
    }

    /// The first file that parsed before the edits and does not now.
    pub fn broken_file(&self) -> Result<Option<&str>> {
        let is_broken = |path: &str, bytes: &[u8]| {
            Source::parse(path, bytes).is_some_and(|source| source.has_errors())
        };
        for (path, bytes) in &self.edits {
            if bytes.as_ref().is_some_and(|bytes| is_broken(path, bytes))
                && !self
                    .task
                    .original(path)?
                    .is_some_and(|old| is_broken(path, &old))
            {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    pub fn tree(&self) -> Result<Oid> {
        let edit = |(path, bytes): (&RepoPath, &Option<Vec<u8>>)| match bytes.clone() {
            Some(content) => TreeEdit::Write {
                path: path.to_string(),
                content,
            },
            None => TreeEdit::Remove {
                path: path.to_string(),
            },
        };
        self.task.shop.repo.write_tree(
            self.task.start,
            &Vec::from_iter(self.edits.iter().map(edit)),
        )
    }

    fn bytes(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        match self.edits.get(path) {
            Some(edited) => Ok(edited.clone()),
            None => self.task.original(path),
        }
    }

    fn text(&self, path: &RepoPath) -> Result<Option<Text>> {
        ensure!(
            !self.task.never_send.contains(path),
            "the policy keeps `{path}` from models"
        );
        let Some(bytes) = self.bytes(path)? else {
            return Ok(None);
        };
        ensure!(
            bytes.len() <= MAX_FILE_BYTES,
            "`{path}` is over the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        );
        let text = Text::new(&bytes, |text| self.task.shop.redactor.redact(text).into());
        text.map(Some)
            .with_context(|| format!("`{path}` cannot be shown"))
    }
}
