//! Looks on the branch for each expectation of base's tests.

use std::collections::HashSet;

use itertools::Itertools;

use super::literals::{literals, values};
use super::pairing::{Located, Pairing};
use super::sameness::{Context, is_same_switch, new_guard};
use super::versions::Versions;
use crate::syntax::{Demand, Expectation, Guard, Relation, Routine, Switch, SwitchKind, Tokens};

/// An expectation, by the positions of its routine and of itself within that.
pub(super) type Spot = (usize, usize);

/// What became of an expectation of base.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    /// It is there, but guarded or in a test that is switched off.
    Disarmed(Spot),
    Lost,
}

/// How many expectations of base a new one can stand for.
#[derive(Clone, Copy, PartialEq)]
enum Stands {
    ForOne,
    ForMany,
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
            let mut moved = HashSet::new();
            for helper in new.helpers().filter(|it| !known.contains(&it.tokens)) {
                let tokens = helper.tokens.iter().map(String::as_str);
                moved.extend(tokens.filter(|token| *token != helper.name));
            }
            moved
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
        let mut fates = pairing
            .old
            .iter()
            .map(|old| first_fates(old.routine))
            .collect_vec();
        let everywhere = (0..pairing.new.len())
            .flat_map(|new| self.spots(new))
            .collect_vec();

        let by_routine = everywhere
            .iter()
            .copied()
            .into_group_map_by(|spot| (Some(spot.0), &self.at(*spot).demand));
        self.settle(&mut fates, Stands::ForOne, |_, old, own| {
            let same = by_routine.get(&(pairing.partners[old], &own.demand));
            same.cloned().unwrap_or_default()
        });

        let mut added = everywhere;
        added.retain(|spot| !self.taken.contains(spot) && is_armed(self.at(*spot)));
        let by_demand = added
            .iter()
            .copied()
            .into_group_map_by(|spot| &self.at(*spot).demand);
        self.settle(&mut fates, Stands::ForOne, |_, _, own| {
            by_demand.get(&own.demand).cloned().unwrap_or_default()
        });

        self.settle(&mut fates, Stands::ForOne, |search, old, own| {
            search.restating(old, own, &search.in_partner(old))
        });
        self.settle(&mut fates, Stands::ForOne, |search, old, own| {
            search.restating(old, own, &added)
        });
        self.settle(&mut fates, Stands::ForMany, |search, old, own| {
            search.implying(old, own, &added)
        });
        fates
    }

    fn in_partner(&self, old: usize) -> Vec<Spot> {
        let partner = self.pairing.partners[old].into_iter();
        partner.flat_map(|partner| self.spots(partner)).collect()
    }

    fn restating(&self, old: usize, own: &Expectation, spots: &[Spot]) -> Vec<Spot> {
        let restates = |spot: &Spot| {
            self.context(old, spot.0)
                .restates(&own.demand, &self.at(*spot).demand)
        };
        let free = spots.iter().filter(|spot| !self.taken.contains(spot));
        free.copied().filter(restates).collect()
    }

    fn implying(&self, old: usize, own: &Expectation, added: &[Spot]) -> Vec<Spot> {
        // Any check can stand for a bare failure, so it must be a new one in the same test.
        let is_bare = own.demand.relation == Relation::Fails;
        let mut spots = self.in_partner(old);
        spots.retain(|spot| !is_bare || !self.taken.contains(spot));
        if !is_bare || self.pairing.partners[old].is_none() {
            spots.extend(added);
        }
        spots.retain(|spot| {
            self.context(old, spot.0)
                .implies(&own.demand, &self.at(*spot).demand)
        });
        spots.extend(self.refolded(old, own, added));
        spots
    }

    /// Decides the fates that are still open by the first of their candidates that runs.
    fn settle(
        &mut self,
        fates: &mut [Vec<Fate>],
        stands: Stands,
        candidates: impl Fn(&Self, usize, &'a Expectation) -> Vec<Spot>,
    ) {
        let takes = stands == Stands::ForOne;
        for (old, fates) in fates.iter_mut().enumerate() {
            let located = self.pairing.old[old];
            let expectations = located.routine.expectations.iter().zip(fates);
            for (own, fate) in expectations.filter(|(_, fate)| **fate != Fate::Kept) {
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
        let uses = |user: &Located| {
            user.routine.tokens.has(&after.routine.name)
                || user.helpers().any(|it| std::ptr::eq(it, after.routine))
        };
        let mut tests = self.pairing.new.iter().filter(|new| new.is_test());
        let is_idle = before.is_test() && !after.is_test() && !tests.any(uses);
        !is_idle && (self.pairing.partners[old] == Some(new) || self.new_switch(old, new).is_none())
    }

    /// Finds a check that became a row of a table or a call of a helper, or the other way round.
    fn refolded(&self, old: usize, own: &Expectation, added: &[Spot]) -> Option<Spot> {
        let was_helper = !self.pairing.old[old].is_test() && self.pairing.partners[old].is_none();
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
            _ if !host.is_test() => host.version.routines.iter().collect(),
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
        if !before.is_test() || never_ran {
            return None;
        }
        after.switches.iter().find(|switch| {
            !known.iter().any(|known| is_same_switch(known, switch)) && self.matters(before, switch)
        })
    }

    /// Whether a switch takes anything from what the old test showed.
    fn matters(&self, before: &Located, switch: &Switch) -> bool {
        let mut demands = before.routine.demands();
        match (switch.kind, switch.condition.first()) {
            (SwitchKind::Double, Some(name)) => {
                let was_local = before.version.routines.iter().any(|it| it.name == *name);
                let mut subjects = demands
                    .filter(|it| it.is_check())
                    .filter_map(Demand::subject);
                !was_local
                    && subjects.any(|subject| subject.callees().contains(name.as_str()))
                    && self.versions.defines(name)
            }
            // A test that checked for an error by hand may now declare it.
            (SwitchKind::ExpectedFailure, _) => {
                let declares_error = switch.written.contains("expected")
                    && !switch.written.contains("expectedFailure");
                !declares_error
                    || !demands.any(|it| matches!(it.relation, Relation::Fails | Relation::Raises))
            }
            _ => true,
        }
    }
}

/// An expectation is lost until it is found again, unless there is nothing to lose.
fn first_fates(routine: &Routine) -> Vec<Fate> {
    let all = &routine.expectations;
    // The same line twice in a row checks no more than once.
    let repeats = |first: &Expectation, second: &Expectation| {
        let has_input = |subject: &Tokens| !literals(subject).is_empty();
        first.demand == second.demand
            && second.line == first.line + 1
            && first.demand.subject().is_some_and(has_input)
    };
    let fate = |at: usize| match !is_binding(&all[at]) || at > 0 && repeats(&all[at - 1], &all[at])
    {
        true => Fate::Kept,
        false => Fate::Lost,
    };
    (0..all.len()).map(fate).collect()
}

pub(super) fn is_binding(expectation: &Expectation) -> bool {
    let demand = &expectation.demand;
    is_armed(expectation)
        && (demand.is_check() || matches!(demand.relation, Relation::Row | Relation::Rounds))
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
