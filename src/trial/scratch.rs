//! Temporary folders that go away, even after `kill -9`.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::disk;

const PREFIX: &str = "deputy-lab-";

/// A private folder, removed on drop.
#[derive(Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(parent: &Path, prefix: &str) -> Result<Self> {
        ensure_room(parent)?;
        let made = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent);
        Ok(Self(
            made.context("cannot make a folder for trials: set TMPDIR to a writable one")?
                .keep(),
        ))
    }

    /// A folder inside this one, made if need be.
    pub fn child(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }
}

impl std::ops::Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// A run's folder. It is locked while its process lives, which tells it from an abandoned one.
pub struct Scratch {
    pub folder: Folder,
    _lock: File,
}

impl Scratch {
    /// Under `TMPDIR`, unless that is in the checkout.
    pub fn new(checkout: &Path) -> Result<Self> {
        let temp = std::env::temp_dir();
        let mut parent = temp.canonicalize().with_context(|| {
            format!(
                "cannot use {}: set TMPDIR to a writable folder",
                temp.display()
            )
        })?;
        if parent.starts_with(checkout) {
            parent = Path::new("/var/tmp").canonicalize()?;
        }
        Self::inside(&parent)
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        sweep(parent);
        loop {
            let folder = Folder::new(parent, PREFIX)?;
            // Another process may sweep the folder before it is locked.
            let lock = match File::open(&*folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock()
                .context("cannot lock the folder for trials: set TMPDIR to a local disk")?;
            if folder.exists() {
                return Ok(Self {
                    folder,
                    _lock: lock,
                });
            }
        }
    }
}

/// On a full disk tests fail and reports are cut short, which says nothing about the code.
pub fn ensure_room(folder: &Path) -> Result<()> {
    // The user knows the folder that they named, and not ours inside it.
    let is_ours = |folder: &&Path| folder.file_name().is_some_and(has_prefix);
    let named = folder.ancestors().find(is_ours).and_then(Path::parent);
    disk::ensure_room(named.unwrap_or(folder), 0)
        .map_err(|full| anyhow!("{full}, or set TMPDIR to a folder on another disk"))
}

fn has_prefix(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

fn sweep(parent: &Path) {
    let me = rustix::process::geteuid().as_raw();
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        if has_prefix(&entry.file_name())
            && entry
                .metadata()
                .is_ok_and(|about| about.is_dir() && about.uid() == me)
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            remove(&entry.path());
        }
    }
}

/// Removes whatever is at `path`, including folders that a trial or an overlay left without rights.
pub fn remove(path: &Path) {
    if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let children = folder.read_dir().into_iter().flatten().flatten();
        folders.extend(
            children
                .filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|child| child.path()),
        );
    }
    let _ = fs::remove_dir_all(path);
}
