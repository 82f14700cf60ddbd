//! Chooses the interpreter and the runner of a Python project.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use itertools::Itertools;

use super::{Argv, Folder, argv, installed};
use crate::pattern;

const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "tox.ini",
];

impl Folder<'_> {
    pub(super) fn python(&self) -> Result<Argv> {
        let test_file = pattern!(r"(?:^|/)(?:test(?:s|_\w*)?|\w+_test)\.py$");
        let tests = self.paths().filter(|path| test_file.is_match(path));
        let first_test = tests.min_by_key(|path| path.matches('/').count());
        let is_project = MANIFESTS.iter().any(|name| self.has(name));
        // Deeper down, the tests are those of a project in a folder, or someone's fixtures.
        let is_own =
            |path: &str| path.matches('/').count() <= 2 && !self.is_nested(path, &MANIFESTS);
        if !is_project && !first_test.is_some_and(is_own) {
            return Ok(None);
        }

        let checkout = self.repo.root().join(&self.dir);
        // The packages of one repository often share an environment at its root.
        let levels = 0..=Path::new(&self.dir).components().count();
        let venv = levels
            .cartesian_product([".venv", "venv"])
            .map(|(up, name)| format!("{}{name}/bin/python", "../".repeat(up)))
            .find(|path| checkout.join(path).exists());
        let system = if installed("python3") {
            "python3"
        } else {
            "python"
        };
        let (python, pytest_installed) = match venv.as_deref() {
            Some(venv) => (vec![venv], has_pytest(&checkout.join(venv))),
            None if self.has("uv.lock") && installed("uv") => (
                vec!["uv", "run", "python"],
                self.text("uv.lock")?.contains("name = \"pytest\""),
            ),
            None => (vec![system], has_pytest(Path::new(system))),
        };
        let has_own_environment = python != [system];
        if !(has_own_environment && pytest_installed) && self.configures_tox()? && installed("tox")
        {
            // tox makes the one called `py` for whichever Python runs it.
            let to_make = (!pytest_installed && !has_own_environment).then(|| "py".to_owned());
            if let Some(name) = tox_environment(&checkout).or(to_make) {
                return Ok(argv(&["tox", "-e", &name]));
            }
        }
        let run = |arguments: &[&str]| Ok(argv(&[&python, arguments].concat()));

        if self.has("manage.py") && !self.configures_pytest()? {
            return run(&["manage.py", "test"]);
        }
        // `python -m` puts the project on the import path, and the pytest program does not.
        if pytest_installed {
            return run(&["-m", "pytest"]);
        }
        let source = self.text(first_test.unwrap_or(""))?;
        if let Some(test) = first_test
            && source.contains("unittest")
            && !source.contains("pytest")
        {
            return run(&self.unittest(test));
        }
        match which::which("pytest").ok().filter(|_| !has_own_environment) {
            Some(program) => Ok(beside(program)),
            None => run(&["-m", "pytest"]),
        }
    }

    fn configures_tox(&self) -> Result<bool> {
        Ok(self.has("tox.toml")
            || self.text("tox.ini")?.contains("[testenv")
            || self.text("setup.cfg")?.contains("[tox:tox]")
            || self.text("pyproject.toml")?.contains("[tool.tox"))
    }

    fn configures_pytest(&self) -> Result<bool> {
        let settings = self.text("pyproject.toml")? + &self.text("setup.cfg")?;
        Ok(self.has("conftest.py") || self.has("pytest.ini") || settings.contains("pytest"))
    }

    /// Arguments that make discovery find `test`. With the wrong ones it finds nothing, and passes.
    fn unittest<'t>(&self, test: &'t str) -> Vec<&'t str> {
        let mut folders = test.rmatch_indices('/').map(|(slash, _)| &test[..slash]);
        let not_a_package = folders.find(|folder| !self.has(&format!("{folder}/__init__.py")));
        let mut options = Vec::new();
        options.extend(not_a_package.into_iter().flat_map(|folder| ["-s", folder]));
        if test.ends_with("_test.py") {
            options.extend(["-p", "*_test.py"]);
        }
        let discover = (!options.is_empty()).then_some("discover");
        ["-m", "unittest"]
            .into_iter()
            .chain(discover)
            .chain(options)
            .collect()
    }
}

/// The plainest of the environments for tests that tox has made in the checkout.
fn tox_environment(checkout: &Path) -> Option<String> {
    let for_tests = pattern!(r"^(?:py[\d.]*|3\.\d+|tests?|unit)(?:-|$)");
    let for_checks = pattern!(r"lint|flake|mypy|typ(?:e|ing)|style|docs");
    let made = checkout.join(".tox").read_dir().ok()?.flatten();
    made.filter(|entry| entry.path().join("bin/python").exists())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| for_tests.is_match(name) && !for_checks.is_match(name))
        .min_by_key(|name| (name.contains('-'), name.clone()))
}

/// A command for a pytest that belongs to another interpreter than the first on the `PATH`.
fn beside(pytest: PathBuf) -> Argv {
    let python = pytest.with_file_name("python");
    if has_pytest(&python) {
        argv(&[&python.to_string_lossy(), "-m", "pytest"])
    } else {
        argv(&["pytest"])
    }
}

/// Asked from the root of the file system, so that none of the project's code runs.
fn has_pytest(python: &Path) -> bool {
    let probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('pytest'))";
    let mut command = Command::new(python);
    command
        .args(["-E", "-c", probe])
        .current_dir("/")
        .stdin(Stdio::null());
    command.output().is_ok_and(|output| output.status.success())
}
