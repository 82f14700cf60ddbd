//! Puts a proven commit on the forge. It is pushed by its id, so what was checked is what ships.

use anyhow::{Context, Result};

use super::desk::Desk;
use crate::forge::{Pull, PullText};
use crate::git::{Oid, Push};
use crate::jobs::branch::REMOTE;
use crate::{pattern, quote};

const LONGEST_TITLE: usize = 200;
const SIGN: &str = "the branch rules need signed commits: set `signing_key` under [agent], and add that key to the agent's account";

/// A branch and the words that go with it.
pub(super) struct Offer<'a> {
    pub branch: &'a str,
    /// Plain text.
    pub title: &'a str,
    /// Markdown, in which untrusted text is already quoted.
    pub description: &'a str,
    pub draft: bool,
    /// The issue that merging it closes.
    pub closes: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is pushed, but has no pull request yet: the next run opens it")]
pub(super) struct Unopened(String);

/// The line that links a pull request to its issue, on every forge.
pub(super) fn closing(issue: u64) -> String {
    format!("Closes #{issue}.")
}

impl Desk {
    /// Moves the branch from `from`, or creates it. `false` if someone else moved it first.
    pub(super) fn push(&self, branch: &str, commit: &Oid, from: Option<&Oid>) -> Result<bool> {
        log::info!("Pushing {branch} to {}", self.address.kind);
        let (repo, name) = (&self.project.repo, format!("refs/heads/{branch}"));
        let unsigned = pattern!("(?i)unverified commit|verified signature|must be signed|unsigned");
        match repo.push(REMOTE, commit, &name, from) {
            Err(error) if unsigned.is_match(&format!("{error:#}")) => Err(error.context(SIGN)),
            pushed => Ok(pushed? == Push::Done),
        }
    }

    /// Opens the pull request of a branch that has been pushed, unless it has one.
    pub(super) fn propose(&self, offer: &Offer, target: &str) -> Result<Pull> {
        self.forge
            .open_pull(offer.branch, target, &self.pull_text(offer))
            .or_else(|error| {
                // Another run may have opened it, or this one, with only the answer lost.
                let existing = self.open_pull_from(offer.branch).ok().flatten();
                existing
                    .ok_or(error)
                    .context(Unopened(offer.branch.to_owned()))
            })
    }

    pub(super) fn pull_text(&self, offer: &Offer) -> PullText {
        // The forge shows the title above the description.
        let heading = offer
            .description
            .strip_prefix("# ")
            .and_then(|rest| rest.split_once('\n'));
        let description = heading.map_or(offer.description, |(_, rest)| rest).trim();
        let link = offer
            .closes
            .map(|issue| closing(issue) + "\n\n")
            .unwrap_or_default();
        let redactor = &self.project.redactor;
        let title = redactor.redact(offer.title);
        let title = quote::inert(&quote::terminal(title.lines().next().unwrap_or_default()));
        PullText {
            title: redactor.redact(&format!("{title:.LONGEST_TITLE$}")),
            body: self.outgoing(&format!("{link}{description}")),
            draft: offer.draft,
        }
    }
}
