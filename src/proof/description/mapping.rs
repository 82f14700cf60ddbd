//! Works out which tests a description gives for which criterion.

use std::collections::HashSet;

use itertools::Itertools;

use super::names::Known;
use super::{Block, Description, Kind};
use crate::pattern;
use crate::policy::Criterion;
use crate::proof::criteria::{Entry, needs_test};
use crate::trial::{TestId, TestResult};

/// The criteria that a piece of text is about.
#[derive(Clone)]
struct Reference {
    criteria: Vec<usize>,
    /// By number or in nearly the ticket's words, rather than by resemblance.
    certain: bool,
}

impl Description {
    pub fn map(&self, criteria: &[Criterion], results: &[TestResult]) -> Vec<Entry> {
        let known = Known::new(results);
        let wording = criteria
            .iter()
            .map(|criterion| words(&criterion.text))
            .collect_vec();
        let mut entries = vec![Entry::default(); criteria.len()];
        let mut unplaced = Vec::new();
        // A heading or an item that names a criterion speaks for what stands below it.
        let mut above: Option<(usize, Reference)> = None;
        let mut lists_criteria = false;
        // The items of the list of criteria that name tests, and which criterion each is about.
        let mut listed: Vec<(Option<Reference>, Vec<String>)> = Vec::new();
        let mut is_map = false;
        for block in &self.blocks {
            if matches!(block.kind, Kind::Heading | Kind::Paragraph)
                || block.kind == Kind::Row && !lists_criteria
            {
                lists_criteria =
                    pattern!(r"(?i)criteri(a|on)\b\D*$|acceptance").is_match(&block.text);
            }
            let pieces = pieces(block).into_iter().flat_map(|(depth, text)| {
                let parts = clauses(block.kind, text, &known);
                parts.into_iter().map(move |part| (depth, part))
            });
            for (depth, text) in pieces {
                let mut names = known.named_in(text);
                // A test may be called after the function that a criterion is about.
                names.retain(|name| {
                    name.contains(' ')
                        || !criteria
                            .iter()
                            .any(|criterion| criterion.text.contains(&format!("{name}(")))
                });
                let prose = names
                    .iter()
                    .fold(text.to_owned(), |prose, name| prose.replace(name, " "));
                let own = by_number(&prose, criteria.len())
                    .or_else(|| by_wording(&subject(block.kind, &prose), &wording, lists_criteria))
                    .or_else(|| by_position(block.kind, &prose, lists_criteria, criteria.len()));
                above = above.filter(|(outer, _)| depth > *outer);
                if lists_criteria && depth == 3 && !names.is_empty() {
                    listed.push((own.clone(), names.clone()));
                }
                // A criterion about the tests shares its words with any account of them.
                let own = own.filter(|own| own.certain || needs_test(&criteria[own.criteria[0]]));
                let is_settled = above.as_ref().is_some_and(|(_, outer)| outer.certain);
                if let Some(own) = own.filter(|own| own.certain || !is_settled) {
                    is_map |= own.certain
                        && (block.kind != Kind::Paragraph
                            || by_number(&prose, criteria.len()).is_some());
                    above = Some((depth, own));
                }
                match above.as_ref().map(|(_, reference)| reference) {
                    Some(reference) => assign(&mut entries, reference, &names),
                    None => unplaced.extend(names),
                }
            }
        }
        by_order(&mut entries, criteria, &listed);
        unplaced.retain(|name| {
            !entries
                .iter()
                .any(|entry| entry.names.contains(&TestId::named(name, None)))
        });
        // A map that was understood in full and leaves a criterion out admits that it has no test.
        // One sentence that happens to name a test is no such map.
        let bound = entries.iter().filter(|entry| entry.binding).count();
        let is_complete = unplaced.is_empty() && bound > usize::from(!is_map);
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
            entry
                .names
                .extend(names.iter().map(|name| TestId::named(name, None)));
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
        let prose = names
            .iter()
            .fold(part.to_owned(), |prose, name| prose.replace(name, " "));
        !names.is_empty() && words(&prose).len() > usize::from(kind != Kind::Paragraph)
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
        Kind::Heading => vec![(0, text)],
        Kind::Item { depth, .. } => vec![(2 + depth, text)],
        Kind::Row if text.trim_start().starts_with('|') => vec![(4, text)],
        Kind::Row => vec![(3, text)],
        Kind::Paragraph | Kind::Code => {
            let continues = pattern!(
                r"(?i)^(\s|->|→|tests?:|(covered|tested|proven|verified) (by|in)|see |`?test\w)"
            );
            let lines = text.lines().flat_map(|line| line.split(". "));
            lines
                .map(|line| (1 + usize::from(continues.is_match(line)), line))
                .collect()
        }
    }
}

/// The words that could name a criterion. In a table, later cells give results, and a row whose
/// first cell is empty goes on from the one above.
fn subject(kind: Kind, prose: &str) -> HashSet<String> {
    match kind {
        Kind::Row if prose.starts_with(" | ") => HashSet::new(),
        Kind::Row => prose
            .split(" | ")
            .map(words)
            .find(|cell| !cell.is_empty())
            .unwrap_or_default(),
        _ => words(prose),
    }
}

fn by_number(text: &str, count: usize) -> Option<Reference> {
    let numbered = pattern!(
        r"(?i)\b(?:criteri(?:on|a)|AC|requirement)[ #-]*(\d+(?:(?:, ?| and | & )#?\d+\b)*)\b|^\s*#?(\d+)\.?\s*[|:]"
    );
    let found = numbered.captures(text)?;
    let numbers = found
        .get(1)
        .or(found.get(2))?
        .as_str()
        .split(|c: char| !c.is_ascii_digit());
    let indexes = numbers.filter_map(|number| number.parse::<usize>().ok()?.checked_sub(1));
    let criteria = indexes.filter(|index| *index < count).collect_vec();
    (!criteria.is_empty()).then_some(Reference {
        criteria,
        certain: true,
    })
}

/// A numbered list that holds nothing but tests, or that is said to be of the criteria.
fn by_position(kind: Kind, prose: &str, lists_criteria: bool, count: usize) -> Option<Reference> {
    let Kind::Item {
        depth: 1,
        number: Some(number),
    } = kind
    else {
        return None;
    };
    let index = (number as usize)
        .checked_sub(1)
        .filter(|index| *index < count)?;
    (lists_criteria || words(prose).is_empty()).then(|| Reference {
        criteria: vec![index],
        certain: lists_criteria,
    })
}

fn by_wording(
    said: &HashSet<String>,
    criteria: &[HashSet<String>],
    lists_criteria: bool,
) -> Option<Reference> {
    // A word that several criteria share says little about which one is meant.
    let weight =
        |word: &String| 1.0 / criteria.iter().filter(|other| other.contains(word)).count() as f64;
    let scores = criteria.iter().map(|wanted| {
        let shared: f64 = wanted.intersection(said).map(weight).sum();
        (
            shared,
            shared / wanted.iter().map(weight).sum::<f64>().max(f64::EPSILON),
        )
    });
    let ranked = scores
        .enumerate()
        .sorted_by(|(_, a), (_, b)| (b.0 + b.1).total_cmp(&(a.0 + a.1)))
        .collect_vec();
    let (index, (shared, share)) = *ranked.first()?;
    let is_clear = ranked
        .get(1)
        .is_none_or(|(_, next)| next.0 + next.1 < shared + share);
    let is_near = share >= 0.7
        || shared >= 1.0 && (share >= 0.3 || shared >= 0.5 * said.len() as f64 || lists_criteria);
    (is_clear && is_near).then(|| Reference {
        criteria: vec![index],
        certain: share >= 0.7 || lists_criteria && shared >= 2.0,
    })
}

/// The words that carry meaning, cut to a rough stem.
fn words(text: &str) -> HashSet<String> {
    let filler = pattern!(
        r"^(a|an|the|is|are|be|to|of|in|on|by|for|and|or|it|its|that|this|with|as|now|see|has|tests?|tested|covered|covers|x)$"
    );
    let text = text.to_lowercase();
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !filler.is_match(word));
    words
        .map(|word| {
            pattern!(r"^(.{3,}?)(ing|ed|es|s|e)$")
                .replace(word, "$1")
                .into_owned()
        })
        .collect()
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
        let map = Description::read(description).map(&criteria, &[]);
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
