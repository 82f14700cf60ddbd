//! What kind of project this is: its test command, its source folders and its toolchain.

use anyhow::Result;
use itertools::Itertools;

use crate::jobs::Project;
use crate::pattern;
use crate::policy::TestCommand;

pub struct Layout {
    pub test: Option<TestCommand>,
    /// Patterns for the folders and top-level files that hold source or tests.
    pub sources: Vec<String>,
    pub toolchain: Toolchain,
}

/// What CI needs before the tests can run with no network.
pub struct Toolchain {
    /// An action that installs it, with its inputs, where runners lack a usable one.
    pub action: Option<(&'static str, &'static str)>,
    pub image: &'static str,
    /// Fetches the dependencies.
    pub install: String,
}

impl Layout {
    pub fn of(project: &Project) -> Result<Self> {
        let paths = project
            .repo
            .list(&project.base.commit)?
            .into_iter()
            .map(|entry| entry.path)
            .collect_vec();
        let test = project.test_command(&[]).ok();
        let mut sources = sources(&paths);
        if sources.is_empty() {
            sources = project.config.autofix.scope.patterns().to_vec();
        }
        let dir = test.as_ref().map_or("", |command| &command.dir);
        let mut toolchain = toolchain(|name| {
            paths.iter().any(|path| {
                path.strip_prefix(dir)
                    .is_some_and(|rest| rest.trim_start_matches('/') == name)
            })
        });
        if !dir.is_empty() {
            toolchain.install = format!("cd {} && {}", shlex::try_quote(dir)?, toolchain.install);
        }
        Ok(Self {
            test,
            sources,
            toolchain,
        })
    }
}

fn sources(paths: &[String]) -> Vec<String> {
    let source =
        pattern!(r"\.(py|rs|go|[cm]?[jt]sx?|java|kt|c|cc|cpp|h|hpp|cs|rb|php|swift|scala)$");
    let aside = pattern!(
        r"(?i)^(\.|(docs?|examples?|samples?|bench(es|marks?)?|scripts?|tools|ci|vendor|third_party|node_modules|dist|build)/|(setup|noxfile|conftest)\.py$|build\.rs$|[^/]*\.config\.[^/]*$)"
    );
    let pattern = |path: &String| match path.split_once('/') {
        Some((folder, _)) => format!("{folder}/"),
        None => format!("*.{}", path.rsplit('.').next().unwrap_or_default()),
    };
    paths
        .iter()
        .filter(|path| source.is_match(path) && !aside.is_match(path))
        .map(pattern)
        .sorted()
        .dedup()
        .collect()
}

fn toolchain(has: impl Fn(&str) -> bool) -> Toolchain {
    let python = Some(("actions/setup-python@v6", "python-version: \"3.x\""));
    let go = Some((
        "actions/setup-go@v6",
        "go-version: stable\n          cache: false",
    ));
    let (action, image, install) = match () {
        () if has("uv.lock") => (python, "python:3", "pip install uv && uv sync --all-extras"),
        () if has("requirements.txt") && (has("pyproject.toml") || has("setup.py")) => (
            python,
            "python:3",
            "pip install pytest -r requirements.txt -e .",
        ),
        () if has("pyproject.toml") || has("setup.py") => {
            (python, "python:3", "pip install pytest -e .")
        }
        () if has("requirements.txt") => {
            (python, "python:3", "pip install pytest -r requirements.txt")
        }
        () if has("Cargo.toml") => (None, "rust:1", "cargo test --no-run"),
        () if has("go.mod") => (go, "golang:1", "go mod download"),
        () if has("pnpm-lock.yaml") => (
            None,
            "node:lts",
            "npm install --global pnpm && pnpm install --frozen-lockfile",
        ),
        () if has("yarn.lock") => (None, "node:lts", "yarn install --frozen-lockfile"),
        () if has("package-lock.json") => (None, "node:lts", "npm ci"),
        () if has("package.json") => (None, "node:lts", "npm install --no-package-lock"),
        // Maven fetches its test provider only once a test runs.
        () if has("pom.xml") => (None, "maven:3", "mvn -B test -Dmaven.test.failure.ignore"),
        () => (python, "python:3", "pip install pytest"),
    };
    Toolchain {
        action,
        image,
        install: install.to_owned(),
    }
}
