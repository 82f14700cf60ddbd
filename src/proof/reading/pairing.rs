//! Follows each routine of base's test code to its version on the branch.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::versions::{Version, Versions};
use crate::syntax::{Language, Routine};

/// A routine, with the file that it stands in.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub routine: &'a Routine,
    pub version: &'a Version,
    /// Its position among the file's routines.
    pub position: usize,
    /// The position of the file among the changed files.
    file: usize,
}

impl<'a> Located<'a> {
    pub fn path(&self) -> &'a str {
        self.version.source.path()
    }

    pub fn name(&self) -> &'a str {
        self.routine
            .test
            .as_ref()
            .map_or(&self.routine.name, |test| &test.qualified)
    }

    pub fn helpers(&self) -> impl Iterator<Item = &'a Routine> + use<'a> {
        let routines = &self.version.routines;
        self.routine
            .uses
            .iter()
            .map(|position| &routines[*position])
    }

    /// Tests move between files of one language, and JavaScript becomes TypeScript.
    pub fn family(&self) -> Language {
        let language = self.version.source.language();
        if language.is_script() {
            Language::JavaScript
        } else {
            language
        }
    }
}

pub(super) struct Pairing<'a> {
    pub old: Vec<Located<'a>>,
    pub new: Vec<Located<'a>>,
    /// For each old routine, the new one of the same name.
    pub partners: Vec<Option<usize>>,
}

impl<'a> Pairing<'a> {
    pub fn of(versions: &'a Versions) -> Self {
        let locate = |(file, version): (usize, &'a Option<Version>)| {
            let routines = move |version: &'a Version| {
                (version.routines.iter().enumerate()).map(move |(position, routine)| Located {
                    routine,
                    version,
                    position,
                    file,
                })
            };
            version.iter().flat_map(routines)
        };
        let old = versions
            .files
            .iter()
            .map(|file| &file.old)
            .enumerate()
            .flat_map(locate)
            .collect_vec();
        let new = versions
            .files
            .iter()
            .map(|file| &file.new)
            .enumerate()
            .flat_map(locate)
            .collect_vec();
        let mut pairing = Self {
            partners: vec![None; old.len()],
            old,
            new,
        };
        // From the surest sign to the weakest, so that a namesake cannot take another's place.
        pairing.pair(|it| Some((it.file, it.name(), &it.routine.tokens)));
        pairing.pair(|it| Some((it.file, it.name())));
        pairing.pair(|it| (it.position > 0).then_some((it.name(), &it.routine.tokens)));
        pairing.pair(|it| (it.position > 0).then_some((&it.routine.name, &it.routine.tokens)));
        pairing.pair(|it| (it.position > 0).then_some(it.name()));
        pairing
    }

    fn pair<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(&Located<'a>) -> Option<K>) {
        let key = |it: &Located<'a>| Some((key(it)?, it.family(), it.routine.test.is_some()));
        let taken: HashSet<usize> = self.partners.iter().flatten().copied().collect();
        let free = self
            .new
            .iter()
            .enumerate()
            .rev()
            .filter(|(position, _)| !taken.contains(position));
        let mut free: HashMap<_, Vec<usize>> = free
            .filter_map(|(position, it)| Some((key(it)?, position)))
            .into_group_map();
        for (old, partner) in self
            .old
            .iter()
            .zip(&mut self.partners)
            .filter(|(_, partner)| partner.is_none())
        {
            *partner = key(old).and_then(|key| free.get_mut(&key)?.pop());
        }
    }
}
