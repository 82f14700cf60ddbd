//! The launcher on Linux: which of the kernel's mechanisms each kind of isolation uses.

mod broker;
mod bubblewrap;
mod family;
mod landlock;
mod loopback;
mod namespaces;
mod seccomp;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};
pub use family::{exceeded, kill_descendants};
use rustix::process::{DumpableBehavior, getpid};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Isolation, Order, supervise};
use crate::trial::ports;

pub fn enter(order: &Order, file: &Path) -> Result<()> {
    // A descriptor that deputy itself inherited must not reach the trial.
    // SAFETY: this process has opened nothing yet that is still in use.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    if !order.overlays.is_empty() || order.isolation == Isolation::Namespaces {
        namespaces::unshare_mounts()?;
        order
            .overlays
            .iter()
            .try_for_each(namespaces::mount_overlay)?;
    }
    match &order.isolation {
        Isolation::Bubblewrap(program) => return bubblewrap::exec(program, order, file),
        Isolation::Namespaces => namespaces::isolate(order)?,
        Isolation::None if !order.overlays.is_empty() => namespaces::bind_in_place(&order.grants)?,
        Isolation::None | Isolation::Landlock => {}
        Isolation::Seatbelt => bail!("sandbox-exec needs macOS"),
    }
    supervise::run(order)
}

/// Starts the command under its restrictions. The outer error is the sandbox's, the inner the command's.
pub fn spawn(order: &Order, mut command: Command) -> Result<io::Result<Child>> {
    rustix::process::set_child_subreaper(Some(getpid()))?;
    // When memory runs out before the next check of the limit, the trial should be the one to go.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    if order.isolation == Isolation::None {
        return Ok(command.spawn());
    }
    // Keeps the command from tracing this process or opening the pipe that carries its result.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if order.isolation.has_namespaces() {
        for (port, door) in &order.ports {
            ports::forward_inside(*port, door)?;
        }
    }
    let ruleset = match order.isolation {
        Isolation::Bubblewrap(_) => None,
        _ => Some(landlock::Rules::new(order)?),
    };
    let none = CapabilitySet::empty();
    let no_capabilities = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    // SAFETY: the closure only makes system calls on values prepared here.
    unsafe {
        command.pre_exec(move || {
            rustix::thread::set_capabilities(None, no_capabilities)?;
            ruleset.as_ref().map_or(Ok(()), landlock::Rules::enforce)
        });
    }
    // A seccomp filter binds the thread that installs it, and its children. Spending a thread on
    // that leaves the supervisor free, and hands it the broker's descriptor without any passing.
    let brokered = order.isolation == Isolation::Landlock;
    let start = move || -> Result<_> {
        let calls = seccomp::install(brokered).context("seccomp is not available")?;
        Ok((calls, command.spawn()))
    };
    let (calls, child) = thread::spawn(start)
        .join()
        .map_err(|_| anyhow!("the launcher panicked"))??;
    if let Some(calls) = calls {
        broker::serve(calls, order);
    }
    Ok(child)
}

/// The result of a raw system call, with `errno` read on failure.
fn checked(status: impl Into<i64>) -> io::Result<i64> {
    match status.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}
