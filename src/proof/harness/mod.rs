//! Tells the code from what judges it (tests, their data, scripts, configuration), and builds the
//! trees that pair one side's code with the other side's judges.

mod manifests;
mod scripts;

use std::collections::HashSet;

use anyhow::Result;

use super::Change;
use super::written::Written;
use crate::git::{FileDiff, Oid, TreeEdit};
use crate::pattern;
use crate::syntax::{Language, Source, Tokens, graft_tests, is_other_source, is_test_path};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Code,
    Test,
    Config,
}

pub struct Harness<'a> {
    change: &'a Change<'a>,
    roles: Vec<Role>,
    /// The edits that put base's judges back on the branch.
    restoring: Vec<TreeEdit>,
    /// The scripts and configuration among them.
    pub restored_config: Vec<String>,
}

impl<'a> Harness<'a> {
    pub fn read(change: &'a Change, written: &Written) -> Result<Self> {
        let scripts = scripts::called(change)?;
        let roles = change
            .files
            .iter()
            .map(|file| role(file, &scripts))
            .collect();
        let mut harness = Self {
            change,
            roles,
            restoring: Vec::new(),
            restored_config: Vec::new(),
        };
        for (file, role) in change.files.iter().zip(harness.roles.clone()) {
            if file.paths().any(|path| written.may_change_file(path)) {
                continue;
            }
            let edits = match role {
                Role::Test if harness.keeps_test_file(file, written) => Vec::new(),
                // Base has no version of a new script that the operator named.
                Role::Config if file.old.is_none() && scripts.contains(file.path()) => Vec::new(),
                Role::Config if scripts::only_lists_files(change, file) => Vec::new(),
                Role::Test | Role::Config => file.undo(),
                Role::Code => harness.with_base_parts(file, written).into_iter().collect(),
            };
            let is_config = role == Role::Config || manifests::is_mixed(file.path());
            if is_config && !edits.is_empty() {
                harness.restored_config.push(file.path().to_owned());
            }
            harness.restoring.extend(edits);
        }
        Ok(harness)
    }

    /// Whether the branch changes anything that judges it.
    pub fn is_changed(&self) -> bool {
        !self.restoring.is_empty()
    }

    /// Whether all that differs is inline tests, and what stands beside them.
    pub fn is_inline(&self) -> bool {
        let is_grafted =
            |edit: &TreeEdit| matches!(edit, TreeEdit::Write { path, .. } if path.ends_with(".rs"));
        self.restoring.iter().all(is_grafted)
    }

    pub fn changes_build(&self) -> bool {
        self.code().any(is_build_file)
    }

    pub fn base_tests_on_new_code(&self) -> Result<Oid> {
        self.edit(self.restoring.clone())
    }

    pub fn tests_on_base_code(&self) -> Result<Oid> {
        let mut edits = Vec::new();
        for file in self.code().filter(|file| !is_build_file(file)) {
            edits.extend(file.undo());
            edits.extend(self.with_branch_parts(file));
        }
        self.edit(edits)
    }

    /// The changed files that are neither tests nor their configuration.
    pub fn code(&self) -> impl Iterator<Item = &'a FileDiff> {
        let files = self.change.files.iter().zip(&self.roles);
        files
            .filter(|(_, role)| **role == Role::Code)
            .map(|(file, _)| file)
    }

    /// The first source file whose program differs, comments and inline tests aside.
    pub fn changed_program(&self) -> Option<&'a str> {
        let differs = |file: &&FileDiff| {
            let old = self.change.original(file);
            let program = |bytes: Option<&[u8]>| program(file.path(), bytes.unwrap_or_default());
            match (program(old), program(self.change.after(file.path()))) {
                (None, None) => {
                    let is_source =
                        Language::of(file.path()).is_some() || is_other_source(file.path());
                    is_source && !file.hunks.is_empty()
                }
                (before, after) => before != after,
            }
        };
        // No test is expected to run packaging, documentation or examples.
        let is_aside = pattern!(r"(^|/)setup\.py$|^(docs?|examples?|benches|benchmarks?)/");
        let mut shipped = self.code().filter(|file| !is_aside.is_match(file.path()));
        shipped.find(differs).map(FileDiff::path)
    }

    fn keeps_test_file(&self, file: &FileDiff, written: &Written) -> bool {
        let language = Language::of(file.path());
        match (&file.old, &file.new) {
            // It moved, perhaps along with its code.
            (Some(old), Some(new)) if old.id == new.id => true,
            // Rust code that stays may declare it as a module, or include it.
            (None, _) => {
                let is_rust = |file: &FileDiff| Language::of(file.path()) == Some(Language::Rust);
                pattern!(r"(^|/)src/").is_match(file.path()) && self.code().any(is_rust)
            }
            // One test that no longer compiles would take the file's other tests with it.
            (Some(old), _) => {
                !matches!(language, Some(Language::Python | Language::JavaScript))
                    && written.changeable().any(|test| test.path == old.path)
            }
        }
    }

    /// A file of code with base's inline tests or test settings, where they differ from its own.
    fn with_base_parts(&self, file: &FileDiff, written: &Written) -> Option<TreeEdit> {
        let path = file.path();
        let old = file.old.as_ref().map_or(path, |old| &old.path);
        let (before, after) = (
            self.change.before(old).unwrap_or_default(),
            self.change.after(path)?,
        );
        // Inline tests that left the file went with their code, and would not compile here.
        let remaining = written.after.iter().filter(|test| test.path == path);
        let remaining: HashSet<_> = remaining.map(|test| &test.case.name).collect();
        let mut old_tests = written.before.iter().filter(|test| test.path == old);
        if !old_tests.all(|test| remaining.contains(&test.case.name))
            || written.changeable().any(|test| test.path == old)
        {
            return None;
        }
        let content = graft_tests(path, after, before)
            .or_else(|| manifests::mix(path, after, self.change.before(old)?))?;
        (content != after).then(|| TreeEdit::Write {
            path: path.to_owned(),
            content,
        })
    }

    /// Base's version of a file of code, with the branch's inline tests or test settings.
    fn with_branch_parts(&self, file: &FileDiff) -> Option<TreeEdit> {
        let path = file.old.as_ref()?.path.clone();
        let (before, after) = (self.change.before(&path)?, self.change.after(file.path())?);
        let content =
            graft_tests(&path, before, after).or_else(|| manifests::mix(&path, before, after))?;
        Some(TreeEdit::Write { path, content })
    }

    fn edit(&self, mut edits: Vec<TreeEdit>) -> Result<Oid> {
        // One file may take the place of another.
        edits.sort_by_key(|edit| !matches!(edit, TreeEdit::Remove { .. }));
        self.change.repo.write_tree(&self.change.claim.head, &edits)
    }
}

/// What a source file tells the compiler, without its inline tests.
pub fn program(path: &str, bytes: &[u8]) -> Option<Tokens> {
    let code = graft_tests(path, bytes, b"");
    let source = Source::parse(path, code.as_deref().unwrap_or(bytes))?;
    Some(source.root().tokens())
}

/// These stay the branch's in every mixed tree: new code and new tests may need new libraries.
fn is_build_file(file: &FileDiff) -> bool {
    pattern!(r"(^|/)(Cargo\.(toml|lock)|go\.(mod|sum)|pom\.xml|build\.gradle(\.kts)?)$")
        .is_match(file.path())
}

fn role(file: &FileDiff, scripts: &HashSet<String>) -> Role {
    let config = pattern!(
        r"(?x) (^|/) ( conftest\.py | \.?pytest\.(ini|toml) | tox\.(ini|toml) | noxfile\.py | \.coveragerc
        | (site|user)customize\.py | \.?mypy\.ini | \.?(ruff|clippy|rustfmt)\.toml | \.flake8 | \.?pylintrc
        | (jest|vitest|karma|playwright|ava|eslint)\.(config|conf|setup|workspace)\.\w+ | setupTests\.\w+
        | \.(mocharc|eslintrc|eslintignore|nycrc|c8rc|npmrc|golangci)(\.\w+)?
        | \.config/nextest\.toml | \.cargo/config(\.toml)? | \.mvn/\w+\.config
        | junit-platform\.properties | testng\.xml ) $"
    );
    // `python -m pytest` prefers a module in the working folder to the real one.
    let shadows_runner = pattern!(r"^(src/)?(_?pytest|unittest)(\.py$|/)");
    let is_config = |path: &str| config.is_match(path) || scripts.contains(path);
    if file.paths().any(is_config) || file.old.is_none() && shadows_runner.is_match(file.path()) {
        Role::Config
    } else if file.paths().all(is_test_path) {
        Role::Test
    } else {
        Role::Code
    }
}
