//! Holds what a description says about files, tests and results against the diff and the trials.

use anyhow::Result;
use itertools::Itertools;

use super::Description;
use super::files::{documents, paths};
use super::names::Known;
use super::results::{
    added_tests, failed_before, kept_test_as_removed, missing_tests, old_test_as_new, totals,
};
use super::statements::{Statement, statements};
use crate::pattern;
use crate::proof::written::Written;
use crate::proof::{Change, Finding, Proof};

impl Description {
    /// Without a proof, results are not checked.
    pub fn check(
        &self,
        change: &Change,
        written: &Written,
        proof: Option<&Proof>,
    ) -> Result<Vec<Finding>> {
        let ticket = change.claim.ticket.as_ref();
        let statements = statements(&self.blocks, ticket.map_or(&[], |it| &it.criteria));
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
            wrong.extend(kept_test_as_removed(written, &known, text));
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
}
