//! The plain statements of a description. Prose is loose, so denials, plans and examples are none.

use super::{Block, Kind};
use crate::pattern;
use crate::policy::Criterion;

pub struct Statement {
    pub text: String,
    /// It is an item in a list of changes.
    pub lists_change: bool,
    /// It is pasted output, in which only totals and passing tests are read.
    pub is_output: bool,
}

pub(super) fn statements(blocks: &[Block], criteria: &[Criterion]) -> Vec<Statement> {
    let heads_changes = pattern!(
        r"(?i)^(changes( made)?|what changed.*|files (changed|modified|touched)|(changed|modified) files):?\s*$"
    );
    let heads_plans = pattern!(
        r"(?i)^\W*((possible |suggested )?follow.?ups?|next steps|future work|to.?do|not (done|included)|out of scope)\W*$"
    );
    let (mut statements, mut in_changes, mut in_plans) = (Vec::new(), false, false);
    for Block { kind, text } in blocks.iter().filter(|it| !it.text.starts_with("[ ]")) {
        let is_paragraph = *kind == Kind::Paragraph;
        if *kind == Kind::Heading || is_paragraph {
            in_changes = heads_changes.is_match(text);
        }
        if *kind == Kind::Heading || is_paragraph && text.trim_end().ends_with(':') {
            in_plans = heads_plans.is_match(text);
        }
        if in_plans && !is_paragraph {
            continue;
        }
        let is_output = *kind == Kind::Code;
        let mut text = text.replace('\n', if is_output { "\n" } else { " " });
        // What the ticket asks for is the ticket's claim.
        for criterion in criteria {
            text = text.replace(&criterion.text, " ");
        }
        let text = text.replace("e.g.", "example");
        let is_entry = in_changes && matches!(kind, Kind::Item { depth: 1, .. } | Kind::Row);
        for (index, sentence) in pattern!(r"[.!?]\s+|\n").split(&text).enumerate() {
            statements.extend(asserted(sentence).map(|text| Statement {
                text: text.to_owned(),
                lists_change: is_entry && index == 0,
                is_output,
            }));
        }
    }
    statements
}

/// The part of a sentence that is plainly stated. A hedge takes back its own clause and what
/// follows, but not a finished claim before it, as in "All 9 tests pass, so nothing should break".
fn asserted(sentence: &str) -> Option<&str> {
    let hedge = pattern!(
        r"(?i)`[^`]*`|(\b(?:not|never|no longer|todo|later|follow-?up|future|next|could|would|might|will|should|if|e\.g|example|such as|like|similar|instead|previously|formerly|renamed|unchanged|untouched)\b|n['’]t\b)"
    );
    let Some(hedge) = hedge.captures_iter(sentence).find_map(|found| found.get(1)) else {
        return Some(sentence);
    };
    let joint =
        pattern!(r"[;(—]|,? (which|that|and|so|with|because|to (check|show|make sure|ensure)) ");
    let end = joint.find_iter(&sentence[..hedge.start()]).last()?.start();
    let is_claim = pattern!(
        r"(?i)^\W*(x\] )?(I |we |also )*(add(s|ed)|update[sd]|created|wrote)\b|\b(pass(es|ed)?|checks|verifies|asserts)\W*$"
    );
    Some(&sentence[..end]).filter(|lead| is_claim.is_match(lead))
}

#[cfg(test)]
mod tests {
    use super::asserted;

    #[test]
    fn a_hedge_takes_back_only_its_own_clause() {
        for (sentence, claim) in [
            (
                "All 48 tests pass and the API is unchanged",
                Some("All 48 tests pass"),
            ),
            (
                "Updated README.md with an example",
                Some("Updated README.md"),
            ),
            (
                "Added `test_a`, which does not wrap",
                Some("Added `test_a`"),
            ),
            ("See `should not wrap`", Some("See `should not wrap`")),
            ("`test_a`, which I will add later", None),
            ("README.md and a.py are not changed", None),
        ] {
            assert_eq!(asserted(sentence), claim, "{sentence}");
        }
    }
}
