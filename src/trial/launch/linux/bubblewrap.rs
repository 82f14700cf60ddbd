//! Hands an order to `bwrap`, using only options that it has had since version 0.4.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::trial::launch::{Grant, Order, SUPERVISE};

const LAUNCHER: &str = "/run/deputy/launcher";
const ORDER: &str = "/run/deputy/order";

/// Returns only if `bwrap` cannot be started.
pub fn exec(program: &Path, order: &Order, file: &Path) -> Result<()> {
    let mut bwrap = Command::new(program);
    // Not the control groups: the JVM fails where their namespace and `/sys` disagree.
    bwrap.args([
        "--unshare-user-try",
        "--unshare-pid",
        "--unshare-net",
        "--unshare-ipc",
        "--unshare-uts",
    ]);
    bwrap.args(["--as-pid-1", "--die-with-parent", "--cap-drop", "ALL"]);
    bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
    for grant in &order.grants {
        match grant {
            Grant::Read { source, at } => bwrap.arg("--ro-bind").args([source, at]),
            Grant::Write { source, at } => bwrap.arg("--bind").args([source, at]),
            Grant::Link { target, at } => bwrap.arg("--symlink").args([target, at]),
            Grant::Hide { at } if at.is_dir() => bwrap.arg("--tmpfs").arg(at),
            Grant::Hide { at } => bwrap.args(["--ro-bind", "/dev/null"]).arg(at),
        };
    }
    bwrap
        .arg("--ro-bind")
        .arg(std::env::current_exe()?)
        .arg(LAUNCHER);
    bwrap.arg("--ro-bind").arg(file).arg(ORDER);
    bwrap.args(["--remount-ro", "/", "--", LAUNCHER, SUPERVISE, ORDER]);
    Err(bwrap.exec()).with_context(|| format!("cannot start {}", program.display()))
}
