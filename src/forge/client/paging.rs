//! Lists that come page by page.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Method;
use url::Url;

use super::{Client, header, parse, unexpected};
use crate::forge::{Kind, Pages};

const MOST_PAGES: u32 = 200;

impl Client {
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
                    "{} has more than {MOST_PAGES} pages, which is the limit: check DEPUTY_FORGE and forge.url",
                    url.path()
                );
                let (items, following) = self.page(&url, key, number)?;
                next = following.map(Ok);
                Ok(items)
            }))
        });
        Box::new(pages.flatten_ok())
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
