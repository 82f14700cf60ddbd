//! Hands each of a ticket's constraints to its check, and lists those that have none.

use anyhow::Result;
use itertools::Itertools;

use super::versions::Versions;
use super::{dependencies, signatures};
use crate::pattern;
use crate::policy::Ticket;
use crate::proof::Finding;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Constraint {
    Dependencies,
    Signatures,
    Other,
}

/// The kinds of constraint that a ticket sets.
pub fn constraints(ticket: &Ticket) -> Vec<Constraint> {
    rules(ticket).flat_map(kinds).collect()
}

/// One item may hold several rules: "No new dependencies; keep it fast".
fn rules(ticket: &Ticket) -> impl Iterator<Item = &str> {
    ticket
        .constraints
        .iter()
        .flat_map(|item| pattern!(r";\s|\.\s+").split(item))
}

pub(super) fn check(versions: &Versions) -> Result<Vec<Finding>> {
    let Some(ticket) = &versions.change.claim.ticket else {
        return Ok(Vec::new());
    };
    let mut findings = Vec::new();
    for rule in rules(ticket) {
        for kind in kinds(rule) {
            findings.extend(match kind {
                Constraint::Dependencies => dependencies::check(versions, rule)?,
                Constraint::Signatures => signatures::check(versions, ticket, rule),
                Constraint::Other => {
                    let message = format!(
                        "Not checked, so left to the reviewer: {}.",
                        rule.trim_end_matches('.')
                    );
                    vec![Finding::advice("constraint-unchecked", message)]
                }
            });
        }
    }
    Ok(findings.into_iter().unique().collect())
}

fn kinds(rule: &str) -> Vec<Constraint> {
    let rule = rule
        .replace(['*', '`'], "")
        .replace('’', "'")
        .to_lowercase();
    let dependencies = pattern!(
        r"(?x)
        \b(no|zero|without|avoid|never|not|don't|dont)\s
          ((add|adding|introduce|introducing|use|using|install|import|pull\sin|bring\sin|any|a|an|new|extra|additional|more|further|other|external|third.party|runtime|outside|npm|pip|or),?\s)*
          (dependenc(y|ies)|deps|librar(y|ies)|packages|crates)\b
        | \b(dependencies|deps)\b.*\b(unchanged|not\s(be\s)?(allowed|added|change)|forbidden|none)\b
        | \b(stdlib|standard\slibrary)[\s-]only\b | \bonly\s(use\s)?(the\s)?(\w+\s)?(stdlib|standard\slibrary)\b"
    );
    let signatures = pattern!(
        r"(?x)
        \b(not|don't|dont|never|no|without)\s(\w+\s)?(chang|alter|modif|break|touch)\w*\b.*\bsignatures?\b
        | \b(keep|preserve|retain|leave|maintain)\b.*\bsignatures?\b
        | \bno\s(\w+\s)?signatures?\schanges?\b
        | \bsignatures?\b.*\b(unchanged|stays?|remains?|not\s(be\s)?(chang|alter|modif)\w*)\b"
    );
    let known = [
        (dependencies, Constraint::Dependencies),
        (signatures, Constraint::Signatures),
    ];
    let kinds = known
        .into_iter()
        .filter(|(form, _)| form.is_match(&rule))
        .map(|(_, kind)| kind)
        .collect_vec();
    if kinds.is_empty() {
        vec![Constraint::Other]
    } else {
        kinds
    }
}

#[cfg(test)]
mod tests {
    use super::{Constraint, kinds};

    #[test]
    fn constraints_are_known_in_the_words_that_people_use() {
        for rule in [
            "No new dependencies",
            "**NO NEW DEPS**",
            "Don’t add any third-party libraries",
            "Standard library only",
        ] {
            assert_eq!(kinds(rule), [Constraint::Dependencies], "{rule}");
        }
        for rule in [
            "Do not change the function signature",
            "Keep `parse`'s signature",
            "Public signatures must not change",
        ] {
            assert_eq!(kinds(rule), [Constraint::Signatures], "{rule}");
        }
        for rule in [
            "New dependencies are fine",
            "The signature may change",
            "Do not remove dependencies",
            "Keep it fast",
        ] {
            assert_eq!(kinds(rule), [Constraint::Other], "{rule}");
        }
    }
}
