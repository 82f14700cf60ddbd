//! Slips of the name: a word for its opposite, or one variable or member for another.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::{COMMON, LIKELY, Slip, UNCOMMON};
use crate::agent::excerpt::likeness;
use crate::pattern;
use crate::syntax::{Node, Source};

/// Words that are taken for one another, alone or within a name. Commas part the groups.
const KIN: &str = "true false, min max, lower upper, left right, start end, starts ends, \
    startswith endswith, first last, floor ceil round, any all, some every, some none, ok err, \
    keys values items, strip lstrip rstrip, split rsplit, find rfind, index rindex, \
    partition rpartition, ljust rjust, match search fullmatch, append extend, push unshift, \
    pop shift, pop popleft, front back, int float, add sub, skip take, encode decode, \
    union intersection difference, title capitalize upper, prefix suffix";

pub fn slips(source: &Source, nodes: &[Node]) -> Vec<Slip> {
    let variables = nodes.iter().copied().filter(|node| is_variable(*node));
    let variables = variables.collect_vec();
    let members = members(source);
    let mut slips = Vec::new();
    for node in nodes.iter().copied().filter(|node| !is_declared(*node)) {
        slips.extend(kin(node));
        if is_variable(node) {
            slips.extend(other_variables(node, &variables));
        }
        if let Some(known) = owner(node).and_then(|owner| members.get(&owner)) {
            let others = known.iter().map(|member| (member.clone(), 0.0));
            slips.extend(by_likeness(node, others.collect()));
        }
    }
    slips
}

fn kin(node: Node) -> Vec<Slip> {
    let name = node.text();
    let is_word = pattern!("identifier$|^true$|^false$|^boolean_literal$").is_match(node.kind());
    if !is_word || is_variable(node) {
        return Vec::new();
    }
    let mut slips = Vec::new();
    for word in pattern!("[A-Z]?[a-z]+").find_iter(&name) {
        let own = word.as_str().to_lowercase();
        let groups = KIN.split(", ").map(str::split_whitespace);
        let others = groups.filter(|group| group.clone().contains(&*own));
        for other in others.flatten().filter(|other| *other != own) {
            let mut other = other.to_owned();
            if own != word.as_str() {
                other[..1].make_ascii_uppercase();
            }
            let renamed = [&name[..word.start()], &other, &name[word.end()..]].concat();
            slips.push(Slip::replacing(node, renamed, LIKELY));
        }
    }
    slips
}

fn other_variables(node: Node, variables: &[Node]) -> Vec<Slip> {
    let uses = variables.iter().counts_by(|variable| variable.text());
    let earlier = variables.iter().take_while(|variable| **variable != node);
    let others = earlier.unique_by(|variable| variable.text()).map(|other| {
        // A variable that nothing reads was most likely meant to be read somewhere.
        let is_unread = is_declared(*other) && uses[&other.text()] == 1;
        (
            other.text().into_owned(),
            if is_unread { LIKELY } else { 0.0 },
        )
    });
    by_likeness(node, others.collect())
}

/// Each other name has at least the odds that come with it. The more names, the less each is worth.
fn by_likeness(node: Node, others: Vec<(String, f64)>) -> Vec<Slip> {
    let own = node.text();
    let share = (LIKELY / others.len() as f64).min(UNCOMMON);
    let others = others.into_iter().filter(|(other, _)| *other != own);
    let slip = |(other, least): (String, f64)| {
        let is_alike = likeness(&own, &other) >= 0.5;
        let odds = if is_alike { COMMON } else { share };
        Slip::replacing(node, other, odds.max(least))
    };
    others.map(slip).collect()
}

fn is_variable(node: Node) -> bool {
    let is_label = node.parent().map(Node::kind) == Some("keyword_argument") && is_declared(node);
    let names_function = node.role() == "name" && node.parent().is_some_and(Node::is_function);
    node.kind() == "identifier"
        && !matches!(node.role(), "function" | "attribute" | "field" | "macro")
        && !matches!(&*node.text(), "self" | "cls")
        && !is_label
        && !names_function
}

/// Whether this is where a name is given its meaning.
fn is_declared(node: Node) -> bool {
    let parent = node.parent().map_or("", Node::kind);
    match node.role() {
        "name" => !matches!(parent, "method_invocation" | "scoped_identifier"),
        "left" => parent == "assignment" || parent.starts_with("for_"),
        "value" => false,
        role => role == "pattern" || pattern!("parameter|pattern").is_match(parent),
    }
}

/// For a member's name: what it is a member of, and whether it is called.
fn owner(node: Node) -> Option<(String, bool)> {
    let is_member = matches!(node.role(), "attribute" | "field" | "property");
    let access = node.parent().filter(|_| is_member)?;
    let owner = access.children().next()?.text().into_owned();
    Some((owner, access.role() == "function"))
}

/// The members that the file uses, by their owner.
fn members(source: &Source) -> HashMap<(String, bool), BTreeSet<String>> {
    let nodes = source.root().descendants();
    let members = nodes.filter_map(|node| Some((owner(node)?, node.text().into_owned())));
    members.into_grouping_map().collect()
}
