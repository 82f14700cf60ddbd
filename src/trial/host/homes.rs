//! The folders in which the user and the toolchains keep their own things.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Homes {
    pub user: PathBuf,
    /// Where the JVM looks, which ignores `HOME`. The two differ in many CI containers.
    pub account: PathBuf,
    pub cargo: PathBuf,
    pub maven: PathBuf,
    pub gradle: PathBuf,
}

impl Homes {
    pub fn find(env: &BTreeMap<String, String>) -> Self {
        let real = |path: PathBuf| path.canonicalize().ok();
        let user = std::env::home_dir()
            .and_then(real)
            .unwrap_or_else(|| "/".into());
        let account = account_home()
            .and_then(real)
            .unwrap_or_else(|| user.clone());
        let named = |variable| {
            env.get(variable)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let of_jvm = |name| {
            Some(account.join(name))
                .filter(|path| path.exists())
                .unwrap_or_else(|| user.join(name))
        };
        Self {
            cargo: named("CARGO_HOME").unwrap_or_else(|| user.join(".cargo")),
            maven: of_jvm(".m2"),
            gradle: named("GRADLE_USER_HOME")
                .and_then(real)
                .unwrap_or_else(|| of_jvm(".gradle")),
            user,
            account,
        }
    }

    /// The folders for which a trial gets empty ones, each with its place in the trial's own home.
    pub fn replaced(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let all = [
            (&self.gradle, ".gradle"),
            (&self.user, ""),
            (&self.account, ""),
        ];
        // Service accounts have homes such as `/` and `/usr/sbin`.
        let is_private = |folder: &Path| {
            folder.parent().is_some()
                && !folder.starts_with("/usr/bin")
                && !folder.starts_with("/usr/sbin")
                && folder.is_dir()
        };
        all.into_iter()
            .map(|(folder, place)| (folder.as_path(), place))
            .filter(move |(folder, _)| is_private(folder))
    }
}

fn account_home() -> Option<PathBuf> {
    let uid = rustix::process::geteuid().as_raw().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    accounts
        .lines()
        .find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [_, _, id, _, _, home, ..] if id == uid => Some(home.into()),
            _ => None,
        })
}
