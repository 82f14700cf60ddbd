//! The tests that stand in the changed files, and which of the runner's tests they are.

use std::collections::HashSet;

use super::hollow::is_hollow;
use super::reading::may_change;
use super::{Change, Finding};
use crate::policy::Ticket;
use crate::syntax::{Source, TestCase};
use crate::trial::TestId;
use crate::trial::runner::Runner;

pub struct WrittenTest {
    pub path: String,
    pub case: TestCase,
    text: Vec<u8>,
    id: TestId,
    /// The branch adds or edits it.
    touched: bool,
    /// Base has no test of its name.
    added: bool,
    /// The branch wrote it, and it runs none of the code.
    hollow: bool,
}

pub struct Written<'a> {
    pub before: Vec<WrittenTest>,
    pub after: Vec<WrittenTest>,
    ticket: Option<&'a Ticket>,
}

impl WrittenTest {
    pub fn all_in(source: &Source, bytes: &[u8]) -> Vec<Self> {
        let test = |case: TestCase| Self {
            path: source.path().to_owned(),
            text: bytes[case.bytes.clone()].to_vec(),
            id: TestId::in_file(Runner::Any, source.path(), &case.qualified),
            case,
            touched: false,
            added: false,
            hollow: false,
        };
        source.tests().into_iter().map(test).collect()
    }

    /// Places a finding at this test.
    pub fn holding(&self, finding: Finding) -> Finding {
        finding.at(&self.path, *self.case.lines.start())
    }

    /// Whether the runner's test is this one, or one of its rows or subtests.
    pub fn is(&self, id: &TestId) -> bool {
        let is_template = || self.case.name.contains(['%', '$']);
        (id.name.contains(&self.case.name) || is_template()) && self.id.selects(id)
    }
}

impl<'a> Written<'a> {
    pub fn read(change: &'a Change) -> Self {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        // With only one side read, every test of a file would seem to be added or removed.
        let is_readable = |path: &&str| {
            let mut sides = [change.before(path), change.after(path)]
                .into_iter()
                .flatten();
            sides.all(|bytes| bytes.len() <= Source::LARGEST)
        };
        for path in change.paths().filter(is_readable) {
            let bytes = change.before(path).unwrap_or_default();
            if let Some(source) = Source::parse(path, bytes) {
                before.extend(WrittenTest::all_in(&source, bytes));
            }
        }
        let known: HashSet<_> = before
            .iter()
            .map(|test| (&test.case.qualified, &test.text))
            .collect();
        let names: HashSet<_> = before.iter().map(|test| &test.case.qualified).collect();
        for path in change.paths().filter(is_readable) {
            let bytes = change.after(path).unwrap_or_default();
            let Some(source) = Source::parse(path, bytes) else {
                continue;
            };
            let routines = source.routines();
            for mut test in WrittenTest::all_in(&source, bytes) {
                test.touched = !known.contains(&(&test.case.qualified, &test.text));
                test.added = !names.contains(&test.case.qualified);
                test.hollow = test.touched && is_hollow(&test.case, &routines, change);
                after.push(test);
            }
        }
        let ticket = change.claim.ticket.as_ref();
        Self {
            before,
            after,
            ticket,
        }
    }

    /// The tests that the branch adds or edits.
    pub fn touched(&self) -> impl Iterator<Item = &WrittenTest> {
        self.after.iter().filter(|test| test.touched)
    }

    /// The tests whose names base does not have.
    pub fn added(&self) -> impl Iterator<Item = &WrittenTest> {
        self.after.iter().filter(|test| test.added)
    }

    /// Whether every test of base stands on the branch as it was.
    pub fn only_adds(&self) -> bool {
        let now: HashSet<_> = self.after.iter().map(|test| &test.text).collect();
        self.before.iter().all(|test| now.contains(&test.text))
    }

    /// Whether a changed file had more tests of this name than it has now.
    pub fn loses(&self, id: &TestId) -> bool {
        self.before.iter().filter(|old| old.is(id)).any(|old| {
            let is_twin =
                |test: &&WrittenTest| test.path == old.path && test.case.name == old.case.name;
            self.before.iter().filter(is_twin).count() > self.after.iter().filter(is_twin).count()
        })
    }

    pub fn is_touched(&self, id: &TestId) -> bool {
        self.touched().any(|test| test.is(id))
    }

    /// Whether the branch wrote this test, and it runs none of the code.
    pub fn is_hollow(&self, id: &TestId) -> bool {
        let mut homes = self.touched().filter(|test| test.is(id)).peekable();
        homes.peek().is_some() && homes.all(|test| test.hollow)
    }

    pub fn may_change_file(&self, path: &str) -> bool {
        self.ticket
            .is_some_and(|ticket| may_change(ticket, path, ""))
    }

    /// Base's tests in the changed files that the ticket lets the branch change.
    pub fn changeable(&self) -> impl Iterator<Item = &WrittenTest> {
        self.before.iter().filter(|test| {
            self.ticket
                .is_some_and(|ticket| may_change(ticket, &test.path, &test.case.qualified))
        })
    }

    pub fn may_change(&self, id: &TestId) -> bool {
        let Some(ticket) = self.ticket else {
            return false;
        };
        let covers = |test: &WrittenTest| test.is(id) || id.is_whole() && id.may_be_in(&test.path);
        ticket
            .changeable_tests
            .iter()
            .any(|it| id.is_named(it, None))
            || id.file.as_ref().is_some_and(|it| self.may_change_file(it))
            || self.changeable().any(covers)
    }
}
