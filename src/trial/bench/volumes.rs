//! The folders of which a trial gets a version of its own: the checkout, and the caches that it uses.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Bench;
use crate::trial::host::{CARGO_OUTPUT, Cache};
use crate::trial::launch::{Isolation, Overlay};
use crate::trial::method::suits_overlay;
use crate::trial::scratch::Folder;
use crate::trial::tree::{Layers, Mirror, Warm, white_out};

pub const TREE: &str = "tree";

pub struct Volume<'a> {
    name: &'static str,
    /// None for the checkout.
    pub cache: Option<&'a Cache>,
    /// The user's folder.
    pub original: PathBuf,
    /// The trial's version of it, as the launcher sees it.
    pub own: PathBuf,
    /// The folders in it that hold compiled code.
    compiled: Vec<PathBuf>,
}

/// Where, in a trial's folder, the files go that a volume has on top of the user's.
pub fn upper(volume: &str) -> PathBuf {
    Path::new(volume).join("upper")
}

/// The copy keeps the checkout's name, which some tools take for the project's.
pub fn copy_of(checkout: &Path, mirror: &Mirror) -> PathBuf {
    mirror
        .folder
        .join(TREE)
        .join(checkout.file_name().unwrap_or_default())
}

impl<'a> Bench<'a> {
    pub(super) fn volumes(&self) -> Result<Vec<Volume<'a>>> {
        let checkout = self.lab.repo.root();
        let own = |name: &str| match &self.mirror {
            Some(mirror) if name == TREE => Ok(copy_of(checkout, mirror)),
            Some(mirror) => Ok(mirror.folder.join(name)),
            None => self.folder.child(Path::new(name).join("merged")),
        };
        let crates = self
            .delta
            .manifests
            .iter()
            .filter(|path| path.ends_with("Cargo.toml"));
        let compiled = crates.flat_map(|manifest| {
            CARGO_OUTPUT
                .iter()
                .map(|profile| manifest.with_file_name("target").join(profile))
        });
        let mut volumes = vec![Volume {
            name: TREE,
            cache: None,
            original: checkout.to_owned(),
            own: own(TREE)?,
            compiled: compiled.collect(),
        }];
        for cache in self
            .lab
            .host
            .caches
            .iter()
            .filter(|cache| self.needs(cache))
        {
            let compiled = cache.compiled.iter().map(PathBuf::from).collect();
            volumes.push(Volume {
                name: cache.name,
                cache: Some(cache),
                original: cache.path.clone(),
                own: own(cache.name)?,
                compiled,
            });
        }
        Ok(volumes)
    }

    fn needs(&self, cache: &Cache) -> bool {
        let is_used = self
            .delta
            .manifests
            .iter()
            .any(|path| cache.manifests.iter().any(|name| path.ends_with(name)));
        let is_builds = !cache.compiled.is_empty();
        is_used
            && !cache.path.starts_with(self.lab.repo.root())
            && match self.method.isolation {
                // Without a sandbox the real caches serve, but builds must not mix with the user's.
                Isolation::None => is_builds,
                _ if cache.must_write => is_builds || cache.path.is_dir(),
                _ => self.method.overlays && suits_overlay(&cache.path),
            }
    }

    /// Brings the copies up to date, or describes the overlays for the launcher to mount.
    pub(super) fn fill(&self, volumes: &[Volume]) -> Result<Vec<Overlay>> {
        let mut overlays = Vec::new();
        for volume in volumes {
            let upper = self.folder.child(upper(volume.name))?;
            let warm = self
                .warm
                .iter()
                .flat_map(Warm::layers)
                .map(|layer| layer.folder.join(volume.name));
            let mut lower: Vec<PathBuf> = warm.filter(|layer| layer.is_dir()).collect();
            let hidden = self.delta.hidden.iter().filter(|_| volume.cache.is_none());
            if let Some(mirror) = &self.mirror {
                let layers = Layers {
                    folders: [vec![upper], lower, vec![volume.original.clone()]].concat(),
                    hidden: hidden.map(|path| volume.original.join(path)).collect(),
                    relocation: self.relocation.as_ref().filter(|_| volume.cache.is_none()),
                };
                mirror.sync(&layers, &volume.own)?;
                continue;
            }
            // A layer of their own lets the trial have new files in a folder that is hidden.
            let whiteouts = self.folder.child(Path::new(volume.name).join("hidden"))?;
            let mut last: Option<&PathBuf> = None;
            for path in hidden {
                if !last.is_some_and(|above| path.starts_with(above))
                    && volume.original.join(path).symlink_metadata().is_ok()
                {
                    white_out(&whiteouts.join(path))?;
                    last = Some(path);
                }
            }
            lower.push(whiteouts);
            lower.extend(Some(volume.original.clone()).filter(|folder| suits_overlay(folder)));
            let work = self.folder.child(Path::new(volume.name).join("work"))?;
            overlays.push(Overlay {
                lower,
                upper,
                work,
                at: volume.own.clone(),
            });
        }
        Ok(overlays)
    }

    /// Shelves what the trial has compiled.
    pub(super) fn hand_on(&mut self, volumes: &[Volume]) -> Result<()> {
        let folder = Folder::new(&self.lab.scratch.folder, "warm-")?;
        let mut built = Vec::new();
        for (volume, part) in volumes
            .iter()
            .flat_map(|volume| volume.compiled.iter().map(move |part| (volume, part)))
        {
            let written = if self.mirror.is_some() {
                volume.own.clone()
            } else {
                self.folder.join(upper(volume.name))
            }
            .join(part);
            // The trial could have put a link to anywhere in the folder's place.
            if !written
                .canonicalize()
                .is_ok_and(|real| real == written && real.is_dir())
            {
                continue;
            }
            let saved = folder.child(Path::new(volume.name).join(part))?;
            match &self.mirror {
                Some(mirror) => mirror.save_changes(&written, &saved)?,
                None => fs::rename(&written, &saved)?,
            }
            let original = volume.original.join(part);
            built.push((original.clone(), Warm::last_build(&original)));
        }
        if !built.is_empty() {
            let below = self.warm.take();
            let mut stamps = below
                .as_ref()
                .map(|below| below.stamps.clone())
                .unwrap_or_default();
            stamps.extend(std::mem::take(&mut self.delta.stamps));
            let (tree, origin, root) = (
                self.trial.tree.clone(),
                self.trial.origin,
                self.root.clone(),
            );
            self.lab.shelf.lock().put(Warm {
                folder,
                below,
                stamps,
                tree,
                origin,
                root,
                built,
            });
        }
        Ok(())
    }
}
