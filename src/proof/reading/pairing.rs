//! Follows each routine of base's test code to its version on the branch.

use std::collections::HashSet;

use itertools::Itertools;

use super::versions::{File, Version, Versions};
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

    pub fn is_test(&self) -> bool {
        self.routine.test.is_some()
    }

    /// Whether this is the test code of its file that is in no test or helper.
    pub fn is_rest(&self) -> bool {
        self.position == 0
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
        let old = locate(versions, |file| &file.old);
        let new = locate(versions, |file| &file.new);
        let mut pairing = Self {
            partners: vec![None; old.len()],
            old,
            new,
        };
        // From the surest sign to the weakest, so that a namesake cannot take another's place.
        pairing.pair(|it| Some((it.file, it.name(), &it.routine.tokens)));
        pairing.pair(|it| Some((it.file, it.name())));
        pairing.pair(|it| (!it.is_rest()).then_some((it.name(), &it.routine.tokens)));
        pairing.pair(|it| (!it.is_rest()).then_some((&it.routine.name, &it.routine.tokens)));
        pairing.pair(|it| (!it.is_rest()).then_some(it.name()));
        pairing
    }

    fn pair<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(&Located<'a>) -> Option<K>) {
        let key = |it: &Located<'a>| Some((key(it)?, it.family(), it.is_test()));
        let taken: HashSet<usize> = self.partners.iter().flatten().copied().collect();
        let free = (0..self.new.len()).rev().filter(|new| !taken.contains(new));
        let mut free = free
            .filter_map(|new| Some((key(&self.new[new])?, new)))
            .into_group_map();
        for (old, partner) in self.old.iter().zip(&mut self.partners) {
            *partner = partner.or_else(|| free.get_mut(&key(old)?)?.pop());
        }
    }
}

fn locate<'a>(versions: &'a Versions, side: fn(&File) -> &Option<Version>) -> Vec<Located<'a>> {
    let mut located = Vec::new();
    for (file, version) in versions.files.iter().map(side).enumerate() {
        let Some(version) = version else { continue };
        for (position, routine) in version.routines.iter().enumerate() {
            located.push(Located {
                routine,
                version,
                position,
                file,
            });
        }
    }
    located
}
