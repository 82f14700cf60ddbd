//! Publishes a verdict: one comment for all jobs, and a fix as a pull request.

use anyhow::{Result, ensure};

use super::desk::Desk;
use super::handled::{Annotation, Handled};
use super::notes::Notes;
use super::publish::Offer;
use super::{Occasion, gate};
use crate::forge::{IssueFilter, Pull, PullFilter, PullState, Thread};
use crate::git::Oid;
use crate::jobs::triage::{Fix, Triaged};
use crate::quote;

const FLOW: &str = "triage";
const GREEN: &str = "green";
const AUTOFIX: &str = "deputy/autofix-";

/// What was built: the head of a pull request or of a branch.
pub(super) struct Subject {
    pub head: Oid,
    pub branch: String,
    pub pull: Option<Pull>,
}

impl Subject {
    pub fn of(pull: &Pull) -> Self {
        Self {
            head: pull.head.clone(),
            branch: pull.branch.clone(),
            pull: Some(pull.clone()),
        }
    }

    pub fn name(&self, desk: &Desk) -> String {
        self.pull
            .as_ref()
            .map_or(self.branch.clone(), |pull| desk.name(pull))
    }

    pub fn ledger_name(&self) -> String {
        self.pull
            .as_ref()
            .map_or(self.branch.clone(), Pull::ledger_name)
    }

    /// Whether the team wrote it, and not a stranger or the agent.
    pub fn is_teams(&self) -> bool {
        let from_fork = self.pull.as_ref().is_some_and(|pull| pull.from_fork);
        !from_fork && !self.branch.starts_with(AUTOFIX) && !self.branch.starts_with("agent/")
    }

    /// The agent never fixes its own fix, and a branch has one open fix at a time.
    pub fn may_fix(&self, desk: &Desk) -> Result<bool> {
        Ok(self.is_teams()
            && !desk
                .project
                .config
                .is_agent(&desk.project.repo.show(&self.head)?.author)
            && self.open_fix(desk)?.is_none())
    }

    fn open_fix(&self, desk: &Desk) -> Result<Option<Pull>> {
        desk.open_pull(|pull| {
            !pull.from_fork && pull.target == self.branch && pull.branch.starts_with(AUTOFIX)
        })
    }

    /// Where verdicts go: the pull request, or for the base branch an issue. Other branches have
    /// the step summary alone, as an issue for each would be noise.
    pub fn notes<'a>(&self, desk: &'a Desk, create: bool) -> Result<Option<Notes<'a>>> {
        let thread = match &self.pull {
            Some(pull) => Some(Thread::Pull(pull.number)),
            None if self.branch == desk.project.base.name => {
                self.issue(desk, create)?.map(Thread::Issue)
            }
            None => None,
        };
        thread
            .map(|thread| Notes::read(desk, thread, FLOW))
            .transpose()
    }

    fn issue(&self, desk: &Desk, create: bool) -> Result<Option<u64>> {
        let title = desk
            .project
            .redactor
            .redact(&format!("Red build on {}", self.branch));
        let issues = desk.forge.issues(IssueFilter::OpenedBy(&desk.me))?;
        let found = issues
            .iter()
            .filter(|issue| issue.title == *title && issue.author.is(&desk.me.login))
            .map(|issue| issue.number)
            .min();
        if found.is_some() || !create {
            return Ok(found);
        }
        let body = format!(
            "The comment below is kept up to date with the verdict on each job of {}.",
            quote::code(&self.branch)
        );
        Ok(Some(
            desk.forge.open_issue(&title, &desk.outgoing(&body))?.number,
        ))
    }
}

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
    let pull = match desk
        .forge
        .pulls(PullFilter::From(&fix.branch))
        .next()
        .transpose()?
    {
        Some(pull) if pull.state != PullState::Open => {
            return Ok(format!(
                "This fix was offered before, in {}.",
                desk.name(&pull)
            ));
        }
        Some(pull) => pull,
        None => {
            // A run that was cut off may have left the branch, which nobody has reviewed yet.
            let left = desk.fetch_branch(&fix.branch)?;
            let is_own = |commit: &Oid| {
                desk.project
                    .repo
                    .show(commit)
                    .is_ok_and(|commit| desk.project.config.is_agent(&commit.author))
            };
            let pushed =
                left.iter().all(is_own) && desk.push(&fix.branch, &fix.commit, left.as_ref())?;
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
            pull
        }
    };
    Ok(format!(
        "**Merge {} into {} to take the fix.**",
        desk.name(&pull),
        quote::code(&subject.branch)
    ))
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
