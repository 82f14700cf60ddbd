//! What reviewers want changed in a pull request, and the agent has not answered yet.

use anyhow::Result;
use itertools::Itertools;

use super::desk::Desk;
use super::gate;
use super::notes::{ANSWERED, Notes};
use crate::forge::{Account, Command, Decision, Pull, Remark, Review};

/// What one person wants changed.
pub(super) struct Wish {
    /// Names the review or the comment.
    pub id: String,
    pub by: String,
    pub text: String,
}

/// The standing requests for changes and the `/deputy revise` comments, of those whose word `counts`.
pub(super) fn wishes(
    desk: &Desk,
    pull: &Pull,
    notes: &Notes,
    counts: impl Fn(&Account) -> Result<bool>,
) -> Result<Vec<Wish>> {
    let is_answered = |id: &str| {
        notes
            .all()
            .any(|(_, note)| note.state == ANSWERED && note.key.split(' ').contains(&id))
    };
    let mut commands = Vec::new();
    for comment in &notes.comments {
        let id = format!("c{}", comment.id);
        if let Some(Command::Revise(text)) = Command::parse(&comment.body)
            && !is_answered(&id)
            && counts(&comment.author)?
        {
            let (by, text) = (comment.author.login.clone(), text.to_owned());
            commands.push(Wish { id, by, text });
        }
    }
    let mut wishes = Vec::new();
    for review in gate::last_reviews(desk, pull)? {
        let id = format!("r{}", review.id);
        // A command asks for another go at the review as well.
        let is_open = !is_answered(&id) || !commands.is_empty();
        if review.decision == Decision::ChangesRequested && is_open && counts(&review.author)? {
            let (text, by) = (whole_text(desk, pull, &review)?, review.author.login);
            wishes.push(Wish { id, by, text });
        }
    }
    wishes.extend(commands);
    Ok(wishes)
}

fn whole_text(desk: &Desk, pull: &Pull, review: &Review) -> Result<String> {
    let with_place = |remark: Remark| match (remark.path, remark.line) {
        (Some(path), Some(line)) => format!("{path}:{line}: {}", remark.body),
        (Some(path), None) => format!("{path}: {}", remark.body),
        (None, _) => remark.body,
    };
    let remarks = desk.forge.remarks(pull.number, review)?.into_iter();
    let remarks = remarks
        .filter(|remark| Command::parse(&remark.body).is_none())
        .map(with_place);
    Ok([review.body.clone()]
        .into_iter()
        .chain(remarks)
        .join("\n\n"))
}
