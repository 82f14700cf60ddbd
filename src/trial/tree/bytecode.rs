//! Keeps Python's cached bytecode from standing in for changed code.
//!
//! Python trusts a `.pyc` while its source has the same size and the same time in whole seconds.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const CACHE: &str = "__pycache__";

/// The compiled files at `path`, if it is a cache folder or a file in one.
pub fn files(root: &Path, path: &Path) -> Option<Vec<PathBuf>> {
    if path.ends_with(CACHE) {
        let entries = root.join(path).read_dir().ok()?.flatten();
        Some(entries.map(|entry| path.join(entry.file_name())).collect())
    } else {
        path.parent()?
            .ends_with(CACHE)
            .then(|| vec![path.to_owned()])
    }
}

pub fn compiled_from(root: &Path, source: &Path) -> Vec<PathBuf> {
    let is_python = source
        .extension()
        .is_some_and(|extension| extension == "py");
    let mut compiled = is_python
        .then(|| files(root, &source.with_file_name(CACHE)))
        .flatten()
        .unwrap_or_default();
    compiled.retain(|file| source_of(file).is_some_and(|its| its == source));
    compiled
}

/// Whether the trial gets the very source that `compiled` was made from.
pub fn is_current(root: &Path, compiled: &Path, is_replaced: impl Fn(&Path) -> bool) -> bool {
    let judge = || {
        let source = source_of(compiled).filter(|source| !is_replaced(source))?;
        let (source, compiled) = (
            root.join(source).metadata().ok()?,
            root.join(compiled).metadata().ok()?,
        );
        Some((source.ctime(), source.ctime_nsec()) < (compiled.mtime(), compiled.mtime_nsec()))
    };
    judge().unwrap_or(false)
}

/// `a/b.py` for `a/__pycache__/b.cpython-311.pyc`, and for pytest's longer names.
fn source_of(compiled: &Path) -> Option<PathBuf> {
    let (module, _) = compiled.file_name()?.to_str()?.split_once('.')?;
    Some(
        compiled
            .parent()?
            .with_file_name(module)
            .with_extension("py"),
    )
}
