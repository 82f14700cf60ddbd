//! Publishes a verdict: one comment for all jobs, and a fix as a pull request.

use anyhow::{Result, ensure};

use super::desk::Desk;
use super::handled::{Annotation, Handled};
use super::notes::Notes;
use super::publish::Offer;
use super::subject::{FLOW, Subject};
use super::{Occasion, gate};
use crate::forge::{Pull, PullState};
use crate::git::Oid;
use crate::jobs::triage::{Fix, Triaged};
use crate::quote;

const GREEN: &str = "green";

/// Opens the fix's pull request, if there is a fix, and returns the verdict's text as the report.
/// `source` is Markdown that names the job.
pub(super) fn publish(
    desk: &Desk,
    subject: &Subject,
    triaged: &Triaged,
    source: &str,
) -> Result<Handled> {
    let fix = triaged.remedy.fix.as_ref();
    let about_fix = match fix.map(|fix| offer_fix(desk, subject, fix)) {
        Some(Ok(sentence)) => Some(sentence),
        // The verdict is worth having without it.
        Some(Err(error)) => Some(format!(
            "The fix could not be published:\n\n{}",
            quote::block(&format!("{error:#}"))
        )),
        None if subject.is_teams() => subject
            .open_fix(desk)?
            .map(|pull| format!("An earlier fix is still open: {}.", desk.name(&pull))),
        None => None,
    };
    // The file that the comment names is gone when the CI job ends.
    let ticket = triaged.remedy.ticket_text.iter().map(|text| {
        let text = quote::block(text);
        format!("<details><summary>The ticket, to paste into a new issue</summary>\n\n{text}\n\n</details>\n\n")
    });
    let comment = format!(
        "{}\n\n{}<sub>From {source}.</sub>",
        triaged.comment.trim(),
        ticket.collect::<String>()
    );
    let text = about_fix.map_or(comment.clone(), |sentence| {
        below_headline(&comment, &sentence)
    });
    let annotations = triaged.verdict.failures().flat_map(|failure| {
        let hunks = failure.culprit.iter().flat_map(|culprit| &culprit.hunks);
        hunks.map(|hunk| Annotation {
            path: hunk.path.clone(),
            lines: (hunk.first_line, hunk.last_line),
            message: failure.summary.clone(),
        })
    });
    let main = &triaged.verdict.main;
    Ok(Handled {
        report: Some(text),
        annotations: annotations.collect(),
        ..Handled::new(FLOW, subject.name(desk), main.classification, &main.summary)
    })
}

pub(super) fn below_headline(comment: &str, sentence: &str) -> String {
    let (headline, rest) = comment.split_once("\n\n").unwrap_or((comment, ""));
    format!("{headline}\n\n{sentence}\n\n{rest}")
}

/// Returns a sentence about the fix's pull request. One that a person has closed stays closed.
fn offer_fix(desk: &Desk, subject: &Subject, fix: &Fix) -> Result<String> {
    let pull = match desk.last_pull_from(&fix.branch)? {
        Some(pull) if pull.state != PullState::Open => {
            return Ok(format!(
                "This fix was offered before, in {}.",
                desk.name(&pull)
            ));
        }
        Some(pull) => pull,
        None => propose_fix(desk, subject, fix)?,
    };
    let (name, target) = (desk.name(&pull), quote::code(&subject.branch));
    Ok(format!("**Merge {name} into {target} to take the fix.**"))
}

fn propose_fix(desk: &Desk, subject: &Subject, fix: &Fix) -> Result<Pull> {
    // A run that was cut off may have left the branch, which nobody has reviewed yet.
    let left = desk.fetch_branch(&fix.branch)?;
    let is_own = |commit: &Oid| desk.is_agents_commit(commit).unwrap_or(false);
    let pushed = left.iter().all(is_own) && desk.push(&fix.branch, &fix.commit, left.as_ref())?;
    ensure!(pushed, "someone else has pushed {}", fix.branch);
    let offer = Offer {
        branch: &fix.branch,
        title: &fix.title,
        description: &fix.description,
        draft: false,
        closes: None,
    };
    let pull = desk.propose(&offer, &subject.branch)?;
    if let Err(error) = gate::check(desk, &pull, Occasion::Routine) {
        log::warn!("{error:#}");
    }
    Ok(pull)
}

/// Replaces a job's verdict once it passes. A job that never failed gets no word.
pub(super) fn clear(
    desk: &Desk,
    subject: &Subject,
    notes: &mut Notes,
    key: &str,
    job: &str,
) -> Result<Option<Handled>> {
    if notes.find(key).is_none_or(|note| note.state == GREEN) {
        return Ok(None);
    }
    let message = format!(
        "{} is green again on {}.",
        quote::code(job),
        subject.head.short()
    );
    notes.keep(key, GREEN, &message)?;
    Ok(Some(Handled::new(FLOW, subject.name(desk), GREEN, message)))
}
