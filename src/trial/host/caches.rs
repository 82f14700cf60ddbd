//! The caches that toolchains write to even offline. A trial's writes to them are its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Exposure, Homes};

#[derive(Debug, Clone)]
pub struct Cache {
    pub name: &'static str,
    /// A real path, unless the cache does not exist yet.
    pub path: PathBuf,
    /// The files by which a project that uses it is known.
    pub manifests: &'static [&'static str],
    /// Whether the tool fails if it can only read the cache.
    pub must_write: bool,
    /// The variable that points the tool to a copy.
    pub variable: Option<&'static str>,
    /// The parts that hold compiled code, which later trials can use.
    pub compiled: &'static [&'static str],
}

/// Cargo's output for each profile, without `tmp`, where tests write.
pub const CARGO_OUTPUT: &[&str] = &["debug", "release"];

pub const JVM_MANIFESTS: &[&str] = &[
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];

/// Also shows for reading those that are of use that way, whatever the project's language.
pub fn find(tools: &mut Exposure, homes: &Homes, env: &BTreeMap<String, String>) -> Vec<Cache> {
    let Homes {
        user: home,
        cargo,
        maven,
        gradle,
        ..
    } = homes;
    let named = |variable: &str| {
        env.get(variable)
            .and_then(|list| std::env::split_paths(list).next())
            .filter(|path| path.is_absolute())
    };
    let place = |variable, default: &Path| named(variable).unwrap_or_else(|| home.join(default));
    let user_caches = Path::new(if cfg!(target_os = "macos") {
        "Library/Caches"
    } else {
        ".cache"
    });

    let go = place("GOPATH", Path::new("go"));

    let cache = |name, path, manifests| Cache {
        name,
        path,
        manifests,
        must_write: false,
        variable: None,
        compiled: &[],
    };
    let (rust, golang, jvm) = (&["Cargo.toml"][..], &["go.mod"][..], JVM_MANIFESTS);
    let mut caches = vec![
        cache("crates", cargo.join("registry"), rust),
        cache("cargo-git", cargo.join("git"), rust),
        cache(
            "go-modules",
            place("GOMODCACHE", &go.join("pkg/mod")),
            golang,
        ),
        Cache {
            must_write: true,
            variable: Some("GOCACHE"),
            compiled: &[""],
            ..cache(
                "go-build",
                place("GOCACHE", &user_caches.join("go-build")),
                golang,
            )
        },
        cache("maven", maven.join("repository"), jvm),
        Cache {
            must_write: true,
            ..cache("gradle", gradle.join("caches"), &jvm[1..])
        },
        Cache {
            must_write: true,
            ..cache("gradle-wrapper", gradle.join("wrapper"), &jvm[1..])
        },
        Cache {
            must_write: true,
            variable: Some("UV_CACHE_DIR"),
            ..cache(
                "uv",
                place("UV_CACHE_DIR", Path::new(".cache/uv")),
                &["uv.lock"],
            )
        },
        cache("npm", home.join(".npm/_cacache"), &["package.json"]),
        Cache {
            must_write: true,
            ..cache("npx", home.join(".npm/_npx"), &["package.json"])
        },
    ];
    caches.extend(named("CARGO_TARGET_DIR").map(|path| Cache {
        must_write: true,
        variable: Some("CARGO_TARGET_DIR"),
        compiled: CARGO_OUTPUT,
        ..cache("target", path, rust)
    }));
    for cache in &mut caches {
        cache.path = tools.follow(&cache.path).unwrap_or(cache.path.clone());
        if !cache.must_write {
            tools.read(&cache.path);
        }
    }
    caches
}
