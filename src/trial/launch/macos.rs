//! The launcher on macOS, which has neither namespaces nor a way to adopt orphans.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Result, ensure};

use super::{Isolation, Limits, Order, seatbelt, supervise};
use crate::trial::Exit;

pub fn enter(order: &Order, file: &Path) -> Result<()> {
    ensure!(order.overlays.is_empty(), "overlays need Linux");
    let mut order = Order::load(file)?;
    if order.isolation == Isolation::Seatbelt {
        order.argv = seatbelt::argv(&order);
    } else {
        ensure!(
            order.isolation == Isolation::None,
            "this back end needs Linux"
        );
    }
    supervise::run(&order)
}

pub fn spawn(_: &Order, mut command: Command) -> Result<io::Result<Child>> {
    Ok(command.spawn())
}

/// Processes and memory are not limited here.
pub fn exceeded(_: &Limits) -> Option<Exit> {
    None
}

/// Only the process group can be found, and the supervisor ends that itself.
pub fn kill_descendants() {}
