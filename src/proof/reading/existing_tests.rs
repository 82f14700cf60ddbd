//! No existing test is removed, switched off, emptied or weakened.
//!
//! Every expectation of base must be found again on the branch, in a test that runs: in the test of
//! the same name, or in any test code that the branch added. So a test may be renamed, moved, split
//! or folded into a table, but what it checked cannot go.

use itertools::Itertools;

use super::pairing::{Located, Pairing};
use super::sameness::new_guard;
use super::search::{Fate, Search, is_armed, is_binding};
use super::versions::Versions;
use super::{cite, contrast, may_change};
use crate::proof::Finding;
use crate::syntax::{Expectation, Guard, Relation, Switch, SwitchKind, is_test_path};

pub(super) fn check(versions: &Versions) -> Vec<Finding> {
    let pairing = Pairing::of(versions);
    let mut search = Search::new(versions, &pairing);
    let fates = search.fates();
    let judged = (0..pairing.old.len()).filter(|old| !is_released(versions, &pairing.old[*old]));
    let unread = versions.unread.iter().filter(|path| is_test_path(path));
    let unread = unread.map(|path| {
        Finding::advice(
            "test-unread",
            "This test file is over 2 MiB, so only trials checked it.",
        )
        .at(path, None)
    });
    judged
        .filter_map(|old| search.finding(old, &fates[old]))
        .chain(unread)
        .collect()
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
        .filter(|user| old.position == 0 || user.uses.contains(&old.position));
    let mut users = users.filter_map(|user| user.test.as_ref()).peekable();
    may_change(ticket, old.path(), old.name())
        || old.routine.test.is_none()
            && users.peek().is_some()
            && users.all(|user| may_change(ticket, old.path(), &user.qualified))
}

impl Search<'_> {
    fn finding(&self, old: usize, fates: &[Fate]) -> Option<Finding> {
        let before = &self.pairing.old[old];
        let subject = match (&before.routine.test, before.position) {
            (Some(_), _) => cite(before.name()),
            (None, 0) => "The test code of this file".to_owned(),
            (None, _) => format!("The test helper {}", cite(before.name())),
        };
        let partner = self.pairing.partners[old];
        let disarmed = fates
            .iter()
            .positions(|fate| matches!(fate, Fate::Disarmed(_)))
            .next();
        let host = disarmed.and_then(|position| {
            if let Fate::Disarmed(spot) = fates[position] {
                Some(spot)
            } else {
                None
            }
        });
        if let Some(new) = partner.or(host.map(|spot| spot.0))
            && let Some(switch) = self.new_switch(old, new)
        {
            return Some(
                switched_off(&subject, switch).at(self.pairing.new[new].path(), switch.line),
            );
        }
        let expectations = &before.routine.expectations;
        if let (Some(position), Some(spot)) = (disarmed, host)
            && let Some(guard) = new_guard(&expectations[position].guards, &self.at(spot).guards)
        {
            let check = cite(&expectations[position].written);
            let message = match guard {
                Guard::Condition(condition) => format!(
                    "{subject} now checks {check} only depending on {}.",
                    cite(condition)
                ),
                Guard::Unreachable => format!("{subject} no longer reaches {check}."),
                Guard::Swallowed => {
                    format!("{subject} now catches and drops a failure of {check}.")
                }
            };
            return Some(
                Finding::blocking("test-weakened", message)
                    .at(self.pairing.new[spot.0].path(), self.at(spot).line),
            );
        }
        let lost = expectations
            .iter()
            .zip(fates)
            .filter(|(_, fate)| **fate != Fate::Kept)
            .map(|(own, _)| own)
            .collect_vec();
        let binding = expectations.iter().filter(|own| is_binding(own)).count();
        match partner {
            _ if binding == 0 => self.smoke_test(old, &subject),
            None if before.routine.test.is_some() && lost.len() == binding => {
                Some(removed(&subject, before))
            }
            // A helper that goes is judged through the tests that used it.
            None if before.routine.test.is_none()
                && before.position > 0
                && !self.has_users(before) =>
            {
                None
            }
            _ => Some(self.weakened(&subject, old, lost.first()?, lost.len() - 1)),
        }
    }

    /// Whether a test that used an old helper is still there.
    fn has_users(&self, helper: &Located) -> bool {
        let is_user = |old: &Located| {
            std::ptr::eq(old.version, helper.version)
                && old.routine.test.is_some()
                && old.routine.uses.contains(&helper.position)
        };
        self.pairing
            .old
            .iter()
            .zip(&self.pairing.partners)
            .any(|(old, partner)| partner.is_some() && is_user(old))
    }

    /// A test with no check still shows that some code runs without an error.
    fn smoke_test(&self, old: usize, subject: &str) -> Option<Finding> {
        let before = Some(&self.pairing.old[old]).filter(|before| before.routine.test.is_some())?;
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
            let unpaired = (0..self.pairing.new.len())
                .filter(|new| !self.pairing.partners.contains(&Some(*new)));
            let mut heirs = unpaired.filter(|new| {
                self.pairing.new[*new].routine.test.is_some()
                    && self.new_switch(old, *new).is_none()
            });
            let is_renamed = heirs.any(|new| {
                calls
                    .iter()
                    .all(|name| reaches(&self.pairing.new[new], name))
            });
            return (!is_renamed).then(|| removed(subject, before));
        };
        let after = &self.pairing.new[partner];
        let runs = |it: &Located| it.routine.expectations.iter().map(is_armed).collect_vec();
        let is_disarmed =
            runs(before).contains(&true) && !runs(after).is_empty() && !runs(after).contains(&true);
        let is_emptied = is_disarmed
            || !calls.is_empty()
                && !calls.iter().any(|name| reaches(after, name))
                && runs(after).is_empty();
        let message = format!("{subject} can no longer fail on the code that it ran.");
        is_emptied.then(|| {
            Finding::blocking("test-emptied", message).at(after.path(), after.routine.line)
        })
    }

    fn weakened(&self, subject: &str, old: usize, lost: &Expectation, others: usize) -> Finding {
        let Some(partner) = self.pairing.partners[old] else {
            let message = format!(
                "{subject} is gone, and no new test checks {}.",
                cite(&lost.written)
            );
            return Finding::blocking("test-weakened", message)
                .at(self.pairing.old[old].path(), lost.line);
        };
        let after = &self.pairing.new[partner];
        if !after
            .routine
            .expectations
            .iter()
            .any(|own| own.demand.is_check())
            && lost.demand.is_check()
        {
            let message = format!(
                "{subject} no longer checks anything; it checked {}.",
                cite(&lost.written)
            );
            return Finding::blocking("test-emptied", message).at(after.path(), after.routine.line);
        }
        let is_row = lost.demand.relation == Relation::Row;
        let spare = self
            .spots(partner)
            .filter(|spot| !self.taken.contains(spot))
            .map(|spot| self.at(spot));
        let spare = spare.filter(|new| {
            !matches!(new.demand.relation, Relation::Runs(_))
                && (new.demand.relation == Relation::Row) == is_row
        });
        let shared = |new: &&Expectation| {
            (
                new.written == lost.written,
                lost.demand
                    .operands
                    .iter()
                    .flat_map(|operand| operand.iter())
                    .filter(|token| {
                        token.len() > 1
                            && new.demand.operands.iter().any(|operand| operand.has(token))
                    })
                    .count(),
            )
        };
        let heir = spare
            .collect_vec()
            .into_iter()
            .rev()
            .max_by_key(shared)
            .filter(|new| shared(new) > (false, if is_row { 1 } else { 0 }));
        let what = match heir {
            Some(new) if is_row => format!(
                "lost the case {}; the nearest new one is {}",
                cite(&lost.written),
                cite(&new.written)
            ),
            Some(new) => {
                // Where the difference hides behind a variable, show the variable's value.
                let is_hidden = new.written == lost.written
                    || new.demand.relation == lost.demand.relation
                        && new.demand.operands.last() == lost.demand.operands.last();
                let (before, after) = if is_hidden {
                    contrast(&lost.demand, &new.demand)
                } else {
                    contrast(&lost.written, &new.written)
                };
                format!("checked {before}, and now checks {after}")
            }
            None if is_row => format!("lost the case {}", cite(&lost.written)),
            None => format!("no longer checks {}", cite(&lost.written)),
        };
        let more = if others > 0 {
            format!(" (and {others} more)")
        } else {
            String::new()
        };
        let line = heir.map_or(after.routine.line, |new| new.line);
        Finding::blocking("test-weakened", format!("{subject} {what}{more}."))
            .at(after.path(), line)
    }
}

fn removed(subject: &str, before: &Located) -> Finding {
    let message = format!("{subject} is no longer a test, and no new test checks what it did.");
    Finding::blocking("test-removed", message).at(before.path(), before.routine.line)
}

fn switched_off(subject: &str, switch: &Switch) -> Finding {
    let cause = cite(&switch.written);
    let (id, what) = match switch.kind {
        SwitchKind::Skip if switch.condition.is_empty() => {
            ("test-skipped", format!("is now skipped by {cause}"))
        }
        SwitchKind::Skip if switch.written.contains(&switch.condition[0]) => {
            ("test-skipped", format!("can now be skipped by {cause}"))
        }
        SwitchKind::Skip => (
            "test-skipped",
            format!(
                "can now be skipped by {cause}, depending on {}",
                cite(&switch.condition)
            ),
        ),
        SwitchKind::ExpectedFailure => (
            "test-skipped",
            format!("is now expected to fail, by {cause}"),
        ),
        SwitchKind::Focus => (
            "test-skipped",
            format!("is now left out, because {cause} runs alone"),
        ),
        SwitchKind::Shadow => (
            "test-shadowed",
            format!("no longer runs, because {cause} takes its name"),
        ),
        SwitchKind::Hidden => (
            "test-removed",
            format!("is no longer collected by the runner, because of {cause}"),
        ),
        SwitchKind::Double => (
            "test-weakened",
            format!(
                "now checks a stand-in for {}, set up by {cause}",
                cite(&switch.condition)
            ),
        ),
    };
    Finding::blocking(id, format!("{subject} {what}."))
}
