//! Anthropic's Messages API.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::provider::{Provider, Traits};
use super::wire::{Endpoint, Response};
use super::{Message, Reply, Request, Stop, stream};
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
    /// False once the model has turned out to be too old for adaptive thinking.
    thinks: AtomicBool,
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
            thinks: true.into(),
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
        });
        if self.thinks.load(Ordering::Relaxed) {
            body["thinking"] = json!({"type": "adaptive"});
        }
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
        let message = response.reply(stream::message)?;
        let mut blocks = message["content"]
            .as_array()
            .with_context(|| response.misfit())?
            .clone();
        // The API can send a blank text block, and rejects one that is sent to it.
        blocks.retain(|block| {
            block["text"]
                .as_str()
                .is_none_or(|text| !text.trim().is_empty())
        });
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
            Reply::new(text, calls, stop, blocks.into()),
            usage(&message["usage"]),
        ))
    }

    fn adapt(&self, rejection: &str) -> bool {
        rejection.contains("adaptive") && self.thinks.swap(false, Ordering::Relaxed)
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
