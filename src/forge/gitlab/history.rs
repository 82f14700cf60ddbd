//! What GitLab records only as system notes: assignments, edits and review decisions.

use anyhow::Result;
use jiff::Timestamp;

use super::{GitLab, wire};
use crate::forge::types::*;

impl GitLab {
    pub(super) fn notes(&self, thread: Thread) -> Result<Vec<wire::Note>> {
        self.client.list(&format!(
            "{}?order_by=created_at&sort=asc",
            super::notes_path(thread)
        ))
    }

    pub(super) fn read_handovers(&self, issue: u64) -> Result<Vec<Handover>> {
        let mut handovers = Vec::new();
        for event in self
            .client
            .list::<wire::LabelEvent>(&format!("issues/{issue}/resource_label_events"))?
        {
            if let Some(label) = event.label.filter(|_| event.action == "add") {
                let kind = HandoverKind::Labelled(label.name);
                handovers.push(Handover {
                    by: wire::account(event.user),
                    at: event.created_at,
                    kind,
                });
            }
        }
        for note in self
            .notes(Thread::Issue(issue))?
            .into_iter()
            .filter(|note| note.system)
        {
            handovers.extend(assigned(&note.body).map(|login| Handover {
                by: wire::account(note.author.clone()),
                at: note.created_at,
                kind: HandoverKind::Assigned(login.to_owned()),
            }));
        }
        handovers.sort_by_key(|handover| handover.at);
        Ok(handovers)
    }

    /// An approval names no commit here. It is taken to be of the head that the merge request had then.
    pub(super) fn read_reviews(&self, pull: u64) -> Result<Vec<Review>> {
        let notes = self.notes(Thread::Pull(pull))?;
        let versions = self.versions(pull)?;
        let standing: wire::Approvals = self
            .client
            .get(&format!("merge_requests/{pull}/approvals"))?;
        let mut reviews = Vec::new();
        for note in notes.into_iter().filter(|note| note.system) {
            let author = wire::account(note.author);
            let stands = standing
                .approved_by
                .iter()
                .any(|approval| approval.user.id == author.id);
            let decision = match note.body.as_str() {
                "approved this merge request" if stands => Decision::Approved,
                "approved this merge request" | "unapproved this merge request" => {
                    Decision::Withdrawn
                }
                "requested changes" => Decision::ChangesRequested,
                _ => continue,
            };
            let commit = version_at(&versions, note.created_at)
                .and_then(|version| version.head_commit_sha.clone());
            reviews.push(Review {
                id: note.id,
                author,
                decision,
                commit,
                body: String::new(),
                at: note.created_at,
            });
        }
        Ok(reviews)
    }

    /// Notes are not tied to a review, so these are the reviewer's open ones since the reviewed push.
    pub(super) fn read_remarks(&self, pull: u64, review: &Review) -> Result<Vec<Remark>> {
        let since = version_at(&self.versions(pull)?, review.at).map(|version| version.created_at);
        let notes = self.notes(Thread::Pull(pull))?.into_iter().filter(|note| {
            let by_reviewer = note
                .author
                .as_ref()
                .is_some_and(|author| author.id == review.author.id);
            by_reviewer
                && !note.system
                && note.resolved != Some(true)
                && Some(note.created_at) >= since
        });
        let read = |note: wire::Note| {
            let (path, line) = note
                .position
                .map(|place| (place.new_path, place.new_line))
                .unwrap_or_default();
            Remark {
                path,
                line,
                body: note.body,
            }
        };
        Ok(notes.map(read).collect())
    }

    fn versions(&self, pull: u64) -> Result<Vec<wire::Version>> {
        self.client.list(&format!("merge_requests/{pull}/versions"))
    }
}

fn version_at(versions: &[wire::Version], time: Timestamp) -> Option<&wire::Version> {
    versions
        .iter()
        .filter(|version| version.created_at < time)
        .max_by_key(|version| version.created_at)
}

/// The logins in a note such as "assigned to @a and @b and unassigned @c".
fn assigned(note: &str) -> impl Iterator<Item = &str> {
    let added = note
        .strip_prefix("assigned to ")
        .and_then(|rest| rest.split(" and unassigned ").next());
    added
        .unwrap_or_default()
        .split([' ', ','])
        .filter_map(|word| word.strip_prefix('@'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_those_who_were_added_count_as_assigned() {
        let read = |note| super::assigned(note).collect::<Vec<_>>();
        assert_eq!(
            read("assigned to @a, @b.c, and @d and unassigned @e"),
            ["a", "b.c", "d"]
        );
        assert!(read("unassigned @e").is_empty());
    }
}
