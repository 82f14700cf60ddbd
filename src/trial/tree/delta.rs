//! Works out what must be written and what hidden to turn the checkout into a trial's tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Secrets, Stamps, bytecode, is_installed};
use crate::git::{Listing, Mode, Oid, Repo, Status};

/// Files by which the toolchains of a project are known.
const MANIFESTS: &[&str] = &[
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    "package.json",
    "uv.lock",
];

pub struct Request<'a> {
    /// The folder that receives the files that differ.
    pub upper: &'a Path,
    /// Where object stores will be mounted, if they can be.
    pub stores: Option<&'a Path>,
    /// None for a run that may see the checkout's secrets.
    pub secrets: Option<&'a Secrets>,
    /// What the build output that the trial starts from was made of.
    pub earlier: &'a Stamps,
    /// Whether the tree will have another path than the checkout.
    pub relocated: bool,
}

/// Paths are from the checkout's root.
#[derive(Default)]
pub struct Delta {
    /// What the checkout has and the trial must not see.
    pub hidden: BTreeSet<PathBuf>,
    /// Every path at which the trial does not get the checkout's file.
    pub stamps: Stamps,
    /// Ignored files and folders that the trial gets.
    pub kept: BTreeSet<PathBuf>,
    pub manifests: Vec<PathBuf>,
    /// Object stores, each with the path at which the trial's `.git` expects it.
    pub stores: BTreeMap<PathBuf, PathBuf>,
    /// The repository and its submodules, with their places.
    parts: Vec<(Repo, PathBuf)>,
    head: Option<Oid>,
}

impl Delta {
    pub fn build(repo: &Repo, tree: &Oid, request: &Request) -> Result<Self> {
        let mut delta = Self {
            head: repo.try_resolve("HEAD")?,
            ..Self::default()
        };
        delta.add(repo, tree, Path::new(""), request)?;
        Ok(delta)
    }

    /// Whether the user has since changed something that shows through to the trial.
    pub fn is_outdated(&self) -> Result<bool> {
        for (repo, place) in &self.parts {
            let status = repo.status()?;
            let covered = |path: &PathBuf| {
                let path = place.join(path);
                self.stamps.contains_key(&path)
                    || path
                        .ancestors()
                        .any(|above| self.hidden.contains(above) || self.kept.contains(above))
            };
            let moved = place.as_os_str().is_empty() && repo.try_resolve("HEAD")? != self.head;
            if moved || !status.changed.iter().chain(&status.untracked).all(covered) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the repository, or the submodule, that stands at `place`.
    fn add(&mut self, repo: &Repo, tree: &Oid, place: &Path, request: &Request) -> Result<()> {
        let upper = request.upper.join(place);
        let stand_in = upper.join(".git");
        let stores = self.place_stores(repo, request)?;
        let (status, listing) = std::thread::scope(|scope| {
            let status = scope.spawn(|| repo.status());
            let written = scope.spawn(|| repo.write_stand_in(tree, &stand_in, &stores));
            let listing = repo.list_against_index(tree);
            let panicked = |_| anyhow!("a worker thread panicked");
            written.join().map_err(panicked)??;
            anyhow::Ok((status.join().map_err(panicked)??, listing?))
        })?;

        // A file that an earlier build saw in another state needs a time later than that build.
        let earlier = request
            .earlier
            .keys()
            .filter_map(|path| path.strip_prefix(place).ok());
        let earlier = earlier.filter(|path| listing.get(path).is_some());
        let differing: BTreeSet<&Path> = status
            .changed
            .iter()
            .chain(&listing.unsure)
            .map(PathBuf::as_path)
            .chain(earlier)
            .collect();
        let is_file = |path: &&Path| {
            listing
                .get(path)
                .is_some_and(|(mode, _)| mode != Mode::Submodule)
        };
        let written: Vec<&Path> = differing.iter().copied().filter(is_file).collect();
        repo.write_files(&stand_in, &written, &upper)?;
        for path in &differing {
            let blob = listing.get(path).map(|(_, id)| id.to_owned());
            let whole = place.join(path);
            let unchanged = request
                .earlier
                .get(&whole)
                .filter(|(then, _)| *then == blob);
            let time = unchanged.map_or_else(
                || new_time(&repo.root().join(path), &upper.join(path)),
                |(_, time)| *time,
            );
            if listing.get(path).is_some_and(|(mode, _)| mode.is_file()) {
                fs::File::open(upper.join(path))?.set_modified(time)?;
            }
            self.stamps.insert(whole, (blob, time));
        }

        let (hidden, kept) = sort_out(repo.root(), place, &status, &listing, &differing, request);
        self.hidden
            .extend(hidden.iter().map(|path| place.join(path)));
        self.kept.extend(kept.iter().map(|path| place.join(path)));
        self.parts.push((repo.clone(), place.to_owned()));
        for (path, mode, id) in listing.iter() {
            if mode == Mode::Submodule {
                self.add_submodule(&repo.root().join(path), id, &place.join(path), request)?;
            } else if MANIFESTS.iter().any(|name| {
                path.as_os_str()
                    .as_encoded_bytes()
                    .ends_with(name.as_bytes())
            }) {
                self.manifests.push(place.join(path));
            }
        }
        Ok(())
    }

    fn add_submodule(
        &mut self,
        folder: &Path,
        commit: &str,
        place: &Path,
        request: &Request,
    ) -> Result<()> {
        // One that the user has not checked out is an empty folder, as in a fresh clone.
        if !folder.join(".git").exists() {
            self.hidden.insert(place.to_owned());
            return Ok(fs::create_dir_all(request.upper.join(place))?);
        }
        let repo = Repo::discover(folder)?;
        ensure!(
            repo.root() == folder,
            "the submodule {} is broken: run `git submodule update --init`",
            place.display()
        );
        let commit = repo.try_resolve(commit)?.with_context(|| {
            format!(
                "the submodule {0} lacks the commit {commit}: run `git -C {0} fetch`",
                place.display()
            )
        })?;
        self.add(&repo, &commit, place, request)
    }

    fn place_stores(&mut self, repo: &Repo, request: &Request) -> Result<Vec<PathBuf>> {
        let mut places = Vec::new();
        for store in repo.object_stores() {
            // The store's own path is covered by the trial's `.git`.
            let place = request.stores.map_or(store.clone(), |folder| {
                folder.join(self.stores.len().to_string())
            });
            fs::create_dir_all(&place)?;
            places.push(self.stores.entry(store).or_insert(place).clone());
        }
        Ok(places)
    }
}

/// Now, unless a cache that goes by size and whole seconds, as mypy's does, would then take the new
/// file for the checkout's.
fn new_time(old: &Path, new: &Path) -> SystemTime {
    let key = |file: &Path| {
        file.metadata()
            .ok()
            .map(|about| (about.len(), about.mtime()))
    };
    // Compilers go by finer times, and would build again for a file that seems to be from the future.
    let alike = new.extension().is_some_and(|extension| extension == "py") && key(old) == key(new);
    SystemTime::now() + Duration::from_secs(alike.into())
}

/// Divides what the checkout has besides the tree into what is hidden and what is kept.
fn sort_out(
    root: &Path,
    place: &Path,
    status: &Status,
    listing: &Listing,
    differing: &BTreeSet<&Path>,
    request: &Request,
) -> (BTreeSet<PathBuf>, BTreeSet<PathBuf>) {
    let mut hidden: BTreeSet<PathBuf> = [".git".into(), ".deputy".into()].into();
    hidden.retain(|path| !listing.has_folder(path));
    hidden.extend(
        differing
            .iter()
            .filter(|path| listing.get(path).is_none())
            .map(PathBuf::from),
    );

    // An environment that nobody listed in `.gitignore` is still no part of the user's work.
    let mut installed = HashMap::new();
    let mut spare = BTreeSet::new();
    for (path, is_ignored) in status
        .untracked
        .iter()
        .map(|path| (path, false))
        .chain(status.ignored.iter().map(|path| (path, true)))
    {
        let folders = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !listing.has_folder(folder));
        let environment = folders
            .filter(|folder| {
                *installed
                    .entry(*folder)
                    .or_insert_with(|| is_installed(&root.join(folder)))
            })
            .last();
        match environment {
            _ if listing.get(path).is_some() || path.starts_with(".deputy") => false,
            Some(folder) => spare.insert(folder),
            None if is_ignored => spare.insert(path),
            None => hidden.insert(path.clone()),
        };
    }

    let mut kept = BTreeSet::new();
    let is_replaced = |source: &Path| {
        request.relocated || differing.contains(source) || status.untracked.contains(source)
    };
    for path in spare {
        if let Some(compiled) = bytecode::files(root, path) {
            for file in compiled {
                let set = if bytecode::is_current(root, &file, is_replaced) {
                    &mut kept
                } else {
                    &mut hidden
                };
                set.insert(file);
            }
            continue;
        }
        let secrets = request
            .secrets
            .map(|secrets| secrets.within(&place.join(path)))
            .unwrap_or_default();
        hidden.extend(
            secrets
                .iter()
                .filter_map(|secret| Some(secret.strip_prefix(place).ok()?.to_owned())),
        );
        if !hidden.contains(path) {
            kept.insert(path.to_owned());
        }
    }
    // The tree may have a file inside an ignored folder.
    hidden.extend(
        differing
            .iter()
            .flat_map(|source| bytecode::compiled_from(root, source)),
    );

    // Python would import a folder that is left empty as a package.
    let holds_kept = |folder: &Path| {
        kept.range(folder.to_owned()..)
            .next()
            .is_some_and(|path| path.starts_with(folder))
            || folder.ancestors().any(|above| kept.contains(above))
    };
    let widen = |path: &PathBuf| {
        let empty = path.ancestors().skip(1).take_while(|folder| {
            !folder.as_os_str().is_empty() && !listing.has_folder(folder) && !holds_kept(folder)
        });
        empty.last().unwrap_or(path).to_owned()
    };
    (hidden.iter().map(widen).collect(), kept)
}
