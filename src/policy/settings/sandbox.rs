//! `[sandbox]`: what confines a trial, and what is opened to it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What confines the code of a trial, and what is opened to it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// The back end. `DEPUTY_SANDBOX` overrides it.
    pub backend: Backend,
    /// Run untrusted code even with no back end. It then has your files and your network.
    pub allow_unconfined: bool,
    /// Environment variables to pass in, by name. `*` matches any text, as in `PG*`.
    pub env: Vec<String>,
    /// Paths that a trial may read: absolute, from `~/`, or from the repository's root.
    pub read: Vec<PathBuf>,
    /// Paths outside the checkout that a trial may change for good.
    pub write: Vec<PathBuf>,
    /// TCP ports on this machine's loopback that a trial may connect to.
    pub ports: Vec<u16>,
    /// Ignored files to keep out of trials, as globs, besides those that look like secrets.
    pub hide: Vec<String>,
}

/// A way to confine a trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// The first of the others that works here.
    #[default]
    Auto,
    /// The `bwrap` program.
    #[serde(alias = "bwrap")]
    Bubblewrap,
    /// Built in: Landlock and seccomp, inside namespaces where the kernel grants them.
    Landlock,
    /// Built in: Landlock and seccomp without namespaces.
    LandlockOnly,
    /// macOS.
    SandboxExec,
    /// No sandbox. Untrusted code is refused unless `allow_unconfined` is set.
    None,
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
