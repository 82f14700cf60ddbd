//! Finds the ignored files that hold credentials, which a trial must not see.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::is_installed;
use crate::logs::find_secrets;
use crate::policy::Scope;
use crate::policy::settings::sandbox::Sandbox;

// These bound the search of one ignored folder, so that its size does not set the cost of a trial.
const MOST_NAMES: usize = 2_000;
const MOST_READ: usize = 50;
const LARGEST_READ: u64 = 64 << 10;

const SECRET_NAMES: &str = ".envrc .flaskenv .dev.vars .netrc .npmrc .pypirc .condarc .pgpass .htpasswd \
    .vault_pass .ssh .aws .azure .kube .gnupg .terraform .secrets kubeconfig id_rsa id_ecdsa id_ed25519";
const SECRET_EXTENSIONS: &str =
    "env pem key p12 pfx jks keystore tfstate tfvars secret secrets token";
/// These count in the name of a data file, but not in that of a module or of a package's folder.
const SECRET_WORDS: &str = "secret secrets credentials token password apikey";
const DATA_EXTENSIONS: &str = "json yaml yml toml ini txt xml properties cfg conf local";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub struct Secrets {
    root: PathBuf,
    listed: Scope,
    opened: Vec<PathBuf>,
}

impl Secrets {
    pub fn new(root: &Path, settings: &Sandbox) -> Result<Self> {
        Ok(Self {
            root: root.to_owned(),
            listed: Scope::new(&settings.hide).context("`sandbox.hide` has a bad pattern")?,
            opened: settings.read.iter().map(|path| root.join(path)).collect(),
        })
    }

    /// The secrets at or below an ignored path. All paths are from the checkout's root.
    pub fn within(&self, ignored: &Path) -> Vec<PathBuf> {
        let named = self.listed.plain_paths().map(PathBuf::from);
        let mut found: Vec<PathBuf> = named.filter(|path| path.starts_with(ignored)).collect();
        // Breadth first, because secrets lie near the top.
        let mut waiting = VecDeque::from([ignored.to_owned()]);
        let (mut names, mut read) = (0, 0);
        while let Some(path) = waiting.pop_front() {
            let full = self.root.join(&path);
            if self.opened.iter().any(|opened| full.starts_with(opened)) {
                continue;
            }
            let is_store =
                path == ignored && (path.ends_with("secrets") || path.ends_with("credentials"));
            let is_read = read < MOST_READ && may_be_settings(&full);
            read += usize::from(is_read);
            if is_store
                || self.listed.contains(&path.to_string_lossy())
                || has_secret_name(&full)
                || is_read && holds_secret(&full)
            {
                found.push(path);
            } else if full.symlink_metadata().is_ok_and(|about| about.is_dir()) {
                // Installed packages are full of certificates and test keys that they need.
                let installed = is_installed(&full);
                let children = full.read_dir().into_iter().flatten().flatten();
                let children = children.filter(|child| {
                    !installed || child.file_type().is_ok_and(|kind| kind.is_file())
                });
                for child in children.take(MOST_NAMES - names) {
                    names += 1;
                    waiting.push_back(path.join(child.file_name()));
                }
            }
        }
        found
    }
}

/// Whether credentials are usually kept under this name.
pub fn has_secret_name(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let has_word = name
        .split(['.', '-', '_'])
        .any(|word| is_among(SECRET_WORDS, word));
    let secret = is_among(SECRET_NAMES, &name)
        || path.ends_with(".git/config")
        || [".env.", ".env-", ".env_"]
            .iter()
            .any(|start| name.starts_with(start))
        || extension.is_some_and(|extension| is_among(SECRET_EXTENSIONS, extension))
        || has_word && is_data(path) && !path.is_dir();
    // `.env` is also a common name for a virtual environment.
    secret && !is_installed(path)
}

fn is_data(path: &Path) -> bool {
    let extension = path
        .extension()
        .map(|extension| extension.to_string_lossy().to_lowercase());
    extension.map_or_else(
        || which::which(path).is_err(),
        |extension| is_among(DATA_EXTENSIONS, &extension),
    )
}

fn may_be_settings(path: &Path) -> bool {
    let is_script = path
        .extension()
        .is_some_and(|extension| extension == "sh" || extension == "py");
    (is_script || is_data(path))
        && path
            .metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_READ)
}

fn holds_secret(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|text| !find_secrets(&text).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_secrets_are_told_from_names_of_code() {
        for name in [
            ".env",
            ".ENV.prod",
            "ci.env",
            "tls.key",
            ".git-credentials",
            "client_secret_1.json",
            "id_rsa",
        ] {
            assert!(has_secret_name(&Path::new("/none").join(name)), "{name}");
        }
        for name in [
            "env",
            "token.js",
            "secrets.py",
            "tokenizer.json",
            "id_rsa.pub",
            "environment.yml",
        ] {
            assert!(!has_secret_name(&Path::new("/none").join(name)), "{name}");
        }
    }
}
