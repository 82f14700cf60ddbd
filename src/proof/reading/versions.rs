//! The changed source files, parsed once on each side, and questions about the code around them.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::git::{FileDiff, Oid, TreeEntry};
use crate::proof::Change;
use crate::syntax::{Language, Routine, Source, SymbolKind, is_test_path};

/// Generated bundles and tables are larger than this. Code that people review is not.
const LARGEST: usize = 2 << 20;

/// One version of one file.
pub(super) struct Version {
    pub source: Source,
    pub routines: Vec<Routine>,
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
        for file in change
            .files
            .iter()
            .filter(|file| file.paths().any(|path| Language::of(path).is_some()))
        {
            let side =
                |entry: &'a Option<TreeEntry>,
                 content: fn(&'a Change<'a>, &str) -> Option<&'a [u8]>| {
                    let path = entry.as_ref()?.path.as_str();
                    Some((path, content(change, path)?))
                };
            let sides = [
                side(&file.old, Change::before),
                side(&file.new, Change::after),
            ];
            if sides
                .iter()
                .flatten()
                .any(|(_, bytes)| bytes.len() > LARGEST)
            {
                unread.push(file.path());
                continue;
            }
            let [old, new] = sides.map(|side| {
                let source = side.and_then(|(path, bytes)| Source::parse(path, bytes))?;
                Some(Version {
                    routines: source.routines(),
                    source,
                })
            });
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

    /// The source files of a commit that hold a word, parsed as they are asked for.
    pub fn mentioning(
        &self,
        commit: &Oid,
        word: &str,
    ) -> Result<impl Iterator<Item = Source> + use<>> {
        let mut paths = self.change.repo.files_with_word(commit, word)?;
        paths.retain(|path| Language::of(path).is_some());
        let blobs = self
            .change
            .repo
            .read_objects(paths.iter().map(|path| format!("{commit}:{path}")))?;
        let readable = |(path, blob): (String, Option<Vec<u8>>)| {
            Source::parse(&path, &blob.filter(|blob| blob.len() <= LARGEST)?)
        };
        Ok(paths.into_iter().zip(blobs).filter_map(readable))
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
        let names = |side: fn(&File) -> &Option<Version>| {
            let sources = self
                .files
                .iter()
                .flat_map(side)
                .map(|version| &version.source);
            let items = sources
                .filter(|source| !is_test_path(source.path()))
                .flat_map(|source| source.root().children());
            items
                .filter(|item| !item.is_test_item())
                .flat_map(|item| item.tokens().to_vec())
                .collect()
        };
        self.vocabulary
            .get_or_init(|| [names(|file| &file.old), names(|file| &file.new)])
    }
}
