//! The scripted server's own checks: deputy's requests pass them, and each damaged one is refused.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::*;
use crate::support::model::Seen;
use crate::work::{SHELL_BRANCH, shell_change};

/// Where in a request to put what, or to remove it if that is null, and the server's complaint.
type Damage = (&'static str, Value, &'static str);

/// Works a ticket in two calls, and then sends the second again with each damage.
fn refuses(name: &str, damages: &[Damage]) {
    let mut sample = shell_project("src/, tests/");
    sample.write(
        "deputy.toml",
        sample.read("deputy.toml") + "[agent]\nmethod = \"tools\"\n",
    );
    let look = vec![
        ("search", json!({"pattern": "old"})),
        ("read", json!({"path": "src"})),
    ];
    let model = ScriptedModel::saying([Say::Calls(look), shell_change()]);
    model.serve(&mut sample);
    assert_eq!(
        work(sample.env("DEPUTY_MODEL", name)).json()["branch"],
        SHELL_BRANCH
    );
    let honest = model.requests().remove(1);
    assert_eq!(send(&model, &honest).0, 200);

    for (place, value, complaint) in damages {
        let mut request = honest.clone();
        match place.rsplit_once('/') {
            None => request.headers.retain(|(name, _)| name != place),
            Some((parent, key)) => match (request.body.pointer_mut(parent).unwrap(), value) {
                (Value::Array(items), Value::Null) => drop(items.remove(key.parse().unwrap())),
                (Value::Array(items), _) => items.insert(key.parse().unwrap(), value.clone()),
                (Value::Object(fields), Value::Null) => drop(fields.remove(key)),
                (parent, _) => parent[key] = value.clone(),
            },
        }
        let (status, answer) = send(&model, &request);
        assert!(
            status == 400 && answer.contains(complaint),
            "{place}: {status} {answer}"
        );
    }
    assert!(catch_unwind(AssertUnwindSafe(|| drop(model))).is_err());
}

fn send(model: &ScriptedModel, request: &Seen) -> (u16, String) {
    let post = ureq::post(format!("{}{}", model.url, request.path));
    let headers = request
        .headers
        .iter()
        .filter(|(name, _)| name != "content-length");
    let post = headers.fold(post, |post, (name, value)| post.header(name, value));
    let post = post.config().http_status_as_error(false).build();
    let mut response = post.send(request.body.to_string()).unwrap();
    (
        response.status().as_u16(),
        response.body_mut().read_to_string().unwrap(),
    )
}

#[test]
fn anthropics_contract_is_enforced() {
    let cached = json!({"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}});
    let text = |text| json!({"type": "text", "text": text});
    refuses(
        "anthropic",
        &[
            ("anthropic-version", json!(null), "anthropic-version"),
            ("authorization", json!(null), "bearer key"),
            ("content-type", json!(null), "content-type"),
            ("/max_tokens", json!(null), "`max_tokens` is required"),
            ("/max_tokens", json!(200_000), "out of range"),
            ("/stream", json!(null), "must be streamed"),
            ("/temperature", json!(0), "`temperature` is not permitted"),
            ("/thinking/type", json!("enabled"), "must be adaptive"),
            ("/tool_choice", json!({"type": "any"}), "cannot be forced"),
            ("/system", json!(vec![cached; 4]), "4 cache breakpoints"),
            ("/tools/0/name", json!("a b"), "cannot name a tool"),
            (
                "/tools/0/input_schema/additionalProperties",
                json!(null),
                "additionalProperties",
            ),
            (
                "/tools/0/input_schema/properties/from_line/minimum",
                json!(1),
                "`minimum`",
            ),
            ("/tools/0", json!(null), "earlier turn was edited"),
            ("/messages/0", json!(null), "first message"),
            (
                "/messages/0/content",
                json!("Other"),
                "earlier turn was edited",
            ),
            (
                "/messages/1/content/0/signature",
                json!(null),
                "`signature` is required",
            ),
            (
                "/messages/1/content/0/thinking",
                json!("Other"),
                "come back unchanged",
            ),
            ("/messages/1/content/1", json!(null), "come back unchanged"),
            ("/messages/2", json!(null), "prefilled"),
            ("/messages/2/content/1", json!(null), "has no result"),
            ("/messages/2/content/0", text("First"), "has no result"),
            ("/messages/2/content/2", text(" "), "text block is empty"),
            (
                "/messages/2/content/0/tool_use_id",
                json!("other"),
                "answers no tool call",
            ),
        ],
    );
}

#[test]
fn openais_contract_is_enforced() {
    refuses(
        "openai/gpt-5",
        &[
            ("/max_tokens", json!(100), "`max_tokens` is not permitted"),
            ("/temperature", json!(0), "`temperature` is not permitted"),
            ("/max_completion_tokens", json!(null), "output cap"),
            ("/stream_options", json!(null), "its usage"),
            (
                "/tools/0/function/parameters/required/0",
                json!(null),
                "`path` must be required",
            ),
            (
                "/messages/1",
                json!({"role": "system", "content": "a"}),
                "must be the first",
            ),
            (
                "/messages/1/content",
                json!("Other"),
                "earlier turn was edited",
            ),
            ("/messages/2/tool_calls", json!([]), "`tool_calls` is empty"),
            (
                "/messages/2/tool_calls/0/extra_content",
                json!(null),
                "come back unchanged",
            ),
            (
                "/messages/3/tool_call_id",
                json!("other"),
                "answers no tool call",
            ),
            ("/messages/4", json!(null), "has no result"),
        ],
    );
}

#[test]
fn ollamas_contract_is_enforced() {
    refuses(
        "ollama/small",
        &[
            ("/truncate", json!(null), "cut silently"),
            ("/options/num_ctx", json!(null), "`num_ctx` is required"),
            (
                "/options/max_tokens",
                json!(1),
                "`max_tokens` is not permitted",
            ),
            (
                "/tool_choice",
                json!("auto"),
                "`tool_choice` is not permitted",
            ),
            ("/messages/2/thinking", json!(null), "come back unchanged"),
            (
                "/messages/3/tool_name",
                json!(null),
                "`tool_name` is required",
            ),
        ],
    );
}
