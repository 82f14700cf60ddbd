use serde_json::json;

use super::*;
use crate::work::{SHELL_BRANCH, shell_change};

#[test]
fn a_streamed_tool_call_is_assembled_and_answered() {
    let part = |function| json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]});
    let chunks = [
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "search"}}]}}]}),
        part(json!({"arguments": "{\"pattern\":"})),
        part(json!({"arguments": "\"old\"}"})),
        json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 800, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 300}}}),
    ];
    let (run, model, sample) = ask("openai/large", "", [Say::stream(&chunks), shell_change()]);
    assert_eq!(run.json()["branch"], SHELL_BRANCH);
    let requests = model.requests();
    assert_eq!(
        requests[0].body["stream_options"],
        json!({"include_usage": true})
    );
    assert!(
        requests[1].body["messages"][3]["tool_call_id"] == "c"
            && requests[1].mentions("src/value.txt:1: old")
    );
    assert_eq!(spent(&sample), 809 + model.billed());
}

#[test]
fn calls_with_no_index_are_told_apart_and_reasoning_in_the_total_is_counted() {
    let call = |id, pattern| {
        let function =
            json!({"name": "search", "arguments": json!({"pattern": pattern}).to_string()});
        json!({"choices": [{"delta": {"tool_calls": [{"id": id, "function": function}]}}]})
    };
    let usage = json!({"prompt_tokens": 800, "completion_tokens": 9, "total_tokens": 1000});
    let end = json!({"choices": [{"finish_reason": "stop"}], "usage": usage});
    let script = [Say::stream(&[call("a", "^old"), call("b", "^grep"), end])];
    let (_, model, sample) = ask("openai/large", "", script);
    let second = &model.requests()[1];
    assert!(second.mentions("src/value.txt:1: old") && second.mentions("tests/run.sh:1: grep"));
    assert_eq!(spent(&sample), 1000 + model.billed());
}

#[test]
fn a_server_that_rejects_max_tokens_gets_the_other_cap() {
    let rejection = json!({"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}});
    let requests = ask("openai/large", "", [Say::raw(400, rejection)])
        .1
        .requests();
    assert_eq!(
        requests[1].body["max_completion_tokens"],
        requests[0].body["max_tokens"]
    );
    assert!(requests[1].body.get("max_tokens").is_none());
}
