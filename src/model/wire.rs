//! One HTTP exchange with a model server, and what a failed one may have cost.

use std::io::{ErrorKind, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use serde_json::Value;
use ureq::AsSendBody;
use ureq::http::{HeaderMap, Request, request};

use crate::{http, interrupt, pattern};

const MAX_REPLY_MIB: u64 = 32;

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
    #[error(
        "the answer is over {MAX_REPLY_MIB} MiB, which no model's is: check the server's address"
    )]
    TooLong,
}

/// JSON in which each schema lists its `properties` in the order of its `required`. A model that is
/// held to a schema writes the fields in that order, and by the alphabet `new` would precede `old`.
struct InOrder<'a>(&'a Value, Option<&'a Vec<Value>>);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(whole, order) = *self;
        match whole {
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|item| Self(item, None)))
            }
            Value::Object(fields) => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_by_key(|(key, _)| order?.iter().position(|name| name == *key));
                serializer.collect_map(fields.into_iter().map(|(key, value)| {
                    let required = whole["required"].as_array();
                    (key, Self(value, required.filter(|_| key == "properties")))
                }))
            }
            scalar => scalar.serialize(serializer),
        }
    }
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
            serde_json::to_string(&InOrder(body, None))?,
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
            // The limit is on what comes out of decompression.
            let (limit, mut bytes) = (MAX_REPLY_MIB << 20, Vec::new());
            let read = body.as_reader().take(limit + 1).read_to_end(&mut bytes);
            if read.map_err(|error| Unanswered::Lost(error.into()))? as u64 > limit {
                return Err(Unanswered::TooLong);
            }
            Ok(Response {
                status: head.status.as_u16(),
                headers: head.headers,
                body: String::from_utf8_lossy(&bytes).into_owned(),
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
        serde_json::from_str(&self.body).with_context(|| self.misfit())
    }

    /// The reply as one value, whether it came whole or as a stream for `fold`.
    pub fn reply(&self, fold: fn(&str) -> Result<Value>) -> Result<Value> {
        match self.header("content-type") {
            Some(kind) if kind.starts_with("text/event-stream") => fold(&self.body),
            _ => self.json(),
        }
    }

    /// The error for a body that is not what the API promises.
    pub fn misfit(&self) -> String {
        format!(
            "the answer is not a model's reply, so check the server's address. It says: {}",
            self.complaint()
        )
    }

    pub fn complaint(&self) -> String {
        complaint(&self.body)
    }

    /// Whether the prompt was too long for the model. No status or code says so on every server.
    pub fn is_overflow(&self) -> bool {
        let words = pattern!(r"(?i)prompt is too long|context[ _](length|size|window|limit)");
        self.status == 413 || self.status == 400 && words.is_match(&self.body)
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

/// The start of a server's own words about an error.
pub(super) fn complaint(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let text = [&json["error"]["message"], &json["error"], &json["message"]]
        .into_iter()
        .find_map(Value::as_str);
    text.unwrap_or(body).trim().chars().take(400).collect()
}
