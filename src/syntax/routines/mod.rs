//! What test code demands, in a form that does not depend on language, library or layout.
//!
//! `self.assertEqual(f(1), 2)`, `got = f(1); assert 2 == got` and `if f(1) != 2 { t.Fail() }` all
//! read as the same [`Expectation`], so two versions of a test can be compared by what they check.

mod assertions;
mod bindings;
mod collection;
mod guards;
mod matchers;
mod relation;
mod switches;
mod tables;

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use self::bindings::Bindings;
pub use self::guards::Guard;
pub use self::relation::{Demand, Relation};
pub use self::switches::{Switch, SwitchKind};
use super::discovery::{macro_test_body, script_block};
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
        let mut routines: Vec<Routine> = file.places.iter().map(Place::routine).collect();
        let found = file.demands();
        let flow = guards::Flow::read(
            &file,
            found
                .iter()
                .filter(|(_, demand)| demand.is_check())
                .map(|(node, _)| *node),
        );
        let rows = tables::rows(&file, &flow);
        for (owner, node, demand) in found
            .into_iter()
            .map(|(node, demand)| (node, node, demand))
            .chain(rows)
        {
            let (demands, guards) = flow.conditions_of(owner, node, demand);
            let shown = if demands
                .iter()
                .any(|demand| demand.relation == Relation::Fails)
            {
                node
            } else {
                flow.shown(node)
            };
            let written = shown.text().split_whitespace().join(" ");
            let expectation = |demand| Expectation {
                demand,
                guards: guards.clone(),
                written: written.clone(),
                line: shown.line(),
            };
            routines[file.owner(owner)]
                .expectations
                .extend(demands.into_iter().map(expectation));
        }
        for (position, routine) in routines.iter_mut().enumerate() {
            routine.uses = file.uses(position);
        }
        mark_delegation(&file, &mut routines);
        switches::attach(&file, &flow, &mut routines);
        routines
    }
}

/// A call of a local function checks something if that function does, whatever it is called.
fn mark_delegation(file: &TestFile, routines: &mut [Routine]) {
    let checks = |position: &usize| {
        routines[*position]
            .expectations
            .iter()
            .any(|own| own.demand.is_check())
    };
    let checking: HashMap<&str, bool> = (file.helpers.iter())
        .map(|(name, positions)| {
            let mut reach = positions
                .iter()
                .flat_map(|position| routines[*position].uses.iter().chain([position]));
            (
                name.as_str(),
                reach.any(|position| *position > 0 && checks(position)),
            )
        })
        .collect();
    for expectation in routines
        .iter_mut()
        .flat_map(|routine| &mut routine.expectations)
    {
        if let Relation::Runs(name) | Relation::Delegates(name) =
            expectation.demand.relation.clone()
            && let Some(checks) = checking.get(name.as_str())
        {
            expectation.demand.relation = if *checks {
                Relation::Delegates(name)
            } else {
                Relation::Runs(name)
            };
        }
    }
}

/// Where a routine stands.
struct Place<'a> {
    name: String,
    node: Node<'a>,
    test: Option<TestCase>,
    names: BTreeSet<String>,
}

impl Place<'_> {
    fn routine(&self) -> Routine {
        Routine {
            name: self.name.clone(),
            test: self.test.clone(),
            line: self.node.line(),
            tokens: if self.name.is_empty() {
                Tokens::default()
            } else {
                self.node.tokens()
            },
            expectations: Vec::new(),
            switches: Vec::new(),
            uses: BTreeSet::new(),
        }
    }

    /// Whether the runner calls this around every test of its class or file.
    fn is_fixture(&self) -> bool {
        let name = self.name.to_lowercase();
        let is_hook = |decoration: &Node| {
            decoration.decoration_name().starts_with("Before") || decoration.tokens().has("autouse")
        };
        name.trim_start_matches("async").starts_with("setup")
            || matches!(
                name.as_str(),
                "testmain" | "init" | "before" | "beforeeach" | "beforeall"
            )
            || self.node.decorations().iter().any(is_hook)
    }
}

/// The test code of one file, divided among its routines.
struct TestFile<'a> {
    source: &'a Source,
    places: Vec<Place<'a>>,
    /// For each node, the position of the innermost routine around it, if it is test code.
    owners: Vec<Option<usize>>,
    helpers: HashMap<String, Vec<usize>>,
    fixtures: Vec<usize>,
    bindings: Bindings<'a>,
}

impl<'a> TestFile<'a> {
    fn read(source: &'a Source) -> Self {
        let root = source.root();
        let mut tests: HashMap<usize, TestCase> = HashMap::new();
        for test in source.tests() {
            let node = source.node(test.index);
            tests.insert(macro_test_body(node).unwrap_or(node).index, test);
        }
        let mut places = vec![Place {
            name: String::new(),
            node: root,
            test: None,
            names: BTreeSet::new(),
        }];
        let mut owners = vec![root.is_test_code().then_some(0); root.end()];
        for node in root.descendants() {
            let test = tests.remove(&node.index);
            if owners[node.index].is_none() && (test.is_some() || node.is_test_item()) {
                owners[node.index..node.end()].fill(Some(0));
            }
            let is_free = owners[node.index] == Some(0);
            let Some(name) = test
                .as_ref()
                .map(|test| test.name.clone())
                .or_else(|| helper_name(node).filter(|_| is_free))
            else {
                continue;
            };
            let parts = node.decorations().into_iter().chain([node]);
            let mut names = BTreeSet::new();
            for part in parts {
                owners[part.index..part.end()].fill(Some(places.len()));
                names.extend(
                    part.tokens()
                        .iter()
                        .map(|token| token.trim_matches('"').to_owned()),
                );
            }
            places.push(Place {
                name,
                node,
                test,
                names,
            });
        }
        let helper_positions = || {
            places
                .iter()
                .enumerate()
                .skip(1)
                .filter(|(_, place)| place.test.is_none())
        };
        let helpers = helper_positions()
            .map(|(position, place)| (place.name.clone(), position))
            .into_group_map();
        let fixtures = helper_positions()
            .filter(|(_, place)| place.is_fixture())
            .map(|(position, _)| position)
            .collect();
        let bindings = Bindings::read(
            root.descendants()
                .filter(|node| owners[node.index].is_some()),
        );
        Self {
            source,
            places,
            owners,
            helpers,
            fixtures,
            bindings,
        }
    }

    fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        self.source
            .root()
            .descendants()
            .filter(|node| self.owners[node.index].is_some())
    }

    fn owner(&self, node: Node) -> usize {
        self.owners[node.index].unwrap_or(0)
    }

    fn demands(&self) -> Vec<(Node<'a>, Demand)> {
        let at = |node| {
            assertions::read(self, node)
                .into_iter()
                .map(move |demand| (node, demand))
        };
        self.nodes().flat_map(at).collect()
    }

    /// The helpers that a routine names, the fixtures around it, and those that they name in turn.
    fn uses(&self, position: usize) -> BTreeSet<usize> {
        let place = &self.places[position];
        let surrounds = |fixture: &usize| suite_of(self.places[*fixture].node).contains(place.node);
        let mut used: BTreeSet<usize> = self
            .fixtures
            .iter()
            .copied()
            .filter(|fixture| place.test.is_some() && surrounds(fixture))
            .collect();
        let mut pending: Vec<usize> = used.iter().copied().chain([position]).collect();
        while let Some(next) = pending.pop() {
            let named = self.places[next]
                .names
                .iter()
                .filter_map(|name| self.helpers.get(name))
                .flatten();
            pending.extend(named.filter(|helper| **helper != position && used.insert(**helper)));
        }
        used
    }
}

/// The class, module, `describe` block or file around a node.
fn suite_of(node: Node) -> Node {
    let is_suite = |above: &Node| {
        matches!(
            above.kind(),
            "class_definition" | "class_declaration" | "mod_item"
        ) || script_block(*above).is_some()
    };
    node.ancestors()
        .find(is_suite)
        .unwrap_or(node.source().root())
}

fn helper_name(node: Node) -> Option<String> {
    if !node.is_function() && node.kind() != "macro_definition" {
        return None;
    }
    let parent = node.parent()?;
    let hook = || {
        parent
            .parent()?
            .as_call()?
            .path
            .pop()
            .filter(|name| name.starts_with("before"))
    };
    match parent.kind() {
        "variable_declarator" => Some(parent.field("name")?.text().into_owned()),
        "arguments" => hook(),
        _ => Some(node.field("name")?.text().into_owned()),
    }
}
