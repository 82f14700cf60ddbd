//! A verdict from the log's signatures alone. It is never `flake`, which takes a pass on the same tree.

use itertools::Itertools;

use super::red_log::RedLog;
use super::report::{Basis, Class, Failure, Verdict};
use super::wording::{name, quote_cause};
use crate::git::Oid;
use crate::logs::Hint;

pub fn from_log(log: &RedLog, commit: &Oid) -> Verdict {
    Verdict {
        main: by_signatures(log),
        other_failures: Vec::new(),
        retry_recommended: false,
        evidence: log.distilled.excerpts.clone(),
        commit: commit.clone(),
        uncommitted: false,
        runs: Vec::new(),
        reproduce: None,
        notes: Vec::new(),
        provable: false,
    }
}

pub(super) fn by_signatures(log: &RedLog) -> Failure {
    let tests = log
        .failures
        .iter()
        .map(|test| test.id.clone())
        .unique()
        .collect_vec();
    let within = name(&tests)
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let (class, summary) = match log.causes().first() {
        Some(cause) if cause.hint == Hint::Outside => {
            (Class::Env, format!("{}. {}", cause.kind, cause.next_step))
        }
        Some(cause) if cause.hint == Hint::Defect => {
            (Class::Code, format!("{}{within}. {}", cause.kind, cause.next_step))
        }
        Some(cause) => (
            Class::Unknown,
            format!("{}{within}, and the log alone does not tell why.", cause.kind),
        ),
        None if log.is_empty() => (
            Class::Unknown,
            "the log is empty. If the build wrote to standard error, capture that too, with `2>&1`.".to_owned(),
        ),
        None => (Class::Unknown, format!("the log shows no known kind of failure{within}.")),
    };
    let shown = log.causes().first().map(quote_cause);
    let inferred = "This is inferred from the log, and no experiment confirms it.".to_owned();
    Failure {
        basis: Basis::Log,
        tests,
        ..Failure::new(
            class,
            summary,
            shown.into_iter().chain([inferred]).join(" "),
        )
    }
}
