//! Sets a project up: a policy, a ticket template and workflows. No file is ever overwritten.

mod layout;
mod toolchain;
mod workflows;

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

pub(super) use self::layout::Layout;
use super::Project;
use super::project::draft;
use crate::forge::Kind;
use crate::pattern;
use crate::policy::POLICY_FILE;

const TICKET: &str = include_str!("templates/ticket.md");

#[derive(Debug, Default, Serialize)]
pub struct Initialised {
    pub written: Vec<String>,
    /// Files that were already there.
    pub kept: Vec<String>,
    /// The test command, if one was found.
    pub test: Option<String>,
    /// What only the user can do, in order.
    pub next: Vec<String>,
}

pub fn init(project: &Project, ci: Option<Kind>) -> Result<Initialised> {
    let layout = Layout::of(project)?;
    let mut files = vec![
        (POLICY_FILE.to_owned(), policy(project, &layout)),
        ticket_template(ci),
    ];
    let mut done = Initialised {
        test: layout.test.as_ref().map(ToString::to_string),
        ..Initialised::default()
    };
    if layout.test.is_none() {
        done.next.push(format!(
            "Name the command that runs your tests in {POLICY_FILE}, as `test`."
        ));
    }
    if let Some(kind) = ci {
        let plan = workflows::plan(project, &layout, kind)?;
        files.extend(plan.files);
        done.next.extend(plan.next);
    }
    for (path, text) in files {
        let is_new = create(&project.repo.root().join(&path), &text)
            .with_context(|| format!("cannot write {path}"))?;
        match is_new {
            true => done.written.push(path),
            false => done.kept.push(path),
        }
    }
    done.next.push(format!(
        "Commit these files to {}, and run `deputy doctor`.",
        project.base.name
    ));
    Ok(done)
}

fn policy(project: &Project, layout: &Layout) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    // An environment that this machine has is found again on each machine.
    let of_this_machine = pattern!(r"venv/|(?:^|&& )(?:/|tox -e py\S)");
    let test = match layout.test.as_ref().map(ToString::to_string) {
        Some(line) if of_this_machine.is_match(&line) => {
            format!(
                "# Detected on each run: {}\n# test = \"\"",
                line.replace('\n', " ")
            )
        }
        Some(line) => format!("test = {}", quoted(&line)),
        None => "# test = \"make check\"".to_owned(),
    };
    format!(
        "# deputy reads this file from the base branch, so a branch cannot loosen its own rules.\n\
         identity = {}\n{test}\n# model = \"anthropic/claude-opus-5-5\"\n\n\
         [budget]\n# For each calendar month.\ntokens = {}\n\n\
         [autofix]\n# What a fix for a red build may change.\nscope = {}\n",
        quoted(project.config.identity.as_deref().unwrap_or("deputy-bot")),
        project.config.budget.tokens,
        toml::Value::from(layout.sources.clone())
    )
}

fn ticket_template(ci: Option<Kind>) -> (String, String) {
    let with_header = |folder: &str| {
        let header = "---\nname: Ticket for deputy\nabout: A small, testable change that the agent can make\n---\n\n";
        (
            format!("{folder}/ISSUE_TEMPLATE/deputy.md"),
            format!("{header}{TICKET}"),
        )
    };
    match ci {
        Some(Kind::Github) => with_header(".github"),
        Some(Kind::Gitea) => with_header(".gitea"),
        Some(Kind::Gitlab) => (
            ".gitlab/issue_templates/deputy.md".to_owned(),
            TICKET.to_owned(),
        ),
        None => (
            "tickets/template.md".to_owned(),
            format!("# 0001 — Title\n\n{TICKET}"),
        ),
    }
}

/// False if something is already there.
fn create(path: &Path, text: &str) -> Result<bool> {
    let is_new = path.symlink_metadata().is_err();
    if let Some(folder) = path.parent().filter(|_| is_new) {
        draft(folder, text)?.persist_noclobber(path)?;
    }
    Ok(is_new)
}
