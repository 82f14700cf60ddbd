//! Whether a disk has room. On a full one, programs fail in ways that name no cause.

use std::path::Path;

use anyhow::{Result, ensure};

/// With less than this left, a disk counts as full.
const SPARE_BYTES: u64 = 256 << 10;
const SPARE_FILES: u64 = 32;

/// Fails unless the disk that holds `folder` can take `bytes` more without being full.
pub fn ensure_room(folder: &Path, bytes: u64) -> Result<()> {
    let Ok(disk) = rustix::fs::statvfs(folder) else {
        return Ok(());
    };
    // A file system that keeps no count reports a total of 0.
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let has_bytes = disk.f_blocks == 0 || free >= bytes + SPARE_BYTES;
    let has_files = disk.f_files == 0 || disk.f_ffree >= SPARE_FILES;
    ensure!(
        has_bytes && has_files,
        "the disk that holds {} is full, so free some space there",
        folder.display()
    );
    Ok(())
}
