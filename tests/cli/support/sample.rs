//! A git repository in a temporary folder, and the binary run inside it with a known environment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::Run;

/// What toolchains need. Everything else, such as keys and CI variables, stays out.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_ROOT",
    "JAVA_HOME",
    "GOROOT",
];

pub struct Sample {
    folder: TempDir,
    /// Where commands run. At first, the repository's root.
    pub dir: PathBuf,
    env: BTreeMap<String, String>,
}

impl Sample {
    /// A repository on `main` with no commit, the identity `deputy-bot` and no model.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&dir).unwrap();
        let inherited = INHERITED
            .iter()
            .filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?)));
        let mut sample = Self {
            folder,
            dir,
            env: inherited.collect(),
        };
        sample
            .env("LANG", "C.UTF-8")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        sample
            .env("DEPUTY_IDENTITY", "deputy-bot")
            .env("DEPUTY_MODEL", "none");
        sample.git(&["init", "-q", "-b", "main"]);
        sample.git(&["config", "user.name", "Maintainer"]);
        sample.git(&["config", "user.email", "maintainer@example.com"]);
        sample
    }

    /// A repository whose one commit holds these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sample = Self::empty();
        sample.commit("Start the project", files);
        sample
    }

    /// Sets a variable for every later command. deputy reads an empty one as unset.
    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// A path beside the repository, for tickets, logs and remotes.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, with its folders. One that starts with `#!` is executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Writes the files, commits everything, and returns the commit's id.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let run = Run::from(self.command("git").args(args).output().unwrap());
        run.exits(0).stdout.trim_end().to_owned()
    }

    /// The binary, not started yet.
    pub fn deputy_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_deputy"));
        command.args(args);
        command
    }

    pub fn deputy(&self, args: &[&str]) -> Run {
        self.deputy_command(args).output().unwrap().into()
    }

    /// The ledger's events, oldest first.
    pub fn ledger(&self) -> Vec<Value> {
        let run = self.deputy(&["ledger", "--json"]).exits(0);
        run.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn actions(&self) -> Vec<String> {
        self.ledger()
            .iter()
            .map(|event| event["action"].as_str().unwrap().to_owned())
            .collect()
    }
}
