//! Works out which tests a description gives for which criterion.

use itertools::Itertools;

use super::names::{Known, without};
use super::references::{
    Reference, Wording, by_number, by_position, by_wording, subject, weighed, words,
};
use super::results::said_to_fail;
use super::{Block, Description, Kind};
use crate::pattern;
use crate::policy::Criterion;
use crate::proof::Claim;
use crate::proof::wording::needs_test;
use crate::trial::{TestId, TestResult};

// How deep a piece of text stands. Each speaks for the deeper ones below it.
const HEADING: usize = 0;
const SENTENCE: usize = 1;
const SEQUEL: usize = 2;
const ENTRY: usize = 3;

/// The tests that are said to cover each criterion.
pub struct Map {
    pub entries: Vec<Entry>,
    /// The tests that the description says fail without the change.
    said_to_fail: Vec<TestId>,
}

#[derive(Default, Clone)]
pub struct Entry {
    pub names: Vec<TestId>,
    /// The description vouches for it, so that it blocks if it is not borne out.
    pub binding: bool,
}

impl Map {
    /// The claim's own map if it has one, else the description's.
    pub fn of(claim: &Claim, description: &Description, results: &[TestResult]) -> Self {
        let known = Known::new(results);
        let entry = |names: &Vec<String>| Entry {
            names: ids(names).collect(),
            binding: false,
        };
        let entries = match (&claim.map, &claim.ticket) {
            (Some(map), _) => map.iter().map(entry).collect(),
            (None, Some(ticket)) => read(&description.blocks, &ticket.criteria, &known),
            (None, None) => Vec::new(),
        };
        let texts = description
            .blocks
            .iter()
            .map(|it| it.text.replace('\n', " "));
        let failing = texts.flat_map(|it| said_to_fail(&known, &it)).collect_vec();
        let said_to_fail = ids(&failing).collect();
        Self {
            entries,
            said_to_fail,
        }
    }

    pub fn names(&self, test: &TestId) -> bool {
        let names = self.entries.iter().flat_map(|entry| &entry.names);
        names
            .chain(&self.said_to_fail)
            .any(|name| name.selects(test))
    }
}

fn ids(names: &[String]) -> impl Iterator<Item = TestId> {
    names.iter().map(|name| TestId::named(name, None))
}

fn read(blocks: &[Block], criteria: &[Criterion], known: &Known) -> Vec<Entry> {
    let mut reader = Reader {
        criteria,
        wording: weighed(criteria),
        entries: vec![Entry::default(); criteria.len()],
        ..Reader::default()
    };
    for block in blocks {
        let is_table_head = block.kind == Kind::Row && !reader.lists_criteria;
        if matches!(block.kind, Kind::Heading | Kind::Paragraph) || is_table_head {
            reader.lists_criteria =
                pattern!(r"(?i)criteri(a|on)\b\D*$|acceptance").is_match(&block.text);
        }
        for (depth, piece) in pieces(block) {
            for clause in clauses(block.kind, piece, known) {
                reader.take(block.kind, depth, clause, known.named_in(clause));
            }
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    criteria: &'a [Criterion],
    wording: Vec<Wording>,
    entries: Vec<Entry>,
    /// The names that were given for no criterion.
    unplaced: Vec<String>,
    /// The heading or item that last named a criterion, and its depth.
    above: Option<(usize, Reference)>,
    /// The text is within a list or a table of the criteria.
    lists_criteria: bool,
    /// The items of that list that name tests, and which criterion each is about.
    listed: Vec<(Option<Reference>, Vec<String>)>,
    /// A criterion was named by more than a sentence that happens to resemble it.
    is_map: bool,
}

impl Reader<'_> {
    fn take(&mut self, kind: Kind, depth: usize, text: &str, mut names: Vec<String>) {
        let (criteria, in_list) = (self.criteria, self.lists_criteria);
        // A test may be called after the function that a criterion is about.
        let is_called = |name: &str| {
            let call = format!("{name}(");
            criteria.iter().any(|it| it.text.contains(&call))
        };
        names.retain(|name| name.contains(' ') || !is_called(name));
        let prose = without(text, &names);
        let numbered = by_number(&prose, criteria.len());
        let is_deliberate = kind != Kind::Paragraph || numbered.is_some();
        let own = numbered
            .or_else(|| by_wording(&subject(kind, &prose), &self.wording, in_list))
            .or_else(|| by_position(kind, &prose, in_list, criteria.len()));
        if in_list && depth == ENTRY && !names.is_empty() {
            self.listed.push((own.clone(), names.clone()));
        }
        self.above.take_if(|(outer, _)| depth <= *outer);
        let is_settled = self.above.as_ref().is_some_and(|(_, outer)| outer.certain);
        // A criterion about the tests shares its words with any account of them.
        let counts =
            |own: &Reference| own.certain || !is_settled && needs_test(&criteria[own.criteria[0]]);
        if let Some(own) = own.filter(counts) {
            self.is_map |= own.certain && is_deliberate;
            self.above = Some((depth, own));
        }
        match &self.above {
            Some((_, reference)) => assign(&mut self.entries, reference, &names),
            None => self.unplaced.extend(names),
        }
    }

    /// A map that was understood in full and leaves a criterion out admits that it has no test.
    fn finish(self) -> Vec<Entry> {
        let mut entries = self.entries;
        by_order(&mut entries, self.criteria, &self.listed);
        let is_placed = |id: TestId| entries.iter().any(|entry| entry.names.contains(&id));
        let bound = entries.iter().filter(|entry| entry.binding).count();
        let is_complete =
            ids(&self.unplaced).all(is_placed) && (bound > 1 || bound == 1 && self.is_map);
        for entry in entries.iter_mut().filter(|entry| entry.names.is_empty()) {
            entry.binding = is_complete;
        }
        entries
    }
}

fn assign(entries: &mut [Entry], reference: &Reference, names: &[String]) {
    for index in reference.criteria.iter().filter(|_| !names.is_empty()) {
        let entry = &mut entries[*index];
        if reference.certain && !entry.binding {
            *entry = Entry {
                names: Vec::new(),
                binding: true,
            };
        }
        if reference.certain == entry.binding {
            entry.names.extend(ids(names));
        }
    }
}

/// A list with one item for each criterion follows the ticket's order, in whatever words.
fn by_order(
    entries: &mut [Entry],
    criteria: &[Criterion],
    listed: &[(Option<Reference>, Vec<String>)],
) {
    let is_whole = listed.len() == criteria.len();
    let order = criteria
        .iter()
        .positions(|criterion| is_whole || needs_test(criterion))
        .collect_vec();
    let agrees = |(index, (own, _)): (&usize, &(Option<Reference>, _))| {
        own.as_ref().is_none_or(|own| own.criteria.contains(index))
    };
    if order.len() == listed.len() && order.iter().zip(listed).all(agrees) {
        for (index, (_, names)) in order.into_iter().zip(listed) {
            if entries[index].names.is_empty() {
                let reference = Reference {
                    criteria: vec![index],
                    certain: false,
                };
                assign(entries, &reference, names);
            }
        }
    }
}

/// Cuts a line that gives several criteria, each with its tests.
fn clauses<'a>(kind: Kind, text: &'a str, known: &Known) -> Vec<&'a str> {
    const MAX_CUTS: usize = 30;
    let joint = pattern!(r"(?i);\s|,\s(and )?(criterion|AC) ?\d");
    let speaks = |part: &str| {
        let names = known.named_in(part);
        let least_words = if kind == Kind::Paragraph { 1 } else { 2 };
        !names.is_empty() && words(&without(part, &names)).len() >= least_words
    };
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in joint
        .find_iter(text)
        .map(|found| found.start())
        .take(MAX_CUTS)
    {
        if kind != Kind::Row && speaks(&text[start..cut]) && speaks(&text[cut..]) {
            parts.push(&text[start..cut]);
            start = cut;
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The parts of a block that may each speak of one criterion, with how deep they stand.
fn pieces(block: &Block) -> Vec<(usize, &str)> {
    let text = block.text.as_str();
    match block.kind {
        Kind::Heading => vec![(HEADING, text)],
        Kind::Item { depth, .. } => vec![(ENTRY + depth - 1, text)],
        Kind::Row if text.trim_start().starts_with('|') => vec![(ENTRY + 1, text)],
        Kind::Row => vec![(ENTRY, text)],
        Kind::Paragraph | Kind::Code => {
            let continues = pattern!(
                r"(?i)^(\s|->|→|tests?:|(covered|tested|proven|verified) (by|in)|see |`?test\w)"
            );
            let lines = text.lines().flat_map(|line| line.split(". "));
            let depth = |line| {
                if continues.is_match(line) {
                    SEQUEL
                } else {
                    SENTENCE
                }
            };
            lines.map(|line| (depth(line), line)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(description: &str) -> Vec<String> {
        let criteria = [
            "parse_size(\"4k\") == 4096",
            "Bare numbers keep working: parse_size(\"512\") == 512",
        ];
        let criteria = criteria.map(|text| Criterion {
            text: text.to_owned(),
            manual: false,
        });
        let map = super::read(
            &Description::read(description).blocks,
            &criteria,
            &Known::new(&[]),
        );
        map.iter()
            .map(|entry| entry.names.iter().join(" "))
            .collect()
    }

    #[test]
    fn maps_read_alike_in_every_form() {
        for description in [
            "| Criterion | Test |\n|---|---|\n| 4k is 4096 | `test_k` |\n| Bare numbers | test_b |",
            "| # | Test |\n|---|---|\n| 2 | test_b |\n| 1 | test_k |",
            "- [x] `parse_size(\"4k\") == 4096` → `test_k`\n- [x] Bare numbers keep\n  working → `test_b`",
            "- Bare numbers keep working\n  - test_b\n- \"4k\" gives 4096\n  - test_k",
            "Criterion 1: test_k, criterion 2: test_b",
            "Tests: 4k is 4096 (test_k); bare numbers keep working (test_b).",
            "| Criterion | Test |\n|---|---|\n| Suffixes | test_k |\n| Plain integers | test_b |",
            "# parse_size takes 4k\n- 4096: test_k\n- Bare numbers: test_b",
            "Criterion 1: test_k\r\nCriterion 2: test_b\r\n",
            "## Criteria\n1. Units: test_k\n2. Plain input: test_b",
            "### Bare numbers keep working\nSee test_b.\n### AC1\nSee test_k.",
            "**parse_size(\"4k\") == 4096**\nTest: test_k\n\n**Bare numbers keep working**\nTest: test_b",
            "test_k shows that 4k is 4096. Bare numbers are covered by test_b.",
        ] {
            assert_eq!(read(description), ["test_k", "test_b"], "{description}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(4),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_text_maps_only_names_that_it_holds(
            text in "(test_k|AC[0-9]{1,30}|Bare numbers|4k|é|[-#|`\"*>:.] ?|[0-9]\\. |\n|  ){0,40}"
        ) {
            let names = read(&text).concat();
            proptest::prop_assert!(names.is_empty() || text.contains("test_k"));
        }
    }

    #[test]
    fn a_list_of_new_tests_is_no_map() {
        assert_eq!(read("Changes:\n1. Added test_k\n2. Added test_b"), ["", ""]);
    }
}
