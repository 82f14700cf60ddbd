//! A set of the host's paths that a trial may read, and the grants that it comes to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use crate::trial::launch::Grant;
use crate::trial::tree::has_secret_name;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// A folder with one of these beside `bin` is an installation that its programs need whole.
const INSTALLATION: &[&str] = &[
    "lib",
    "lib64",
    "libexec",
    "versions",
    "installs",
    "conda-meta",
    "pyvenv.cfg",
    "pkg/tool",
    "package.json",
];

#[derive(Clone)]
pub struct Exposure {
    checkout: PathBuf,
    /// Folders that hold much else besides tools. Neither they nor their parents are shown whole.
    shared: Vec<PathBuf>,
    rules: BTreeMap<PathBuf, Grant>,
    searched: BTreeSet<PathBuf>,
}

impl Exposure {
    pub fn new(checkout: &Path, home: &Path) -> Self {
        let in_home = [".local/share", ".config", ".cache"].map(|name| home.join(name));
        let temporary = [
            std::env::temp_dir(),
            "/tmp".into(),
            "/var/tmp".into(),
            "/run".into(),
        ];
        let shared = temporary
            .iter()
            .flat_map(|folder| folder.canonicalize())
            .chain(in_home)
            .chain([checkout.to_owned()]);
        Self {
            checkout: checkout.to_owned(),
            shared: shared.collect(),
            rules: BTreeMap::new(),
            searched: BTreeSet::new(),
        }
    }

    /// The real path of `path`. The links on the way are kept, so that it leads there in a trial too.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut rest = path.is_absolute().then(|| path.to_owned())?;
        let mut links = Vec::new();
        let mut real = PathBuf::new();
        while let Some(part) = rest.components().next() {
            let mut after: PathBuf = rest.components().skip(1).collect();
            match part {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                _ => real.push(part),
            }
            if real.symlink_metadata().ok()?.is_symlink() {
                // A link in the checkout may be a stranger's, and lead anywhere.
                if real.starts_with(&self.checkout) || links.len() == MOST_LINKS {
                    return None;
                }
                let target = real.read_link().ok()?;
                after = target.join(after);
                links.push(Grant::Link {
                    target,
                    at: real.clone(),
                });
                real.pop();
            }
            rest = after;
        }
        links.into_iter().for_each(|link| self.add(link));
        Some(real)
    }

    /// Shows `path` whatever it is, because the policy says so.
    pub fn open(&mut self, path: &Path) {
        if let Some(real) = self.follow(path) {
            self.add(Grant::read(&real));
        }
    }

    /// Shows a file or a folder of tools, without the credentials at its top.
    pub fn read(&mut self, path: &Path) {
        let Some(real) = self
            .follow(path)
            .filter(|real| !self.is_shared(real) && !self.is_shown(real))
        else {
            return;
        };
        for entry in real.read_dir().into_iter().flatten().flatten() {
            if entry.file_name() == ".git" || has_secret_name(&entry.path()) {
                self.hide(&entry.path());
            }
        }
        self.add(Grant::read(&real));
    }

    /// Shows a folder of programs, with the installations that it and its links belong to.
    pub fn programs(&mut self, folder: &Path) {
        let Some(real) = self
            .follow(folder)
            .filter(|real| !real.starts_with(&self.checkout) && self.searched.insert(real.clone()))
        else {
            return;
        };
        self.installation(&real);
        let is_shared = self.is_shared(&real);
        for entry in real.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            // Most links lead to a neighbour, which needs nothing more.
            let leads_away = entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && path
                    .read_link()
                    .is_ok_and(|target| target.components().count() > 1);
            if leads_away || is_shared {
                self.program(&path);
            }
        }
    }

    /// Shows one program and its installation.
    pub fn program(&mut self, path: &Path) {
        let Some(real) = self.follow(path).filter(|real| !self.is_shown(real)) else {
            return;
        };
        if which::which(&real).is_ok() && !real.starts_with(&self.checkout) {
            let packages = real
                .ancestors()
                .filter(|folder| folder.ends_with("node_modules"))
                .last();
            match (packages, real.parent()) {
                (Some(packages), _) => self.read(packages),
                (None, Some(folder)) if folder.ends_with("bin") => self.programs(folder),
                _ => {}
            }
            self.read(&real);
        }
    }

    /// Shows the Python that a virtual environment came from, to which it need not have a link.
    pub fn base_python(&mut self, venv: &Path) {
        let settings = std::fs::read_to_string(venv.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(base) = settings
            .lines()
            .find_map(|line| line.strip_prefix("home = "))
        {
            self.programs(Path::new(base.trim()));
        }
    }

    /// The `site-packages` of each Python whose programs are shown.
    pub fn python_packages(&self) -> impl Iterator<Item = PathBuf> {
        let versions = self
            .searched
            .iter()
            .flat_map(|programs| programs.with_file_name("lib").read_dir());
        let folders = versions
            .flatten()
            .flatten()
            .map(|version| version.path().join("site-packages"));
        folders.filter(|folder| folder.is_dir())
    }

    pub fn hide(&mut self, path: &Path) {
        if !path.is_symlink() {
            self.add(Grant::Hide {
                at: path.to_owned(),
            });
        }
    }

    pub fn add(&mut self, grant: Grant) {
        // A trial has its own version of each of these.
        let own = [&self.checkout, Path::new("/proc"), Path::new("/dev")];
        if !own.iter().any(|folder| grant.at().starts_with(folder)) {
            self.rules.insert(grant.at().to_owned(), grant);
        }
    }

    /// These rules with a trial's own, parents first, without those that would change nothing.
    pub fn grants(&self, own: Vec<Grant>) -> Vec<Grant> {
        let mut rules = self.rules.clone();
        rules.extend(own.into_iter().map(|grant| (grant.at().to_owned(), grant)));
        let mut grants: Vec<Grant> = Vec::new();
        for (at, rule) in rules {
            let above = grants.iter().rev().find(|above| at.starts_with(above.at()));
            let shown = above.is_some_and(|above| matches!(above, Grant::Read { source, at } | Grant::Write { source, at } if source == at));
            let needed = match &rule {
                Grant::Read { source, at } => !shown || source != at,
                Grant::Link { .. } => !shown,
                Grant::Hide { .. } => shown,
                Grant::Write { .. } => true,
            };
            if needed {
                grants.push(rule);
            }
        }
        grants
    }

    fn installation(&mut self, programs: &Path) {
        let above = programs.parent().filter(|_| {
            ["bin", "sbin", "shims", "condabin", ".bin"]
                .iter()
                .any(|name| programs.ends_with(name))
        });
        match above {
            Some(prefix) if self.is_shared(prefix) => ["lib", "lib64", "pyvenv.cfg"]
                .iter()
                .for_each(|part| self.read(&prefix.join(part))),
            Some(prefix)
                if prefix.ends_with("node_modules")
                    || INSTALLATION
                        .iter()
                        .any(|marker| prefix.join(marker).exists()) =>
            {
                self.read(prefix)
            }
            _ => {}
        }
        self.read(programs);
        above.inspect(|prefix| self.base_python(prefix));
    }

    fn is_shared(&self, real: &Path) -> bool {
        self.shared.iter().any(|shared| shared.starts_with(real))
    }

    fn is_shown(&self, real: &Path) -> bool {
        matches!(
            real.ancestors().find_map(|folder| self.rules.get(folder)),
            Some(Grant::Read { .. })
        )
    }
}
