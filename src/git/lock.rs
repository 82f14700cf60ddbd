//! Locks that make the runs in one repository take turns, across all its work trees.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::Repo;
use crate::interrupt;

const POLL: Duration = Duration::from_millis(5);
/// After this many polls, the user is told what the wait is for.
const QUIET_POLLS: u32 = 1000;

impl Repo {
    /// Waits for the lock on `what`. The kernel releases it when the file is closed, however its
    /// holder ends, so the file itself means nothing and stays.
    pub fn lock(&self, what: &str) -> Result<File> {
        let folder = self.common_dir.join("deputy");
        let path = folder.join(format!("{what}.flock"));
        let failed = || format!("cannot lock {}", path.display());
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .with_context(failed)?;
        let mut polls = 0;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => interrupt::sleep(POLL)?,
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
            }
            polls += 1;
            if polls == QUIET_POLLS {
                log::info!("Waiting for another run of deputy, which is using the {what}");
            }
        }
    }
}
