//! Works out a project's test command from the files of a commit and the tools at hand.

mod python;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::Runner;
use crate::git::{Mode, Oid, Repo, TreeEntry};
use crate::pattern;
use crate::policy::TestCommand;

/// Folders with a manifest that are tried, at most. Each costs a pass over the commit's files.
const MAX_FOLDERS: usize = 32;

/// The command that runs the tests of `commit`, if its files show one.
pub fn detect(repo: &Repo, commit: &Oid) -> Result<Option<TestCommand>> {
    let mut commands = projects(repo, commit)?;
    if commands.len() < 2 {
        return Ok(commands.pop());
    }
    let each = commands.iter().map(|command| format!("({command})"));
    Ok(Some(TestCommand::from_line(
        &each.format(" && ").to_string(),
    )))
}

/// The test command of the project at the root. Without one, that of the project in which the user
/// stands, or else those of all projects in folders.
pub fn projects(repo: &Repo, commit: &Oid) -> Result<Vec<TestCommand>> {
    let entries = repo.list(commit)?;
    let at = |dir: &str| Folder::new(repo, &entries, dir).command();
    if let Some(command) = at("")? {
        return Ok(vec![command]);
    }
    let manifest = pattern!(
        r"^(.+)/(?:pyproject\.toml|setup\.py|Cargo\.toml|package\.json|go\.mod|pom\.xml|build\.gradle(?:\.kts)?|Makefile)$"
    );
    let folders = entries
        .iter()
        .filter_map(|entry| Some(manifest.captures(&entry.path)?.get(1)?.as_str()))
        .unique()
        .sorted_by_key(|dir| dir.matches('/').count())
        .collect_vec();
    let here = Path::new(repo.prefix());
    for dir in folders.iter().filter(|dir| here.starts_with(dir)) {
        if let Some(command) = at(dir)? {
            return Ok(vec![command]);
        }
    }
    let aside = pattern!(
        r"(?i)(?:^|/)(?:\.[^/]*|docs?|_?examples?|samples?|templates?|fixtures?|testdata|vendor|third_party|node_modules)(?:/|$)"
    );
    let mut commands: Vec<TestCommand> = Vec::new();
    let mut tried = 0;
    for dir in folders.into_iter().filter(|dir| !aside.is_match(dir)) {
        let holds = |outer: &TestCommand| Path::new(dir).starts_with(&outer.dir);
        if commands.iter().any(holds) {
            continue;
        }
        tried += 1;
        if tried > MAX_FOLDERS {
            // The tests of only some projects would pass for those of all.
            return Ok(Vec::new());
        }
        commands.extend(at(dir)?);
    }
    Ok(commands)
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

    /// Whether `path` belongs to a project in a folder below this one.
    fn is_nested(&self, path: &str, manifests: &[&str]) -> bool {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        folders
            .cartesian_product(manifests)
            .any(|(folder, name)| self.has(&format!("{folder}/{name}")))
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
        let make = self.make()?;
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

    fn make(&self) -> Result<Argv> {
        // Automake gives every project this target, in a file that is not committed.
        if self.has("Makefile.am") && self.has("configure.ac") {
            return Ok(argv(&["make", "check"]));
        }
        let names = ["GNUmakefile", "makefile", "Makefile"];
        let name = names.into_iter().find(|name| self.has(name));
        let makefile = self.text(name.unwrap_or(""))?;
        let rules = pattern!(r"(?m)^([\w-][\w -]*):(?:[^=]|$)").captures_iter(&makefile);
        let targets = rules
            .flat_map(|rule| rule.extract::<1>().1[0].split_whitespace())
            .collect_vec();
        // In other languages, `check` is as often a linter.
        let is_c = |path: &str| pattern!(r"\.(?:c|cc|cpp|cxx)$").is_match(path);
        let target = ["test", "tests", "check"].into_iter().find(|target| {
            targets.contains(target) && (*target != "check" || self.paths().any(is_c))
        });
        Ok(target.and_then(|target| argv(&["make", target])))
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
        let package = self.package("package.json")?;
        let declared = package["packageManager"].as_str().unwrap_or("");
        let manager = [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
            .into_iter()
            .find(|(name, lock)| (declared.starts_with(name) || self.has(lock)) && installed(name))
            .map_or("npm", |(name, _)| name);
        if has_test_script(&package) {
            return Ok(argv(&[manager, "test"]));
        }
        if self.has("pnpm-workspace.yaml") && self.has_tested_member()? {
            return Ok(argv(&["pnpm", "--recursive", "--no-bail", "test"]));
        }
        if !package["workspaces"].is_null() && self.has_tested_member()? {
            return Ok(argv(&["npm", "test", "--workspaces", "--if-present"]));
        }
        let runner = |name: &str| package["devDependencies"][name].is_string();
        let test_file = pattern!(r"(?:[._-]test|(?:^|/)test/.*)\.[cm]?js$");
        let first_test = self.paths().find(|path| test_file.is_match(path));
        let first_test = first_test
            .filter(|path| self.has("package.json") || !self.is_nested(path, &["package.json"]));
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

    fn package(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(path)?).unwrap_or_default())
    }

    fn has_tested_member(&self) -> Result<bool> {
        let members = self.paths().filter(|path| path.ends_with("/package.json"));
        members
            .take(MAX_FOLDERS)
            .map(|path| self.package(path))
            .process_results(|mut packages| packages.any(|package| has_test_script(&package)))
    }
}

fn has_test_script(package: &Value) -> bool {
    let script = package["scripts"]["test"].as_str();
    script.is_some_and(|script| !script.contains("no test specified"))
}
