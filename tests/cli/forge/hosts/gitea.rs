//! A repository on real Gitea, in an organisation, with Actions on.
//!
//! The test registers as the repository's runner. So events are the ones that Gitea hands to a
//! job, and builds and their logs are Gitea's own.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use deputy::forge::{GATE, Kind, Thread};
use serde_json::{Value, json};

use super::gitea_server::{SERVER, eventually};
use super::{AGENT, Event, HELPER, Host, MAINTAINER, OUTSIDER, PullView, Verdict};

const DEPUTY_WORKFLOW: &str = "\
on:
  issues:
    types: [assigned, labeled]
  issue_comment:
    types: [created]
  pull_request_target:
    types: [opened, synchronize, closed]
  pull_request_review:
  push:
    branches: [main]
  workflow_run:
    workflows: [ci]
    types: [completed]
jobs:
  deputy:
    runs-on: tests
    steps:
      - run: deputy event
";

const CI_WORKFLOW: &str = "\
name: ci
on: push
jobs:
  test:
    runs-on: tests
    steps:
      - run: pytest
";

pub struct Gitea {
    path: String,
    runner: Value,
    /// Jobs that were fetched and that no scenario has asked for yet.
    tasks: RefCell<Vec<Value>>,
}

fn request(who: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
    SERVER.send(
        method,
        &format!("/api/v1{path}"),
        &[("Authorization", &format!("token {}", SERVER.tokens[who]))],
        &body,
    )
}

#[track_caller]
fn api(who: &str, method: &str, path: &str, body: Value) -> Value {
    let (status, reply) = request(who, method, path, body);
    assert!(status < 300, "{method} {path}: {status} {reply}");
    reply
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Gitea {
    pub const WORKFLOWS: [(&str, &str); 2] = [
        (".gitea/workflows/deputy.yml", DEPUTY_WORKFLOW),
        (".gitea/workflows/ci.yml", CI_WORKFLOW),
    ];

    /// The maintainer owns the organisation. The outsider is in a team that can only read.
    pub fn start() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let owner = format!("team{}", COUNT.fetch_add(1, Ordering::Relaxed));
        api(MAINTAINER, "POST", "/orgs", json!({"username": owner}));
        api(
            MAINTAINER,
            "POST",
            &format!("/orgs/{owner}/repos"),
            json!({"name": "shop", "default_branch": "main", "private": true}),
        );
        for (access, members) in [("write", &[AGENT, HELPER][..]), ("read", &[OUTSIDER])] {
            let units = json!({"repo.code": access, "repo.issues": access, "repo.pulls": access, "repo.actions": access});
            let team = json!({"name": access, "permission": access, "includes_all_repositories": true, "units_map": units});
            let team = api(MAINTAINER, "POST", &format!("/orgs/{owner}/teams"), team);
            for member in members {
                api(
                    MAINTAINER,
                    "PUT",
                    &format!("/teams/{}/members/{member}", team["id"]),
                    Value::Null,
                );
            }
        }
        let mut gitea = Self {
            path: format!("{owner}/shop"),
            runner: Value::Null,
            tasks: RefCell::default(),
        };
        let token = gitea.api(
            MAINTAINER,
            "POST",
            "actions/runners/registration-token",
            Value::Null,
        );
        gitea.runner = gitea.as_runner(
            "Register",
            json!({"name": "tests", "token": token["token"], "labels": ["tests"]}),
        )["runner"]
            .take();
        gitea
    }

    #[track_caller]
    pub fn api(&self, who: &str, method: &str, path: &str, body: Value) -> Value {
        api(
            who,
            method,
            format!("/repos/{}/{path}", self.path).trim_end_matches('/'),
            body,
        )
    }

    pub fn trusted_key(&self) -> &'static std::path::Path {
        &SERVER.key
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.api(MAINTAINER, "GET", path, Value::Null)
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    fn as_runner(&self, call: &str, body: Value) -> Value {
        let known = |field: &str| self.runner[field].as_str().unwrap_or_default();
        let headers = [
            ("x-runner-uuid", known("uuid")),
            ("x-runner-token", known("token")),
        ];
        SERVER
            .send(
                "POST",
                &format!("/api/actions/runner.v1.RunnerService/{call}"),
                &headers,
                &body,
            )
            .1
    }

    /// Waits for the job of a workflow whose context passes the test.
    #[track_caller]
    fn task(&self, workflow: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("a job from Gitea Actions", || {
            let mut tasks = self.tasks.borrow_mut();
            while let Some(task) = self.as_runner("FetchTask", json!({})).get("task") {
                tasks.push(task.clone());
            }
            let at = tasks.iter().position(|task| {
                task["context"]["workflow"] == workflow && wanted(&task["context"])
            })?;
            Some(tasks.remove(at))
        })
    }

    #[track_caller]
    fn event(&self, name: &str, wanted: impl Fn(&Value) -> bool) -> Event {
        let mut task = self.task("deputy.yml", |context| {
            context["event_name"] == name && wanted(&context["event"])
        });
        Event {
            name: name.into(),
            payload: task["context"]["event"].take(),
        }
    }

    fn closed(&self, pull: u64) -> Event {
        self.event("pull_request_target", |event| {
            event["action"] == "closed" && event["number"] == pull
        })
    }
}

impl Host for Gitea {
    fn kind(&self) -> Kind {
        Kind::Gitea
    }

    fn site(&self) -> String {
        SERVER.site.clone()
    }

    fn path(&self) -> String {
        self.path.clone()
    }

    fn token(&self, who: &str) -> String {
        SERVER.tokens[who].clone()
    }

    fn fork(&self) -> String {
        text(
            &self.api(
                OUTSIDER,
                "POST",
                "forks",
                json!({"name": self.path.replace('/', "-")}),
            )["full_name"],
        )
    }

    fn protect(&self) {
        // Until a queue has taken the first push in, Gitea drops the repository's events.
        eventually("the first push", || {
            (self.api(MAINTAINER, "GET", "", Value::Null)["empty"] == false).then_some(())
        });
        let rule = json!({
            "rule_name": "main",
            "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": [MAINTAINER],
            "enable_merge_whitelist": true, "merge_whitelist_usernames": [MAINTAINER],
            "enable_status_check": true, "status_check_contexts": [GATE],
            "required_approvals": 1, "block_admin_merge_override": true,
        });
        self.api(MAINTAINER, "POST", "branch_protections", rule);
    }

    fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.api(who, "POST", "issues", json!({"title": title, "body": body}))["number"]
            .as_u64()
            .unwrap()
    }

    fn edit_issue(&self, who: &str, issue: u64, body: &str) {
        // Gitea keeps whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.api(
            who,
            "PATCH",
            &format!("issues/{issue}"),
            json!({"body": body}),
        );
    }

    fn label(&self, who: &str, issue: u64, label: &str) -> Event {
        if !self
            .list("labels")
            .iter()
            .any(|known| known["name"] == label)
        {
            self.api(
                MAINTAINER,
                "POST",
                "labels",
                json!({"name": label, "color": "#5319e7"}),
            );
        }
        self.api(
            who,
            "POST",
            &format!("issues/{issue}/labels"),
            json!({"labels": [label]}),
        );
        self.event("issues", |event| {
            event["action"] == "label_updated" && event["number"] == issue
        })
    }

    fn assign_agent(&self, who: &str, issue: u64) -> Event {
        self.api(
            who,
            "PATCH",
            &format!("issues/{issue}"),
            json!({"assignees": [AGENT]}),
        );
        self.event("issues", |event| {
            event["action"] == "assigned" && event["number"] == issue
        })
    }

    fn comment(&self, who: &str, thread: Thread, text: &str) -> Event {
        let (Thread::Issue(number) | Thread::Pull(number)) = thread;
        let comment = self.api(
            who,
            "POST",
            &format!("issues/{number}/comments"),
            json!({"body": text}),
        );
        self.event("issue_comment", |event| {
            event["comment"]["id"] == comment["id"]
        })
    }

    fn agent_comments(&self, thread: Thread) -> Vec<String> {
        let (Thread::Issue(number) | Thread::Pull(number)) = thread;
        let comments = self.list(&format!("issues/{number}/comments"));
        comments
            .iter()
            .filter(|comment| comment["user"]["login"] == AGENT)
            .map(|comment| text(&comment["body"]))
            .collect()
    }

    fn agent_issues(&self) -> Vec<u64> {
        let issues = self.list("issues?type=issues");
        issues
            .iter()
            .filter(|issue| issue["user"]["login"] == AGENT)
            .filter_map(|issue| issue["number"].as_u64())
            .collect()
    }

    fn open_pull(&self, who: &str, branch: &str) -> u64 {
        let head = if who == OUTSIDER {
            format!("{OUTSIDER}:{branch}")
        } else {
            branch.to_owned()
        };
        self.api(
            who,
            "POST",
            "pulls",
            json!({"title": "A change", "head": head, "base": "main"}),
        )["number"]
            .as_u64()
            .unwrap()
    }

    fn pulls(&self) -> Vec<PullView> {
        let view = |pull: &Value| PullView {
            number: pull["number"].as_u64().unwrap(),
            author: text(&pull["user"]["login"]),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            branch: text(&pull["head"]["ref"]),
            target: text(&pull["base"]["ref"]),
            head: text(&pull["head"]["sha"]),
            draft: pull["draft"] == true,
        };
        let mut pulls: Vec<_> = self.list("pulls?state=open").iter().map(view).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn pushed(&self, pull: u64, head: &str) -> Event {
        self.event("pull_request_target", |event| {
            event["number"] == pull && event["pull_request"]["head"]["sha"] == head
        })
    }

    fn mark_ready(&self, pull: u64, title: &str) {
        self.api(
            MAINTAINER,
            "PATCH",
            &format!("pulls/{pull}"),
            json!({"title": title}),
        );
    }

    fn review(&self, who: &str, pull: u64, verdict: Verdict) -> Event {
        let review = match verdict {
            Verdict::Approve => json!({"event": "APPROVED"}),
            Verdict::RequestChanges(body, (path, line, remark)) => {
                json!({"event": "REQUEST_CHANGES", "body": body, "comments": [{"path": path, "new_position": line, "body": remark}]})
            }
        };
        self.api(who, "POST", &format!("pulls/{pull}/reviews"), review);
        self.event("pull_request_review", |event| {
            event["number"] == pull && event["sender"]["login"] == who
        })
    }

    fn merge(&self, who: &str, pull: u64, method: &str) -> Option<Event> {
        let status = eventually("Gitea to check for conflicts", || {
            let (status, reply) = request(
                who,
                "POST",
                &format!("/repos/{}/pulls/{pull}/merge", self.path),
                json!({"Do": method}),
            );
            (reply["message"] != "Please try again later").then_some(status)
        });
        (status == 200).then(|| self.closed(pull))
    }

    fn close(&self, pull: u64) -> Event {
        self.api(
            MAINTAINER,
            "PATCH",
            &format!("pulls/{pull}"),
            json!({"state": "closed"}),
        );
        self.closed(pull)
    }

    fn pushed_main(&self, head: &str) -> Event {
        self.event("push", |event| event["after"] == head)
    }

    fn gate(&self, commit: &str) -> Option<(String, String)> {
        let statuses = self.list(&format!("commits/{commit}/statuses?limit=50"));
        let latest = statuses
            .iter()
            .filter(|status| status["context"] == GATE)
            .max_by_key(|status| status["id"].as_u64())?;
        Some((text(&latest["status"]), text(&latest["description"])))
    }

    fn finish_build(&self, _: &str, commit: &str, passed: bool, log: &str) -> Event {
        let id = self.task("ci.yml", |context| context["sha"] == commit)["id"].take();
        let now = jiff::Timestamp::now();
        let rows: Vec<_> = log
            .lines()
            .map(|line| json!({"time": now, "content": line}))
            .collect();
        self.as_runner(
            "UpdateLog",
            json!({"taskId": id, "rows": rows, "noMore": true}),
        );
        let result = if passed {
            "RESULT_SUCCESS"
        } else {
            "RESULT_FAILURE"
        };
        self.as_runner(
            "UpdateTask",
            json!({"state": {"id": id, "result": result, "stoppedAt": now}}),
        );
        self.event("workflow_run", |event| {
            event["workflow_run"]["head_sha"] == commit
                && event["workflow_run"]["conclusion"] != "cancelled"
        })
    }

    fn retries(&self) -> Option<usize> {
        None
    }
}
