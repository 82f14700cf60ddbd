//! Build output that one trial hands on to the next.
//!
//! Only compilers' caches are handed on, never what tests write. What untrusted code has built is
//! used again only for the very same tree, so that no trial can spoil the result of another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::git::Oid;
use crate::trial::scratch::Folder;
use crate::trial::{Origin, Trial};

/// Overlays get slower with each layer, and the first holds most of the gain.
const MOST_LAYERS: usize = 6;

/// For each path, the blob that a trial had there, if any, and the time that it was given.
/// Compilers that go by times stay right only if a file's time moves whenever its blob does.
pub type Stamps = BTreeMap<PathBuf, (Option<String>, SystemTime)>;

/// What one trial added to the caches.
pub struct Warm {
    /// Holds a folder for each volume.
    pub folder: Folder,
    pub below: Option<Arc<Warm>>,
    pub stamps: Stamps,
    pub tree: Oid,
    pub origin: Origin,
    /// The tree's path in that trial, which compilers write into their output.
    pub root: PathBuf,
    /// The checkout's own build folders, each with the time of its last change.
    pub built: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Warm {
    /// This layer and those below it, topmost first.
    pub fn layers(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |layer| layer.below.as_ref())
    }

    /// When something was last built in a folder such as `target/debug`.
    pub fn last_build(folder: &Path) -> Option<SystemTime> {
        folder
            .join("deps")
            .metadata()
            .and_then(|about| about.modified())
            .ok()
    }
}

/// The latest layer of each origin, for each path that trees have had.
#[derive(Default)]
pub struct Shelf(Vec<Arc<Warm>>);

impl Shelf {
    pub fn pick(&self, trial: &Trial, root: &Path) -> Option<Arc<Warm>> {
        let suits = |warm: &&Arc<Warm>| {
            let trusted = warm.origin == Origin::Team
                || trial.origin == Origin::Untrusted && warm.tree == trial.tree;
            // A build of the user's in the meantime would mix with the layer's.
            trusted
                && warm.root == root
                && warm
                    .built
                    .iter()
                    .all(|(folder, time)| Warm::last_build(folder) == *time)
        };
        let latest = self.0.iter().rev().find(suits)?;
        let layers = latest.layers();
        if latest.layers().count() < MOST_LAYERS {
            Some(latest)
        } else {
            layers.last()
        }
        .cloned()
    }

    pub fn put(&mut self, warm: Warm) {
        self.0
            .retain(|old| (old.origin, &old.root) != (warm.origin, &warm.root));
        self.0.push(Arc::new(warm));
    }
}
