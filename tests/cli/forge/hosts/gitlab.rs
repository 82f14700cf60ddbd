//! A [`World`] as GitLab's REST API shows it, after GitLab's documentation.

use deputy::forge::{GATE, Thread};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::fake::{Call, Reply};
use super::world::{ACCOUNTS, Act, Build, Entry, PATH, Status, Topic, World, account_id};
use super::{HELPER, MAINTAINER, OUTSIDER};

pub fn answer(world: &mut World, call: &Call) -> Result<Reply, String> {
    let text = [call.text("body"), call.text("description")]
        .join("\n")
        .replace('\r', "");
    if let Some(line) = text.lines().find(|line| line.starts_with('/')) {
        return Err(format!("{line:?} would run as a quick action"));
    }
    let mut reply = route(world, call).ok_or("the fake has no such route")?;
    // GitLab has two ways to name the next page. The fake of GitHub has the other.
    for (name, value) in reply.headers.iter_mut().filter(|(name, _)| name == "Link") {
        let page: u32 = call
            .query
            .get("page")
            .map_or(1, |page| page.parse().unwrap());
        (*name, *value) = ("X-Next-Page".into(), (page + 1).to_string());
    }
    Ok(reply)
}

fn route(world: &mut World, call: &Call) -> Option<Reply> {
    let account = |id: &str| {
        ACCOUNTS
            .into_iter()
            .find(|login| account_id(login).to_string() == id)
    };
    let whole_user =
        |login: &str| json!({"id": account_id(login), "username": login, "bot": login == HELPER});
    let words = call.path.strip_prefix("/api/v4/")?.split('/').collect_vec();
    let words = match &words[..] {
        ["user"] => return Some(Reply::new(200, whole_user(call.by))),
        ["users", id] => return Some(Reply::found(account(id).map(whole_user))),
        ["projects", path, rest @ ..] if *path == PATH.replace('/', "%2F") => rest,
        _ => return None,
    };
    let number = words
        .get(1)
        .and_then(|word| word.parse().ok())
        .unwrap_or_default();
    let thread = if words.first() == Some(&"issues") {
        Thread::Issue(number)
    } else {
        Thread::Pull(number)
    };
    let topic = world.topic(thread);
    let history = topic.into_iter().flat_map(|topic| &topic.history);
    Some(match (call.method.as_str(), words) {
        ("GET", []) => Reply::new(
            200,
            json!({"default_branch": "main", "only_allow_merge_if_pipeline_succeeds": world.protected}),
        ),
        ("GET", ["members", "all", id]) => {
            let member = account(id).filter(|login| *login != OUTSIDER);
            Reply::found(
                member.map(
                    |login| json!({"access_level": if login == MAINTAINER { 40 } else { 30 }}),
                ),
            )
        }
        ("GET", ["protected_branches"]) => {
            let levels = json!([{"access_level": 40}]);
            let rule = json!({"name": "ma*", "push_access_levels": levels, "merge_access_levels": levels, "allow_force_push": false});
            call.page(world.protected.then_some(rule))
        }

        ("GET", [noun @ ("issues" | "merge_requests")]) => {
            let wanted = world
                .topics
                .iter()
                .sorted_by_key(|topic| topic.updated)
                .rev()
                .filter(|topic| {
                    topic.pull.is_none() == (*noun == "issues")
                        && call.wants("state", |wanted| wanted == "all" || wanted == state(topic))
                        && call.wants("labels", |label| topic.labels().contains(&label))
                        && call.wants("author_id", |id| account(id) == Some(&topic.author))
                        && call.wants("updated_after", |time| {
                            topic.updated >= time.parse::<Timestamp>().unwrap()
                        })
                        && call.wants("source_branch", |branch| {
                            topic
                                .pull
                                .as_ref()
                                .is_some_and(|pull| pull.branch == branch)
                        })
                });
            call.page(wanted.map(|topic| show(world, topic)))
        }
        ("POST", ["merge_requests"]) if world.has_open_pull(call.text("source_branch")) => {
            Reply::new(
                409,
                json!({"message": ["Another open merge request already exists for this source branch"]}),
            )
        }
        ("POST", [noun @ ("issues" | "merge_requests")]) => {
            let branches = (*noun != "issues")
                .then(|| (call.text("source_branch"), call.text("target_branch")));
            let thread = world
                .open(
                    call.by,
                    call.text("title"),
                    call.text("description"),
                    branches,
                )
                .thread;
            let mut opened = show(world, world.topic(thread)?);
            opened["sha"] = Value::Null;
            Reply::new(201, opened)
        }
        ("GET", ["issues" | "merge_requests", _]) => {
            Reply::found(topic.map(|topic| show(world, topic)))
        }
        ("PUT", ["merge_requests", _]) => {
            let edited = world.touch(thread);
            (edited.title, edited.body) =
                (call.text("title").into(), call.text("description").into());
            Reply::new(200, show(world, world.topic(thread)?))
        }
        ("GET", ["issues", _, "resource_label_events"]) => {
            call.page(history.filter_map(label_event))
        }
        ("GET", [_, _, "notes"]) => {
            let mut notes = history.flat_map(notes).collect_vec();
            if call.wants("sort", |order| order != "asc") {
                notes.reverse();
            }
            call.page(notes)
        }
        ("POST", [_, _, "notes"]) => Reply::new(
            201,
            notes(&world.record(call.by, thread, Entry::Comment(call.text("body").into())))
                .pop()?,
        ),
        ("PUT", [_, _, "notes", id]) => Reply::new(
            200,
            notes(&world.rewrite(id.parse().ok()?, Some(call.text("body")))?).pop()?,
        ),
        ("DELETE", [_, _, "notes", id]) => match world.rewrite(id.parse().ok()?, None) {
            Some(_) => Reply::new(204, Value::Null),
            None => Reply::found(None),
        },
        ("GET", ["merge_requests", _, "versions"]) => call.page(
            topic?
                .pull
                .as_ref()?
                .heads
                .iter()
                .rev()
                .map(|(head, at)| json!({"head_commit_sha": head, "created_at": at})),
        ),
        // As in GitLab Free, an approval outlives the commit that it was given for.
        ("GET", ["merge_requests", _, "approvals"]) => {
            let approvals =
                history.filter(|act| matches!(act.what, Entry::Review { approves: true, .. }));
            Reply::new(
                200,
                json!({"approved_by": approvals.map(|act| json!({"user": user(&act.by)})).collect_vec()}),
            )
        }

        ("GET", ["repository", "commits", commit, "statuses"]) => {
            call.page(world.statuses_of(commit).take(1).map(status))
        }
        ("POST", ["statuses", commit]) if call.text("name") == GATE => {
            let running = world
                .statuses_of(commit)
                .next()
                .is_some_and(|status| status.what.state == "running");
            match call.text("state") {
                "running" if running => {
                    Reply::error(400, "Cannot transition status via :run from :running")
                }
                state @ ("running" | "success" | "failed") => Reply::new(
                    201,
                    status(world.set_status(call.by, commit, state, call.text("description"))),
                ),
                _ => return None,
            }
        }

        ("GET", ["pipelines"]) => call.page(
            world
                .builds
                .iter()
                .rev()
                .filter(|build| call.wants("sha", |commit| build.commit == commit))
                .map(pipeline),
        ),
        ("GET", ["pipelines", id]) => Reply::found(world.build(id).map(pipeline)),
        ("GET", ["pipelines", id, "jobs"]) => {
            let most = if call.query.contains_key("include_retried") {
                usize::MAX
            } else {
                1 + world.build(id)?.others.len()
            };
            call.page(jobs(world, world.build(id)?).take(most))
        }
        ("GET", ["jobs"]) => {
            let all = world
                .builds
                .iter()
                .rev()
                .flat_map(|build| jobs(world, build));
            call.page(all.filter(|job| call.wants("scope", |scope| job["status"] == scope)))
        }
        ("GET", ["jobs", id, "trace"]) => Reply::found(world.log(id).map(Value::from)),
        ("POST", ["jobs", _, "retry"]) => {
            world.retries += 1;
            Reply::new(201, json!({}))
        }
        _ => return None,
    })
}

fn user(login: &str) -> Value {
    json!({"id": account_id(login), "username": login})
}

fn state(topic: &Topic) -> &'static str {
    match &topic.pull {
        _ if topic.open => "opened",
        Some(pull) if pull.merged.is_some() => "merged",
        _ => "closed",
    }
}

fn show(world: &World, topic: &Topic) -> Value {
    let noun = if topic.pull.is_some() {
        "merge_requests"
    } else {
        "issues"
    };
    let mut value = json!({
        "iid": topic.number(),
        "title": topic.title,
        "description": Some(&topic.body).filter(|body| !body.is_empty()),
        "author": user(&topic.author),
        "state": state(topic),
        "labels": topic.labels(),
        "assignees": topic.assignees().into_iter().map(user).collect_vec(),
        "updated_at": topic.updated,
        "web_url": format!("{}/{PATH}/-/{noun}/{}", world.site, topic.number()),
    });
    if let Some(pull) = &topic.pull {
        let Value::Object(fields) = json!({
            "sha": pull.head(),
            "source_branch": pull.branch,
            "target_branch": pull.target,
            "source_project_id": if pull.from_fork { 2 } else { 1 },
            "target_project_id": 1,
            "merge_commit_sha": pull.merged.as_ref().map(|merged| &merged.what),
            "merge_user": pull.merged.as_ref().map(|merged| user(&merged.by)),
            "head_pipeline": world.builds.iter().rfind(|build| build.commit == pull.head()).map(pipeline),
        }) else {
            unreachable!()
        };
        value.as_object_mut().unwrap().extend(fields);
    }
    value
}

fn label_event(act: &Act<Entry>) -> Option<Value> {
    let Entry::Labelled(name) = &act.what else {
        return None;
    };
    Some(
        json!({"id": act.id, "user": user(&act.by), "created_at": act.at, "action": "add", "label": {"name": name}}),
    )
}

fn notes(act: &Act<Entry>) -> Vec<Value> {
    let note = |system: bool, body: &str| json!({"id": act.id, "author": user(&act.by), "created_at": act.at, "system": system, "body": body});
    match &act.what {
        Entry::Labelled(_) => vec![],
        Entry::Comment(body) => vec![note(false, body)],
        Entry::Assigned(to) => vec![note(true, &format!("assigned to @{to}"))],
        Entry::Edited => vec![note(true, "changed the description")],
        Entry::Review { approves: true, .. } => vec![note(true, "approved this merge request")],
        Entry::Review { body, .. } => vec![note(false, body), note(true, "requested changes")],
        Entry::Remark {
            path, line, body, ..
        } => {
            let mut remark = note(false, body);
            (remark["position"], remark["resolved"]) =
                (json!({"new_path": path, "new_line": line}), json!(false));
            vec![remark]
        }
    }
}

fn status(act: &Act<Status>) -> Value {
    json!({"id": act.id, "name": GATE, "status": act.what.state, "description": act.what.description, "author": user(&act.by), "created_at": act.at})
}

fn pipeline(build: &Build) -> Value {
    json!({"id": build.id, "project_id": 1, "sha": build.commit, "ref": build.branch, "source": "push"})
}

/// The latest attempt first.
fn jobs(world: &World, build: &Build) -> impl Iterator<Item = Value> {
    let others = build.others.iter().map(|job| (job.id, &*job.what.0, false));
    let attempts = build
        .attempts
        .iter()
        .map(|job| (job.id, "test", job.what.0));
    attempts.chain(others).rev().map(move |(id, name, passed)| {
        json!({
            "id": id,
            "name": name,
            "status": if passed { "success" } else { "failed" },
            "allow_failure": false,
            "tag_list": [],
            "web_url": format!("{}/{PATH}/-/jobs/{id}", world.site),
            "pipeline": pipeline(build),
        })
    })
}
