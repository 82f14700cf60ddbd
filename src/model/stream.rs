//! Folds a stream of server-sent events into the reply that a plain call would have returned.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::provider::BrokeOff;

type Object = Map<String, Value>;

/// Anthropic's events, as a message.
pub(super) fn message(stream: &str) -> Result<Value> {
    let (mut message, mut usage, mut blocks) = (Object::new(), Object::new(), Vec::new());
    for event in events(stream) {
        let event = event?;
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => merge(&mut usage, &event["message"]["usage"], &[]),
            "content_block_start" => {
                let block = event["content_block"].as_object();
                blocks.push(block.cloned().unwrap_or_default());
            }
            "content_block_delta" => {
                let block = event["index"]
                    .as_u64()
                    .and_then(|index| blocks.get_mut(index as usize))
                    .context("the stream changed a block that it never started")?;
                for key in ["text", "thinking", "signature", "partial_json"] {
                    let part = json!({key: event["delta"][key]});
                    merge(block, &part, &["text", "thinking", "partial_json"]);
                }
            }
            // These figures are totals so far, not increments.
            "message_delta" => {
                merge(&mut message, &event["delta"], &[]);
                merge(&mut usage, &event["usage"], &[]);
            }
            "message_stop" => {
                for block in &mut blocks {
                    let input = block
                        .remove("partial_json")
                        .and_then(|text| serde_json::from_str(text.as_str()?).ok());
                    block.extend(input.map(|input| ("input".to_owned(), input)));
                }
                message.insert("content".to_owned(), blocks.into());
                message.insert("usage".to_owned(), usage.into());
                return Ok(message.into());
            }
            _ => {}
        }
    }
    bail!(ended_early())
}

/// OpenAI's chunks, as a completion. Fields that other servers add are kept, because some of them
/// are signatures that must go back.
pub(super) fn completion(stream: &str) -> Result<Value> {
    const GROWING: &[&str] = &[
        "content",
        "refusal",
        "reasoning",
        "reasoning_content",
        "arguments",
    ];
    let (mut message, mut calls) = (Object::new(), Vec::<Object>::new());
    let (mut finish, mut usage) = (None, Value::Null);
    for chunk in events(stream) {
        let chunk = chunk?;
        let choice = &chunk["choices"][0];
        merge(&mut message, &choice["delta"], GROWING);
        for part in choice["delta"]["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
        {
            // Some servers give no index, or the same one to every call. A new id is a new call.
            let key = match part["id"].as_str() {
                None | Some("") => "index",
                Some(_) => "id",
            };
            let wanted = part.get(key);
            let known = |call: &&mut Object| wanted.is_none() || call.get(key) == wanted;
            match calls.iter_mut().rfind(known) {
                Some(call) => merge(call, part, GROWING),
                None => calls.extend(part.as_object().cloned()),
            }
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty()) {
            finish = Some(reason.to_owned());
        }
        if chunk["usage"].is_object() {
            usage = chunk["usage"].clone();
        }
    }
    let finish = finish.ok_or_else(ended_early)?;
    for call in &mut calls {
        call.remove("index");
        call.insert("type".to_owned(), "function".into());
    }
    message.insert("tool_calls".to_owned(), calls.into());
    Ok(json!({"choices": [{"message": message, "finish_reason": finish}], "usage": usage}))
}

fn events(stream: &str) -> impl Iterator<Item = Result<Value, BrokeOff>> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data:"));
    data.map(str::trim)
        .filter(|data| !matches!(*data, "" | "[DONE]"))
        .map(|data| {
            let event: Value = serde_json::from_str(data)
                .map_err(|_| BrokeOff("an event is not JSON".to_owned()))?;
            match &event["error"] {
                Value::Null => Ok(event),
                error => Err(BrokeOff(super::wire::complaint(&error.to_string()))),
            }
        })
}

/// Lays `part` over `whole`. Text under a `growing` key is appended, and what is blank erases nothing.
fn merge(whole: &mut Object, part: &Value, growing: &[&str]) {
    for (key, value) in part.as_object().into_iter().flatten() {
        match (whole.get_mut(key), value) {
            (_, Value::Null) => {}
            (Some(Value::String(text)), Value::String(more))
                if more.is_empty() || growing.contains(&key.as_str()) =>
            {
                text.push_str(more);
            }
            (Some(Value::Object(inner)), Value::Object(_)) => merge(inner, value, growing),
            _ => drop(whole.insert(key.clone(), value.clone())),
        }
    }
}

fn ended_early() -> BrokeOff {
    BrokeOff("the stream ended early".to_owned())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str = r#"(data:|[a"\\\n\r é🦀]){1,12}"#;

    fn pieces(text: &str, size: usize) -> Vec<String> {
        let chars = text.chars().collect_vec();
        chars.chunks(size).map(String::from_iter).collect()
    }

    fn wire(events: &[Value], newline: &str) -> String {
        let frame = |event| format!(": ping{newline}data: {event}{newline}{newline}");
        events.iter().map(frame).collect()
    }

    fn anthropic(thought: &str, input: &Value, size: usize) -> Vec<Value> {
        let start = |block| json!({"type": "content_block_start", "content_block": block});
        let delta = |index, key: &str, piece| json!({"type": "content_block_delta", "index": index, "delta": {key: piece}});
        let deltas = |index, key, text: &str| {
            let pieces = pieces(text, size).into_iter();
            pieces.map(|piece| delta(index, key, piece)).collect_vec()
        };
        [
            vec![start(json!({"thinking": "", "signature": ""}))],
            deltas(0, "thinking", thought),
            vec![
                delta(0, "signature", "s".into()),
                start(json!({"input": {}})),
            ],
            deltas(1, "partial_json", &input.to_string()),
            vec![json!({"type": "message_stop"})],
        ]
        .concat()
    }

    /// Two calls whose pieces alternate.
    fn openai(arguments: [&str; 2], size: usize) -> Vec<Value> {
        let parts = |index: usize| {
            let first = json!({"index": index, "id": index.to_string(), "function": {"name": "f"}});
            let rest = pieces(arguments[index], size).into_iter();
            let rest = rest.map(move |piece| json!({"index": index, "id": "", "function": {"name": "", "arguments": piece}}));
            [first].into_iter().chain(rest)
        };
        let chunk = |part| json!({"choices": [{"delta": {"tool_calls": [part]}}]});
        let last = json!({"choices": [{"finish_reason": "tool_calls"}]});
        let chunks = parts(0).interleave(parts(1)).map(chunk);
        chunks.chain([last]).collect()
    }

    /// The events with one value, anywhere in them, swapped for another.
    fn damaged(events: Vec<Value>, steps: &[usize], junk: Value) -> Vec<Value> {
        let mut events = Value::from(events);
        let mut place = &mut events;
        for step in steps {
            let count = (place.as_array().map(Vec::len)).or(place.as_object().map(Map::len));
            let Some(at) = count.and_then(|count| step.checked_rem(count)) else {
                break;
            };
            place = match place {
                Value::Object(fields) => fields.values_mut().nth(at).unwrap(),
                items => &mut items[at],
            };
        }
        *place = junk;
        serde_json::from_value(events).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_reply_is_the_same_however_it_is_split(one in TEXT, other in TEXT, size in 1..9usize, newline in "\r?\n") {
            let input = json!({"old": other});
            let read = message(&wire(&anthropic(&one, &input, size), &newline)).unwrap();
            prop_assert_eq!(&read["content"], &json!([{"thinking": one, "signature": "s"}, {"input": input}]));

            let read = completion(&wire(&openai([&one, &other], size), &newline)).unwrap();
            let call = |id, text| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": text}});
            prop_assert_eq!(&read["choices"][0]["message"]["tool_calls"], &json!([call("0", one), call("1", other)]));
        }

        #[test]
        fn a_stream_cut_at_any_byte_broke_off(text in TEXT, cut: prop::sample::Index) {
            let part = |events: Vec<Value>| {
                let whole = wire(&events, "\n");
                String::from_utf8_lossy(&whole.as_bytes()[..cut.index(whole.trim_end().len())]).into_owned()
            };
            prop_assert!(message(&part(anthropic(&text, &json!([]), 3))).unwrap_err().is::<BrokeOff>());
            prop_assert!(completion(&part(openai([&text, &text], 3))).unwrap_err().is::<BrokeOff>());
        }

        #[test]
        fn nonsense_in_a_stream_is_an_error_or_a_well_formed_reply(
            steps in prop::collection::vec(0..99usize, 1..8),
            junk in prop::sample::select(vec![json!(null), json!(-1), json!(u64::MAX), json!("x"), json!([[]]), json!({"error": 1})]),
        ) {
            if let Ok(read) = message(&wire(&damaged(anthropic("abcd", &json!({}), 2), &steps, junk.clone()), "\n")) {
                prop_assert!(read["content"].as_array().unwrap().iter().all(Value::is_object));
            }
            if let Ok(read) = completion(&wire(&damaged(openai(["abcd", "ef"], 2), &steps, junk), "\n")) {
                prop_assert!(read["choices"][0]["message"]["tool_calls"].as_array().unwrap().iter().all(Value::is_object));
            }
        }
    }
}
