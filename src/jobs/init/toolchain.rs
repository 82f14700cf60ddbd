//! What a machine needs before a project's tests can run with no network.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::policy::TestCommand;

pub struct Toolchain {
    pub platform: Platform,
    /// Fetches the dependencies.
    pub install: String,
}

#[derive(Clone, Copy)]
pub struct Platform {
    /// An action that installs it, with its inputs, where runners lack a usable one.
    pub action: Option<(&'static str, &'static str)>,
    pub image: &'static str,
}

const fn image(image: &'static str) -> Platform {
    Platform {
        action: None,
        image,
    }
}

const PYTHON: Platform = Platform {
    action: Some(("actions/setup-python@v6", "python-version: \"3.x\"")),
    image: "python:3",
};
const GO: Platform = Platform {
    action: Some((
        "actions/setup-go@v6",
        "go-version: stable\n          cache: false",
    )),
    image: "golang:1",
};
const NODE: Platform = image("node:lts");
const GRADLE: Platform = image("gradle:jdk21");
const C: Platform = image("gcc:latest");

/// The first whose signs are all there is taken. A sign is a file of the project, or the program
/// that runs its tests.
#[rustfmt::skip]
const RECIPES: &[(&[&str], Platform, &str)] = &[
    (&["tox"], PYTHON, "pip install tox && tox -e py --notest"),
    (&["uv.lock"], PYTHON, "pip install uv && uv sync --all-extras"),
    (&["requirements.txt", "pyproject.toml"], PYTHON, "pip install pytest -r requirements.txt -e ."),
    (&["requirements.txt", "setup.py"], PYTHON, "pip install pytest -r requirements.txt -e ."),
    (&["pyproject.toml"], PYTHON, "pip install pytest -e ."),
    (&["setup.py"], PYTHON, "pip install pytest -e ."),
    (&["requirements.txt"], PYTHON, "pip install pytest -r requirements.txt"),
    (&["Cargo.toml"], image("rust:1"), "cargo test --no-run"),
    (&["go.mod"], GO, "go mod download"),
    (&["pnpm-lock.yaml"], NODE, "npm install --global pnpm && pnpm install --frozen-lockfile"),
    (&["yarn.lock"], NODE, "yarn install --frozen-lockfile"),
    (&["package-lock.json"], NODE, "npm ci"),
    (&["package.json"], NODE, "npm install --no-package-lock"),
    // These two fetch their test provider only once a test runs.
    (&["pom.xml"], image("maven:3"), "mvn -B test -Dmaven.test.failure.ignore"),
    (&["gradlew"], GRADLE, "./gradlew test || true"),
    (&["gradle"], GRADLE, "gradle test || true"),
    (&["configure.ac"], C, "autoreconf --install && ./configure"),
    (&["make"], C, "make"),
];

impl Toolchain {
    /// The platform of the first project, with the dependencies of all. `paths` are the
    /// repository's files.
    pub fn of(projects: &[TestCommand], paths: &[String]) -> Result<Self> {
        let mut places = projects
            .iter()
            .map(|test| (&*test.dir, &*test.argv[0]))
            .collect_vec();
        if places.is_empty() {
            places.push(("", ""));
        }
        let (mut platforms, mut steps) = (Vec::new(), Vec::new());
        for (dir, program) in places {
            let shows = |sign: &&str| {
                let file = Path::new(dir).join(sign);
                program == *sign || paths.iter().any(|path| Path::new(path) == file)
            };
            let recipe = RECIPES.iter().find(|(signs, ..)| signs.iter().all(shows));
            let (_, platform, install) =
                recipe
                    .copied()
                    .unwrap_or((&[], PYTHON, "pip install pytest"));
            platforms.push(platform);
            steps.push(match dir {
                "" => install.to_owned(),
                dir => format!("(cd {} && {install})", shlex::try_quote(dir)?),
            });
        }
        Ok(Self {
            platform: platforms[0],
            install: steps.join(" && "),
        })
    }
}
