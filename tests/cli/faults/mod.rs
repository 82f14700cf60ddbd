//! What goes wrong around deputy: signals, full disks, remotes, rival runs and damaged input.

mod fuzz;
// These look for processes in /proc, and fill disks in a mount namespace.
#[cfg(target_os = "linux")]
mod remotes;
#[cfg(target_os = "linux")]
mod rig;
#[cfg(target_os = "linux")]
mod rivals;
#[cfg(target_os = "linux")]
mod settings;
#[cfg(target_os = "linux")]
mod sweep;
#[cfg(target_os = "linux")]
mod terminal;

/// A number from the environment that makes a test try more than it does by default.
fn effort(variable: &str) -> Option<usize> {
    let value = std::env::var(variable).ok()?;
    Some(value.parse().expect("a number"))
}
