//! Works out a project's test command from the files of a commit and the tools at hand.

mod python;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::Runner;
use crate::git::{Mode, Oid, Repo, TreeEntry};
use crate::pattern;
use crate::policy::TestCommand;

/// The command that runs the tests of `commit`, if its files show one.
///
/// With no project at the root, a single one in a folder of the root is taken.
pub fn detect(repo: &Repo, commit: &Oid) -> Result<Option<TestCommand>> {
    let entries = repo.list(commit)?;
    let at = |dir: &str| Folder::new(repo, &entries, dir).command();
    if let Some(command) = at("")? {
        return Ok(Some(command));
    }
    let manifest = pattern!(
        r"^([^/]+)/(?:pyproject\.toml|setup\.py|Cargo\.toml|package\.json|go\.mod|pom\.xml|build\.gradle(?:\.kts)?)$"
    );
    let folders = entries
        .iter()
        .filter_map(|entry| manifest.captures(&entry.path)?.get(1));
    let commands: Vec<_> = folders
        .map(|dir| dir.as_str())
        .dedup()
        .map(at)
        .try_collect()?;
    Ok(commands.into_iter().flatten().exactly_one().ok())
}

type Argv = Option<Vec<String>>;

fn argv(words: &[&str]) -> Argv {
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

fn installed(program: &str) -> bool {
    which::which(program).is_ok()
}

struct Folder<'a> {
    repo: &'a Repo,
    dir: String,
    /// By their path from this folder.
    files: Vec<(&'a str, &'a TreeEntry)>,
}

impl<'a> Folder<'a> {
    fn new(repo: &'a Repo, entries: &'a [TreeEntry], dir: &str) -> Self {
        let prefix = if dir.is_empty() {
            String::new()
        } else {
            format!("{dir}/")
        };
        let inside = |entry: &'a TreeEntry| Some((entry.path.strip_prefix(&prefix)?, entry));
        Self {
            repo,
            dir: dir.to_owned(),
            files: entries.iter().filter_map(inside).collect(),
        }
    }

    fn entry(&self, path: &str) -> Option<&TreeEntry> {
        self.files
            .iter()
            .find(|file| file.0 == path)
            .map(|file| file.1)
    }

    fn has(&self, path: &str) -> bool {
        self.entry(path).is_some()
    }

    fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().map(|file| file.0)
    }

    /// Empty for a file that is not there.
    fn text(&self, path: &str) -> Result<String> {
        let entry = self.entry(path).filter(|entry| entry.mode.is_file());
        let bytes = entry
            .map(|entry| self.repo.read_blob(&entry.id))
            .transpose()?;
        let bytes = bytes.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    fn command(&self) -> Result<Option<TestCommand>> {
        let by_language = [
            (Runner::Jvm, self.jvm()),
            (
                Runner::Go,
                argv(&["go", "test", "./..."]).filter(|_| self.has("go.mod")),
            ),
            (Runner::Jest, self.node()?),
            (Runner::Cargo, self.rust()?),
            (Runner::Pytest, self.python()?),
        ];
        let found = by_language
            .into_iter()
            .filter(|(_, argv)| argv.is_some())
            .collect_vec();
        let makefile = self.text("GNUmakefile")? + "\n" + &self.text("Makefile")?;
        let has_target = pattern!(r"(?m)^(?:[\w-]+ +)*test(?: +[\w-]+)* *:(?:[^=]|$)");
        let make = argv(&["make", "test"]).filter(|_| has_target.is_match(&makefile));
        // Only the project's own target runs the tests of all its languages.
        let make_for_all = make.clone().filter(|_| found.len() > 1);
        let size = |runner: Runner| self.paths().filter(|path| runner.runs(path)).count();
        let main = found.into_iter().max_by_key(|(runner, _)| size(*runner));

        // A trial has no network, so a script that fetches things is the last resort.
        let fetches = pattern!(
            r"(?m)^[^#\n]*\b(?:(?:pip3?|npm|pnpm|yarn|apt|apt-get|poetry) (?:install|ci)|docker|curl|wget)\b"
        );
        let script = self.script("run_ci.sh", "bash", &[]);
        let script_text = self.text("run_ci.sh")?;
        let argv = (script.clone().filter(|_| !fetches.is_match(&script_text)))
            .or(make_for_all)
            .or(main.and_then(|(_, argv)| argv))
            .or(make)
            .or(script);
        Ok(argv.map(|argv| TestCommand {
            argv,
            dir: self.dir.clone(),
        }))
    }

    fn script(&self, name: &str, shell: &str, arguments: &[&str]) -> Argv {
        match self.entry(name)?.mode {
            Mode::Executable => argv(&[&[format!("./{name}").as_str()], arguments].concat()),
            _ => argv(&[&[shell, name], arguments].concat()),
        }
    }

    fn jvm(&self) -> Argv {
        if self.has("pom.xml") {
            let wrapper = self.script("mvnw", "sh", &["-B", "test"]);
            return wrapper.or(argv(&["mvn", "-B", "test"]));
        }
        let build_file = pattern!(r"^(?:build|settings)\.gradle(?:\.kts)?$");
        self.paths().find(|path| build_file.is_match(path))?;
        self.script("gradlew", "sh", &["test"])
            .or(argv(&["gradle", "test"]))
    }

    fn rust(&self) -> Result<Argv> {
        // Where the root is a package too, Cargo would test that one alone.
        let manifest = self.text("Cargo.toml")?;
        Ok(
            match (self.has("Cargo.toml"), manifest.contains("[workspace")) {
                (false, _) => None,
                (true, false) => argv(&["cargo", "test"]),
                (true, true) => argv(&["cargo", "test", "--workspace"]),
            },
        )
    }

    fn node(&self) -> Result<Argv> {
        let package: Value = serde_json::from_str(&self.text("package.json")?).unwrap_or_default();
        let script = package["scripts"]["test"].as_str();
        if script.is_some_and(|script| !script.contains("no test specified")) {
            let declared = package["packageManager"].as_str().unwrap_or("");
            let manager = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
                .into_iter()
                .find(|(name, lock)| {
                    (declared.starts_with(name) || self.has(lock)) && installed(name)
                });
            return Ok(argv(&[manager.map_or("npm", |(name, _)| name), "test"]));
        }
        let runner = |name: &str| package["devDependencies"][name].is_string();
        let test_file = pattern!(r"(?:[._-]test|(?:^|/)test/.*)\.[cm]?js$");
        let first_test = self.paths().find(|path| test_file.is_match(path));
        Ok(if runner("vitest") {
            argv(&["node_modules/.bin/vitest", "run"])
        } else if runner("jest") {
            argv(&["node_modules/.bin/jest"])
        } else if self.text(first_test.unwrap_or(""))?.contains("node:test") {
            argv(&["node", "--test"])
        } else {
            None
        })
    }
}
