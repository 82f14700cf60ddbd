//! Where the system and the toolchains keep what a test run reads.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::Exposure;
use crate::pattern;
use crate::trial::launch::Grant;
use crate::trial::scratch::Folder;

/// Not `/run` or `/var`, where services keep their sockets and their data.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/sys",
    "/nix/store",
    "/gnu/store",
    "/snap",
    "/var/cache/fontconfig",
    "/opt/google",
    "/opt/microsoft",
    "/System/Library",
    "/System/Cryptexes",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/var/db/timezone",
    "/var/select",
];

const IN_HOME: &[&str] = &[
    ".rustup",
    ".pyenv",
    ".local/lib",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/pipx/venvs",
    ".local/pipx/venvs",
    ".local/share/virtualenvs",
    ".local/share/hatch/env",
    ".cache/pypoetry/virtualenvs",
    ".virtualenvs",
    "Library/Python",
    ".nvm/versions",
    ".nvm/alias",
    ".nvm/nvm.sh",
    ".volta",
    ".cache/node/corepack",
    ".cache/ms-playwright",
    ".yarn/berry/cache",
    ".sdkman/candidates",
    ".jdks",
    ".m2/wrapper",
    ".asdf",
    ".local/share/mise",
    ".rbenv",
    ".local/share/gem",
    ".gem/ruby",
    ".nuget/packages",
    "sdk",
    ".python-version",
    ".tool-versions",
];

/// Variables that hold a folder of tools or libraries, or a list of them.
const FOLDERS: &[&str] = &[
    "PYTHONPATH",
    "PYTHONHOME",
    "PYENV_ROOT",
    "CONDA_PREFIX",
    "UV_PYTHON_INSTALL_DIR",
    "RUSTUP_HOME",
    "NODE_PATH",
    "VOLTA_HOME",
    "COREPACK_HOME",
    "PLAYWRIGHT_BROWSERS_PATH",
    "GOROOT",
    "JAVA_HOME",
    "CLASSPATH",
    "M2_HOME",
    "MAVEN_HOME",
    "GRADLE_HOME",
    "GEM_HOME",
    "GEM_PATH",
    "RBENV_ROOT",
    "DOTNET_ROOT",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
];

/// Settings that decide how a build works, and that may also hold a registry's password.
const SETTINGS_IN_HOME: &[&str] = &[
    ".m2/settings.xml",
    ".m2/toolchains.xml",
    ".gradle/gradle.properties",
    ".config/go/env",
    ".config/uv/uv.toml",
    ".config/mise/config.toml",
];
const SYSTEM_SETTINGS: &[&str] = &[
    "/etc/environment",
    "/etc/gitconfig",
    "/etc/pip.conf",
    "/etc/npmrc",
    "/usr/local/etc/npmrc",
    "/etc/maven/settings.xml",
];

pub fn system(checkout: &Path, home: &Path) -> Exposure {
    let mut system = Exposure::new(checkout, home);
    for folder in SYSTEM {
        system.open(Path::new(folder));
    }
    system
}

pub fn add(
    tools: &mut Exposure,
    home: &Path,
    env: &BTreeMap<String, String>,
    scratch: &Folder,
) -> Result<()> {
    // Root could read the password hashes and the machine's keys.
    let etc = Path::new("/etc").canonicalize()?;
    for entry in WalkDir::new(etc)
        .max_depth(2)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_symlink())
    {
        if entry
            .path()
            .metadata()
            .is_ok_and(|about| about.permissions().mode() & 0o004 == 0)
        {
            tools.hide(entry.path());
        }
    }
    let paths = |name: &str| {
        env.get(name)
            .into_iter()
            .flat_map(std::env::split_paths)
            .collect::<Vec<_>>()
    };
    let in_home = IN_HOME.iter().map(|name| home.join(name));
    for folder in in_home.chain(FOLDERS.iter().flat_map(|name| paths(name))) {
        tools.read(&folder);
    }
    for base in paths("PYTHONUSERBASE") {
        tools.read(&base.join("lib"));
    }
    let cargo = paths("CARGO_HOME")
        .pop()
        .unwrap_or_else(|| home.join(".cargo"));
    let prefixes = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "PYTHONUSERBASE"]
        .into_iter()
        .flat_map(paths)
        .chain([cargo.clone()]);
    let optional = fs::read_dir("/opt")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|prefix| !prefix.join(".git").exists());
    for folder in paths("PATH")
        .into_iter()
        .chain(prefixes.chain(optional).map(|prefix| prefix.join("bin")))
    {
        tools.programs(&folder);
    }
    for name in ["CC", "CXX", "RUSTC", "SHELL"] {
        paths(name)
            .iter()
            .for_each(|program| tools.program(program));
    }

    let settings = SETTINGS_IN_HOME.iter().map(|name| home.join(name));
    let settings = settings
        .chain(["config.toml", "config"].map(|name| cargo.join(name)))
        .chain(SYSTEM_SETTINGS.iter().map(PathBuf::from));
    for (n, file) in settings.enumerate() {
        let (Ok(text), Some(at)) = (fs::read_to_string(&file), tools.follow(&file)) else {
            continue;
        };
        let clean = without_credentials(&text);
        let mut source = at.clone();
        if clean != text {
            source = scratch.child("settings")?.join(n.to_string());
            fs::write(&source, clean)?;
        }
        tools.add(Grant::Read { source, at });
    }
    Ok(())
}

fn without_credentials(text: &str) -> String {
    let mut text = text.to_owned();
    if text.contains("://") && text.contains('@') {
        text = pattern!(r"://[^/@ \n]+@")
            .replace_all(&text, "://")
            .into_owned();
    }
    let names_secret = |text: &str| {
        let text = text.to_lowercase();
        ["token", "password", "passphrase", "secret", "auth", "key"]
            .iter()
            .any(|word| text.contains(word))
    };
    if !text.trim_start().starts_with('<') {
        let is_secret = |line: &str| {
            line.split_once('=').is_some_and(|(name, value)| {
                names_secret(name) || value.to_lowercase().contains("authorization")
            })
        };
        return text
            .split_inclusive('\n')
            .filter(|line| !is_secret(line))
            .collect();
    }
    // XML: empty each element that is named like a secret, and Maven's `<value>` of a header.
    let pieces = text.split_inclusive('<').map(|piece| {
        let Some((tag, _)) = piece.split_once('>') else {
            return piece.to_owned();
        };
        let secret = tag.starts_with(char::is_alphabetic)
            && !tag.contains(' ')
            && (names_secret(tag) || tag == "value");
        if secret {
            format!("{tag}><")
        } else {
            piece.to_owned()
        }
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn settings_lose_their_credentials_and_keep_the_rest() {
        let toml = "[registries.own]\nindex = \"https://me:pw@example.com/i\"\ntoken = \"abc\"\n";
        assert_eq!(
            without_credentials(toml),
            "[registries.own]\nindex = \"https://example.com/i\"\n"
        );
        let xml = "<settings><id>own</id><password>abc</password></settings>";
        assert_eq!(
            without_credentials(xml),
            "<settings><id>own</id><password></password></settings>"
        );
    }
}
