//! Wraps a test command so that it reports every test, and reads the reports afterwards.
//!
//! The folder holds the hooks, `only/` with the filters, `shims/` with stand-ins for programs on
//! the `PATH`, a link `tree`, and `reports/`, where the extension of each file says what wrote it.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Coverage, Runner, TestId, TestResult, TestStatus};
use super::{jest, jvm, narrowing, read_junit, read_log, records, result};
use crate::policy::TestCommand;

macro_rules! hooks {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("hooks/", $path)))),*] };
}

const HOOKS: [(&str, &str); 13] = hooks![
    "launch.sh",
    "shim.sh",
    "init.gradle",
    "node/mocha.cjs",
    "node/preload.cjs",
    "node/reporter.cjs",
    "python/sitecustomize.py",
    "python/deputy_coverage.py",
    "python/deputy_installed.py",
    "python/deputy_records.py",
    "python/deputy_tox.py",
    "python/deputy_pytest.py",
    "python/deputy_unittest.py"
];

/// pytest and tox find a plugin through the metadata of a package on the import path.
const PLUGIN_METADATA: [(&str, &str); 2] = [
    (
        "METADATA",
        "Metadata-Version: 2.1\nName: deputy-hooks\nVersion: 1\n",
    ),
    (
        "entry_points.txt",
        "[pytest11]\ndeputy = deputy_pytest\n[tox]\ndeputy = deputy_tox\n",
    ),
];

const SHIMMED: [&str; 7] = [
    "cargo", "go", "gradle", "make", "python", "python3", "pytest",
];

#[derive(Debug)]
pub struct Plan {
    /// What to run in place of the command, in the same folder and environment.
    pub argv: Vec<String>,
    only: Vec<TestId>,
    folder: PathBuf,
    tree_root: PathBuf,
    working_dir: PathBuf,
}

impl Plan {
    /// The most that all reports of one run may hold together.
    pub const MOST_REPORT_MIB: u64 = 256;

    /// Fills `report_dir`, which must be empty, and writable and executable at the same path in
    /// the sandbox. `tree_root` is where the command will see the tree.
    pub fn new(
        command: &TestCommand,
        only: &[TestId],
        report_dir: &Path,
        tree_root: &Path,
    ) -> Result<Self> {
        install(report_dir, only, tree_root)
            .with_context(|| format!("cannot write the test hooks to {}", report_dir.display()))?;
        let launcher = report_dir.join("launch.sh").display().to_string();
        let launcher = ["/bin/sh".to_owned(), launcher].into_iter();
        Ok(Self {
            argv: launcher.chain(command.argv.iter().cloned()).collect(),
            only: only.to_vec(),
            folder: report_dir.to_owned(),
            tree_root: tree_root.to_owned(),
            working_dir: PathBuf::from(&command.dir),
        })
    }

    /// Asks the runners that can do so to record which lines each test runs.
    pub fn ask_for_coverage(&self) -> io::Result<()> {
        let root = self.tree_root.as_os_str().as_encoded_bytes();
        fs::write(self.folder.join("cover"), root)
    }

    /// After the run: what they recorded.
    pub fn coverage(&self) -> Coverage {
        let reports = self.reports().filter(|(kind, _)| kind == "coverage");
        reports
            .filter_map(|(_, bytes)| serde_json::from_slice(&bytes).ok())
            .fold(Coverage::default(), Coverage::plus)
    }

    /// After the run: whether a runner left out tests because they were not wanted.
    pub fn narrowed(&self) -> bool {
        self.folder.join("narrowed").exists()
    }

    /// After the run: the result of each test, sorted by id.
    pub fn results(&self, log: &str) -> Vec<TestResult> {
        let mut results = Vec::new();
        // What a runner has reported is not read from the log, where tests can print anything.
        let mut reported = HashSet::new();
        for (kind, bytes) in self.reports() {
            let Some((runner, found)) = read_report(&kind, &bytes) else {
                continue;
            };
            reported.insert(runner);
            results.extend(found.into_iter().filter(|r| r.id.runner == runner));
        }
        let logged = read_log(log).into_iter();
        // Code that does not compile leaves no report, though another module may have.
        results.extend(logged.filter(|r| {
            !reported.contains(&r.id.runner) || (r.id.runner == Runner::Jvm && r.id.is_whole())
        }));

        let real_root = self.tree_root.canonicalize().ok();
        for file in results.iter_mut().filter_map(|r| r.id.file.as_mut()) {
            *file = self.path_in_tree(file, real_root.as_deref());
        }
        if self.narrowed() {
            // Some runners report the tests that a filter left out as skipped.
            let wanted = |id: &TestId| id.is_whole() || self.only.iter().any(|w| w.selects(id));
            results.retain(|r| r.status > TestStatus::ExpectedFailure || wanted(&r.id));
        }
        result::merged(results)
    }

    /// The kind and contents of each report. The code under test could write here too, so links
    /// and special files are passed over.
    fn reports(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let mut budget = Self::MOST_REPORT_MIB << 20;
        walkdir::WalkDir::new(self.folder.join("reports"))
            .follow_root_links(false)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .filter_map(move |entry| {
                let kind = entry.path().extension()?.to_str()?.to_owned();
                let mut bytes = Vec::new();
                let file = fs::File::open(entry.path()).ok()?;
                budget -= file.take(budget).read_to_end(&mut bytes).ok()? as u64;
                Some((kind, bytes))
            })
    }

    /// Reports give absolute paths, and logs give them from the working directory.
    fn path_in_tree(&self, file: &str, real_root: Option<&Path>) -> String {
        let path = self.working_dir.join(file);
        let mut roots = real_root.into_iter().chain([self.tree_root.as_path()]);
        let inside = roots.find_map(|root| path.strip_prefix(root).ok());
        if inside.is_none() && path.is_absolute() {
            return file.to_owned();
        }
        let mut steps = Vec::new();
        for step in inside.unwrap_or(&path).components() {
            match step {
                Component::Normal(name) => steps.push(name.to_string_lossy()),
                Component::ParentDir => drop(steps.pop()),
                _ => {}
            }
        }
        steps.iter().join("/")
    }
}

fn read_report(kind: &str, bytes: &[u8]) -> Option<(Runner, Vec<TestResult>)> {
    let text = String::from_utf8_lossy(bytes);
    let recorded = |runner| (runner, records::read(runner, &text));
    Some(match kind {
        "pytest" => recorded(Runner::Pytest),
        "unittest" => recorded(Runner::Unittest),
        "node" => recorded(Runner::NodeTest),
        "mocha" => recorded(Runner::Mocha),
        "gradle" => {
            let found = records::read(Runner::Jvm, &text).into_iter();
            (Runner::Jvm, found.map(jvm::recorded).collect())
        }
        "cargo" => (Runner::Cargo, read_log(&text)),
        "go" => (Runner::Go, read_log(&text)),
        "jest" => (Runner::Jest, jest::read_json(Runner::Jest, &text)?),
        "vitest" => (Runner::Vitest, jest::read_json(Runner::Vitest, &text)?),
        "xml" => {
            let mut found = read_junit(bytes).ok()?;
            found.iter_mut().for_each(|r| r.id.runner = Runner::Jvm);
            (Runner::Jvm, found)
        }
        _ => return None,
    })
}

fn install(folder: &Path, only: &[TestId], tree_root: &Path) -> io::Result<()> {
    let write = |path: &str, text: &str| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut options = OpenOptions::new();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(path)?;
        file.write_all(text.as_bytes())
    };
    for (path, text) in HOOKS {
        write(path, text)?;
    }
    for (name, text) in PLUGIN_METADATA {
        write(&format!("python/deputy_hooks-1.dist-info/{name}"), text)?;
    }
    for (name, filter) in narrowing::filters(only) {
        write(&format!("only/{name}"), &filter)?;
    }
    for program in SHIMMED {
        let shims = folder.join("shims").join(program);
        fs::create_dir_all(&shims)?;
        std::os::unix::fs::symlink("../../shim.sh", shims.join(program))?;
    }
    std::os::unix::fs::symlink(tree_root, folder.join("tree"))?;
    fs::create_dir(folder.join("reports"))
}
