//! Reads what started a CI job.
//!
//! An event only says where to look. Jobs read the present state from the forge, so an event that
//! comes late, twice or never leads to the same result. The one thing taken from a payload is an
//! issue's text, as the person who asked for the work saw it.

use std::fs::File;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::hub::wire;
use super::{Account, Command, Issue};
use crate::bounded;
use crate::environment::variable;

/// GitHub sends no event over 25 MB.
const LARGEST_MIB: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub enum Trigger {
    /// `by` may have asked for work on the issue, which then read as it does here.
    Issue { issue: Box<Issue>, by: Account },
    /// A pull request was opened, changed or closed.
    Pull(u64),
    /// A pull request was reviewed, which leaves its proof as it was.
    Review(u64),
    /// `by` wrote a command under a pull request.
    Command { pull: u64, by: Account },
    /// A build finished.
    Build(u64),
    /// Commits reached a branch.
    Push,
    /// Look at everything that changed of late.
    Poll,
    /// Nothing to do, and why.
    Nothing(String),
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    sender: Option<wire::User>,
    issue: Option<wire::Issue>,
    comment: Option<Text>,
    pull_request: Option<Numbered>,
    workflow_run: Option<Identified>,
}

#[derive(Deserialize)]
struct Text {
    body: Option<String>,
}

#[derive(Deserialize)]
struct Numbered {
    number: u64,
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
}

impl Trigger {
    /// What the surrounding CI job was started for. Outside a forge's own CI, that is a poll.
    pub fn from_ci() -> Result<Vec<Self>> {
        if let (Some(name), Some(path)) =
            (variable("GITHUB_EVENT_NAME"), variable("GITHUB_EVENT_PATH"))
        {
            let payload = File::open(&path)
                .and_then(|file| bounded::read(file, LARGEST_MIB << 20))
                .with_context(|| format!("cannot read the event in {path}"))?
                .with_context(|| {
                    format!(
                        "{path} is over the limit of {LARGEST_MIB} MiB: check GITHUB_EVENT_PATH"
                    )
                })?;
            let trigger = Self::parse(&name, &payload)
                .with_context(|| format!("{path} does not hold a `{name}` event"))?;
            return Ok(vec![trigger]);
        }
        let number = |name| -> Result<u64> {
            variable(name)
                .and_then(|value| value.parse().ok())
                .with_context(|| format!("{name} is not a number"))
        };
        Ok(match variable("CI_PIPELINE_SOURCE").as_deref() {
            Some("merge_request_event") => {
                vec![
                    Self::Build(number("CI_PIPELINE_ID")?),
                    Self::Pull(number("CI_MERGE_REQUEST_IID")?),
                ]
            }
            Some("push") => vec![Self::Build(number("CI_PIPELINE_ID")?), Self::Push],
            _ => vec![Self::Poll],
        })
    }

    /// Reads an event of GitHub Actions or Gitea Actions.
    pub fn parse(name: &str, payload: &[u8]) -> Result<Self> {
        match name {
            "schedule" | "workflow_dispatch" | "repository_dispatch" => return Ok(Self::Poll),
            "push" => return Ok(Self::Push),
            _ => {}
        }
        let known = matches!(name, "issues" | "issue_comment" | "workflow_run")
            || name.starts_with("pull_request");
        if !known {
            return Ok(Self::Nothing(format!("`{name}` events ask for nothing")));
        }
        let Payload {
            action,
            sender,
            issue,
            comment,
            pull_request,
            workflow_run,
        } = serde_json::from_slice(payload)?;
        let by = wire::account(sender);
        let text = comment.and_then(|comment| comment.body).unwrap_or_default();
        let nothing = Self::Nothing(format!("`{name}: {action}` asks for nothing"));
        Ok(match (name, issue, pull_request, workflow_run) {
            ("issues", Some(issue), ..) => match action.as_str() {
                "opened" | "assigned" | "labeled" | "label_updated" => Self::Issue {
                    issue: Box::new(issue.into()),
                    by,
                },
                _ => nothing,
            },
            ("issue_comment", Some(issue), ..) => match (Command::parse(&text), issue.is_pull()) {
                _ if action != "created" => nothing,
                (Some(Command::Work), false) => Self::Issue {
                    issue: Box::new(issue.into()),
                    by,
                },
                (Some(Command::Revise(_) | Command::Gate), true) => Self::Command {
                    pull: issue.number,
                    by,
                },
                _ => Self::Nothing("the comment holds no command for this thread".into()),
            },
            ("workflow_run", _, _, Some(run)) if action == "completed" => Self::Build(run.id),
            ("workflow_run", _, _, Some(_)) => nothing,
            ("pull_request" | "pull_request_target", _, Some(pull), _) => Self::Pull(pull.number),
            (_, _, Some(pull), _) if name.starts_with("pull_request_") => Self::Review(pull.number),
            _ => bail!("its subject is missing"),
        })
    }
}
