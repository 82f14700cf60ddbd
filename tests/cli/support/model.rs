//! A scripted model server on loopback. It tests plumbing, and says nothing about quality.

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use super::Sample;

/// One request as the server saw it.
#[derive(Debug, Clone)]
pub struct Seen {
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.body
            .to_string()
            .contains(json!(text).to_string().trim_matches('"'))
    }

    /// What the server bills for the input: a token for every four bytes.
    pub fn input_tokens(&self) -> u64 {
        let parts =
            ["system", "messages", "tools"].map(|key| self.body[key].to_string().len() as u64);
        parts.iter().sum::<u64>() / 4
    }
}

#[derive(Debug, Clone)]
pub enum Say {
    Text(String),
    /// Tool calls, as names and arguments.
    Calls(Vec<(&'static str, Value)>),
    Raw {
        status: u16,
        headers: Vec<(&'static str, &'static str)>,
        body: String,
    },
}

impl Say {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    /// Writes whole files and finishes, with the names of each criterion's tests.
    pub fn change(files: &[(&str, &str)], tests: &[&[&str]]) -> Self {
        let write =
            |(path, content): &(&str, &str)| ("write", json!({"path": path, "content": content}));
        let criteria: Vec<_> = (1..)
            .zip(tests)
            .map(|(number, tests)| json!({"number": number, "tests": tests}))
            .collect();
        let finish = json!({"subject": "Make the change", "summary": "It was asked for.", "criteria": criteria});
        Self::Calls(
            files
                .iter()
                .map(write)
                .chain([("finish", finish)])
                .collect(),
        )
    }

    pub fn give_up() -> Self {
        Self::Calls(vec![(
            "give_up",
            json!({"reason": "The script has ended."}),
        )])
    }

    pub fn raw(status: u16, body: Value) -> Self {
        Self::Raw {
            status,
            headers: vec![("retry-after-ms", "1")],
            body: body.to_string(),
        }
    }
}

/// Speaks Anthropic's Messages API, OpenAI's chat completions and Ollama's chat.
pub struct ScriptedModel {
    pub url: String,
    server: Arc<Server>,
    calls: Arc<Mutex<Vec<(Seen, u64)>>>,
}

impl ScriptedModel {
    /// Gives these replies in order, and then gives up.
    pub fn saying(script: impl IntoIterator<Item = Say>) -> Self {
        let mut script = Vec::from_iter(script).into_iter();
        Self::answering(move |_| script.next().unwrap_or_else(Say::give_up))
    }

    pub fn answering(mut answer: impl FnMut(&Seen) -> Say + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let model = Self {
            url: format!("http://{}", server.server_addr()),
            server,
            calls: Arc::default(),
        };
        let (server, calls) = (Arc::clone(&model.server), Arc::clone(&model.calls));
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let seen = Seen {
                    path: request.url().to_owned(),
                    headers: request
                        .headers()
                        .iter()
                        .map(|h| (h.field.to_string(), h.value.to_string()))
                        .collect(),
                    body: serde_json::from_reader(request.as_reader()).unwrap_or_default(),
                };
                let (status, headers, body) = match &*seen.path {
                    "/v1/messages/count_tokens" => (
                        200,
                        vec![],
                        json!({"input_tokens": seen.input_tokens()}).to_string(),
                    ),
                    "/api/show" => (200, vec![], small_model().to_string()),
                    "/v1/models/claude-opus-5-5" => (200, vec![], "{}".to_owned()),
                    _ if seen.body.is_null() => (404, vec![], "{}".to_owned()),
                    _ => {
                        let (reply, billed) = match answer(&seen) {
                            Say::Raw {
                                status,
                                headers,
                                body,
                            } => ((status, headers, body), 0),
                            say => {
                                let (body, billed) = reply(&seen, &say);
                                ((200, vec![], body.to_string()), billed)
                            }
                        };
                        calls.lock().unwrap().push((seen, billed));
                        reply
                    }
                };
                let mut response = Response::from_data(body).with_status_code(status);
                for (name, value) in [("content-type", "application/json")]
                    .into_iter()
                    .chain(headers)
                {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                drop(request.respond(response));
            }
        });
        model
    }

    /// Makes this the sample's model, as Anthropic's default one.
    pub fn serve(&self, sample: &mut Sample) {
        sample
            .env("DEPUTY_MODEL", "anthropic")
            .env("ANTHROPIC_API_KEY", "scripted-key-0123456789");
        sample
            .env("ANTHROPIC_BASE_URL", &self.url)
            .env("OLLAMA_HOST", &self.url);
        sample.env("OPENAI_BASE_URL", &format!("{}/v1", self.url));
    }

    /// The requests that asked for a reply.
    pub fn requests(&self) -> Vec<Seen> {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .map(|(seen, _)| seen.clone())
            .collect()
    }

    pub fn billed(&self) -> u64 {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .map(|(_, billed)| billed)
            .sum()
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn small_model() -> Value {
    json!({"capabilities": ["completion"], "model_info": {"general.parameter_count": 1_700_000_000u64, "llama.context_length": 8192}})
}

/// The reply in the format of the API that was called, and the tokens that it bills.
fn reply(seen: &Seen, say: &Say) -> (Value, u64) {
    let (text, calls) = match say {
        Say::Text(text) => (&**text, &[][..]),
        Say::Calls(calls) => ("", &calls[..]),
        Say::Raw { .. } => unreachable!(),
    };
    let caps = [
        &seen.body["max_tokens"],
        &seen.body["max_completion_tokens"],
        &seen.body["options"]["num_predict"],
    ];
    let cap = caps
        .into_iter()
        .find_map(Value::as_u64)
        .expect("every call has an output cap");
    let wanted = (text.len() + json!(calls).to_string().len()) as u64 / 4 + 1;
    let (input, output, cut) = (seen.input_tokens(), wanted.min(cap), wanted > cap);
    let turn = seen.body["messages"].as_array().unwrap().len();
    let calls = calls
        .iter()
        .enumerate()
        .map(|(index, (name, input))| (format!("call_{turn}_{index}"), name, input));
    let body = if seen.path.ends_with("/messages") {
        let mut content = vec![
            json!({"type": "thinking", "thinking": "", "signature": format!("signed-{turn}")}),
        ];
        content.extend(calls.map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        ));
        let stop = if cut {
            "max_tokens"
        } else if content.len() > 1 {
            "tool_use"
        } else {
            "end_turn"
        };
        content.extend((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
        json!({"content": content, "stop_reason": stop, "usage": {"input_tokens": input, "output_tokens": output}})
    } else if seen.path.ends_with("/chat/completions") {
        let calls: Vec<_> = calls
            .map(|(id, name, input)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}}))
            .collect();
        json!({
            "choices": [{"message": {"role": "assistant", "content": text, "tool_calls": calls}, "finish_reason": if cut { "length" } else { "stop" }}],
            "usage": {"prompt_tokens": input, "completion_tokens": output},
        })
    } else {
        let calls: Vec<_> = calls
            .map(|(_, name, input)| json!({"function": {"name": name, "arguments": input}}))
            .collect();
        json!({
            "message": {"role": "assistant", "content": text, "tool_calls": calls},
            "done": true, "done_reason": if cut { "length" } else { "stop" },
            "prompt_eval_count": input, "eval_count": output,
        })
    };
    (body, input + output)
}
