//! A [`World`] as GitHub Enterprise Server's REST API shows it, and as its events.

use deputy::forge::{GATE, Thread};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fake::{Call, Reply};
use super::world::{Act, Build, Entry, PATH, Status, Topic, World, account_id};
use super::{Event, HELPER, MAINTAINER, OUTSIDER, openapi};

const LONGEST_TEXT: usize = 65_536;

pub fn answer(world: &mut World, call: &Call) -> Result<Reply, String> {
    let mut reply = if call.text("body").chars().count() > LONGEST_TEXT
        || call.text("description").chars().count() > 140
    {
        Reply::error(422, "Validation Failed: the text is too long")
    } else {
        route(world, call).ok_or("the fake has no such route")?
    };
    openapi::conform(call, &mut reply)?;
    Ok(reply)
}

fn route(world: &mut World, call: &Call) -> Option<Reply> {
    if call.path == "/api/v3/user" {
        return Some(Reply::new(
            200,
            json!({"login": call.by, "id": account_id(call.by), "type": "User", "private_gists": 0}),
        ));
    }
    let words = call
        .path
        .strip_prefix(&format!("/api/v3/repos/{PATH}"))?
        .split('/')
        .skip(1)
        .collect_vec();
    let number: u64 = words
        .get(1)
        .and_then(|word| word.parse().ok())
        .unwrap_or_default();
    let topic = world.topics.iter().find(|topic| topic.number() == number);
    let history = topic.into_iter().flat_map(|topic| &topic.history);
    Some(match (call.method.as_str(), &words[..]) {
        ("GET", []) => {
            let rights =
                json!({"admin": call.by == MAINTAINER, "push": call.by != OUTSIDER, "pull": true});
            Reply::new(
                200,
                json!({"default_branch": "main", "permissions": rights}),
            )
        }
        ("GET", ["collaborators", login, "permission"]) => Reply::new(
            200,
            json!({"permission": if *login == OUTSIDER { "read" } else { "write" }}),
        ),
        ("GET", ["rules", "branches", branch]) => call.page(
            rules()
                .into_iter()
                .filter(|_| world.protected && *branch == "main"),
        ),
        ("GET", ["rulesets", _]) => Reply::new(
            200,
            json!({"current_user_can_bypass": if call.by == MAINTAINER { "always" } else { "never" }}),
        ),
        ("GET", ["branches", _]) => Reply::new(200, json!({"protection": {"enabled": false}})),

        ("GET", ["issues"]) => {
            let wanted = world.topics.iter().rev().filter(|topic| {
                topic.open
                    && call.wants("labels", |label| topic.labels().contains(&label))
                    && call.wants("creator", |login| topic.author == login)
                    && call.wants("since", |time| {
                        topic.updated >= time.parse::<Timestamp>().unwrap()
                    })
            });
            call.page(wanted.map(|topic| issue(world, topic)))
        }
        ("POST", ["issues"]) => {
            let thread = world
                .open(call.by, call.text("title"), call.text("body"), None)
                .thread;
            Reply::new(201, issue(world, world.topic(thread)?))
        }
        ("GET", ["issues", _]) => Reply::found(topic.map(|topic| issue(world, topic))),
        ("GET", ["issues", _, "events"]) => call.page(history.filter_map(issue_event)),
        ("GET", ["issues", _, "comments"]) => call.page(history.filter_map(comment)),
        ("POST", ["issues", _, "comments"]) => Reply::new(
            201,
            comment(&world.record(
                call.by,
                topic?.thread,
                Entry::Comment(call.text("body").into()),
            ))?,
        ),
        ("PATCH", ["issues", "comments", id]) => Reply::new(
            200,
            comment(&world.rewrite(id.parse().ok()?, Some(call.text("body")))?)?,
        ),
        ("DELETE", ["issues", "comments", id]) => match world.rewrite(id.parse().ok()?, None) {
            Some(_) => Reply::new(204, Value::Null),
            None => Reply::found(None),
        },

        ("GET", ["pulls"]) => {
            let wanted = world
                .topics
                .iter()
                .sorted_by_key(|topic| topic.updated)
                .rev()
                .filter(|topic| {
                    let from = |head: &str| {
                        topic.pull.as_ref().is_some_and(|pull| {
                            !pull.from_fork && head == format!("team:{}", pull.branch)
                        })
                    };
                    call.wants("state", |state| {
                        state == "all" || topic.open == (state == "open")
                    }) && call.wants("head", from)
                });
            call.page(wanted.filter_map(|topic| pull(world, topic, false)))
        }
        ("POST", ["pulls"]) if world.has_open_pull(call.text("head")) => {
            Reply::error(422, "A pull request already exists")
        }
        ("POST", ["pulls"]) => {
            let branches = Some((call.text("head"), call.text("base")));
            let thread = world
                .open(call.by, call.text("title"), call.text("body"), branches)
                .thread;
            world.touch(thread).pull.as_mut()?.draft = call.body["draft"] == true;
            Reply::new(201, pull(world, world.topic(thread)?, true)?)
        }
        ("GET", ["pulls", _]) => Reply::found(topic.and_then(|topic| pull(world, topic, true))),
        ("PATCH", ["pulls", _]) => {
            let edited = world.touch(Thread::Pull(number));
            (edited.title, edited.body) = (call.text("title").into(), call.text("body").into());
            Reply::new(200, pull(world, world.topic(Thread::Pull(number))?, true)?)
        }
        ("GET", ["pulls", _, "reviews"]) => call.page(history.filter_map(review)),
        ("GET", ["pulls", _, "comments"]) => call.page(history.filter_map(remark)),

        ("GET", ["commits", commit, "statuses"]) => {
            call.page(world.statuses_of(commit).map(status))
        }
        ("POST", ["statuses", commit]) if call.text("context") == GATE => Reply::new(
            201,
            status(world.set_status(
                call.by,
                commit,
                call.text("state"),
                call.text("description"),
            )),
        ),

        ("GET", ["actions", "runs"] | ["actions", "workflows", "ci.yml", "runs"]) => {
            let wanted = world.builds.iter().rev().filter(|build| {
                call.wants("head_sha", |commit| build.commit == commit)
                    && call.wants("status", |status| conclusion(build) == status)
            });
            wrap("workflow_runs", call.page(wanted.map(run)))
        }
        ("GET", ["actions", "runs", id]) => Reply::found(world.build(id).map(run)),
        ("GET", ["actions", "runs", id, "jobs"]) => {
            wrap("jobs", call.page(jobs(world, world.build(id)?)))
        }
        ("GET", ["actions", "jobs", id, "logs"]) => Reply {
            headers: vec![("Location".into(), format!("{}/{id}", world.storage))],
            ..Reply::new(302, Value::Null)
        },
        ("POST", ["actions", "runs", _, "rerun-failed-jobs"]) => {
            world.retries += 1;
            Reply::new(201, json!({}))
        }
        _ => return None,
    })
}

fn wrap(key: &str, reply: Reply) -> Reply {
    Reply {
        body: json!({key: reply.body}),
        ..reply
    }
}

fn rules() -> [Value; 4] {
    let checks = json!({"required_status_checks": [{"context": GATE}]});
    [
        json!({"type": "pull_request", "ruleset_id": 1, "parameters": {"required_approving_review_count": 1}}),
        json!({"type": "required_status_checks", "ruleset_id": 1, "parameters": checks}),
        json!({"type": "non_fast_forward", "ruleset_id": 1}),
        json!({"type": "deletion", "ruleset_id": 1}),
    ]
}

fn user(login: &str) -> Value {
    json!({"login": login, "id": account_id(login), "type": if login == HELPER { "Bot" } else { "User" }})
}

fn shared(world: &World, topic: &Topic, noun: &str) -> Value {
    json!({
        "number": topic.number(),
        "title": topic.title,
        "body": Some(&topic.body).filter(|body| !body.is_empty()),
        "user": user(&topic.author),
        "state": if topic.open { "open" } else { "closed" },
        "updated_at": topic.updated,
        "html_url": format!("{}/{PATH}/{noun}/{}", world.site, topic.number()),
    })
}

fn issue(world: &World, topic: &Topic) -> Value {
    let mut issue = shared(world, topic, "issues");
    issue["labels"] = topic
        .labels()
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    issue["assignees"] = topic.assignees().into_iter().map(user).collect();
    if topic.pull.is_some() {
        issue["pull_request"] = json!({});
    }
    issue
}

fn pull(world: &World, topic: &Topic, whole: bool) -> Option<Value> {
    let (mut value, pull) = (shared(world, topic, "pull"), topic.pull.as_ref()?);
    value["head"] = json!({"ref": pull.branch, "sha": pull.head(), "repo": {"id": if pull.from_fork { 2 } else { 1 }}});
    value["base"] = json!({"ref": pull.target, "repo": {"id": 1}});
    if let Some(merged) = &pull.merged {
        (value["merged_at"], value["merge_commit_sha"]) = (json!(merged.at), json!(merged.what));
        if whole {
            value["merged_by"] = user(&merged.by);
        }
    }
    Some(value)
}

fn issue_event(act: &Act<Entry>) -> Option<Value> {
    let (id, at, by) = (act.id, act.at, user(&act.by));
    match &act.what {
        Entry::Labelled(name) => Some(
            json!({"id": id, "created_at": at.to_string(), "event": "labeled", "actor": by, "label": {"name": name}}),
        ),
        Entry::Assigned(to) => Some(
            json!({"id": id, "created_at": at, "event": "assigned", "actor": user(to), "assignee": user(to), "assigner": by}),
        ),
        _ => None,
    }
}

fn comment(act: &Act<Entry>) -> Option<Value> {
    let Entry::Comment(body) = &act.what else {
        return None;
    };
    Some(json!({"id": act.id, "user": user(&act.by), "body": body, "created_at": act.at}))
}

fn review(act: &Act<Entry>) -> Option<Value> {
    let Entry::Review {
        approves,
        commit,
        body,
    } = &act.what
    else {
        return None;
    };
    let state = if *approves {
        "APPROVED"
    } else {
        "CHANGES_REQUESTED"
    };
    Some(
        json!({"id": act.id, "user": user(&act.by), "state": state, "commit_id": commit, "body": body, "submitted_at": act.at}),
    )
}

fn remark(act: &Act<Entry>) -> Option<Value> {
    let Entry::Remark {
        review,
        path,
        line,
        body,
    } = &act.what
    else {
        return None;
    };
    Some(
        json!({"id": act.id, "pull_request_review_id": review, "path": path, "original_line": line, "position": 99, "body": body}),
    )
}

fn status(act: &Act<Status>) -> Value {
    json!({"id": act.id, "context": GATE, "state": act.what.state, "description": act.what.description, "creator": user(&act.by), "created_at": act.at})
}

fn conclusion(build: &Build) -> &'static str {
    if build.passed() { "success" } else { "failure" }
}

fn run(build: &Build) -> Value {
    json!({
        "id": build.id,
        "path": ".github/workflows/ci.yml",
        "event": build.cause,
        "head_sha": build.commit,
        "head_branch": build.branch,
        "conclusion": conclusion(build),
    })
}

fn jobs(world: &World, build: &Build) -> Vec<Value> {
    let job = |id: u64, name: &str, conclusion: &str| {
        json!({
            "id": id,
            "name": name,
            "conclusion": conclusion,
            "run_attempt": build.attempts.len(),
            "labels": ["self-hosted"],
            "html_url": format!("{}/{PATH}/actions/runs/{}", world.site, build.id),
        })
    };
    let test = job(build.attempts.last().unwrap().id, "test", conclusion(build));
    let others = build
        .others
        .iter()
        .map(|other| job(other.id, &other.what.0, "failure"));
    [test].into_iter().chain(others).collect()
}

/// A published example of `kind`, such as `issues.labeled`, with these facts laid over it.
fn event(kind: &str, facts: Value) -> Event {
    fn overlay(example: &mut Value, facts: Value) {
        match facts {
            Value::Object(facts) if example.is_object() => facts
                .into_iter()
                .for_each(|(name, fact)| overlay(&mut example[name], fact)),
            fact => *example = fact,
        }
    }
    let (name, action) = kind.split_once('.').unwrap_or((kind, ""));
    let fits = |example: &&Value| {
        example["action"].as_str().unwrap_or_default() == action
            && example["issue"]["pull_request"].is_null()
    };
    let mut payload = openapi::examples(name).iter().find(fits).unwrap().clone();
    overlay(&mut payload, facts);
    Event {
        name: name.into(),
        payload,
    }
}

pub fn topic_event(world: &World, by: &str, kind: &str, thread: Thread) -> Event {
    let topic = world.topic(thread).unwrap();
    let mut facts = match pull(world, topic, true).filter(|_| kind.starts_with("pull_request")) {
        Some(pull) => json!({"pull_request": pull}),
        None => json!({"issue": issue(world, topic)}),
    };
    facts["sender"] = user(by);
    if let Some(comment) = topic
        .history
        .last()
        .and_then(comment)
        .filter(|_| kind.starts_with("issue_comment"))
    {
        facts["comment"] = comment;
    }
    event(kind, facts)
}

pub fn push_event(head: &str) -> Event {
    event("push", json!({"ref": "refs/heads/main", "after": head}))
}

pub fn build_event(build: &Build) -> Event {
    event(
        "workflow_run.completed",
        json!({"workflow_run": run(build)}),
    )
}

#[test]
fn every_published_example_of_an_event_is_understood() {
    needs!("$OCTOKIT");
    for name in [
        "issues",
        "issue_comment",
        "pull_request",
        "pull_request_review",
        "workflow_run",
        "push",
        "workflow_dispatch",
        "star",
    ] {
        for example in openapi::examples(name) {
            let trigger = deputy::forge::Trigger::parse(name, example.to_string().as_bytes());
            assert!(trigger.is_ok(), "{name} {}: {trigger:?}", example["action"]);
        }
    }
}
