//! A copy of the checkout, for machines that have no overlays.
//!
//! The first trial pays for the copy. Later ones compare file metadata and copy what differs,
//! which also undoes whatever the trial before them wrote.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::Relocation;
use crate::interrupt;
use crate::trial::scratch::{Folder, remove};

/// Tells one state of a file from another. No program can set the last two numbers, the change time.
type State = (u64, u64, i64, i64, i64, i64);

fn state(about: &Metadata) -> State {
    (
        about.ino(),
        about.len(),
        about.mtime(),
        about.mtime_nsec(),
        about.ctime(),
        about.ctime_nsec(),
    )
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
    /// For each copied file, the state of its source and its own.
    copied: HashMap<PathBuf, (State, State)>,
}

impl Mirror {
    pub fn new(scratch: &Path) -> Result<Self> {
        Ok(Self {
            folder: Folder::new(scratch, "copy-")?,
            made: SystemTime::now(),
            copied: HashMap::new(),
        })
    }

    /// Makes `copy` equal to the layers.
    pub fn sync(&mut self, layers: &Layers, copy: &Path) -> Result<()> {
        self.sync_folder(layers, &layers.folders, copy)
    }

    /// Copies what a trial has added or changed below `copy` to the same place below `into`.
    pub fn save_changes(&self, copy: &Path, into: &Path) -> Result<()> {
        for entry in WalkDir::new(copy)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let about = entry.path().symlink_metadata()?;
            if self
                .copied
                .get(entry.path())
                .is_none_or(|(_, own)| *own != state(&about))
            {
                let saved = into.join(entry.path().strip_prefix(copy)?);
                fs::create_dir_all(saved.parent().unwrap_or(into))?;
                fs::copy(entry.path(), &saved)?;
                fs::File::open(saved)?.set_modified(about.modified()?)?;
            }
        }
        Ok(())
    }

    fn sync_folder(&mut self, layers: &Layers, sources: &[PathBuf], copy: &Path) -> Result<()> {
        interrupt::check()?;
        if copy.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            fs::set_permissions(copy, Permissions::from_mode(0o755))?;
        } else {
            remove(copy);
            fs::create_dir_all(copy)?;
        }
        let mut wanted: BTreeMap<OsString, Vec<(PathBuf, Metadata)>> = BTreeMap::new();
        for entry in sources.iter().flat_map(fs::read_dir).flatten().flatten() {
            if let (false, Ok(about)) = (layers.hidden.contains(&entry.path()), entry.metadata()) {
                wanted
                    .entry(entry.file_name())
                    .or_default()
                    .push((entry.path(), about));
            }
        }
        let mut present = HashMap::new();
        for entry in fs::read_dir(copy)?.flatten() {
            match entry.metadata() {
                Ok(about) if wanted.contains_key(&entry.file_name()) => {
                    present.insert(entry.file_name(), state(&about));
                }
                _ => remove(&entry.path()),
            }
        }
        for (name, found) in wanted {
            let (place, (source, about)) = (copy.join(&name), &found[0]);
            if about.is_dir() {
                let folders: Vec<PathBuf> = found
                    .into_iter()
                    .take_while(|(_, about)| about.is_dir())
                    .map(|(path, _)| path)
                    .collect();
                self.sync_folder(layers, &folders, &place)?;
                continue;
            }
            if let Some(own) = present.get(&name) {
                if self.copied.get(&place) == Some(&(state(about), *own)) {
                    continue;
                }
                remove(&place);
            }
            match self
                .copy(source, about, &place, layers.relocation)
                .and_then(|()| place.symlink_metadata())
            {
                Ok(own) => drop(self.copied.insert(place, (state(about), state(&own)))),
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
        Ok(())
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
