//! Finds the ignored files that hold credentials, which a trial must not see.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::is_installed;
use crate::logs::find_secrets;
use crate::policy::Scope;
use crate::policy::settings::sandbox::Sandbox;

/// Bounds the search of one ignored folder, so that its size does not set the cost of a trial.
const MOST_ENTRIES: usize = 2_000;
const DEEPEST: usize = 4;
const LARGEST_SETTINGS: u64 = 64 << 10;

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
        let start = self.root.join(ignored);
        // Installed packages are full of certificates and test keys that they need.
        let installed = is_installed(&start);
        let mut found: Vec<PathBuf> = self
            .listed
            .plain_paths()
            .map(PathBuf::from)
            .filter(|path| path.starts_with(ignored))
            .collect();
        let mut folders = vec![start.clone()];
        let mut entries = vec![start];
        // Breadth first, because secrets lie near the top.
        for _ in 0..if installed { 1 } else { DEEPEST } {
            let children = folders
                .iter()
                .filter(|folder| !folder.is_symlink())
                .flat_map(|folder| WalkDir::new(folder).min_depth(1).max_depth(1));
            let children: Vec<_> = children
                .flatten()
                .take(MOST_ENTRIES.saturating_sub(entries.len()))
                .collect();
            folders = children
                .iter()
                .filter(|child| child.file_type().is_dir() && !is_installed(child.path()))
                .map(|child| child.path().to_owned())
                .collect();
            entries.extend(
                children
                    .into_iter()
                    .filter(|child| !installed || !child.file_type().is_dir())
                    .map(walkdir::DirEntry::into_path),
            );
        }
        for entry in entries
            .iter()
            .filter(|entry| !self.opened.iter().any(|opened| entry.starts_with(opened)))
        {
            let path = entry.strip_prefix(&self.root).unwrap_or(entry);
            if self.listed.contains(&path.to_string_lossy())
                || has_secret_name(entry)
                || holds_secret(entry)
            {
                found.push(path.to_owned());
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
    let name = name.as_str();
    let (stem, extension) = name
        .trim_start_matches('.')
        .rsplit_once('.')
        .unwrap_or((name.trim_start_matches('.'), ""));
    let is_data = matches!(
        extension,
        "" | "json"
            | "yaml"
            | "yml"
            | "toml"
            | "ini"
            | "txt"
            | "xml"
            | "properties"
            | "cfg"
            | "conf"
    );
    let secret = matches!(
        name,
        ".env"
            | ".envrc"
            | ".flaskenv"
            | ".dev.vars"
            | ".netrc"
            | ".npmrc"
            | ".pypirc"
            | ".condarc"
            | ".pgpass"
            | ".htpasswd"
            | ".vault_pass"
            | ".ssh"
            | ".aws"
            | ".azure"
            | ".kube"
            | ".gnupg"
            | ".terraform"
            | "kubeconfig"
            | "id_rsa"
            | "id_ecdsa"
            | "id_ed25519"
    ) || name.starts_with(".env.")
        || name.starts_with(".env-")
        || matches!(
            extension,
            "env"
                | "pem"
                | "key"
                | "p12"
                | "pfx"
                | "jks"
                | "keystore"
                | "tfstate"
                | "tfvars"
                | "secret"
                | "secrets"
                | "token"
        )
        || is_data
            && stem.split(['.', '-', '_']).any(|word| {
                matches!(
                    word,
                    "secret" | "secrets" | "credentials" | "token" | "password" | "apikey"
                )
            });
    // `.env` is also a common name for a virtual environment.
    secret && !is_installed(path)
}

/// Whether this is a small file of settings with a credential in it.
fn holds_secret(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let is_settings = matches!(
        &*extension,
        "" | "json"
            | "yaml"
            | "yml"
            | "toml"
            | "ini"
            | "txt"
            | "properties"
            | "cfg"
            | "conf"
            | "local"
            | "sh"
            | "py"
    );
    is_settings
        && path
            .metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_SETTINGS)
        && fs::read_to_string(path).is_ok_and(|text| !find_secrets(&text).is_empty())
}
