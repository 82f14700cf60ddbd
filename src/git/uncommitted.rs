//! What the checkout holds and HEAD does not.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Oid, Repo};
use crate::pattern;

impl Repo {
    /// The changed and the new files, without the by-products of builds that nobody ignored.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let by_product = pattern!(
            r"(?:^|/)(?:__pycache__|\.[a-z]+_cache|node_modules|\.?venv|target|[^/]+\.egg-info)/|\.(?:log|out|pyc)$|(?:^|/)(?:\.coverage|(?:junit|coverage|report)[^/]*\.xml|Cargo\.lock)$"
        );
        let status = self.status()?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let new = status
            .untracked
            .iter()
            .filter(|path| !self.root.join(path).is_dir())
            .map(text);
        let new =
            new.filter(|path| !by_product.is_match(path) && !is_compiled(&self.root.join(path)));
        Ok(status.changed.iter().map(text).chain(new).collect())
    }

    /// The tree of `commit` with these paths as they are on disk. It is built in a new file
    /// `index`, and the user's is not used.
    pub fn snapshot(&self, commit: &Oid, paths: &[String], index: &Path) -> Result<Oid> {
        let git = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", index);
        git(&["read-tree", commit.as_str()]).bytes()?;
        git(&[
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ])
        .stdin(
            paths
                .iter()
                .flat_map(|path| [path, "\0"])
                .collect::<String>(),
        )
        .bytes()?;
        git(&["write-tree"]).text()?.try_into()
    }
}

/// Whether a file is a program, an object file or a library: ELF, Mach-O or an `ar` archive.
fn is_compiled(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && matches!(&start, b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"!<ar")
}
