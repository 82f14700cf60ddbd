//! What a run did, for its own output and for the CI job's page.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;

use crate::logs::Redactor;
use crate::{forge, interrupt, quote};

const LARGEST_SUMMARY: usize = 1_000_000;
const MOST_ANNOTATIONS: usize = 10;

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
    pub fn note(&mut self, result: Result<impl IntoIterator<Item = Handled>>) -> Result<()> {
        interrupt::check()?;
        match result {
            Ok(handled) => self.handled.extend(handled),
            Err(error) => self.errors.push(format!("{error:#}")),
        }
        Ok(())
    }

    pub fn redact(&mut self, redactor: &Redactor) {
        let messages = self.handled.iter_mut().map(|handled| &mut handled.message);
        messages
            .chain(&mut self.errors)
            .for_each(|text| *text = redactor.redact(text).into());
    }

    /// Writes the step summary, and prints the annotations, on runners that have them.
    pub fn show_in_ci(&self, redactor: &Redactor) -> Result<()> {
        if std::env::var_os("GITHUB_ACTIONS").is_none() {
            return Ok(());
        }
        let annotations = self.handled.iter().flat_map(|handled| &handled.annotations);
        for annotation in annotations.take(MOST_ANNOTATIONS) {
            // Runners read both streams, and standard output belongs to the result.
            writeln!(std::io::stderr(), "{}", annotation.command(redactor))?;
        }
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else {
            return Ok(());
        };
        let line =
            |handled: &Handled| quote::inline(&format!("{}: {}", handled.subject, handled.message));
        let reports = self
            .handled
            .iter()
            .map(|handled| handled.report.clone().unwrap_or_else(|| line(handled)));
        let text = reports
            .chain(self.errors.iter().map(|error| quote::block(error)))
            .join("\n\n");
        let mut file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .context("cannot open the step summary")?;
        let room = LARGEST_SUMMARY.saturating_sub(file.metadata()?.len() as usize);
        writeln!(file, "{}", forge::fit(&redactor.redact(&text), room))
            .context("cannot write the step summary")
    }
}

impl Annotation {
    fn command(&self, redactor: &Redactor) -> String {
        let escape = |text: &str| {
            quote::terminal(&redactor.redact(text))
                .replace('%', "%25")
                .replace('\n', "%0A")
        };
        let path = escape(&self.path).replace(':', "%3A").replace(',', "%2C");
        let (first, last) = self.lines;
        format!(
            "::error file={path},line={first},endLine={last},title=deputy::{}",
            escape(&self.message)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_is_one_command_whatever_it_holds() {
        let annotation = Annotation {
            path: "a,b::c".into(),
            lines: (1, 2),
            message: "50%\r\nnext".into(),
        };
        assert_eq!(
            annotation.command(&Redactor::knowing(&[])),
            "::error file=a%2Cb%3A%3Ac,line=1,endLine=2,title=deputy::50%25%0Anext"
        );
    }
}
