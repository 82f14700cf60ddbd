//! Shows a trial its own tree: the checkout, with the difference laid over it.
//!
//! Unchanged and ignored files are the checkout's own, with their times, so builds stay warm.

mod bytecode;
mod delta;
mod mirror;
mod relocate;
mod secrets;
mod warm;

use std::path::Path;

use anyhow::Result;
pub use delta::{Delta, Request};
pub use mirror::{Layers, Mirror};
pub use relocate::Relocation;
pub use secrets::{Secrets, has_secret_name};
pub use warm::{Shelf, Stamps, Warm};

/// Makes the marker by which an overlay hides what lower layers have at the same path.
pub fn white_out(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    #[cfg(target_os = "linux")]
    rustix::fs::mknodat(
        rustix::fs::CWD,
        path,
        rustix::fs::FileType::CharacterDevice,
        rustix::fs::Mode::empty(),
        0,
    )?;
    Ok(())
}

/// Whether a package manager or a compiler made this folder.
pub fn is_installed(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name == "node_modules"
        || name.ends_with(".egg-info")
        || name != "__pycache__"
            && ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"]
                .iter()
                .any(|marker| folder.join(marker).exists())
}
