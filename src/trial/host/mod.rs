//! What a trial gets of the machine: the system, the toolchains and their caches, and no credentials.

mod caches;
mod environment;
mod exposure;
mod homes;
mod settings;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use caches::{CARGO_OUTPUT, Cache, JVM_MANIFESTS};
pub use exposure::Exposure;
use homes::Homes;

use super::scratch::Folder;
use crate::policy::settings::sandbox::Sandbox;

pub struct Host {
    pub homes: Homes,
    /// The system's own folders: enough to start a shell.
    pub system: Exposure,
    /// These, the toolchains, and what the policy opens for reading.
    pub tools: Exposure,
    pub writable: Vec<PathBuf>,
    pub caches: Vec<Cache>,
    pub env: BTreeMap<String, String>,
}

impl Host {
    pub fn survey(checkout: &Path, settings: &Sandbox, scratch: &Folder) -> Result<Self> {
        let env = environment::inherited(&settings.env)?;
        let homes = Homes::find(&env);
        let home = &homes.user;
        let system = toolchains::system(checkout, home);
        let mut tools = system.clone();
        tools.follow(&std::env::home_dir().unwrap_or_default());
        toolchains::add(&mut tools, &homes, &env)?;
        self::settings::add(&mut tools, &homes, scratch)?;

        let locate = |path: &PathBuf| {
            path.strip_prefix("~")
                .map_or_else(|_| checkout.join(path), |inside| home.join(inside))
        };
        for path in settings.read.iter().map(locate) {
            tools.open(&path);
        }
        let mut writable = Vec::new();
        for path in settings.write.iter().map(locate) {
            let real = tools.follow(&path).with_context(|| {
                format!(
                    "`sandbox.write` names {}, which does not exist",
                    path.display()
                )
            })?;
            ensure!(
                !real.starts_with(checkout) && !checkout.starts_with(&real),
                "`sandbox.write` names {}, which would let trials change the checkout: name a path beside it",
                path.display()
            );
            writable.push(real);
        }
        let caches = caches::find(&mut tools, &homes, &env);
        Ok(Self {
            homes,
            system,
            tools,
            writable,
            caches,
            env,
        })
    }
}

/// This process's whole environment, as far as it is text.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}
