//! What test code demands, in a form that does not depend on language, library or layout.
//!
//! `self.assertEqual(f(1), 2)`, `got = f(1); assert 2 == got` and `if f(1) != 2 { t.Fail() }` all
//! read as the same [`Expectation`], so two versions of a test can be compared by what they check.

mod assertions;
mod bindings;
mod collection;
mod file;
mod guards;
mod marks;
mod matchers;
mod relation;
mod switches;
mod tables;

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use self::file::{Place, REST, TestFile};
use self::guards::Flow;
pub use self::guards::Guard;
pub use self::marks::{Switch, SwitchKind};
pub use self::relation::{Demand, Relation};
use self::switches::Switches;
use super::{Node, Source, TestCase, Tokens};

/// A test, a function that tests use, or the test code of a file that is in neither.
#[derive(Clone, Debug)]
pub struct Routine {
    /// Empty for the rest of the file.
    pub name: String,
    pub test: Option<TestCase>,
    pub line: u32,
    pub tokens: Tokens,
    pub expectations: Vec<Expectation>,
    /// Whatever keeps a test from running, or from counting when it fails.
    pub switches: Vec<Switch>,
    /// The positions of the other routines of the file that run as part of this one.
    pub uses: BTreeSet<usize>,
}

impl Routine {
    pub fn demands(&self) -> impl Iterator<Item = &Demand> {
        self.expectations.iter().map(|own| &own.demand)
    }

    pub fn has_check(&self) -> bool {
        self.demands().any(Demand::is_check)
    }
}

/// One thing that must be so for a routine to pass.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// With variables and constants replaced by their values.
    pub demand: Demand,
    pub guards: Vec<Guard>,
    pub written: String,
    pub line: u32,
}

impl Source {
    /// The routines of the file's test code. The first is the rest of the file.
    pub fn routines(&self) -> Vec<Routine> {
        let file = TestFile::read(self);
        let found = assertions::all(&file);
        let checks = found.iter().filter(|(_, demand)| demand.is_check());
        let flow = Flow::read(&file, checks.map(|(node, _)| *node));
        let switches = Switches::read(&file, &flow);
        let routine = |(position, place): (usize, &Place)| {
            let uses = file.uses(position);
            Routine {
                name: place.name.clone(),
                test: place.test.clone(),
                line: place.node.line(),
                tokens: match place.name.is_empty() {
                    true => Tokens::default(),
                    false => place.node.tokens(),
                },
                expectations: Vec::new(),
                switches: switches.of(position, &uses),
                uses,
            }
        };
        let mut routines = file.places.iter().enumerate().map(routine).collect_vec();
        let found = found.into_iter().map(|(node, demand)| (node, node, demand));
        let rows = tables::rows(&file, |node| flow.has_check(node));
        for (owner, node, demand) in found.chain(rows) {
            let read = expectations(&flow, owner, node, demand);
            routines[file.owner(owner)].expectations.extend(read);
        }
        mark_delegation(&file, &mut routines);
        routines
    }
}

/// What a demand at `node` comes to, on behalf of `owner`.
fn expectations<'a>(
    flow: &Flow<'a, '_>,
    owner: Node<'a>,
    node: Node<'a>,
    demand: Demand,
) -> Vec<Expectation> {
    let (demands, guards) = flow.conditions_of(owner, node, demand);
    let is_bare = demands.iter().any(|it| it.relation == Relation::Fails);
    let shown = if is_bare { node } else { flow.shown(node) };
    let written = shown.text().split_whitespace().join(" ");
    let expectation = |demand| Expectation {
        demand,
        guards: guards.clone(),
        written: written.clone(),
        line: shown.line(),
    };
    demands.into_iter().map(expectation).collect()
}

/// A call of a local function checks something if that function does, whatever it is called.
fn mark_delegation(file: &TestFile, routines: &mut [Routine]) {
    let checks = |&helper: &usize| {
        let mut reach = routines[helper].uses.iter().copied().chain([helper]);
        reach.any(|position| position != REST && routines[position].has_check())
    };
    let checking: HashMap<&String, bool> = (file.helpers.iter())
        .map(|(name, positions)| (name, positions.iter().any(checks)))
        .collect();
    for own in routines.iter_mut().flat_map(|it| &mut it.expectations) {
        if let Relation::Runs(name) | Relation::Delegates(name) = &own.demand.relation {
            own.demand.relation = match checking.get(name) {
                Some(true) => Relation::Delegates(name.clone()),
                Some(false) => Relation::Runs(name.clone()),
                None => continue,
            };
        }
    }
}
