//! The tests that stand in the changed files, and which of the runner's tests they are.

use std::collections::HashSet;

use super::reading::may_change;
use super::{Change, hollow};
use crate::policy::Ticket;
use crate::syntax::{Source, TestCase};
use crate::trial::TestId;
use crate::trial::runner::Runner;

pub struct WrittenTest {
    pub path: String,
    pub case: TestCase,
    text: Vec<u8>,
    id: TestId,
}

pub struct Written<'a> {
    pub before: Vec<WrittenTest>,
    pub after: Vec<WrittenTest>,
    /// Indexes into `after`.
    touched: Vec<usize>,
    /// The paths and qualified names of the branch's tests that touch no code.
    hollow: HashSet<(String, String)>,
    ticket: Option<&'a Ticket>,
}

impl WrittenTest {
    pub fn all_in(path: &str, bytes: &[u8]) -> Vec<Self> {
        let cases = Source::parse(path, bytes).map(|source| source.tests());
        let test = |case: TestCase| Self {
            path: path.to_owned(),
            text: bytes[case.bytes.clone()].to_vec(),
            id: TestId::in_file(Runner::Any, path, &case.qualified),
            case,
        };
        cases.into_iter().flatten().map(test).collect()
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
        for path in change.files.iter().flat_map(|file| file.paths()) {
            before.extend(WrittenTest::all_in(
                path,
                change.before(path).unwrap_or_default(),
            ));
            after.extend(WrittenTest::all_in(
                path,
                change.after(path).unwrap_or_default(),
            ));
        }
        let known: HashSet<_> = before
            .iter()
            .map(|test| (&test.case.qualified, &test.text))
            .collect();
        let is_touched =
            |index: &usize| !known.contains(&(&after[*index].case.qualified, &after[*index].text));
        let touched = (0..after.len()).filter(is_touched).collect();
        let homes: HashSet<_> = after.iter().map(|test| test.path.clone()).collect();
        let hollow = homes.into_iter().flat_map(|path| {
            let names = hollow::tests_in(&path, change.after(&path).unwrap_or_default());
            names.into_iter().map(move |name| (path.clone(), name))
        });
        Self {
            hollow: hollow.collect(),
            before,
            after,
            touched,
            ticket: change.claim.ticket.as_ref(),
        }
    }

    /// The tests that the branch adds or edits.
    pub fn touched(&self) -> impl Iterator<Item = &WrittenTest> {
        self.touched.iter().map(|index| &self.after[*index])
    }

    /// The tests whose names base does not have.
    pub fn added(&self) -> impl Iterator<Item = &WrittenTest> {
        let old: HashSet<_> = self
            .before
            .iter()
            .map(|test| &test.case.qualified)
            .collect();
        self.touched()
            .filter(move |test| !old.contains(&test.case.qualified))
    }

    /// Whether every test of base stands on the branch as it was.
    pub fn only_adds(&self) -> bool {
        let now: HashSet<_> = self.after.iter().map(|test| &test.text).collect();
        self.before.iter().all(|test| now.contains(&test.text))
    }

    pub fn is_touched(&self, id: &TestId) -> bool {
        self.touched().any(|test| test.is(id))
    }

    /// Whether the branch wrote this test, and it touches no code.
    pub fn is_hollow(&self, id: &TestId) -> bool {
        let mut homes = self.touched().filter(|test| test.is(id)).peekable();
        homes.peek().is_some()
            && homes.all(|test| {
                self.hollow
                    .contains(&(test.path.clone(), test.case.qualified.clone()))
            })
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
        let mut names = self
            .ticket
            .iter()
            .flat_map(|ticket| &ticket.changeable_tests);
        names.any(|name| id.is_named(name, None))
            || id
                .file
                .as_deref()
                .is_some_and(|file| self.may_change_file(file))
            || self
                .changeable()
                .any(|test| test.is(id) || id.is_whole() && id.may_be_in(&test.path))
    }
}

/// The test without its row or subtest, which is what a person would call one test.
pub fn family(id: &TestId) -> TestId {
    let cut = match id.runner {
        Runner::Pytest | Runner::Jvm => "[",
        Runner::Go => "/",
        Runner::Unittest => " ",
        _ => return id.clone(),
    };
    let name = id.name.split(cut).next().unwrap_or_default().to_owned();
    TestId { name, ..id.clone() }
}

/// The test's own name, without its row and what surrounds it.
pub fn leaf(id: &TestId) -> String {
    let separator = match id.runner {
        Runner::Jest | Runner::Vitest | Runner::NodeTest => " > ",
        Runner::Unittest => ".",
        _ => "::",
    };
    family(id)
        .name
        .rsplit(separator)
        .next()
        .unwrap_or_default()
        .to_owned()
}
