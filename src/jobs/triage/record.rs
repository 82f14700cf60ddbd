//! What a triage writes to the ledger.

use anyhow::Result;

use super::Job;
use crate::ledger::{Action, Entry};
use crate::verdict::Verdict;

impl Job<'_> {
    /// One event for each cause, so that a test's history holds only what was found of that test.
    /// The ledger holds a culprit that is an agent's merged change against that agent.
    pub(super) fn record_verdict(&mut self, verdict: &Verdict) -> Result<()> {
        let branch = match &self.request.branch {
            Some(branch) => Some(branch.clone()),
            None => self.project.repo.current_branch()?,
        };
        for failure in verdict.failures() {
            let culprit = failure.culprit.as_ref().map(|culprit| &culprit.commit);
            let action = Action::Verdict {
                class: failure.classification.to_string(),
                basis: failure.basis.to_string(),
                tests: failure.tests.iter().map(ToString::to_string).collect(),
                culprit: culprit.cloned(),
            };
            let detail = format!("{}: {}", failure.classification, failure.summary);
            self.record(Entry {
                branch: branch.clone(),
                ..Entry::new(action, detail).commit(&verdict.commit)
            })?;
        }
        Ok(())
    }

    /// After one failure the ledger is left alone, so that it is reported once.
    pub(super) fn record(&mut self, entry: Entry) -> Result<()> {
        if let Some(ledger) = &self.ledger {
            let recorded = ledger.record(&self.agent, entry);
            if self
                .attempt("The ledger could not be written", recorded)?
                .is_none()
            {
                self.ledger = None;
            }
        }
        Ok(())
    }
}
