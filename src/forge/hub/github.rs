//! GitHub and GitHub Enterprise.

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Dialect, passes, wire};
use crate::forge::GATE;
use crate::forge::client::{Client, Tolerate, encode};
use crate::forge::types::*;

pub struct GitHub;

#[derive(Deserialize)]
struct IssueEvent {
    event: String,
    created_at: Timestamp,
    actor: Option<wire::User>,
    assignee: Option<wire::User>,
    assigner: Option<wire::User>,
    label: Option<wire::Label>,
}

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    ruleset_id: Option<u64>,
    #[serde(default)]
    parameters: Value,
}

#[derive(Deserialize)]
struct Ruleset {
    current_user_can_bypass: Option<String>,
}

impl Dialect for GitHub {
    const RECENT_FIRST: &str = "sort=updated&direction=desc";
    const AUTHOR: &str = "creator";
    const BUILDS_MERGE: bool = true;

    fn account(client: &Client, named: Option<&str>) -> Result<Account> {
        // The token of an App, which GITHUB_TOKEN is, may not ask who it is.
        Ok(match client.get("/user").unless(&[403])? {
            Some(user) => wire::account(Some(user)),
            None => Account {
                login: named.unwrap_or("github-actions[bot]").to_owned(),
                id: 0,
                bot: true,
            },
        })
    }

    fn can_write(client: &Client, _: &str, account: &Account) -> Result<bool> {
        let path = format!("collaborators/{}/permission", encode(&account.login));
        Ok(client
            .get::<wire::Permission>(&path)
            .unless(&[404])?
            .is_some_and(|given| given.writes()))
    }

    fn branch_rules(client: &Client, branch: &str) -> Result<BranchRules> {
        let (rulesets, classic) = (
            ruleset_rules(client, branch)?,
            classic_rules(client, branch)?,
        );
        // Both kinds apply at once, so whichever is stricter decides.
        let allowed = |one, other| match (one, other) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (one, other) => one.and(other),
        };
        let required = |one: Option<bool>, other: Option<bool>| {
            allowed(one.map(|it| !it), other.map(|it| !it)).map(|it| !it)
        };
        Ok(BranchRules {
            awaits_branch: false,
            can_push: allowed(rulesets.can_push, classic.can_push),
            can_merge_alone: allowed(rulesets.can_merge_alone, classic.can_merge_alone),
            can_rewrite: allowed(rulesets.can_rewrite, classic.can_rewrite),
            requires_gate: required(rulesets.requires_gate, classic.requires_gate),
            requires_signatures: required(
                rulesets.requires_signatures,
                classic.requires_signatures,
            ),
        })
    }

    fn history<T: DeserializeOwned>(client: &Client, path: &str) -> Result<Vec<T>> {
        client.list(path)
    }

    fn handovers(client: &Client, issue: u64) -> Result<Vec<Handover>> {
        let events = client.list::<IssueEvent>(&format!("issues/{issue}/events"))?;
        let read = |event: IssueEvent| {
            let kind = match event.event.as_str() {
                "assigned" => HandoverKind::Assigned(wire::account(event.assignee).login),
                "labeled" => HandoverKind::Labelled(event.label?.name),
                _ => return None,
            };
            // The actor of an `assigned` event can be the assignee.
            Some(Handover {
                by: wire::account(event.assigner.or(event.actor)),
                at: event.created_at,
                kind,
            })
        };
        Ok(events.into_iter().filter_map(read).collect())
    }

    fn source_query(owner: &str, branch: &str) -> String {
        format!("&head={}", encode(&format!("{owner}:{branch}")))
    }

    fn pull_fields(text: &PullText) -> Value {
        json!({"title": &*text.title, "body": &*text.body})
    }

    fn new_pull_fields(text: &PullText) -> Value {
        // The REST API cannot change this later.
        json!({"title": &*text.title, "body": &*text.body, "draft": text.draft})
    }

    fn remarks(client: &Client, pull: u64, review: u64) -> Result<Vec<Remark>> {
        // The list of one review's comments leaves out their lines.
        let comments = client.list::<wire::ReviewComment>(&format!("pulls/{pull}/comments"))?;
        let comments = comments
            .into_iter()
            .filter(|comment| comment.pull_request_review_id == Some(review));
        Ok(comments
            .map(|comment| Remark {
                path: Some(comment.path),
                line: comment.original_line,
                body: comment.body,
            })
            .collect())
    }

    fn green_runs(client: &Client, build: &Build, _: &Job) -> Result<Vec<GreenRun>> {
        let path = format!(
            "actions/workflows/{}/runs?status=success",
            encode(&build.workflow)
        );
        Ok(passes(client, &path, &build.workflow)
            .unless(&[404])?
            .unwrap_or_default())
    }
}

fn ruleset_rules(client: &Client, branch: &str) -> Result<BranchRules> {
    let listed = client
        .list::<Rule>(&format!("rules/branches/{}", encode(branch)))
        .unless(&[403, 404])?;
    let mut rules = listed.unwrap_or_default();

    let requires_gate = rules
        .iter()
        .any(|rule| names_gate(&rule.parameters["required_status_checks"]));
    let mut rulesets: Vec<u64> = rules.iter().filter_map(|rule| rule.ruleset_id).collect();
    rulesets.dedup();
    for id in rulesets {
        let ruleset: Ruleset = client.get(&format!("rulesets/{id}"))?;
        if ruleset
            .current_user_can_bypass
            .is_some_and(|bypass| bypass != "never")
        {
            rules.retain(|rule| rule.ruleset_id != Some(id));
        }
    }
    let has = |kind: &str| rules.iter().any(|rule| rule.kind == kind);
    let needs_approval = rules.iter().any(|rule| needs_approval(&rule.parameters));
    Ok(BranchRules {
        awaits_branch: false,
        can_push: Some(!has("update") && !has("pull_request")),
        can_merge_alone: Some(!has("update") && !needs_approval),
        can_rewrite: Some(!has("non_fast_forward") || !has("deletion")),
        requires_gate: Some(requires_gate),
        requires_signatures: Some(has("required_signatures")),
    })
}

fn classic_rules(client: &Client, branch: &str) -> Result<BranchRules> {
    let path = format!("branches/{}", encode(branch));
    let summary = client
        .get::<Value>(&path)
        .unless(&[404])?
        .unwrap_or_default();
    if summary["protection"]["enabled"] != true {
        return Ok(BranchRules::unprotected());
    }
    let requires_gate = Some(names_gate(
        &summary["protection"]["required_status_checks"]["checks"],
    ));
    let Some(rules) = client
        .get::<Value>(&format!("{path}/protection"))
        .unless(&[403, 404])?
    else {
        return Ok(BranchRules {
            requires_gate,
            ..BranchRules::default()
        });
    };
    let enabled = |name: &str| rules[name]["enabled"] == true;
    // Only an administrator can read these rules, and they bind one only if they say so.
    let exempt = !enabled("enforce_admins");
    let reviews = &rules["required_pull_request_reviews"];
    Ok(BranchRules {
        awaits_branch: false,
        can_push: Some(exempt || reviews.is_null()),
        can_merge_alone: Some(exempt || !needs_approval(reviews)),
        can_rewrite: Some(enabled("allow_force_pushes") || enabled("allow_deletions")),
        requires_gate,
        requires_signatures: Some(enabled("required_signatures")),
    })
}

fn needs_approval(rule: &Value) -> bool {
    rule["required_approving_review_count"]
        .as_u64()
        .is_some_and(|count| count > 0)
}

fn names_gate(checks: &Value) -> bool {
    checks
        .as_array()
        .is_some_and(|checks| checks.iter().any(|check| check["context"] == GATE))
}
