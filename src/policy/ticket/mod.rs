//! Tickets: Markdown as people type it, read into criteria, a scope and constraints.

mod lines;
mod outline;
mod paths;
mod sections;
#[cfg(test)]
mod tests;
mod visible;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;

use self::lines::Topic;
use self::outline::{LONGEST_TITLE, Outline};
use super::Scope;
use crate::count::grouped;
use crate::pattern;
use crate::refusal::Refusal;

/// The most criteria, and the most paths in scope. A proof holds each criterion against each line
/// of a description, and all globs are compiled together.
const MOST_ITEMS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Ticket {
    pub id: String,
    pub title: String,
    pub context: String,
    pub criteria: Vec<Criterion>,
    pub scope: Scope,
    /// Every constraint but the scope and the tests that may change.
    pub constraints: Vec<String>,
    /// Tests, test files or globs that the change may alter or remove.
    pub changeable_tests: Vec<String>,
    pub verification: String,
    /// All that a person sees of the ticket. Reading it again gives the same ticket.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Criterion {
    pub text: String,
    /// A person checks it, not a test.
    pub manual: bool,
}

impl Ticket {
    pub const MAX_BYTES: usize = 256 * 1024;

    /// Reads a ticket. `name`, a file's stem, gives the id and title where the text has none.
    /// A ticket that cannot be worked is a [`Refusal`] that says what it lacks.
    pub fn parse(source: &str, name: &str) -> Result<Self> {
        Self::read(source, name).map_err(|error| Refusal::new(format!("{error:#}")).into())
    }

    pub fn from_issue(number: u64, title: &str, body: &str) -> Result<Self> {
        let title = title.split_whitespace().join(" ");
        Self::parse(&format!("# {number}: {title}\n\n{body}"), "")
    }

    fn read(source: &str, name: &str) -> Result<Self> {
        anyhow::ensure!(
            source.len() <= Self::MAX_BYTES,
            "the ticket is over {} KiB: keep the request, and link to the rest",
            Self::MAX_BYTES / 1024
        );
        let text = visible::text(source);
        let outline = Outline::read(&text);
        let criteria: Vec<_> = outline.items(Topic::Criteria).map(Criterion::new).collect();
        anyhow::ensure!(
            criteria.len() <= MOST_ITEMS,
            "the ticket is over the limit of {} criteria: split it",
            grouped(MOST_ITEMS)
        );
        let scope = read_scope(&outline)?;

        let mut lacks = Vec::new();
        if criteria.is_empty() {
            lacks.push(
                "acceptance criteria: add `## Acceptance criteria` and a list of what must be true",
            );
        }
        if scope.is_none() {
            lacks.push(
                "scope: add a line such as `Files in scope: src/parser.py, tests/test_parser.py`",
            );
        }
        let Some(scope) = scope.filter(|_| lacks.is_empty()) else {
            anyhow::bail!("the ticket has no {}", lacks.join("\nIt also has no "));
        };

        let context = outline.prose(Topic::Context);
        let (id, heading) = id_and_heading(outline.title.as_deref().unwrap_or_default(), name);
        let titles = [&heading, &first_sentence(&context)];
        let title = titles.into_iter().find(|title| !title.is_empty());
        let title = title
            .unwrap_or(&criteria[0].text)
            .chars()
            .take(LONGEST_TITLE)
            .collect();
        Ok(Self {
            id,
            title,
            context,
            criteria,
            scope,
            constraints: outline.items(Topic::Constraints).collect(),
            changeable_tests: outline
                .items(Topic::ChangeableTests)
                .flat_map(|item| paths::names(&item))
                .collect(),
            verification: outline.prose(Topic::Verification),
            text,
        })
    }

    /// `agent/<id>-<slug>`.
    pub fn branch(&self) -> String {
        let (id, title) = (slug(&self.id), slug(&self.title));
        format!("agent/{id}-{title}")
            .trim_end_matches('-')
            .to_owned()
    }
}

impl Criterion {
    fn new(text: String) -> Self {
        let mark = pattern!(
            r"(?i)[(\[][*_]*(checked |verified |check )?manual(ly)?(( check| test| review| verif| only| QA|[,:;]| [-–—])[^)\]]*)?[*_]*[)\]]|^\W*manual[*_]*:|\s[-–—]+ manual( check| test)?\.?$"
        );
        Self {
            manual: mark.is_match(&text),
            text,
        }
    }
}

/// A ticket may state its scope twice, but never in two ways: a later note cannot widen it.
fn read_scope(outline: &Outline) -> Result<Option<Scope>> {
    let stated = outline.sections(Topic::Scope).next().is_some();
    let topic = if stated {
        Topic::Scope
    } else {
        Topic::BareScope
    };
    let mut found: Option<Scope> = None;
    for section in outline.sections(topic) {
        if let Some(folder) = section.folder_with_children() {
            anyhow::bail!(
                "the ticket's files in scope have a list below {folder}: name the folder alone, or each file by its whole path"
            );
        }
        let listed: Result<Vec<_>> = section
            .entries()
            .iter()
            .map(|entry| paths::list(entry))
            .collect();
        let scope = listed
            .and_then(|listed| scope_of(listed.concat()))
            .context("the ticket's files in scope cannot be read")?;
        match &found {
            _ if scope.patterns().is_empty() => {}
            Some(first) if *first != scope => anyhow::bail!(
                "the ticket has two different lists of files in scope ({first}; and {scope}): keep one"
            ),
            _ => found = Some(scope),
        }
    }
    Ok(found)
}

fn scope_of(paths: Vec<String>) -> Result<Scope> {
    anyhow::ensure!(
        paths.len() <= MOST_ITEMS,
        "they are over the limit of {} paths: name their folders",
        grouped(MOST_ITEMS)
    );
    Scope::new(paths)
}

/// The id, from the heading or else from the file's name, and the rest of the heading.
fn id_and_heading(heading: &str, name: &str) -> (String, String) {
    split_number(heading).unwrap_or_else(|| {
        let id = split_number(name).map_or_else(|| slug(name), |(id, _)| id);
        let id = if id.is_empty() { "ticket" } else { &id };
        (id.to_owned(), heading.to_owned())
    })
}

/// The number or key that opens a text, and what follows it.
fn split_number(text: &str) -> Option<(String, String)> {
    let form = pattern!(
        r"^(?i:(?:ticket|issue|task)[\s:]*)?(?:[\[#]+([A-Z]+-[0-9]+|[0-9]+)\]?[\s:.–—-]*|([A-Z]+-[0-9]+|0[0-9]+)(?:[\s:._–—-]+|$)|([0-9]+)(?:\s*[:._–—-]+\s*|$))(?<rest>.*)"
    );
    let is_subject = pattern!(r"^((UTF|ISO|SHA)-|[0-9]{1,3}[.:-])[0-9]").is_match(text);
    let found = form.captures(text).filter(|_| !is_subject)?;
    Some((pattern::first_group(&found)?.into(), found["rest"].into()))
}

fn first_sentence(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default();
    let paragraph = paragraph.split_whitespace().join(" ");
    let sentence = paragraph.split(". ").next().unwrap_or_default();
    sentence.trim_end_matches('.').to_owned()
}

fn slug(text: &str) -> String {
    const MOST_WORDS: usize = 8;
    const LONGEST: usize = 48;
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug = words.take(MOST_WORDS).join("-").to_lowercase();
    slug.truncate(LONGEST);
    slug.trim_end_matches('-').to_owned()
}
