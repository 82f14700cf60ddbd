//! Reads and writes objects, any number of them with one git process.

use std::fmt::Display;
use std::io::{BufRead, Read, Write};
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use itertools::Itertools;

use super::{Oid, Repo};

/// An object is named by its id, or as `TREE:PATH`. Wherever these take a tree, a commit does as well.
impl Repo {
    /// The content of a file, or the target of a link.
    pub fn read(&self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self
            .read_objects([format!("{tree}:{path}")])?
            .pop()
            .flatten())
    }

    pub fn read_blob(&self, id: &Oid) -> Result<Vec<u8>> {
        self.git(["cat-file", "blob", id.as_str()]).bytes()
    }

    /// The content of each blob. None where a name is no blob's.
    pub fn read_objects(
        &self,
        names: impl IntoIterator<Item = impl Display>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        self.read_all("blob", names)
    }

    pub(super) fn read_all(
        &self,
        kind: &str,
        names: impl IntoIterator<Item = impl Display>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let mut contents = Vec::new();
        self.each_object(kind, names, |_, content| {
            contents.push(content);
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        Ok(contents)
    }

    /// Hands `visit` the position and the content of each blob, until it breaks off. Only one is
    /// in memory at a time.
    pub fn each_blob<B>(
        &self,
        names: impl IntoIterator<Item = impl Display>,
        visit: impl FnMut(usize, Option<Vec<u8>>) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        self.each_object("blob", names, visit)
    }

    fn each_object<B>(
        &self,
        kind: &str,
        names: impl IntoIterator<Item = impl Display>,
        mut visit: impl FnMut(usize, Option<Vec<u8>>) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        let names = names.into_iter().map(|name| name.to_string()).collect_vec();
        if names.is_empty() {
            return Ok(None);
        }
        self.git(["cat-file", "--batch", "--buffer", "-z"])
            .stdin(request(&names))
            .stream(|answer| {
                for (index, name) in names.iter().enumerate() {
                    if let ControlFlow::Break(value) = visit(index, next(answer, name, kind)?)? {
                        return Ok(Some(value));
                    }
                }
                Ok(None)
            })
    }

    /// The bytes in these objects together, without reading them. A missing one has none.
    pub fn size_of(&self, names: impl IntoIterator<Item = impl Display>) -> Result<u64> {
        let sizes = self
            .git(["cat-file", "--batch-check=%(objectsize)", "--buffer", "-z"])
            .stdin(request(names))
            .text()?;
        Ok(sizes.lines().flat_map(str::parse::<u64>).sum())
    }

    pub(super) fn write_blobs(&self, contents: &[&[u8]]) -> Result<Vec<Oid>> {
        let ids = match contents {
            [] => String::new(),
            [only] => {
                let hash = self.git(["hash-object", "-w", "--stdin", "--no-filters"]);
                hash.stdin(*only).text()?
            }
            _ => {
                let mut stream = Vec::new();
                for content in contents {
                    writeln!(stream, "blob\nmark :1\ndata {}", content.len())?;
                    stream.extend(*content);
                    writeln!(stream, "\nget-mark :1")?;
                }
                self.fast_import(stream)?
            }
        };
        ids.lines().map(str::parse).collect()
    }

    /// What `git fast-import` answers to these commands.
    pub(super) fn fast_import(&self, mut commands: Vec<u8>) -> Result<String> {
        commands.extend(b"done\n");
        let import = self.git(["fast-import", "--quiet", "--done"]);
        import.stdin(commands).text()
    }
}

fn request(names: impl IntoIterator<Item = impl Display>) -> String {
    names.into_iter().map(|name| format!("{name}\0")).collect()
}

/// Reads the answer to one name: `ID KIND SIZE` and the content, or `NAME missing`.
fn next(answer: &mut dyn BufRead, name: &str, wanted: &str) -> Result<Option<Vec<u8>>> {
    const CUT_SHORT: &str = "git cat-file stopped early";
    let (mut header, missing) = (Vec::new(), format!("{name} missing\n"));
    // A name may hold line breaks.
    while missing.as_bytes().starts_with(&header) && header.len() < missing.len() {
        ensure!(answer.read_until(b'\n', &mut header)? > 0, CUT_SHORT);
    }
    let fields = header.trim_end().to_str()?.split(' ').collect_tuple();
    let Some((_, kind, size)) = fields.filter(|_| header != missing.as_bytes()) else {
        return Ok(None);
    };
    let size: usize = size.parse()?;
    let mut content = Vec::with_capacity(size + 1);
    answer.take(size as u64 + 1).read_to_end(&mut content)?;
    content
        .pop()
        .filter(|_| content.len() == size)
        .context(CUT_SHORT)?;
    Ok((kind == wanted).then_some(content))
}
