//! The variables that a trial inherits: those that toolchains need, and those that the policy names.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use globset::{Glob, GlobSetBuilder};

use super::toolchains::FOLDERS;

/// Besides those that name a toolchain's folders.
const NAMES: &[&str] = &[
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "CI",
    "SOURCE_DATE_EPOCH",
    "CC",
    "CXX",
    "AR",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "SDKROOT",
    "DEVELOPER_DIR",
    "VIRTUAL_ENV",
    "DJANGO_SETTINGS_MODULE",
    "UV_CACHE_DIR",
    "UV_PYTHON",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "CARGO_INCREMENTAL",
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTUP_TOOLCHAIN",
    "RUSTFLAGS",
    "RUSTDOCFLAGS",
    "RUSTC",
    "NODE_ENV",
    "NODE_OPTIONS",
    "NVM_DIR",
    "PNPM_HOME",
    "GOPATH",
    "GOCACHE",
    "GOMODCACHE",
    "GOFLAGS",
    "GOTOOLCHAIN",
    "GOEXPERIMENT",
    "GO111MODULE",
    "MAVEN_OPTS",
    "MAVEN_ARGS",
    "GRADLE_USER_HOME",
    "GRADLE_OPTS",
];

const PREFIXES: &[&str] = &[
    "LC_",
    "PYTHON",
    "PYTEST_",
    "PYENV_",
    "RUST_",
    "CARGO_BUILD_",
    "CARGO_PROFILE_",
    "CARGO_TARGET_",
    "CGO_",
];

/// With no network, tools should go straight to their caches and not wait for a registry.
const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("UV_OFFLINE", "1"),
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_RETRIES", "0"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
];

pub fn inherited(opened: &[String]) -> Result<BTreeMap<String, String>> {
    let mut globs = GlobSetBuilder::new();
    for name in opened {
        globs.add(Glob::new(name).context("`sandbox.env` has a bad pattern")?);
    }
    let opened = globs.build()?;
    let offline = OFFLINE
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()));
    let passed = super::variables()
        .filter(|(name, value)| opened.is_match(name) || is_for_toolchains(name, value));
    Ok(offline.chain(passed).collect())
}

fn is_for_toolchains(name: &str, value: &str) -> bool {
    let known = NAMES.contains(&name)
        || FOLDERS.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let value = value.to_lowercase();
    let secret_value = value.contains("://") && value.contains('@')
        || ["password=", "token=", "secret="]
            .iter()
            .any(|word| value.contains(word));
    known && !super::settings::names_secret(name) && !secret_value
}
