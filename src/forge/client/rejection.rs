//! Replies that say no, and what to tell the user of them.

use anyhow::Result;
use serde_json::Value;
use ureq::http::Response;

use crate::quote;

const LONGEST_REASON: usize = 300;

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
        let status = |error: &anyhow::Error| Some(error.downcast_ref::<Rejected>()?.status);
        match self {
            Err(error) if status(&error).is_some_and(|it| statuses.contains(&it)) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// The forge's own words for a failure.
pub fn reason(response: Response<ureq::Body>) -> String {
    let fallback = response.status().canonical_reason();
    let body = super::body(response).ok().flatten().unwrap_or_default();
    let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
    let places = "/message /errors/0/message /error_description /error".split(' ');
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let words = places.filter_map(|place| reply.pointer(place)).map(text);
    let words = words.reduce(|first, next| format!("{first}: {next}"));
    let words = words.as_deref().or(fallback).unwrap_or("no reason given");
    quote::terminal(format!("{words:.LONGEST_REASON$}").trim_end_matches('.'))
}

pub fn advice(status: u16) -> &'static str {
    match status {
        401 => "; the token is wrong or has expired: renew DEPUTY_FORGE_TOKEN",
        403 => "; the token lacks a right: `deputy doctor` checks them",
        404 => "; it does not exist, or the token may not see it",
        500.. => "; try again later",
        _ => "",
    }
}
