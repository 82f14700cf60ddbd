//! One HTTP exchange with a model server, and what a failed one may have cost.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use ureq::AsSendBody;
use ureq::http::{HeaderMap, Request, request};

use crate::{http, interrupt};

const MAX_REPLY_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub(super) struct Endpoint {
    url: url::Url,
    headers: Vec<(&'static str, String)>,
}

pub(super) struct Response {
    pub status: u16,
    headers: HeaderMap,
    body: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unanswered {
    /// The request never left, so nothing was billed.
    #[error("cannot connect: {0}")]
    NotSent(ureq::Error),
    #[error("no whole answer came: {0}")]
    Lost(ureq::Error),
}

impl Endpoint {
    /// `setting` names where `base` came from, for the error.
    pub fn new(base: &str, path: &str, setting: &str) -> Result<Self> {
        let url = url::Url::parse(&format!("{}/{path}", base.trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .with_context(|| format!("{setting} is not an http or https address"))?;
        Ok(Self {
            url,
            headers: Vec::new(),
        })
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn post(&self, body: &Value, timeout: Duration) -> Result<Result<Response, Unanswered>> {
        self.send(
            Request::post(self.url.as_str()).header("content-type", "application/json"),
            body.to_string(),
            timeout,
        )
    }

    pub fn get(&self, timeout: Duration) -> Result<Result<Response, Unanswered>> {
        self.send(Request::get(self.url.as_str()), (), timeout)
    }

    fn send(
        &self,
        request: request::Builder,
        body: impl AsSendBody + Send + 'static,
        timeout: Duration,
    ) -> Result<Result<Response, Unanswered>> {
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        });
        let request = request
            .body(body)
            .context("the model's key holds a character that no key has: copy it again")?;
        interrupt::detached(move || {
            let (head, mut body) = http::agent(timeout)
                .run(request)
                .map_err(Unanswered::of)?
                .into_parts();
            let body = body
                .with_config()
                .limit(MAX_REPLY_BYTES)
                .lossy_utf8(true)
                .read_to_string();
            Ok(Response {
                status: head.status.as_u16(),
                headers: head.headers,
                body: body.map_err(Unanswered::Lost)?,
            })
        })
    }
}

impl Unanswered {
    fn of(error: ureq::Error) -> Self {
        use ureq::{Error, Timeout};
        let never_left = match &error {
            Error::Io(io) => !matches!(
                io.kind(),
                ErrorKind::UnexpectedEof
                    | ErrorKind::ConnectionReset
                    | ErrorKind::ConnectionAborted
                    | ErrorKind::BrokenPipe
                    | ErrorKind::TimedOut
            ),
            Error::Timeout(phase) => matches!(phase, Timeout::Resolve | Timeout::Connect),
            Error::HostNotFound
            | Error::ConnectionFailed
            | Error::Http(_)
            | Error::Rustls(_)
            | Error::ConnectProxyFailed(_) => true,
            _ => false,
        };
        if never_left {
            Self::NotSent(error)
        } else {
            Self::Lost(error)
        }
    }
}

impl Response {
    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body).context("the reply is not JSON")
    }

    /// The data of each server-sent event, or None if the reply is not a stream.
    pub fn events(&self) -> Option<impl Iterator<Item = Result<Value>>> {
        self.header("content-type")
            .filter(|kind| kind.starts_with("text/event-stream"))?;
        let data = self
            .body
            .lines()
            .filter_map(|line| line.strip_prefix("data:"))
            .map(str::trim);
        Some(
            data.filter(|data| *data != "[DONE]")
                .map(|data| serde_json::from_str(data).context("an event is not JSON")),
        )
    }

    /// The server's own words about an error.
    pub fn complaint(&self) -> String {
        let json = self.json().unwrap_or_default();
        let text = [&json["error"]["message"], &json["error"], &json["message"]]
            .into_iter()
            .find_map(Value::as_str);
        text.unwrap_or(&self.body)
            .trim()
            .chars()
            .take(400)
            .collect()
    }

    pub fn is_worth_retrying(&self) -> bool {
        // A spent monthly allowance is also a 429, and waiting does not help.
        let spent = ["enforced_spend_limit_reached", "insufficient_quota"]
            .iter()
            .any(|code| self.body.contains(code));
        match self.header("x-should-retry") {
            Some(advice) => advice == "true",
            None => !spent && matches!(self.status, 408 | 409 | 429 | 500..),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<f64>().ok();
        let seconds = number("retry-after-ms")
            .map(|ms| ms / 1000.0)
            .or_else(|| number("retry-after"))?;
        Duration::try_from_secs_f64(seconds).ok()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
