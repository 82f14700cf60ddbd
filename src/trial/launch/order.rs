//! What the launcher is told: one command and its confinement, as data that every back end reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
pub struct Order {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: PathBuf,
    pub isolation: Isolation,
    /// Mounted first, in a mount namespace of the launcher's own.
    pub overlays: Vec<Overlay>,
    /// All of the file system that the command gets, parents before children.
    pub grants: Vec<Grant>,
    /// An empty folder on which a new root can be put together.
    pub stage: PathBuf,
    /// Opened ports of the host, each with the Unix socket that leads there from a network namespace.
    pub ports: Vec<(u16, PathBuf)>,
    pub limits: Limits,
}

impl Order {
    pub fn load(file: &Path) -> Result<Self> {
        let bytes = std::fs::read(file).context("cannot read the trial's order")?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Isolation {
    /// Namespaces made by the `bwrap` program at this path.
    Bubblewrap(PathBuf),
    /// Namespaces made by the launcher, and Landlock.
    Namespaces,
    /// Landlock, with a broker for what it does not cover.
    Landlock,
    Seatbelt,
    None,
}

impl Isolation {
    /// Whether the command gets a root and a network of its own.
    pub fn has_namespaces(&self) -> bool {
        matches!(self, Self::Bubblewrap(_) | Self::Namespaces)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Overlay {
    /// Topmost first.
    pub lower: Vec<PathBuf>,
    pub upper: PathBuf,
    pub work: PathBuf,
    pub at: PathBuf,
}

/// One rule about the file system. A back end that cannot mount grants `source` where it is.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Grant {
    Read {
        source: PathBuf,
        at: PathBuf,
    },
    Write {
        source: PathBuf,
        at: PathBuf,
    },
    /// A symbolic link of the host that lies on the way to something granted.
    Link {
        target: PathBuf,
        at: PathBuf,
    },
    /// Takes back a part of what a parent's grant gave.
    Hide {
        at: PathBuf,
    },
}

impl Grant {
    pub fn read(path: &Path) -> Self {
        Self::Read {
            source: path.into(),
            at: path.into(),
        }
    }

    pub fn write(path: &Path) -> Self {
        Self::Write {
            source: path.into(),
            at: path.into(),
        }
    }

    pub fn at(&self) -> &Path {
        let (Self::Read { at, .. }
        | Self::Write { at, .. }
        | Self::Link { at, .. }
        | Self::Hide { at }) = self;
        at
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Limits {
    pub processes: u64,
    pub memory_bytes: Option<u64>,
}
