//! Which criterion a piece of a description is about: by its number, its words or its position.

use std::collections::HashSet;

use itertools::Itertools;

use super::Kind;
use crate::pattern;
use crate::policy::Criterion;

/// The shares of a criterion's words that restate it, and that recall it.
const RESTATES: f64 = 0.7;
const RECALLS: f64 = 0.3;

/// The criteria that a piece of text is about.
#[derive(Clone)]
pub(super) struct Reference {
    pub criteria: Vec<usize>,
    /// By number or in nearly the ticket's words, rather than by resemblance.
    pub certain: bool,
}

/// The words that could name a criterion. In a table, later cells give results, and a row whose
/// first cell is empty goes on from the one above.
pub(super) fn subject(kind: Kind, prose: &str) -> HashSet<String> {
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

pub(super) fn by_number(text: &str, count: usize) -> Option<Reference> {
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
pub(super) fn by_position(
    kind: Kind,
    prose: &str,
    lists_criteria: bool,
    count: usize,
) -> Option<Reference> {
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

/// The words of a criterion, each with its weight.
pub(super) type Wording = Vec<(String, f64)>;

/// A word that several criteria share says little about which one is meant.
pub(super) fn weighed(criteria: &[Criterion]) -> Vec<Wording> {
    let criteria = criteria.iter().map(|it| words(&it.text)).collect_vec();
    let counts = criteria.iter().flatten().counts();
    let weigh = |word: &String| (word.clone(), 1.0 / counts[word] as f64);
    let wording = |words: &HashSet<String>| words.iter().sorted().map(weigh).collect();
    criteria.iter().map(wording).collect()
}

pub(super) fn by_wording(
    said: &HashSet<String>,
    criteria: &[Wording],
    lists_criteria: bool,
) -> Option<Reference> {
    let scores = criteria.iter().map(|wanted| {
        let shared = wanted.iter().filter(|(word, _)| said.contains(word));
        let shared: f64 = shared.map(|(_, weight)| weight).sum();
        let whole: f64 = wanted.iter().map(|(_, weight)| weight).sum();
        (shared, shared / whole.max(f64::EPSILON))
    });
    let ranked = scores
        .enumerate()
        .sorted_by(|(_, a), (_, b)| (b.0 + b.1).total_cmp(&(a.0 + a.1)))
        .collect_vec();
    let (index, (shared, share)) = *ranked.first()?;
    let is_clear = ranked
        .get(1)
        .is_none_or(|(_, next)| next.0 + next.1 < shared + share);
    let is_near = share >= RESTATES
        || shared >= 1.0
            && (share >= RECALLS || shared >= 0.5 * said.len() as f64 || lists_criteria);
    (is_clear && is_near).then(|| Reference {
        criteria: vec![index],
        certain: share >= RESTATES || lists_criteria && shared >= 2.0,
    })
}

/// The words that carry meaning, cut to a rough stem.
pub(super) fn words(text: &str) -> HashSet<String> {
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
