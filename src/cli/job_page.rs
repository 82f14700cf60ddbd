//! Shows what a run did on its CI job's page, on runners that have step summaries and annotations.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::jobs::events::{Annotation, Handled};
use crate::logs::Redactor;
use crate::{forge, quote};

const LARGEST_SUMMARY: usize = 1_000_000;
const MOST_ANNOTATIONS: usize = 10;

pub fn show(handled: &[Handled], errors: &[String], redactor: &Redactor) -> Result<()> {
    if std::env::var_os("GITHUB_ACTIONS").is_none() {
        return Ok(());
    }
    let annotations = handled.iter().flat_map(|handled| &handled.annotations);
    for annotation in annotations.take(MOST_ANNOTATIONS) {
        // Runners read both streams, and standard output belongs to the result.
        writeln!(std::io::stderr(), "{}", command(annotation, redactor))?;
    }
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let errors = errors.iter().map(|error| quote::block(error));
    let text = handled.iter().map(summary).chain(errors).join("\n\n");
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .open(path)
        .context("cannot open the step summary")?;
    let room = LARGEST_SUMMARY.saturating_sub(file.metadata()?.len() as usize);
    writeln!(file, "{}", forge::fit(&redactor.redact(&text), room))
        .context("cannot write the step summary")
}

fn summary(handled: &Handled) -> String {
    match &handled.report {
        Some(report) => report.clone(),
        None => quote::inline(&format!("{}: {}", handled.subject, handled.message)),
    }
}

fn command(annotation: &Annotation, redactor: &Redactor) -> String {
    let escape = |text: &str| {
        quote::terminal(&redactor.redact(text))
            .replace('%', "%25")
            .replace('\n', "%0A")
    };
    let path = escape(&annotation.path)
        .replace(':', "%3A")
        .replace(',', "%2C");
    let ((first, last), message) = (annotation.lines, escape(&annotation.message));
    format!("::error file={path},line={first},endLine={last},title=deputy::{message}")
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
            command(&annotation, &Redactor::knowing(&[])),
            "::error file=a%2Cb%3A%3Ac,line=1,endLine=2,title=deputy::50%25%0Anext"
        );
    }
}
