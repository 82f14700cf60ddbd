//! The launcher: this program, started again to confine one command and watch over it.
//!
//! Namespaces need a process with a single thread, and cleaning up after `kill -9` needs one that
//! outlives its parent. The launcher reads an [`Order`] from a file and talks through its standard
//! streams: it stops the trial when input closes, passes the command's log on standard error, and
//! writes how the command ended on standard output.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;
mod order;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;
mod supervise;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(not(target_os = "linux"))]
use macos as platform;
pub(super) use order::{Grant, Isolation, Limits, Order, Overlay};

/// Sets the sandbox up, then supervises.
const ENTER: &str = "--trial-enter";
/// Supervises inside a sandbox that another program has set up.
const SUPERVISE: &str = "--trial-supervise";

static THIS_PROGRAM_LAUNCHES: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`. If the process was started as a launcher, it never returns.
pub fn launch_if_asked() {
    THIS_PROGRAM_LAUNCHES.store(true, Ordering::Relaxed);
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [stage, file] = args.as_slice() else {
        return;
    };
    let file = Path::new(file);
    let ended = match stage.to_str() {
        Some(ENTER) => Order::load(file).and_then(|order| platform::enter(&order, file)),
        Some(SUPERVISE) => Order::load(file).and_then(|order| supervise::run(&order)),
        _ => return,
    };
    if let Err(error) = &ended {
        eprintln!("{error:#}");
    }
    exit(i32::from(ended.is_err()));
}

/// The program to start as the launcher: this one, or `deputy` for one that only links the library.
pub(super) fn program() -> Result<PathBuf> {
    let this = std::env::current_exe().context("cannot find this program's own file")?;
    if THIS_PROGRAM_LAUNCHES.load(Ordering::Relaxed) {
        return Ok(this);
    }
    // Cargo puts tests and examples one folder below the binary.
    let nearby = this.ancestors().skip(1).take(2);
    nearby
        .map(|folder| folder.join("deputy"))
        .find(|path| path.is_file())
        .or_else(|| which::which("deputy").ok())
        .context("trials need `deputy` on PATH, or a call of `trial::launch_if_asked` in `main`")
}

/// The command that carries out the order stored in `file`.
pub(super) fn command(program: &Path, file: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg(ENTER).arg(file).env_clear().current_dir("/");
    command
}
