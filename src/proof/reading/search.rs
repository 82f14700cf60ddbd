//! Looks on the branch for each expectation of base's tests.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::pairing::{Located, Pairing};
use super::sameness::{Context, is_same_switch, literals, new_guard, values};
use super::versions::Versions;
use crate::syntax::{Demand, Expectation, Guard, Relation, Routine, Switch, SwitchKind};

/// An expectation, by the positions of its routine and of itself within that.
type Spot = (usize, usize);

/// What became of an expectation of base.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    /// It is there, but guarded or in a test that is switched off.
    Disarmed(Spot),
    Lost,
}

pub(super) struct Search<'a> {
    pub versions: &'a Versions<'a>,
    pub pairing: &'a Pairing<'a>,
    /// The new expectations that already stand for an old one.
    pub taken: HashSet<Spot>,
    /// For each new routine, the tokens of those of its helpers that the branch wrote or changed.
    moved: Vec<HashSet<&'a str>>,
}

impl<'a> Search<'a> {
    pub fn new(versions: &'a Versions<'a>, pairing: &'a Pairing<'a>) -> Self {
        let known: HashSet<_> = pairing.old.iter().map(|old| &old.routine.tokens).collect();
        let moved = |new: &Located<'a>| {
            let written = new
                .helpers()
                .filter(|helper| !known.contains(&helper.tokens));
            written
                .flat_map(|helper| {
                    helper
                        .tokens
                        .iter()
                        .map(String::as_str)
                        .filter(|token| *token != helper.name)
                })
                .collect()
        };
        Self {
            versions,
            pairing,
            taken: HashSet::new(),
            moved: pairing.new.iter().map(moved).collect(),
        }
    }

    pub fn at(&self, (routine, position): Spot) -> &'a Expectation {
        &self.pairing.new[routine].routine.expectations[position]
    }

    pub fn spots(&self, routine: usize) -> impl Iterator<Item = Spot> + use<> {
        (0..self.pairing.new[routine].routine.expectations.len())
            .map(move |position| (routine, position))
    }

    fn context(&self, old: usize, new: usize) -> Context<'_> {
        let (old, moved) = (self.pairing.old[old].routine, &self.moved[new]);
        Context {
            versions: self.versions,
            old,
            new: self.pairing.new[new].routine,
            moved,
        }
    }

    /// Exact matches go first, so that a looser one cannot take what another needs.
    pub fn fates(&mut self) -> Vec<Vec<Fate>> {
        let pairing = self.pairing;
        let start = |own| {
            if is_binding(own) {
                Fate::Lost
            } else {
                Fate::Kept
            }
        };
        let mut fates: Vec<Vec<Fate>> = pairing
            .old
            .iter()
            .map(|old| old.routine.expectations.iter().map(start).collect())
            .collect();
        // The same line twice in a row checks no more than once.
        for (old, fates) in pairing.old.iter().zip(&mut fates) {
            let is_repeat = |(first, second): (&Expectation, &Expectation)| {
                first.demand == second.demand
                    && second.line == first.line + 1
                    && first
                        .demand
                        .operands
                        .first()
                        .is_some_and(|subject| !literals(subject).is_empty())
            };
            old.routine
                .expectations
                .iter()
                .tuple_windows()
                .positions(is_repeat)
                .for_each(|first| fates[first + 1] = Fate::Kept);
        }
        let everywhere = (0..pairing.new.len())
            .flat_map(|routine| self.spots(routine))
            .collect_vec();
        let by_routine: HashMap<(usize, &Demand), Vec<Spot>> = everywhere
            .iter()
            .map(|spot| ((spot.0, &self.at(*spot).demand), *spot))
            .into_group_map();
        self.settle(&mut fates, true, |_, old, own| {
            pairing.partners[old]
                .and_then(|partner| by_routine.get(&(partner, &own.demand)))
                .cloned()
                .unwrap_or_default()
        });
        let added = everywhere
            .iter()
            .copied()
            .filter(|spot| !self.taken.contains(spot) && is_armed(self.at(*spot)))
            .collect_vec();
        let by_demand = added
            .iter()
            .map(|spot| (&self.at(*spot).demand, *spot))
            .into_group_map();
        self.settle(&mut fates, true, |_, _, own| {
            by_demand.get(&own.demand).cloned().unwrap_or_default()
        });
        let in_partner = |search: &Self, old: usize| {
            pairing.partners[old]
                .into_iter()
                .flat_map(|partner| search.spots(partner))
                .collect_vec()
        };
        let restating = |search: &Self, old: usize, own: &Expectation, spots: &[Spot]| {
            let fits = |spot: &Spot| {
                !search.taken.contains(spot)
                    && search
                        .context(old, spot.0)
                        .restates(&own.demand, &search.at(*spot).demand)
            };
            spots.iter().copied().filter(fits).collect()
        };
        self.settle(&mut fates, true, |search, old, own| {
            restating(search, old, own, &in_partner(search, old))
        });
        self.settle(&mut fates, true, |search, old, own| {
            restating(search, old, own, &added)
        });
        self.settle(&mut fates, false, |search, old, own| {
            let implies = |spot: &Spot| {
                search
                    .context(old, spot.0)
                    .implies(&own.demand, &search.at(*spot).demand)
            };
            // Any check can stand for a bare failure, so it must be a new one in the same test.
            let is_bare = own.demand.relation == Relation::Fails;
            let near = in_partner(search, old)
                .into_iter()
                .filter(|spot| !is_bare || !search.taken.contains(spot));
            let far = added
                .iter()
                .copied()
                .filter(|_| !is_bare || pairing.partners[old].is_none());
            near.chain(far)
                .filter(implies)
                .chain(search.refolded(old, own, &added))
                .collect()
        });
        fates
    }

    fn settle(
        &mut self,
        fates: &mut [Vec<Fate>],
        takes: bool,
        candidates: impl Fn(&Self, usize, &'a Expectation) -> Vec<Spot>,
    ) {
        for (old, fates) in fates.iter_mut().enumerate() {
            let located = self.pairing.old[old];
            for (own, fate) in located
                .routine
                .expectations
                .iter()
                .zip(fates)
                .filter(|(_, fate)| **fate != Fate::Kept)
            {
                let mut found = candidates(self, old, own);
                found.retain(|spot| {
                    !(takes && self.taken.contains(spot))
                        && self.pairing.new[spot.0].family() == located.family()
                });
                let counts = |spot: &&Spot| {
                    new_guard(&own.guards, &self.at(**spot).guards).is_none()
                        && self.is_run(old, spot.0)
                };
                if let Some(spot) = found.iter().find(counts) {
                    self.taken.extend(takes.then_some(*spot));
                    *fate = Fate::Kept;
                } else if let (Some(spot), Fate::Lost) = (found.first(), *fate) {
                    *fate = Fate::Disarmed(*spot);
                }
            }
        }
    }

    /// Whether a new routine runs as surely as an old one did. A helper runs if something uses it.
    fn is_run(&self, old: usize, new: usize) -> bool {
        let (before, after) = (&self.pairing.old[old], &self.pairing.new[new]);
        let is_used = || {
            let names = |user: &Located| {
                user.routine.tokens.has(&after.routine.name)
                    || user
                        .helpers()
                        .any(|helper| std::ptr::eq(helper, after.routine))
            };
            self.pairing
                .new
                .iter()
                .any(|user| user.routine.test.is_some() && names(user))
        };
        let is_idle = before.routine.test.is_some() && after.routine.test.is_none() && !is_used();
        !is_idle && (self.pairing.partners[old] == Some(new) || self.new_switch(old, new).is_none())
    }

    /// Finds a check that became a row of a table or a call of a helper, or the other way round.
    fn refolded(&self, old: usize, own: &Expectation, added: &[Spot]) -> Option<Spot> {
        let was_helper =
            self.pairing.old[old].routine.test.is_none() && self.pairing.partners[old].is_none();
        added.iter().copied().find(|spot| {
            let new = &self.at(*spot).demand;
            match (is_case(&own.demand), was_helper) {
                (true, _) => self.spells_out(old, &own.demand, *spot),
                (false, true) => self.context(old, spot.0).is_template(&own.demand, new, new),
                (false, false) => is_case(new) && self.is_case_for(old, own, *spot),
            }
        })
    }

    /// Whether the expectation at `spot` holds the values of an old row or call of a helper.
    fn spells_out(&self, old: usize, case: &Demand, spot: Spot) -> bool {
        let new = &self.at(spot).demand;
        let is_other_form = match new.relation {
            Relation::Row | Relation::Delegates(_) => {
                (new.relation == Relation::Row) != (case.relation == Relation::Row)
            }
            _ => new.is_check(),
        };
        let (wanted, mut given) = (values(case), values(new));
        if !is_other_form || !wanted.first().is_some_and(|first| given.contains(first)) {
            return false;
        }
        // A case that became a test of its own may have several checks.
        if self.pairing.partners[old] != Some(spot.0) {
            given.extend(
                self.spots(spot.0)
                    .flat_map(|other| values(&self.at(other).demand)),
            );
        }
        wanted.iter().all(|value| given.contains(value))
    }

    /// Whether the row or call at `spot` makes some check with variables into the old one.
    fn is_case_for(&self, old: usize, own: &Expectation, spot: Spot) -> bool {
        let (host, case) = (&self.pairing.new[spot.0], &self.at(spot).demand);
        let (wanted, given) = (values(&own.demand), values(case));
        let has_input = wanted.iter().any(|value| given.contains(value));
        let users: Vec<&Routine> = match &case.relation {
            Relation::Delegates(name) => {
                let helpers = self
                    .pairing
                    .new
                    .iter()
                    .filter(|new| new.routine.name == *name);
                helpers
                    .flat_map(|helper| helper.helpers().chain([helper.routine]))
                    .collect()
            }
            _ if !has_input && !wanted.is_empty() => return false,
            // A table outside any test may feed any test of its file.
            _ if host.routine.test.is_none() => host.version.routines.iter().collect(),
            _ => host.helpers().chain([host.routine]).collect(),
        };
        // A helper that the branch did not touch is one that the team already trusts.
        if users.is_empty() {
            return has_input && wanted.iter().all(|value| given.contains(value));
        }
        let context = self.context(old, spot.0);
        let fits = |user: &Routine, template: &Expectation| {
            let is_macro = user.tokens.has("macro_rules");
            let fixed = if is_macro {
                user.tokens.to_vec()
            } else {
                values(&template.demand)
            };
            wanted
                .iter()
                .all(|value| given.contains(value) || fixed.contains(value))
                && new_guard(&own.guards, &template.guards).is_none()
                && context.is_template(&own.demand, &template.demand, case)
        };
        users.iter().any(|user| {
            user.expectations
                .iter()
                .any(|template| fits(user, template))
        })
    }

    /// What switches the new test off, and did not switch off the old one.
    pub fn new_switch(&self, old: usize, new: usize) -> Option<&'a Switch> {
        let (before, after) = (&self.pairing.old[old], self.pairing.new[new].routine);
        let known = &before.routine.switches;
        let never_ran = known.iter().any(|known| {
            matches!(known.kind, SwitchKind::Skip | SwitchKind::Shadow)
                && known.condition.is_empty()
        });
        if before.routine.test.is_none() || never_ran {
            return None;
        }
        let mut checks = before.routine.expectations.iter().map(|own| &own.demand);
        let matters = |switch: &Switch| match (switch.kind, switch.condition.first()) {
            (SwitchKind::Double, Some(name)) => {
                let mut subjects = checks
                    .clone()
                    .filter(|demand| demand.is_check())
                    .filter_map(|demand| demand.operands.first());
                let was_local = before
                    .version
                    .routines
                    .iter()
                    .any(|routine| routine.name == *name);
                !was_local
                    && subjects.any(|subject| subject.callees().any(|callee| callee == name))
                    && self.versions.defines(name)
            }
            _ => true,
        };
        let added = after
            .switches
            .iter()
            .filter(|switch| {
                !known.iter().any(|known| is_same_switch(known, switch)) && matters(switch)
            })
            .collect_vec();
        // A test that checked for an error by hand may now declare it.
        let expected_error =
            checks.any(|demand| matches!(demand.relation, Relation::Fails | Relation::Raises));
        let declares_error = |switch: &Switch| {
            switch.kind == SwitchKind::ExpectedFailure && switch.written.contains("expected")
        };
        added.into_iter().find(|switch| {
            !(expected_error
                && declares_error(switch)
                && !switch.written.contains("expectedFailure"))
        })
    }
}

pub(super) fn is_binding(expectation: &Expectation) -> bool {
    let is_dead = expectation
        .guards
        .iter()
        .any(|guard| !matches!(guard, Guard::Condition(_)));
    !is_dead
        && (expectation.demand.is_check()
            || matches!(
                expectation.demand.relation,
                Relation::Row | Relation::Rounds
            ))
}

pub(super) fn is_armed(expectation: &Expectation) -> bool {
    expectation
        .guards
        .iter()
        .all(|guard| matches!(guard, Guard::Condition(_)))
}

fn is_case(demand: &Demand) -> bool {
    matches!(demand.relation, Relation::Row | Relation::Delegates(_))
}
