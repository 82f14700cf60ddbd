//! Gitea and Forgejo.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Dialect, passes, wire};
use crate::forge::GATE;
use crate::forge::client::{Client, Tolerate, encode};
use crate::forge::types::*;
use crate::git::Oid;

const RECENT_TASKS: usize = 200;

pub struct Gitea;

#[derive(Deserialize)]
struct TimelineEntry {
    #[serde(rename = "type")]
    kind: String,
    created_at: Timestamp,
    user: Option<wire::User>,
    assignee: Option<wire::User>,
    removed_assignee: bool,
    label: Option<wire::Label>,
    /// `1` where a label was added.
    body: String,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    user_can_push: bool,
    user_can_merge: bool,
    required_approvals: u32,
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
    #[serde(default)]
    effective_branch_protection_name: String,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    units_map: Option<HashMap<String, String>>,
}

impl Team {
    fn writes(&self) -> bool {
        let access = self
            .units_map
            .as_ref()
            .and_then(|units| units.get("repo.code"));
        access.is_some_and(|access| matches!(access.as_str(), "write" | "admin" | "owner"))
    }
}

#[derive(Deserialize)]
struct Task {
    name: String,
    workflow_id: String,
    head_sha: Oid,
    status: String,
}

impl Dialect for Gitea {
    const RECENT_FIRST: &str = "sort=recentupdate";
    const AUTHOR: &str = "created_by";
    const BUILDS_MERGE: bool = false;

    fn account(client: &Client, _: Option<&str>) -> Result<Account> {
        Ok(wire::account(client.get("/user")?))
    }

    fn can_write(client: &Client, owner: &str, account: &Account) -> Result<bool> {
        let login = encode(&account.login);
        let direct = client.get::<wire::Permission>(&format!("collaborators/{login}/permission"));
        if let Some(given) = direct.unless(&[403, 404])? {
            return Ok(given.writes());
        }
        // Only an administrator may ask that about someone else, and the agent should not be one.
        // Those who can be assigned are the writers, and the members of teams that only read.
        let assignable = Self::history(client, "assignees")?;
        if !assignable
            .into_iter()
            .any(|user| wire::account(user).is(&account.login))
        {
            return Ok(false);
        }
        let teams = Self::history::<Team>(client, "teams")
            .unless(&[405])?
            .unwrap_or_default();
        if teams.iter().all(Team::writes) {
            return Ok(true);
        }
        let rights = client
            .get::<Value>(&format!("/users/{login}/orgs/{owner}/permissions"))
            .unless(&[403, 404])?;
        if rights.is_some_and(|rights| rights["is_owner"] == true) {
            return Ok(true);
        }
        for team in teams.iter().filter(|team| team.writes()) {
            let member = client.get::<IgnoredAny>(&format!("/teams/{}/members/{login}", team.id));
            if member.unless(&[403, 404])?.is_some() {
                return Ok(true);
            }
        }
        log::warn!(
            "Gitea does not show that {} has write access: if they do, put them and the agent's account in one team that can write",
            account.login
        );
        Ok(false)
    }

    fn branch_rules(client: &Client, branch: &str) -> Result<BranchRules> {
        // Rules can be read only through a branch that exists.
        let Some(branch) = client
            .get::<Branch>(&format!("branches/{}", encode(branch)))
            .unless(&[404])?
        else {
            return Ok(BranchRules {
                awaits_branch: true,
                ..BranchRules::default()
            });
        };
        if !branch.protected {
            return Ok(BranchRules::unprotected());
        }
        // Only an administrator is told the rule's name, and may read the rule.
        let rule = match branch.effective_branch_protection_name.as_str() {
            "" => None,
            name => client
                .get::<Value>(&format!("branch_protections/{}", encode(name)))
                .unless(&[403, 404])?,
        };
        let can_override = rule
            .as_ref()
            .is_some_and(|rule| rule["block_admin_merge_override"] != true);
        let names_gate = |pattern: &String| {
            globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(GATE))
        };
        Ok(BranchRules {
            awaits_branch: false,
            can_push: Some(branch.user_can_push),
            can_merge_alone: Some(
                branch.user_can_merge && (branch.required_approvals == 0 || can_override),
            ),
            // A protected branch cannot be deleted, and a force push takes a further rule that is off by default.
            can_rewrite: Some(
                rule.as_ref()
                    .is_some_and(|rule| rule["enable_force_push"] == true),
            ),
            requires_gate: Some(
                branch.enable_status_check
                    && branch
                        .status_check_contexts
                        .iter()
                        .flatten()
                        .any(names_gate),
            ),
            requires_signatures: rule.map(|rule| rule["require_signed_commits"] == true),
        })
    }

    fn history<T: DeserializeOwned>(client: &Client, path: &str) -> Result<Vec<T>> {
        Ok(client.get::<Option<Vec<T>>>(path)?.unwrap_or_default())
    }

    fn handovers(client: &Client, issue: u64) -> Result<Vec<Handover>> {
        let entries = client.list::<TimelineEntry>(&format!("issues/{issue}/timeline"))?;
        let read = |entry: TimelineEntry| {
            let kind = match entry.kind.as_str() {
                "assignees" if !entry.removed_assignee => {
                    HandoverKind::Assigned(wire::account(entry.assignee).login)
                }
                "label" if entry.body == "1" => HandoverKind::Labelled(entry.label?.name),
                _ => return None,
            };
            Some(Handover {
                by: wire::account(entry.user),
                at: entry.created_at,
                kind,
            })
        };
        Ok(entries.into_iter().filter_map(read).collect())
    }

    fn source_query(_: &str, _: &str) -> String {
        String::new()
    }

    fn pull_fields(text: &PullText) -> Value {
        json!({"title": text.title_with("WIP: "), "body": &*text.body})
    }

    fn remarks(client: &Client, pull: u64, review: u64) -> Result<Vec<Remark>> {
        let comments = Self::history::<wire::ReviewComment>(
            client,
            &format!("pulls/{pull}/reviews/{review}/comments"),
        )?;
        let read = |comment: wire::ReviewComment| Remark {
            path: Some(comment.path),
            line: comment.position.filter(|&line| line > 0),
            body: comment.body,
        };
        Ok(comments.into_iter().map(read).collect())
    }

    fn green_runs(client: &Client, build: &Build, job: &Job) -> Result<Vec<GreenRun>> {
        if let Some(runs) =
            passes(client, "actions/runs?status=success", &build.workflow).unless(&[403, 404])?
        {
            return Ok(runs);
        }
        // Only an owner may list runs. Tasks give the commit, though no way to the log.
        let tasks = client
            .pages::<Task>("actions/tasks", Some("workflow_runs"))
            .take(RECENT_TASKS);
        tasks
            .filter_ok(|task| {
                task.status == "success"
                    && task.workflow_id == build.workflow
                    && task.name == job.name
            })
            .map_ok(|task| GreenRun {
                commit: task.head_sha,
                build: None,
            })
            .collect()
    }
}
