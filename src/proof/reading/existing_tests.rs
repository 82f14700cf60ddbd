//! No existing test is removed, switched off, emptied or weakened.
//!
//! Every expectation of base must be found again on the branch, in a test that runs: in the test of
//! the same name, or in any test code that the branch added. So a test may be renamed, moved, split
//! or folded into a table, but what it checked cannot go.

use std::cmp::Reverse;

use itertools::Itertools;

use super::citing::{cite, contrast};
use super::pairing::{Located, Pairing};
use super::permission::may_change;
use super::sameness::new_guard;
use super::search::{Fate, Search, Spot, is_armed, is_binding};
use super::versions::Versions;
use crate::count::counted;
use crate::proof::Change;
use crate::proof::finding::{Finding, and_more};
use crate::syntax::{
    Expectation, Guard, Relation, Switch, SwitchKind, is_other_source, is_test_path,
};

pub(super) fn check(versions: &Versions) -> Vec<Finding> {
    let pairing = Pairing::of(versions);
    let mut search = Search::new(versions, &pairing);
    let fates = search.fates();
    let judged = (0..pairing.old.len()).filter(|old| !is_released(versions, &pairing.old[*old]));
    let unread = versions.unread.iter().filter(|path| is_test_path(path));
    let message = "This test file is over 2 MiB, so only trials checked it.";
    let unread = unread.map(|path| Finding::advice("test-unread", message).at(path, None));
    judged
        .filter_map(|old| search.finding(old, &fates[old]))
        .chain(unread)
        .chain(cut_unread(versions.change))
        .collect()
}

/// Lines that are taken out of tests in a language that has no grammar here.
fn cut_unread(change: &Change) -> Vec<Finding> {
    let findings = change.files.iter().filter_map(|file| {
        let path = &file.old.as_ref()?.path;
        let ticket = change.claim.ticket.as_ref();
        if !is_test_path(path)
            || !is_other_source(path)
            || ticket.is_some_and(|ticket| may_change(ticket, path, ""))
        {
            return None;
        }
        let first = file.hunks.iter().find(|hunk| !hunk.old.is_empty())?;
        let cut = file.hunks.iter().map(|hunk| hunk.old.len()).sum::<usize>();
        let message = format!(
            "The branch removes or changes {} of this test file, whose language deputy does not \
             read: see that no check is lost.",
            counted(cut, "line")
        );
        let line = *first.new_lines().start();
        Some(Finding::advice("test-unread", message).at(file.path(), line))
    });
    findings.collect()
}

/// Whether the ticket lets a routine change. A helper may if every test that uses it may.
fn is_released(versions: &Versions, old: &Located) -> bool {
    let Some(ticket) = &versions.change.claim.ticket else {
        return false;
    };
    let users = old
        .version
        .routines
        .iter()
        .filter(|user| old.is_rest() || user.uses.contains(&old.position));
    let mut users = users.filter_map(|user| user.test.as_ref()).peekable();
    may_change(ticket, old.path(), old.name())
        || !old.is_test()
            && users.peek().is_some()
            && users.all(|user| may_change(ticket, old.path(), &user.qualified))
}

impl Search<'_> {
    fn finding(&self, old: usize, fates: &[Fate]) -> Option<Finding> {
        let (before, partner) = (&self.pairing.old[old], self.pairing.partners[old]);
        let expectations = || before.routine.expectations.iter().zip(fates);
        let disarmed = expectations().find_map(|(own, fate)| match fate {
            Fate::Disarmed(spot) => Some((own, *spot)),
            _ => None,
        });
        if let Some(new) = partner.or(disarmed.map(|(_, spot)| spot.0))
            && let Some(switch) = self.new_switch(old, new)
        {
            return Some(
                switched_off(before, switch).at(self.pairing.new[new].path(), switch.line),
            );
        }
        if let Some(finding) = disarmed.and_then(|(own, spot)| self.guarded(before, own, spot)) {
            return Some(finding);
        }
        let lost = expectations()
            .filter(|(_, fate)| **fate != Fate::Kept)
            .map(|(own, _)| own)
            .collect_vec();
        let binding = expectations().filter(|(own, _)| is_binding(own)).count();
        match partner {
            _ if binding == 0 => self.smoke_test(old),
            _ if lost.is_empty() => None,
            Some(partner) => Some(self.weakened(before, partner, &lost)),
            None if before.is_test() && lost.len() == binding => Some(removed(before)),
            // A helper that goes is judged through the tests that used it.
            None if !before.is_test() && !before.is_rest() && !self.has_users(before) => None,
            None => {
                let what = format!("is gone, and no new test checks {}", cite(&lost[0].written));
                Some(about(before, "test-weakened", &what).at(before.path(), lost[0].line))
            }
        }
    }

    /// Says what now keeps a check from counting.
    fn guarded(&self, before: &Located, own: &Expectation, spot: Spot) -> Option<Finding> {
        let (check, new) = (cite(&own.written), self.at(spot));
        let what = match new_guard(&own.guards, &new.guards)? {
            Guard::Condition(on) => format!("now checks {check} only depending on {}", cite(on)),
            Guard::Unreachable => format!("no longer reaches {check}"),
            Guard::Swallowed => format!("now catches and drops a failure of {check}"),
        };
        Some(about(before, "test-weakened", &what).at(self.pairing.new[spot.0].path(), new.line))
    }

    /// Whether a test that used an old helper is still there.
    fn has_users(&self, helper: &Located) -> bool {
        let is_user = |old: &Located| {
            std::ptr::eq(old.version, helper.version)
                && old.is_test()
                && old.routine.uses.contains(&helper.position)
        };
        self.pairing
            .old
            .iter()
            .zip(&self.pairing.partners)
            .any(|(old, partner)| partner.is_some() && is_user(old))
    }

    /// A test with no check still shows that some code runs without an error.
    fn smoke_test(&self, old: usize) -> Option<Finding> {
        let before = Some(&self.pairing.old[old]).filter(|before| before.is_test())?;
        let is_runner =
            |name: &&str| matches!(*name, "it" | "test") || *name == before.routine.name;
        let calls = before
            .routine
            .tokens
            .callees()
            .filter(|name| !is_runner(name))
            .collect_vec();
        let reaches = |new: &Located, name: &str| {
            new.routine.tokens.has(name)
                || new.helpers().any(|helper| helper.tokens.has(name))
                || self.versions.drops(name)
        };
        let Some(partner) = self.pairing.partners[old] else {
            let is_heir = |(position, new): (usize, &Located)| {
                new.is_test()
                    && !self.pairing.partners.contains(&Some(position))
                    && self.new_switch(old, position).is_none()
                    && calls.iter().all(|name| reaches(new, name))
            };
            let is_renamed = self.pairing.new.iter().enumerate().any(is_heir);
            return (!is_renamed).then(|| removed(before));
        };
        let after = &self.pairing.new[partner];
        let runs = |it: &Located| it.routine.expectations.iter().map(is_armed).collect_vec();
        let is_disarmed =
            runs(before).contains(&true) && !runs(after).is_empty() && !runs(after).contains(&true);
        let is_emptied = is_disarmed
            || !calls.is_empty()
                && !calls.iter().any(|name| reaches(after, name))
                && runs(after).is_empty();
        let what = "can no longer fail on the code that it ran";
        is_emptied.then(|| about(before, "test-emptied", what).at(after.path(), after.routine.line))
    }

    /// Tells of the first of the `lost` expectations, of which there is at least one.
    fn weakened(&self, before: &Located, partner: usize, lost: &[&Expectation]) -> Finding {
        let (after, more) = (&self.pairing.new[partner], and_more(lost.len() - 1));
        let (lost, check) = (lost[0], cite(&lost[0].written));
        if !after.routine.has_check() && lost.demand.is_check() {
            let what = format!("no longer checks anything; it checked {check}");
            return about(before, "test-emptied", &what).at(after.path(), after.routine.line);
        }
        let heir = self.nearest(lost, partner);
        let what = match (heir, is_row(lost)) {
            (Some(new), true) => format!(
                "lost the case {check}; the nearest new one is {}",
                cite(&new.written)
            ),
            (Some(new), false) => {
                let (before, after) = difference(lost, new);
                format!("checked {before}, and now checks {after}")
            }
            (None, true) => format!("lost the case {check}"),
            (None, false) => format!("no longer checks {check}"),
        };
        let line = heir.map_or(after.routine.line, |new| new.line);
        about(before, "test-weakened", &(what + &more)).at(after.path(), line)
    }

    /// The new expectation of a routine that most resembles a lost one.
    fn nearest(&self, lost: &Expectation, routine: usize) -> Option<&Expectation> {
        let likeness = |new: &&Expectation| {
            let tokens = lost.demand.operands.iter().flat_map(|it| it.iter());
            let is_shared = |token: &&String| {
                token.len() > 1 && new.demand.operands.iter().any(|it| it.has(token))
            };
            (
                new.written == lost.written,
                tokens.filter(is_shared).count(),
            )
        };
        let free = self
            .spots(routine)
            .filter(|spot| !self.taken.contains(spot));
        free.map(|spot| self.at(spot))
            .filter(|new| {
                !matches!(new.demand.relation, Relation::Runs(_)) && is_row(new) == is_row(lost)
            })
            .min_by_key(|new| Reverse(likeness(new)))
            .filter(|new| likeness(new) > (false, usize::from(is_row(lost))))
    }
}

fn is_row(expectation: &Expectation) -> bool {
    expectation.demand.relation == Relation::Row
}

/// Where the difference hides behind a variable, this shows the variable's value.
fn difference(old: &Expectation, new: &Expectation) -> (String, String) {
    let (before, after) = (&old.demand, &new.demand);
    let expects_same =
        before.relation == after.relation && before.operands.last() == after.operands.last();
    match old.written == new.written || expects_same {
        true => contrast(before, after),
        false => contrast(&old.written, &new.written),
    }
}

/// A finding whose message goes on from the name of a routine of base.
fn about(routine: &Located, id: &'static str, what: &str) -> Finding {
    let subject = match routine {
        _ if routine.is_test() => cite(routine.name()),
        _ if routine.is_rest() => "The test code of this file".to_owned(),
        _ => format!("The test helper {}", cite(routine.name())),
    };
    Finding::blocking(id, format!("{subject} {what}."))
}

fn removed(before: &Located) -> Finding {
    let what = "is no longer a test, and no new test checks what it did";
    about(before, "test-removed", what).at(before.path(), before.routine.line)
}

fn switched_off(before: &Located, switch: &Switch) -> Finding {
    use SwitchKind::*;
    let (cause, condition) = (cite(&switch.written), cite(&switch.condition));
    let what = match switch.kind {
        Skip if switch.condition.is_empty() => format!("is now skipped by {cause}"),
        Skip if switch.written.contains(&switch.condition[0]) => {
            format!("can now be skipped by {cause}")
        }
        Skip => format!("can now be skipped by {cause}, depending on {condition}"),
        ExpectedFailure => format!("is now expected to fail, by {cause}"),
        Focus => format!("is now left out, because {cause} runs alone"),
        Shadow => format!("no longer runs, because {cause} takes its name"),
        Hidden => format!("is no longer collected by the runner, because of {cause}"),
        Double => format!("now checks a stand-in for {condition}, set up by {cause}"),
    };
    let id = match switch.kind {
        Skip | ExpectedFailure | Focus => "test-skipped",
        Shadow => "test-shadowed",
        Hidden => "test-removed",
        Double => "test-weakened",
    };
    about(before, id, &what)
}
