//! The search's prompts. What changes between samples comes last, so that a server can reuse its
//! work on the rest.

use itertools::Itertools;

use super::graft;
use crate::agent::Assignment;
use crate::agent::edit::{first_indent, shifted};
use crate::agent::excerpt::{Excerpt, last_name};
use crate::agent::task::{Task, head};
use crate::syntax::Language;
use crate::trial::Outcome;
use crate::{pattern, proof};

/// What the ticket asks of the code.
pub fn wish(job: &Assignment) -> String {
    let criteria = job
        .ticket
        .criteria
        .iter()
        .filter(|criterion| proof::needs_test(criterion));
    let criteria = criteria
        .map(|criterion| format!("- {}", criterion.text))
        .join("\n");
    let notes = job
        .revision
        .as_ref()
        .map(|revision| format!("\n- {}", head(revision.notes, 600)));
    criteria + &notes.unwrap_or_default()
}

pub fn code(target: &Excerpt, test: Option<&Excerpt>, wish: Option<&str>, failure: &str) -> String {
    let (shown, purpose) = graft::without_docstring(target);
    let purpose = purpose
        .map(|text| format!("What it should do: {}\n\n", head(&text, 400)))
        .unwrap_or_default();
    let shown = fenced(&target.path, &shown);
    let name = target.function.as_deref().map(last_name);
    match (wish, name) {
        (Some(wish), Some(name)) if target.code.is_empty() => {
            format!(
                "Write the {} function `{name}`, so that all of this holds:\n{wish}\n\nReply with the function.",
                language(&target.path)
            )
        }
        (Some(wish), _) => format!(
            "{shown}\n\n{purpose}Rewrite this function, so that all of this holds:\n{wish}\n\n{failure}Reply with the new function."
        ),
        (None, _) => {
            let test = test.map(|test| {
                format!(
                    "This test fails:\n{}\n\n",
                    fenced(&test.path, head(&test.code, 700))
                )
            });
            let (what, reply) = if name.is_some() {
                ("This function has", "function")
            } else {
                ("These lines have", "lines")
            };
            format!(
                "{what} a bug:\n{shown}\n\n{purpose}{}{failure}Fix the bug. Reply with the corrected {reply}.",
                test.unwrap_or_default()
            )
        }
    }
}

pub fn test(target: &Excerpt, example: &str, criterion: &str) -> String {
    let name = last_name(target.function.as_deref().unwrap_or_default());
    format!(
        "Here is an example of a test:\n{}\n\nWrite one short test in the same style for the function `{name}`. It must check this and nothing else:\n{criterion}\n\nReply with the test only.",
        fenced(&target.path, head(example, 500))
    )
}

/// What went wrong in a trial, in a few lines.
pub fn failure(task: &Task, outcome: &Outcome) -> anyhow::Result<String> {
    let messages = outcome
        .failures()
        .take(2)
        .flat_map(|test| telling_lines(&test.message));
    let text = messages
        .map(|line| head(line.trim_start_matches("E ").trim(), 200))
        .unique()
        .join("\n");
    let text = if text.is_empty() {
        task.explain(outcome, 500)?
    } else {
        text
    };
    Ok(format!("The error is:\n{text}\n\n"))
}

/// The lines of a failure that say what went wrong. pytest marks them, among its listing of the source.
fn telling_lines(message: &str) -> Vec<&str> {
    let marks = [
        pattern!(r"^E +\S"),
        pattern!(r"(?i)assert|error|expected|left|right|\bgot\b|\bwant\b"),
    ];
    let marked = |mark: &regex::Regex| {
        message
            .lines()
            .filter(|line| mark.is_match(line))
            .take(3)
            .collect_vec()
    };
    marks
        .into_iter()
        .map(marked)
        .find(|lines| !lines.is_empty())
        .unwrap_or_default()
}

fn fenced(path: &str, code: &str) -> String {
    format!(
        "```{}\n{}\n```",
        language(path),
        shifted(code, first_indent(code), "")
    )
}

fn language(path: &str) -> &'static str {
    Language::of(path).map_or("", Language::name)
}
