//! Holds what a description says about files, tests and results against the diff and the trials.
//!
//! Prose is loose, so only a plain statement counts: not a denial, a plan or an example.

use anyhow::Result;
use itertools::Itertools;

use super::files::{documents, paths};
use super::names::Known;
use super::results::{
    added_tests, failed_before, missing_tests, old_test_as_new, said_to_fail, totals,
};
use super::{Description, Kind};
use crate::pattern;
use crate::proof::written::Written;
use crate::proof::{Change, Finding, Proof};
use crate::trial::{TestId, TestResult};

/// Each name costs a search of two trees.
pub const MAX_NAMES: usize = 200;

pub struct Statement {
    pub text: String,
    /// It is an item in a list of changes.
    pub lists_change: bool,
    /// It is pasted output, in which only totals and passing tests are read.
    is_output: bool,
}

impl Description {
    /// Without a proof, results are not checked.
    pub fn check(
        &self,
        change: &Change,
        written: &Written,
        proof: Option<&Proof>,
    ) -> Result<Vec<Finding>> {
        let statements = self.statements(change);
        if statements.is_empty() {
            return Ok(Vec::new());
        }
        let prose = statements
            .iter()
            .filter(|statement| !statement.is_output)
            .collect_vec();
        let known = Known::new(proof.map_or(&[], |proof| &proof.suite.tests));
        let mut wrong = paths(change, &prose)?;
        let reports_pass = pattern!(r"\bPASS(ED)?\b|\.\.\. ok\b");
        let naming = statements
            .iter()
            .filter(|statement| !statement.is_output || reports_pass.is_match(&statement.text));
        wrong.extend(missing_tests(change, &known, &naming.collect_vec())?);
        for Statement { text, .. } in &prose {
            wrong.extend(documents(change, text));
            wrong.extend(old_test_as_new(written, proof, &known, text));
            wrong.extend(added_tests(change, written, proof, text));
            wrong.extend(proof.and_then(|proof| failed_before(proof, &known, text)));
        }
        for statement in &statements {
            wrong.extend(proof.and_then(|proof| totals(proof, &statement.text)));
        }
        let finding =
            |wrong| Finding::blocking("description-mismatch", format!("The description {wrong}."));
        Ok(wrong.into_iter().unique().map(finding).collect())
    }

    pub fn said_to_fail(&self, results: &[TestResult]) -> Vec<TestId> {
        let known = Known::new(results);
        let names = self
            .blocks
            .iter()
            .flat_map(|block| said_to_fail(&known, &block.text.replace('\n', " ")));
        names.map(|name| TestId::named(&name, None)).collect()
    }

    fn statements(&self, change: &Change) -> Vec<Statement> {
        let criteria = change
            .claim
            .ticket
            .iter()
            .flat_map(|ticket| &ticket.criteria);
        let criteria = criteria.map(|criterion| &criterion.text).collect_vec();
        let (mut statements, mut in_changes, mut in_plans) = (Vec::new(), false, false);
        for block in self
            .blocks
            .iter()
            .filter(|block| !block.text.starts_with("[ ]"))
        {
            if matches!(block.kind, Kind::Heading | Kind::Paragraph) {
                in_changes = pattern!(r"(?i)^(changes( made)?|what changed.*|files (changed|modified|touched)|(changed|modified) files):?\s*$").is_match(&block.text);
            }
            if block.kind == Kind::Heading
                || block.kind == Kind::Paragraph && block.text.trim_end().ends_with(':')
            {
                in_plans = pattern!(r"(?i)^\W*((possible |suggested )?follow.?ups?|next steps|future work|to.?do|not (done|included)|out of scope)\W*$").is_match(&block.text);
            }
            if in_plans && block.kind != Kind::Paragraph {
                continue;
            }
            let is_output = block.kind == Kind::Code;
            let text = if is_output {
                block.text.clone()
            } else {
                block.text.replace('\n', " ")
            };
            // What the ticket asks for is the ticket's claim.
            let text = criteria.iter().fold(text, |text, criterion| {
                text.replace(criterion.as_str(), " ")
            });
            let sentences = pattern!(r"[.!?]\s+|\n")
                .split(&text.replace("e.g.", "example"))
                .map(str::to_owned)
                .collect_vec();
            for (index, sentence) in sentences.iter().enumerate() {
                let Some(text) = asserted(sentence).map(str::to_owned) else {
                    continue;
                };
                let lists_change = in_changes
                    && index == 0
                    && matches!(block.kind, Kind::Item { depth: 1, .. } | Kind::Row);
                statements.push(Statement {
                    text,
                    lists_change,
                    is_output,
                });
            }
        }
        statements
    }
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
