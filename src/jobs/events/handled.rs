//! What a run did, for its own output and for the CI job's page.

use anyhow::Result;
use serde::Serialize;

use crate::interrupt;
use crate::logs::Redactor;

/// One thing that was done on the forge.
#[derive(Debug, Default, Serialize)]
pub struct Handled {
    /// `work`, `revise`, `triage`, `gate` or `record`.
    pub flow: &'static str,
    /// The issue, pull request or branch.
    pub subject: String,
    pub outcome: String,
    /// Plain text.
    pub message: String,
    /// Markdown for the step summary, if there is more to say than the message.
    #[serde(skip)]
    pub report: Option<String>,
    #[serde(skip)]
    pub annotations: Vec<Annotation>,
}

/// A message on lines of a file.
#[derive(Debug)]
pub struct Annotation {
    pub path: String,
    pub lines: (u32, u32),
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct Journal {
    pub handled: Vec<Handled>,
    pub errors: Vec<String>,
}

impl Handled {
    pub(super) fn new(
        flow: &'static str,
        subject: String,
        outcome: impl ToString,
        message: impl Into<String>,
    ) -> Self {
        Self {
            flow,
            subject,
            outcome: outcome.to_string(),
            message: message.into(),
            ..Self::default()
        }
    }
}

impl Journal {
    /// Keeps a flow's results or its error. Only an interruption is passed on.
    pub(super) fn note(&mut self, result: Result<impl IntoIterator<Item = Handled>>) -> Result<()> {
        interrupt::check()?;
        match result {
            Ok(handled) => self.handled.extend(handled),
            Err(error) => self.errors.push(format!("{error:#}")),
        }
        Ok(())
    }

    pub(super) fn redact(&mut self, redactor: &Redactor) {
        let messages = self.handled.iter_mut().map(|handled| &mut handled.message);
        messages
            .chain(&mut self.errors)
            .for_each(|text| *text = redactor.redact(text).into());
    }
}
