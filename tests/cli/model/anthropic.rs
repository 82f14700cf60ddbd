use serde_json::{Value, json};

use super::*;

#[test]
fn a_request_keeps_to_the_portable_form() {
    for (setting, name) in [
        ("", "claude-opus-5-5"),
        ("anthropic/claude-opus-4-8", "claude-opus-4-8"),
    ] {
        let request = ask(setting, "", []).1.requests().remove(0);
        assert_eq!(
            (&request.body["model"], &request.body["thinking"]),
            (&json!(name), &json!({"type": "adaptive"}))
        );
        assert_eq!(
            request.header("authorization"),
            Some("Bearer scripted-key-0123456789")
        );
        assert_eq!(request.body["cache_control"], json!({"type": "ephemeral"}));
        assert_eq!(request.body["stream"], true);
        let tools = request.body["tools"].as_array().unwrap();
        assert!(tools.iter().all(|tool| tool["strict"] == true));
        // A model that is held to the schema writes the fields in this order.
        assert!(
            request
                .text
                .replace(r#":{"type":"string"}"#, "")
                .contains(r#"{"path","old","new"}"#)
        );
    }
}

#[test]
fn a_model_without_adaptive_thinking_is_asked_without_it() {
    let rejection =
        json!({"error": {"message": "adaptive thinking is not supported on this model"}});
    let (run, model, _) = ask("anthropic/older", "", [Say::raw(400, rejection)]);
    run.says("The script has ended");
    assert!(model.requests()[1].body.get("thinking").is_none());
}

fn streamed_read() -> Vec<Value> {
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 50, "output_tokens": 1}}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Let me "})),
        json!({"type": "ping"}),
        delta(0, json!({"type": "thinking_delta", "thinking": "look."})),
        delta(0, json!({"type": "signature_delta", "signature": "sig"})),
        start(1, json!({"type": "redacted_thinking", "data": "opaque"})),
        start(
            2,
            json!({"type": "tool_use", "id": "t", "name": "search", "input": {}}),
        ),
        delta(
            2,
            json!({"type": "input_json_delta", "partial_json": "{\"pattern\": "}),
        ),
        delta(
            2,
            json!({"type": "input_json_delta", "partial_json": "\"old\"}"}),
        ),
        start(3, json!({"type": "text", "text": ""})),
        json!({"type": "message_delta", "delta": {}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 30}}),
        json!({"type": "message_stop"}),
    ]
}

#[test]
fn a_stream_is_assembled_counted_and_its_thinking_sent_back_unchanged() {
    let (_, model, sample) = ask("anthropic", "", [Say::stream(&streamed_read())]);
    let messages = model.requests()[1].body["messages"].clone();
    let turn = json!([
        {"type": "thinking", "thinking": "Let me look.", "signature": "sig"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "t", "name": "search", "input": {"pattern": "old"}},
    ]);
    assert_eq!(
        (
            &messages[1]["content"],
            &messages[2]["content"][0]["tool_use_id"]
        ),
        (&turn, &json!("t"))
    );
    assert_eq!(spent(&sample), 880 + model.billed());
}

#[test]
fn a_stream_that_breaks_off_is_charged_in_full_and_tried_again() {
    let mut events = streamed_read()[..3].to_vec();
    events.push(
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    );
    let (_, model, sample) = ask("anthropic", "", [Say::stream(&events)]);
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert!(spent(&sample) > model.billed() + requests[0].body["max_tokens"].as_u64().unwrap());
}

#[test]
fn each_stop_reason_is_heeded() {
    let stopping = |reason| {
        let call = json!({"type": "tool_use", "id": "t", "name": "write", "input": {"path": "outside", "content": ""}});
        let content = if reason == "pause_turn" {
            json!([{"type": "text", "text": "So far."}])
        } else {
            json!([call])
        };
        let usage = json!({"input_tokens": 900, "output_tokens": 1});
        Say::raw(
            200,
            json!({"content": content, "stop_reason": reason, "stop_details": {"category": "cyber"}, "usage": usage}),
        )
    };
    ask("anthropic", "", [stopping("refusal")])
        .0
        .exits(1)
        .says("refused: cyber");
    let script = [
        "pause_turn",
        "schema_enforcement_failed",
        "model_context_window_exceeded",
    ]
    .map(stopping);
    let (run, model, _) = ask("anthropic", "", script);
    assert_eq!(run.json()["outcome"], "gave-up");
    assert_eq!(
        model.requests()[1].body["messages"][1]["content"][0]["text"],
        "So far."
    );
}

#[test]
fn only_errors_that_may_pass_are_retried() {
    let error = |status, details| {
        Say::raw(
            status,
            json!({"type": "error", "error": {"message": "no", "details": details}}),
        )
    };
    let monthly = json!({"error_code": "enforced_spend_limit_reached"});
    for (say, calls, hint) in [
        (error(529, json!(null)), 3, "status 529"),
        (error(429, monthly), 1, "status 429"),
        (error(401, json!(null)), 1, "ANTHROPIC_API_KEY"),
    ] {
        let (run, model, sample) = ask("anthropic", "", vec![say; 5]);
        run.exits(2).says(hint);
        assert_eq!((model.requests().len(), spent(&sample)), (calls, 0));
    }
}
