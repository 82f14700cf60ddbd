//! The changed source files, parsed once on each side, and questions about the code around them.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::git::{FileDiff, Oid};
use crate::proof::Change;
use crate::syntax::{Language, Routine, Source, SymbolKind, is_test_path};

/// One version of one file.
pub(super) struct Version {
    pub source: Source,
    pub routines: Vec<Routine>,
}

impl Version {
    fn parse(path: &str, bytes: &[u8]) -> Option<Self> {
        let source = Source::parse(path, bytes)?;
        let routines = source.routines();
        Some(Self { source, routines })
    }
}

pub(super) struct File {
    pub old: Option<Version>,
    pub new: Option<Version>,
}

pub(super) struct Versions<'a> {
    pub change: &'a Change<'a>,
    pub files: Vec<File>,
    /// The source files that are too large to read.
    pub unread: Vec<&'a str>,
    defined: RefCell<HashMap<String, bool>>,
    /// The tokens of the changed code, apart from its tests, on base and on the branch.
    vocabulary: OnceCell<[HashSet<String>; 2]>,
}

impl<'a> Versions<'a> {
    pub fn read(change: &'a Change<'a>) -> Self {
        let (mut files, mut unread) = (Vec::new(), Vec::new());
        let is_source = |file: &&FileDiff| file.paths().any(|path| Language::of(path).is_some());
        for file in change.files.iter().filter(is_source) {
            let old = file
                .old
                .as_ref()
                .map(|old| old.path.as_str())
                .zip(change.original(file));
            let new = change.after(file.path()).map(|bytes| (file.path(), bytes));
            if old
                .iter()
                .chain(&new)
                .any(|(_, bytes)| bytes.len() > Source::LARGEST)
            {
                unread.push(file.path());
                continue;
            }
            let [old, new] =
                [old, new].map(|side| side.and_then(|(path, bytes)| Version::parse(path, bytes)));
            files.push(File { old, new });
        }
        Self {
            change,
            files,
            unread,
            defined: RefCell::default(),
            vocabulary: OnceCell::new(),
        }
    }

    /// The changed files as base has them.
    pub fn before(&self) -> impl Iterator<Item = &Version> {
        self.files.iter().flat_map(|file| &file.old)
    }

    /// The changed files as the branch has them.
    pub fn after(&self) -> impl Iterator<Item = &Version> {
        self.files.iter().flat_map(|file| &file.new)
    }

    /// The source files of a commit that hold a word, parsed as they are asked for.
    pub fn mentioning(
        &self,
        commit: &Oid,
        word: &str,
    ) -> Result<impl Iterator<Item = Source> + use<>> {
        let mut paths = self.change.repo.files_containing(commit, &[word])?;
        paths.retain(|path| Language::of(path).is_some());
        let files = self.change.files_of(commit, paths)?.into_iter();
        Ok(files.filter_map(|(path, bytes)| Source::parse(&path, &bytes)))
    }

    /// Whether the branch's code, apart from its tests, defines a function or type of this name.
    pub fn defines(&self, name: &str) -> bool {
        let has_it = |source: Source| {
            let mut symbols = source
                .symbols()
                .into_iter()
                .filter(|symbol| symbol.name == name && symbol.kind != SymbolKind::Constant);
            symbols.any(|symbol| !source.definition(&symbol).is_test_code())
        };
        // If git cannot say, the answer that excuses nothing is the safe one.
        let search = || {
            self.mentioning(&self.change.claim.head, name)
                .map_or(true, |mut sources| sources.any(has_it))
        };
        *self
            .defined
            .borrow_mut()
            .entry(name.to_owned())
            .or_insert_with(search)
    }

    /// Whether the changed code used this name on base and no longer does, as after a rename.
    pub fn drops(&self, name: &str) -> bool {
        let [old, new] = self.vocabulary();
        old.contains(name) && !new.contains(name)
    }

    /// Whether the branch moved the file at this path.
    pub fn has_moved(&self, path: &str) -> bool {
        let was_at = |file: &FileDiff| file.old.as_ref().is_some_and(|old| old.path == path);
        self.change
            .files
            .iter()
            .any(|file| was_at(file) && file.path() != path)
    }

    /// Whether this name is new to the changed code.
    pub fn adds(&self, name: &str) -> bool {
        let [old, new] = self.vocabulary();
        new.contains(name) && !old.contains(name)
    }

    fn vocabulary(&self) -> &[HashSet<String>; 2] {
        self.vocabulary
            .get_or_init(|| [words(self.before()), words(self.after())])
    }
}

fn words<'v>(versions: impl Iterator<Item = &'v Version>) -> HashSet<String> {
    versions
        .filter(|version| !is_test_path(version.source.path()))
        .flat_map(|version| version.source.root().children())
        .filter(|item| !item.is_test_item())
        .flat_map(|item| item.tokens().to_vec())
        .collect()
}
