//! A copy of the checkout, for machines that have no overlays.
//!
//! The first trial pays for the copy. Later ones compare file metadata and copy what differs,
//! which also undoes whatever the trial before them wrote.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use walkdir::WalkDir;

use super::Relocation;
use crate::interrupt;
use crate::trial::scratch::{Folder, remove};

/// More than these only wait for each other in the file system.
const MOST_THREADS: usize = 8;

/// For each file of one folder, the state of its source and that of its copy.
type Copied = HashMap<OsString, (u64, u64)>;

/// A folder of the copy, and those that it is made of, topmost first.
struct Place {
    copy: PathBuf,
    sources: Vec<PathBuf>,
}

/// What a copy is made of.
pub struct Layers<'a> {
    /// Topmost first.
    pub folders: Vec<PathBuf>,
    /// Full paths to leave out.
    pub hidden: BTreeSet<PathBuf>,
    pub relocation: Option<&'a Relocation>,
}

pub struct Mirror {
    pub folder: Folder,
    made: SystemTime,
    copied: Mutex<HashMap<PathBuf, Copied>>,
    /// Its keys are random, so a trial cannot make one state of a file pass for another.
    hasher: RandomState,
}

impl Mirror {
    pub fn new(scratch: &Path) -> Result<Self> {
        Ok(Self {
            folder: Folder::new(scratch, "copy-")?,
            made: SystemTime::now(),
            copied: Mutex::default(),
            hasher: RandomState::new(),
        })
    }

    /// Makes `copy` equal to the layers, one level of folders after the other.
    pub fn sync(&self, layers: &Layers, copy: &Path) -> Result<()> {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let mut level = vec![Place {
            copy: copy.to_owned(),
            sources: layers.folders.clone(),
        }];
        while !level.is_empty() {
            let threads = threads.min(MOST_THREADS).min(level.len());
            let waiting = Mutex::new(std::mem::take(&mut level));
            let work = || -> Result<Vec<Place>> {
                let mut below = Vec::new();
                for place in std::iter::from_fn(|| waiting.lock().pop()) {
                    below.extend(self.sync_folder(layers, place)?);
                }
                Ok(below)
            };
            thread::scope(|scope| {
                let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
                level = work()?;
                for helper in helpers {
                    let below = helper.join();
                    level.extend(below.map_err(|_| anyhow!("a worker thread panicked"))??);
                }
                anyhow::Ok(())
            })?;
        }
        Ok(())
    }

    /// Tells one state of a file from another. No program can set the change time.
    fn state(&self, about: &Metadata) -> u64 {
        let modified = (about.mtime(), about.mtime_nsec());
        let changed = (about.ctime(), about.ctime_nsec());
        self.hasher
            .hash_one((about.ino(), about.len(), modified, changed))
    }

    /// Copies what a trial has added or changed below `copy` to the same place below `into`.
    pub fn save_changes(&self, copy: &Path, into: &Path) -> Result<()> {
        for entry in WalkDir::new(copy)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let about = entry.path().symlink_metadata()?;
            let folder = entry.path().parent().unwrap_or(copy);
            let as_copied = || Some(self.copied.lock().get(folder)?.get(entry.file_name())?.1);
            if as_copied() != Some(self.state(&about)) {
                let saved = into.join(entry.path().strip_prefix(copy)?);
                fs::create_dir_all(saved.parent().unwrap_or(into))?;
                fs::copy(entry.path(), &saved)?;
                fs::File::open(saved)?.set_modified(about.modified()?)?;
            }
        }
        Ok(())
    }

    /// Brings the files of one folder up to date, and returns the folders in it.
    fn sync_folder(&self, layers: &Layers, place: Place) -> Result<Vec<Place>> {
        interrupt::check()?;
        let Place { copy, sources } = &place;
        if copy.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            fs::set_permissions(copy, Permissions::from_mode(0o755))?;
        } else {
            remove(copy);
            fs::create_dir_all(copy)?;
        }
        let mut wanted: BTreeMap<OsString, Vec<(PathBuf, Metadata)>> = BTreeMap::new();
        for entry in sources.iter().flat_map(fs::read_dir).flatten().flatten() {
            let path = entry.path();
            if let (false, Ok(about)) = (layers.hidden.contains(&path), entry.metadata()) {
                wanted
                    .entry(entry.file_name())
                    .or_default()
                    .push((path, about));
            }
        }
        let mut present = HashMap::new();
        for entry in fs::read_dir(copy)?.flatten() {
            match entry.metadata() {
                Ok(about) if wanted.contains_key(&entry.file_name()) => {
                    present.insert(entry.file_name(), self.state(&about));
                }
                _ => remove(&entry.path()),
            }
        }
        let earlier = self.copied.lock().remove(copy).unwrap_or_default();
        let (mut copied, mut below) = (Copied::with_capacity(wanted.len()), Vec::new());
        for (name, found) in wanted {
            let (source, about) = &found[0];
            if about.is_dir() {
                let folders = found.into_iter().take_while(|(_, about)| about.is_dir());
                below.push(Place {
                    copy: copy.join(name),
                    sources: folders.map(|(path, _)| path).collect(),
                });
                continue;
            }
            let (state, own) = (self.state(about), present.get(&name));
            if let Some(own) = own.filter(|own| earlier.get(&name) == Some(&(state, **own))) {
                copied.insert(name, (state, *own));
                continue;
            }
            let place = copy.join(&name);
            own.inspect(|_| remove(&place));
            match self
                .copy(source, about, &place, layers.relocation)
                .and_then(|()| place.symlink_metadata())
            {
                Ok(own) => drop(copied.insert(name, (state, self.state(&own)))),
                // A socket, a file that just went away, or one that the user cannot read either.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::PermissionDenied
                    ) => {}
                Err(error) => {
                    return Err(error).with_context(|| {
                        format!(
                            "cannot copy {} (TMPDIR says where copies go)",
                            source.display()
                        )
                    });
                }
            }
        }
        self.copied.lock().insert(place.copy, copied);
        Ok(below)
    }

    fn copy(
        &self,
        source: &Path,
        about: &Metadata,
        place: &Path,
        relocation: Option<&Relocation>,
    ) -> io::Result<()> {
        if about.is_symlink() {
            let target = fs::read_link(source)?;
            return symlink(
                relocation.map_or(target.clone(), |moved| moved.link(source, &target)),
                place,
            );
        } else if !about.is_file() {
            return Ok(());
        }
        match relocation.and_then(|moved| moved.rewrite(source, about.len())) {
            Some(text) => fs::write(place, text)
                .and_then(|()| fs::set_permissions(place, about.permissions()))?,
            None => drop(fs::copy(source, place)?),
        }
        // Cargo builds the checkout's path into test programs, and does not notice when it changes.
        let rebuilt = relocation.is_some() && Relocation::needs_rebuild(source);
        let time = if rebuilt {
            about.modified()?.max(self.made)
        } else {
            about.modified()?
        };
        fs::File::open(place)?.set_modified(time)
    }
}
