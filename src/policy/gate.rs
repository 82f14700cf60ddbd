//! The merge gate's rule on reviews.

use itertools::Itertools;

use crate::refusal::Refusal;

/// One human's decision on one commit.
#[derive(Debug, Clone)]
pub struct Review {
    pub reviewer: String,
    pub commit: String,
    pub approves: bool,
}

/// Who approves `head`, given the reviews oldest first. Each reviewer's last word counts. A request
/// for changes stands until that reviewer lifts it, whatever has been committed since.
pub fn approvers<'a>(reviews: &'a [Review], head: &str) -> Result<Vec<&'a str>, Refusal> {
    let last_words = reviews
        .iter()
        .rev()
        .unique_by(|review| review.reviewer.to_lowercase());
    let (approvals, requests): (Vec<_>, Vec<_>) = last_words.partition(|review| review.approves);
    let short = |id: &str| id.chars().take(8).collect::<String>();
    if let Some(request) = requests.first() {
        return Err(Refusal::new(format!(
            "{} asked for changes, and that stands until they approve",
            request.reviewer
        )));
    }
    let current = approvals
        .iter()
        .filter(|review| review.commit == head)
        .map(|review| &*review.reviewer)
        .collect_vec();
    match approvals.first() {
        None => Err(Refusal::new(format!(
            "no human has approved {}",
            short(head)
        ))),
        Some(stale) if current.is_empty() => Err(Refusal::new(format!(
            "the approval is of {}, and the head is now {}: it needs a new review",
            short(&stale.commit),
            short(head)
        ))),
        Some(_) => Ok(current),
    }
}
