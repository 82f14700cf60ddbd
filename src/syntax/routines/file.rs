//! Divides the test code of a file among its tests and their helpers.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::bindings::Bindings;
use crate::syntax::discovery::{macro_test_body, script_block};
use crate::syntax::{Node, Source, TestCase, Tokens};

/// The position of the test code that is in no test or helper.
pub const REST: usize = 0;

/// Where a routine stands.
pub struct Place<'a> {
    pub name: String,
    pub node: Node<'a>,
    pub test: Option<TestCase>,
    names: BTreeSet<String>,
}

impl Place<'_> {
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
pub struct TestFile<'a> {
    pub source: &'a Source,
    pub places: Vec<Place<'a>>,
    /// For each node, the position of the innermost routine around it, if it is test code.
    owners: Vec<Option<usize>>,
    pub helpers: HashMap<String, Vec<usize>>,
    fixtures: Vec<usize>,
    pub bindings: Bindings<'a>,
}

impl<'a> TestFile<'a> {
    pub fn read(source: &'a Source) -> Self {
        let (places, owners) = divide(source);
        let others = places.iter().enumerate().skip(1);
        let helpers = others.filter(|(_, place)| place.test.is_none());
        let fixtures = helpers.clone().filter(|(_, place)| place.is_fixture());
        let nodes = source.root().descendants();
        Self {
            source,
            fixtures: fixtures.map(|(position, _)| position).collect(),
            helpers: helpers
                .map(|(position, place)| (place.name.clone(), position))
                .into_group_map(),
            bindings: Bindings::read(nodes.filter(|node| owners[node.index].is_some())),
            places,
            owners,
        }
    }

    /// An expression with its variables and constants replaced by their values.
    pub fn value(&self, node: Node) -> Tokens {
        self.bindings.resolve(&node.tokens(), node)
    }

    /// The innermost routine around a node.
    pub fn place_of(&self, node: Node) -> &Place<'a> {
        &self.places[self.owner(node)]
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        self.source
            .root()
            .descendants()
            .filter(|node| self.owners[node.index].is_some())
    }

    pub fn owner(&self, node: Node) -> usize {
        self.owners[node.index].unwrap_or(REST)
    }

    /// The helpers that a routine names, the fixtures around it, and those that they name in turn.
    pub fn uses(&self, position: usize) -> BTreeSet<usize> {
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

/// The routines of a file, and for each node the position of the one that owns it.
fn divide(source: &Source) -> (Vec<Place<'_>>, Vec<Option<usize>>) {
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
    let mut owners = vec![root.is_test_code().then_some(REST); root.end()];
    for node in root.descendants() {
        let test = tests.remove(&node.index);
        if owners[node.index].is_none() && (test.is_some() || node.is_test_item()) {
            owners[node.index..node.end()].fill(Some(REST));
        }
        let name = match &test {
            Some(test) => Some(test.name.clone()),
            None => helper_name(node).filter(|_| owners[node.index] == Some(REST)),
        };
        let Some(name) = name else { continue };
        let mut names = BTreeSet::new();
        for part in node.decorations().into_iter().chain([node]) {
            owners[part.index..part.end()].fill(Some(places.len()));
            names.extend(part.tokens().iter().map(|it| it.trim_matches('"').into()));
        }
        places.push(Place {
            name,
            node,
            test,
            names,
        });
    }
    (places, owners)
}

/// The class, module, `describe` block or file around a node.
pub fn suite_of(node: Node) -> Node {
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
    match parent.kind() {
        "variable_declarator" => parent.name().map(String::from),
        "arguments" => {
            let hook = parent.parent()?.as_call()?.path.pop();
            hook.filter(|name| name.starts_with("before"))
        }
        _ => node.name().map(String::from),
    }
}
