//! Where the system and the toolchains keep what a test run reads.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use super::{Exposure, Homes};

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
pub(super) const FOLDERS: &[&str] = &[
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

pub fn system(checkout: &Path, home: &Path) -> Exposure {
    let mut system = Exposure::new(checkout, home);
    for folder in SYSTEM {
        system.open(Path::new(folder));
    }
    system
}

pub fn add(tools: &mut Exposure, homes: &Homes, env: &BTreeMap<String, String>) -> Result<()> {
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
    let in_home = IN_HOME.iter().map(|name| homes.user.join(name));
    for folder in in_home.chain(FOLDERS.iter().flat_map(|name| paths(name))) {
        tools.read(&folder);
    }
    for base in paths("PYTHONUSERBASE") {
        tools.read(&base.join("lib"));
    }

    let prefixes = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "PYTHONUSERBASE"]
        .into_iter()
        .flat_map(paths)
        .chain([homes.cargo.clone()]);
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

    Ok(())
}
