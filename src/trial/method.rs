//! Finds out, by trying, how this machine can confine a command and show it a tree.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::host::Host;
use super::launch::{Grant, Isolation, Limits, Order, Overlay};
use super::process::{self, Allowance};
use super::scratch::Folder;
use super::{Backend, Exit, tree};

#[derive(Debug, Clone)]
pub struct Method {
    pub isolation: Isolation,
    /// Whether the tree is an overlay on the checkout, as opposed to a copy.
    pub overlays: bool,
}

impl Method {
    pub fn backend(&self) -> Backend {
        match self.isolation {
            Isolation::Bubblewrap(_) => Backend::Bubblewrap,
            Isolation::Namespaces => Backend::Landlock,
            Isolation::Landlock => Backend::LandlockOnly,
            Isolation::Seatbelt => Backend::SandboxExec,
            Isolation::None => Backend::None,
        }
    }

    /// Whether a folder can be shown at another path than its own.
    pub fn mounts(&self) -> bool {
        self.overlays || self.isolation.has_namespaces()
    }
}

pub struct Probe<'a> {
    pub launcher: &'a Path,
    pub scratch: &'a Path,
    pub checkout: &'a Path,
    pub host: &'a Host,
}

impl Probe<'_> {
    /// The best way to run `backend` here, or why each way failed.
    pub fn choose(&self, backend: Backend) -> Result<Method, String> {
        let mut reasons = BTreeMap::new();
        let bubblewrap = which::which("bwrap")
            .ok()
            .filter(|program| program.is_absolute() && !program.starts_with(self.checkout))
            .map(Isolation::Bubblewrap);
        let isolations = match backend {
            Backend::Auto if cfg!(target_os = "macos") => vec![Isolation::Seatbelt],
            Backend::Auto => bubblewrap
                .into_iter()
                .chain([Isolation::Namespaces, Isolation::Landlock])
                .collect(),
            Backend::Bubblewrap => vec![bubblewrap.ok_or("bwrap is not on PATH")?],
            Backend::Landlock => vec![Isolation::Namespaces, Isolation::Landlock],
            Backend::LandlockOnly => vec![Isolation::Landlock],
            Backend::SandboxExec => vec![Isolation::Seatbelt],
            Backend::None => vec![Isolation::None],
        };
        for isolation in isolations {
            let may_overlay = !matches!(isolation, Isolation::Landlock | Isolation::Seatbelt)
                && suits_overlay(self.checkout);
            for overlays in [true, false]
                .into_iter()
                .filter(|overlays| may_overlay || !overlays)
            {
                let method = Method {
                    isolation: isolation.clone(),
                    overlays,
                };
                match self.attempt(&method) {
                    Ok(()) => return Ok(method),
                    Err(error) => {
                        reasons.insert(method.backend().to_string(), format!("{error:#}"))
                    }
                };
            }
        }
        Err(reasons
            .iter()
            .map(|(name, why)| format!("{name}: {why}"))
            .collect::<Vec<_>>()
            .join("; "))
    }

    fn attempt(&self, method: &Method) -> Result<()> {
        let folder = Folder::new(self.scratch, "probe-")?;
        let mut overlays = Vec::new();
        if method.overlays {
            let (hidden, at) = (folder.child("hidden")?, folder.child("merged")?);
            tree::white_out(&hidden.join(".git"))?;
            let lower = vec![hidden, self.checkout.to_owned()];
            overlays.push(Overlay {
                lower,
                upper: folder.child("upper")?,
                work: folder.child("work")?,
                at,
            });
        }
        let order = Order {
            argv: ["/bin/sh", "-c", ":"].map(str::to_owned).to_vec(),
            env: BTreeMap::new(),
            dir: "/".into(),
            isolation: method.isolation.clone(),
            overlays,
            grants: match method.isolation {
                Isolation::None => Vec::new(),
                _ => self
                    .host
                    .system
                    .grants(vec![Grant::write(&folder.child("tmp")?)]),
            },
            stage: folder.child("stage")?,
            ports: Vec::new(),
            limits: Limits {
                processes: u64::MAX,
                memory_bytes: None,
            },
        };
        let allowance = Allowance {
            time: Duration::from_secs(60),
            output_bytes: u64::MAX,
        };
        let (exit, log) = process::run(self.launcher, &order, &folder, allowance)?;
        ensure!(
            exit == Exit::Code(0),
            "a shell in it {exit}: {}",
            log.trim()
        );
        Ok(())
    }
}

/// An overlay leaves out what is mounted below its folder, and cannot change another user's files.
pub fn suits_overlay(folder: &Path) -> bool {
    let Ok(mounts) = std::fs::read_to_string("/proc/self/mounts") else {
        return false;
    };
    let below = format!(" {}/", folder.to_string_lossy().replace(' ', r"\040"));
    !mounts.contains(&below)
        && folder
            .metadata()
            .is_ok_and(|about| about.uid() == rustix::process::geteuid().as_raw())
}
