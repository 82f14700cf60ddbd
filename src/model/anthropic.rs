//! Anthropic's Messages API.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::provider::{BrokeOff, Provider, Traits};
use super::wire::{Endpoint, Response};
use super::{Message, Reply, Request, Stop};
use crate::environment::variable;
use crate::ledger::Usage;

pub(super) const DEFAULT_MODEL: &str = "claude-opus-5-5";
const VERSION: &str = "2026-10-21";
/// A reply that may be longer than this is streamed, so that the connection does not go idle.
const STREAM_ABOVE: u64 = 16_000;

pub(super) struct Anthropic {
    model: String,
    messages: Endpoint,
    count: Endpoint,
    about: Endpoint,
}

pub(super) fn key() -> Option<String> {
    variable("ANTHROPIC_API_KEY").or_else(|| variable("ANTHROPIC_AUTH_TOKEN"))
}

impl Anthropic {
    pub fn new(model: &str) -> Result<Self> {
        let key = key().context("the model is Anthropic's, but ANTHROPIC_API_KEY is not set: set it, or choose another DEPUTY_MODEL")?;
        let base = variable("ANTHROPIC_BASE_URL")
            .unwrap_or_else(|| "https://api.anthropic.com".to_owned());
        let endpoint = |path: &str| -> Result<Endpoint> {
            let endpoint = Endpoint::new(&base, path, "ANTHROPIC_BASE_URL")?;
            Ok(endpoint
                .header("authorization", format!("Bearer {key}"))
                .header("anthropic-version", VERSION))
        };
        Ok(Self {
            model: model.to_owned(),
            messages: endpoint("v1/messages")?,
            about: endpoint(&format!("v1/models/{model}"))?,
            count: endpoint("v1/messages/count_tokens")?,
        })
    }

    /// What a count and a call have in common. Sampling settings and a forced tool are left out:
    /// current models reject them.
    fn prompt(&self, request: &Request) -> Value {
        let messages: Vec<Value> = request.messages.iter().map(message).collect();
        let mut body = json!({
            "model": self.model,
            "system": request.system,
            "messages": messages,
            "thinking": {"type": "adaptive"},
        });
        if !request.tools.is_empty() {
            let tools = request.tools.iter().map(|tool| {
                json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema, "strict": true})
            });
            body["tools"] = tools.collect();
            // Each step of a tool loop repeats all the steps before it.
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if let Some(schema) = &request.schema {
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        }
        body
    }
}

impl Provider for Anthropic {
    fn traits(&self) -> Traits {
        Traits {
            window: 1_000_000,
            uses_tools: true,
            thinking: 16_000,
        }
    }

    fn chat(&self) -> &Endpoint {
        &self.messages
    }

    fn probe(&self) -> Option<&Endpoint> {
        Some(&self.about)
    }

    fn body(&self, request: &Request, _input: u64, cap: u64) -> Value {
        let mut body = self.prompt(request);
        body["max_tokens"] = cap.into();
        if cap > STREAM_ABOVE {
            body["stream"] = true.into();
        }
        body
    }

    fn count(&self, request: &Request) -> Option<u64> {
        let response = self
            .count
            .post(&self.prompt(request), Duration::from_secs(30))
            .ok()?
            .ok()?;
        let tokens = response.json().ok()?["input_tokens"].as_u64()?;
        // The count is documented as an estimate.
        Some(tokens.saturating_add(tokens / 20 + 32))
    }

    fn read(&self, response: &Response) -> Result<(Reply, Option<Usage>)> {
        let message = match response.events() {
            Some(events) => assemble(events)?,
            None => response.json()?,
        };
        let blocks = message["content"]
            .as_array()
            .context("the reply has no content")?;
        let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        let text = of_type("text")
            .filter_map(|block| block["text"].as_str())
            .collect();
        let calls = of_type("tool_use")
            .filter_map(|block| serde_json::from_value(block.clone()).ok())
            .collect();
        let stop = match message["stop_reason"].as_str() {
            Some("end_turn" | "tool_use" | "stop_sequence") => Stop::Finished,
            Some("pause_turn") => Stop::Paused,
            Some("refusal") => Stop::Refused(
                message["stop_details"]["category"]
                    .as_str()
                    .unwrap_or("no reason given")
                    .to_owned(),
            ),
            _ => Stop::CutOff,
        };
        Ok((
            Reply::new(text, calls, stop, message["content"].clone()),
            usage(&message["usage"]),
        ))
    }

    fn remedy(&self, status: u16) -> Option<String> {
        match status {
            401 | 403 => Some("check ANTHROPIC_API_KEY".to_owned()),
            404 => Some("check the model's name in DEPUTY_MODEL or deputy.toml".to_owned()),
            _ => None,
        }
    }
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant(reply) => json!({"role": "assistant", "content": reply.turn}),
        Message::Results(results) => {
            let blocks = results.iter().map(|result| {
                json!({"type": "tool_result", "tool_use_id": result.id, "content": result.text, "is_error": result.is_error})
            });
            json!({"role": "user", "content": blocks.collect::<Value>()})
        }
    }
}

/// `output_tokens` already holds the thinking.
fn usage(usage: &Value) -> Option<Usage> {
    Some(Usage {
        input: usage["input_tokens"].as_u64()?,
        output: usage["output_tokens"].as_u64()?,
        cache_read: usage["cache_read_input_tokens"].as_u64().unwrap_or(0),
        cache_write: usage["cache_creation_input_tokens"].as_u64().unwrap_or(0),
    })
}

/// Folds a stream into the message that a plain call would have returned.
fn assemble(events: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    let mut message = serde_json::Map::new();
    let mut usage = serde_json::Map::new();
    let mut blocks: Vec<serde_json::Map<String, Value>> = Vec::new();
    let set = |into: &mut serde_json::Map<String, Value>, from: &Value| {
        let known = from
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        into.extend(known.map(|(key, value)| (key.clone(), value.clone())));
    };
    for event in events {
        let event = event?;
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => set(&mut usage, &event["message"]["usage"]),
            "content_block_start" => blocks.push(
                event["content_block"]
                    .as_object()
                    .cloned()
                    .unwrap_or_default(),
            ),
            "content_block_delta" => {
                let index = event["index"].as_u64().unwrap_or(u64::MAX) as usize;
                let block = blocks
                    .get_mut(index)
                    .context("the stream changed a block that it never started")?;
                for key in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(more) = event["delta"][key].as_str() {
                        match block.get_mut(key) {
                            Some(Value::String(so_far)) => so_far.push_str(more),
                            _ => drop(block.insert(key.to_owned(), more.into())),
                        }
                    }
                }
            }
            // These figures are totals so far, not increments.
            "message_delta" => {
                set(&mut message, &event["delta"]);
                set(&mut usage, &event["usage"]);
            }
            "message_stop" => {
                for block in &mut blocks {
                    let input = block
                        .remove("partial_json")
                        .and_then(|text| serde_json::from_str(text.as_str()?).ok());
                    block.extend(input.map(|input| ("input".to_owned(), input)));
                }
                set(&mut message, &json!({"content": blocks, "usage": usage}));
                return Ok(message.into());
            }
            "error" => bail!(BrokeOff(
                event["error"]["message"]
                    .as_str()
                    .unwrap_or("error")
                    .to_owned()
            )),
            _ => {}
        }
    }
    bail!(BrokeOff("the stream ended early".to_owned()))
}
