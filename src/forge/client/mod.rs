//! HTTP as the forges want it: the token, rate limits, retries and redirects.

mod paging;
mod rejection;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::request::Builder;
use ureq::http::{Method, Request, Response};
use url::Url;

pub use self::rejection::{Rejected, Tolerate};
use self::rejection::{advice, reason};
use super::{Address, Kind};
use crate::{backoff, bounded, http, interrupt};

const ATTEMPTS: u32 = 4;
const MOST_REDIRECTS: usize = 5;
const ANSWER_TIME: Duration = Duration::from_secs(60);
/// Logs can take much longer to arrive than an answer should.
const DOWNLOAD_TIME: Duration = Duration::from_secs(10 * 60);
/// For a rate limit that does not say how long it lasts.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
const LARGEST_REPLY_MIB: usize = 64;
const LARGEST_LOG: u64 = 1 << 30;

/// One segment of a path, or one value of a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// How long to wait after attempt number `attempt`, counted from 0.
pub fn pause(attempt: u32) -> Duration {
    backoff::delay(attempt, Duration::from_millis(500), Duration::from_secs(8))
}

/// Paths that start with `/` are under the API's root, and all others under the repository.
pub struct Client {
    agent: ureq::Agent,
    patient_agent: ureq::Agent,
    kind: Kind,
    api: String,
    repository: String,
    authorization: String,
}

impl Client {
    pub fn new(address: &Address) -> Result<Self> {
        let Address {
            kind, api, path, ..
        } = address;
        Ok(Self {
            agent: http::agent(ANSWER_TIME),
            patient_agent: http::agent(DOWNLOAD_TIME),
            kind: *kind,
            api: api.clone(),
            repository: match kind {
                Kind::Gitlab => format!("{api}/projects/{}", encode(path)),
                Kind::Github | Kind::Gitea => format!("{api}/repos/{path}"),
            },
            authorization: format!("Bearer {}", address.token()?),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, Value::Null)
    }

    /// Sends `body`, unless it is null, and reads the reply.
    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T> {
        let url = self.url(path)?;
        parse(&url, self.call(&self.agent, &method, &url, &body)?)
    }

    /// Sends a change whose reply does not matter.
    pub fn change(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.call(&self.agent, &method, &self.url(path)?, &body)
            .map(drop)
    }

    /// What is gone already counts as deleted.
    pub fn delete(&self, path: &str) -> Result<()> {
        let deleted = self.change(Method::DELETE, path, Value::Null);
        deleted.unless(&[404]).map(drop)
    }

    /// Saves a reply in a temporary file, which is returned rewound.
    pub fn download(&self, path: &str) -> Result<File> {
        let url = self.url(path)?;
        let response = self.call(&self.patient_agent, &Method::GET, &url, &Value::Null)?;
        let mut file =
            tempfile::tempfile().context("cannot create a temporary file for the job's log")?;
        interrupt::detached(move || {
            let mut reader = response.into_body().into_reader().take(LARGEST_LOG + 1);
            let size = io::copy(&mut reader, &mut file).context("the job's log broke off")?;
            ensure!(
                size <= LARGEST_LOG,
                "the job's log is over the limit of {} GiB: make the job print less",
                LARGEST_LOG >> 30
            );
            file.rewind()?;
            Ok(file)
        })?
    }

    fn url(&self, path: &str) -> Result<Url> {
        let url = match path.chars().next() {
            Some('/') => format!("{}{path}", self.api),
            Some(_) => format!("{}/{path}", self.repository),
            None => self.repository.clone(),
        };
        Url::parse(&url).with_context(|| format!("{url} is not a URL: check forge.url"))
    }

    fn call(
        &self,
        agent: &ureq::Agent,
        method: &Method,
        url: &Url,
        body: &Value,
    ) -> Result<Response<ureq::Body>> {
        // A POST that failed may still have been carried out. Sending it again could post twice,
        // so that is left to the next run, which looks first.
        let repeatable = method != Method::POST;
        let mut attempt = 0;
        loop {
            let pause = pause(attempt);
            attempt += 1;
            let again = attempt < ATTEMPTS;
            let response = match self.follow(agent, method, url, body) {
                Ok(response) => response,
                // Asking a forge that stalls three more times would only take minutes longer.
                Err(error) if is_stall(&error) => bail!(
                    "{} has not answered {method} {} in time: try again later",
                    self.kind,
                    url.path()
                ),
                Err(error) if again && repeatable && error.is::<ureq::Error>() => {
                    interrupt::sleep(pause)?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let status = response.status().as_u16();
            if status < 300 {
                return Ok(response);
            }
            let told_to_wait = told_to_wait(&response);
            let reason = interrupt::detached(|| reason(response))?;
            let limited = status == 429
                || (status == 403 && (told_to_wait.is_some() || reason.contains("rate limit")));
            if limited {
                let wait = told_to_wait.unwrap_or(USUAL_WAIT);
                ensure!(
                    again && wait <= LONGEST_WAIT,
                    "{} has rate-limited the token: try again in {} min",
                    self.kind,
                    wait.as_secs().div_ceil(60).max(1)
                );
                log::info!(
                    "Waiting {} s for {}'s rate limit",
                    wait.as_secs(),
                    self.kind
                );
                interrupt::sleep(wait)?;
            } else if status >= 500 && again && repeatable {
                interrupt::sleep(pause)?;
            } else {
                let message = format!(
                    "{} answered {method} {} with {status}: {reason}{}",
                    self.kind,
                    url.path(),
                    advice(status)
                );
                bail!(Rejected { status, message });
            }
        }
    }

    /// The token goes to the API's own origin only: logs are served from storage hosts.
    fn request(&self, method: &Method, url: &Url, api: &Url) -> Builder {
        let request = Request::builder().method(method).uri(url.as_str());
        if url.origin() != api.origin() {
            return request;
        }
        let request = request.header("Authorization", &self.authorization);
        if self.kind != Kind::Github {
            return request;
        }
        // Later versions drop merge_commit_sha, and GitHub Enterprise Server knows this one.
        request
            .header("X-GitHub-Api-Version", "2022-11-28")
            .header("Accept", "application/vnd.github+json")
    }

    /// Follows redirects.
    fn follow(
        &self,
        agent: &ureq::Agent,
        method: &Method,
        first: &Url,
        body: &Value,
    ) -> Result<Response<ureq::Body>> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let request = self.request(method, &url, first);
            let (agent, body) = (agent.clone(), body.clone());
            let response = interrupt::detached(move || match body {
                Value::Null => agent.run(request.body(())?),
                body => agent.run(
                    request
                        .header("Content-Type", "application/json")
                        .body(body.to_string())?,
                ),
            })?
            .with_context(|| format!("cannot reach {}", url.origin().ascii_serialization()))?;
            let Some(location) =
                header(&response, "location").filter(|_| response.status().is_redirection())
            else {
                return Ok(response);
            };
            url = url.join(location).with_context(|| unexpected(first))?;
            ensure!(
                method == Method::GET || url.origin() == first.origin(),
                "{} has moved to {}: update the remote's URL or forge.url",
                self.api,
                url.origin().ascii_serialization()
            );
        }
        bail!(
            "{} redirects more than {MOST_REDIRECTS} times",
            first.path()
        )
    }
}

fn is_stall(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(ureq::Error::Timeout(ureq::Timeout::Global))
    )
}

fn header<'a>(response: &'a Response<ureq::Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn told_to_wait(response: &Response<ureq::Body>) -> Option<Duration> {
    let number = |name| header(response, name)?.parse::<u64>().ok();
    let until_reset = || {
        number("x-ratelimit-remaining").filter(|&left| left == 0)?;
        Some(
            number("x-ratelimit-reset")?
                .saturating_sub(Timestamp::now().as_second().unsigned_abs())
                + 1,
        )
    };
    number("retry-after")
        .or_else(until_reset)
        .map(Duration::from_secs)
}

fn parse<T: DeserializeOwned>(url: &Url, response: Response<ureq::Body>) -> Result<T> {
    let path = url.path();
    let bytes = interrupt::detached(|| body(response))?
        .with_context(|| format!("the reply from {path} broke off"))?
        .with_context(|| {
            format!("the reply from {path} is over the limit of {LARGEST_REPLY_MIB} MiB: check DEPUTY_FORGE and forge.url")
        })?;
    serde_json::from_slice(&bytes).with_context(|| unexpected(url))
}

/// None past the limit, which is on what comes out of decompression.
fn body(response: Response<ureq::Body>) -> io::Result<Option<Vec<u8>>> {
    bounded::read(response.into_body().into_reader(), LARGEST_REPLY_MIB << 20)
}

fn unexpected(url: &Url) -> String {
    format!(
        "the reply from {} is not what this forge should send: check DEPUTY_FORGE and forge.url",
        url.path()
    )
}
