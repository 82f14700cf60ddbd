//! HTTP as the forges want it: the token, paging, rate limits, retries and redirects.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request, Response};
use url::Url;

use super::{Address, Kind, Pages};
use crate::{backoff, http, interrupt, quote};

const ATTEMPTS: u32 = 4;
const MOST_REDIRECTS: usize = 5;
const MOST_PAGES: u32 = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);
const LARGEST_REPLY: u64 = 64 << 20;
const LARGEST_LOG: u64 = 1 << 30;

/// A reply with a status of 400 or more.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejected {
    pub status: u16,
    pub message: String,
}

pub trait Tolerate<T> {
    /// Turns a rejection with one of these statuses into `None`.
    fn unless(self, statuses: &[u16]) -> Result<Option<T>>;
}

impl<T> Tolerate<T> for Result<T> {
    fn unless(self, statuses: &[u16]) -> Result<Option<T>> {
        match self {
            Err(error)
                if error
                    .downcast_ref::<Rejected>()
                    .is_some_and(|no| statuses.contains(&no.status)) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

/// One segment of a path, or one value of a query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Paths that start with `/` are under the API's root, and all others under the repository.
pub struct Client {
    agent: ureq::Agent,
    /// Logs can take much longer to arrive than an answer should.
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
            agent: http::agent(Duration::from_secs(60)),
            patient_agent: http::agent(Duration::from_secs(10 * 60)),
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

    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.pages(path, None).collect()
    }

    /// The items of a paged list. `key` names the list where the reply wraps it in an object.
    pub fn pages<'a, T: DeserializeOwned + 'a>(
        &'a self,
        path: &str,
        key: Option<&'a str>,
    ) -> Pages<'a, T> {
        let size = if self.kind == Kind::Gitea {
            "limit=50&page=1"
        } else {
            "per_page=100"
        };
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut next = Some(self.url(&format!("{path}{joint}{size}")));
        let mut number = 0;
        let pages = std::iter::from_fn(move || {
            number += 1;
            Some(next.take()?.and_then(|url| {
                ensure!(
                    number <= MOST_PAGES,
                    "{} has more than {MOST_PAGES} pages, which is the limit",
                    url.path()
                );
                let (items, following) = self.page(&url, key, number)?;
                next = following.map(Ok);
                Ok(items)
            }))
        });
        Box::new(itertools::Itertools::flatten_ok(pages))
    }

    fn page<T: DeserializeOwned>(
        &self,
        url: &Url,
        key: Option<&str>,
        number: u32,
    ) -> Result<(Vec<T>, Option<Url>)> {
        let response = self.call(&self.agent, &Method::GET, url, &Value::Null)?;
        let linked = header(&response, "link").and_then(next_link);
        let numbered = header(&response, "x-next-page").and_then(|page| page.parse().ok());
        let mut reply: Value = parse(url, response)?;
        if let Some(key) = key {
            reply = reply.get_mut(key).with_context(|| unexpected(url))?.take();
        }
        // Gitea writes some empty lists as null.
        let items: Option<Vec<T>> =
            serde_json::from_value(reply).with_context(|| unexpected(url))?;
        let items = items.unwrap_or_default();
        let next = match (self.kind, linked) {
            // Several of Gitea's lists have no Link header, and the server may cap the page size.
            (Kind::Gitea, _) => (!items.is_empty()).then(|| with_page(url, number + 1)),
            // Only the query is taken from a link, so that no reply can send the token elsewhere.
            (_, Some(link)) => {
                let mut next = url.clone();
                next.set_query(link.query());
                Some(next)
            }
            (_, None) => numbered.map(|page| with_page(url, page)),
        };
        Ok((items, next))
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
                "the job's log is over the limit of {} GiB",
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
            let pause = backoff::delay(attempt, Duration::from_millis(500), Duration::from_secs(8));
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
                let wait = told_to_wait.unwrap_or(Duration::from_secs(60));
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

    /// Follows redirects. The token goes to the API's own origin only: logs are served from storage hosts.
    fn follow(
        &self,
        agent: &ureq::Agent,
        method: &Method,
        first: &Url,
        body: &Value,
    ) -> Result<Response<ureq::Body>> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = Request::builder().method(method).uri(url.as_str());
            if url.origin() == first.origin() {
                request = request.header("Authorization", &self.authorization);
                if self.kind == Kind::Github {
                    // Later versions drop merge_commit_sha, and GitHub Enterprise Server knows this one.
                    request = request
                        .header("X-GitHub-Api-Version", "2022-11-28")
                        .header("Accept", "application/vnd.github+json");
                }
            }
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

fn next_link(links: &str) -> Option<Url> {
    let link = links
        .split('<')
        .find(|link| link.contains("rel=\"next\""))?;
    Url::parse(link.split_once('>')?.0).ok()
}

fn with_page(url: &Url, page: u32) -> Url {
    let mut next = url.clone();
    let kept = url.query_pairs().filter(|(name, _)| name != "page");
    next.query_pairs_mut()
        .clear()
        .extend_pairs(kept)
        .append_pair("page", &page.to_string());
    next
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
    let bytes = interrupt::detached(move || {
        response
            .into_body()
            .with_config()
            .limit(LARGEST_REPLY)
            .read_to_vec()
    })?
    .with_context(|| format!("the reply from {} broke off", url.path()))?;
    serde_json::from_slice(&bytes).with_context(|| unexpected(url))
}

fn unexpected(url: &Url) -> String {
    format!(
        "the reply from {} is not what this forge should send: check DEPUTY_FORGE and forge.url",
        url.path()
    )
}

/// The forge's own words for a failure.
fn reason(response: Response<ureq::Body>) -> String {
    let fallback = response
        .status()
        .canonical_reason()
        .unwrap_or("no reason given");
    let reply: Value = response.into_body().read_json().unwrap_or_default();
    let words: Vec<String> = [
        "/message",
        "/errors/0/message",
        "/error_description",
        "/error",
    ]
    .iter()
    .filter_map(|pointer| reply.pointer(pointer))
    .map(|value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    })
    .collect();
    let text = if words.is_empty() {
        fallback.to_owned()
    } else {
        words.join(": ")
    };
    quote::terminal(
        text.chars()
            .take(300)
            .collect::<String>()
            .trim_end_matches('.'),
    )
}

fn advice(status: u16) -> &'static str {
    match status {
        401 => "; the token is wrong or has expired: renew DEPUTY_FORGE_TOKEN",
        403 => "; the token lacks a right: `deputy doctor` checks them",
        404 => "; it does not exist, or the token may not see it",
        500.. => "; try again later",
        _ => "",
    }
}
