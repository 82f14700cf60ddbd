//! Search, for small models: many short samples of one function, each put to a trial.
//!
//! Small models cannot keep to JSON or hold a file in mind, but among a few samples of a short
//! function one is often right, and a trial costs no tokens. For a ticket, `tests` come first.

mod climb;
mod graft;
mod prompt;
mod sampler;
mod scaffold;
mod tests;

use anyhow::Result;
use itertools::Itertools;

use self::climb::{Climb, Rung};
use self::sampler::Sampler;
use super::draft::Draft;
use super::excerpt::{Excerpt, is_function, last_name};
use super::guard::OutOfScope;
use super::judge::{Account, Judge, Ruling};
use super::locate::{Clues, locate};
use super::task::{Goal, Task};
use super::{Assignment, Defect, Stopped};
use crate::model::Model;
use crate::syntax::{Language, is_test_path};
use crate::{pattern, quote};

pub fn run<'a>(task: &'a Task<'a>, model: &Model, judge: &mut Judge<'a>) -> Result<Stopped> {
    let mut sampler = Sampler::new(task, model)?;
    match task.goal {
        Goal::Defect(defect) => repair(task, &mut sampler, judge, defect),
        Goal::Ticket(job) => implement(task, &mut sampler, judge, job),
    }
}

fn repair<'a>(
    task: &'a Task<'a>,
    sampler: &mut Sampler,
    judge: &mut Judge<'a>,
    defect: &Defect,
) -> Result<Stopped> {
    let start = Rung::of(task, Draft::new(task))?;
    let clues = Clues {
        failing: &defect.failing,
        log: &defect.evidence,
        culprit: &defect.culprit,
    };
    let located = locate(task, &start.draft, &clues)?;
    let suspects = located.suspects.iter().map(|suspect| &suspect.path);
    let outside = suspects
        .clone()
        .take(1)
        .chain(&located.data)
        .find(|path| !task.guard.allows(path));

    if suspects.clone().any(|path| task.guard.allows(path)) {
        let mut climb = Climb::new(task, start, &defect.culprit, None).keeping(&located.data);
        while let Some(green) = climb.next_green(sampler)? {
            let names = green
                .changed
                .iter()
                .map(|name| format!("`{name}`"))
                .join(" and ");
            let summary = format!(
                "`{}` failed, and passes with this change to {names}.",
                task.command
            );
            let account = Account {
                subject: format!("Fix {}", green.changed.join(" and ")),
                summary,
                map: Vec::new(),
            };
            if let Ruling::Proven = judge.rule(&green.draft.tree()?, account)? {
                return Ok(Stopped::Done);
            }
        }
    }
    match outside {
        Some(path) if !sampler.was_never_allowed() => {
            let message = format!(
                "No fix was found inside the scope ({}). The failure points to {}, which is outside it.",
                task.guard.scope,
                quote::code(path)
            );
            Err(OutOfScope {
                path: path.clone(),
                message,
            }
            .into())
        }
        _ => Ok(sampler.stopped("The failure could not be traced to code that may be changed.")),
    }
}

fn implement<'a>(
    task: &'a Task<'a>,
    sampler: &mut Sampler,
    judge: &mut Judge<'a>,
    job: &Assignment,
) -> Result<Stopped> {
    let targets = targets(task, job)?;
    let Some(target) = targets.first() else {
        return Ok(Stopped::GaveUp("A small model works on one function at a time: name the function in the ticket, as `name(…)`.".to_owned()));
    };
    let mut written = match tests::write(task, sampler, job, target)? {
        Ok(written) => written,
        Err(reason) => return Ok(sampler.stopped(&reason)),
    };
    let wish = prompt::wish(job);
    let start = Rung::of(task, written.draft.clone())?;
    let mut climb = Climb::new(task, start, &[], Some(&wish)).among(targets);
    let account = |rung: &Rung, map| Account {
        subject: job.ticket.title.clone(),
        summary: format!(
            "Changes {} to do what the ticket asks.",
            rung.changed
                .iter()
                .map(|name| format!("`{name}`"))
                .join(" and ")
        ),
        map,
    };
    while let Some(green) = climb.next_green(sampler)? {
        if !matches!(
            judge.rule(&green.draft.tree()?, account(&green, written.map()))?,
            Ruling::Rejected(_)
        ) {
            return Ok(Stopped::Done);
        }
    }
    // A criterion that was not reached may have a wrong test. What was reached is still a draft.
    let mut best = climb.into_best();
    if !best.changed.is_empty() && written.withdraw_failing(&mut best.draft, &best.outcome)? {
        judge.rule(&best.draft.tree()?, account(&best, written.map()))?;
    }
    Ok(sampler.stopped("The tests could not be traced to code in scope."))
}

/// The functions in scope that the ticket names, the most named first. A function that the ticket
/// calls and nothing defines is a target too, with no code yet.
fn targets(task: &Task, job: &Assignment) -> Result<Vec<Excerpt>> {
    let draft = Draft::new(task);
    let notes = job.revision.as_ref().map_or("", |revision| revision.notes);
    let text = format!("{}\n{notes}", job.ticket.text);
    let listed = task.shop.repo.list(task.start)?;
    let paths = listed
        .iter()
        .map(|entry| &*entry.path)
        .chain(job.ticket.scope.plain_paths())
        .unique();
    let paths = paths
        .filter(|path| {
            task.guard.allows(path) && !is_test_path(path) && Language::of(path).is_some()
        })
        .collect_vec();

    let called = pattern!(r"([[:alpha:]_]\w*)\(")
        .captures_iter(&text)
        .map(|found| found[1].to_owned())
        .collect_vec();
    let words = pattern!(r"\w+")
        .find_iter(&text)
        .map(|word| word.as_str())
        .counts();
    let weight = |name: &str| {
        words.get(name).unwrap_or(&0) + 3 * called.iter().filter(|call| *call == name).count()
    };
    let mut functions = Vec::new();
    for path in paths.iter().take(200) {
        let Some((text, source)) = draft.parse(path) else {
            continue;
        };
        let tests = source.tests();
        let symbols = source.symbols().into_iter().filter(is_function);
        functions.extend(
            symbols
                .filter(|symbol| !tests.iter().any(|test| test.name == symbol.name))
                .map(|symbol| Excerpt::of(path, &text, &symbol)),
        );
    }
    let home = paths.iter().max_by_key(|path| {
        text.matches(path.rsplit('/').next().unwrap_or(path))
            .count()
    });
    for (name, path) in called
        .iter()
        .unique()
        .filter(|name| words[name.as_str()] > 1)
        .cartesian_product(home)
    {
        if task
            .shop
            .repo
            .grep(task.start, &format!(r"(^|[^[:alnum:]_]){name} *[(<]"), 1)?
            .iter()
            .all(|found| Language::of(&found.path).is_none())
        {
            functions.push(Excerpt {
                path: path.to_string(),
                lines: 1..=1,
                function: Some(name.clone()),
                code: String::new(),
            });
        }
    }
    let weight =
        |excerpt: &Excerpt| weight(last_name(excerpt.function.as_deref().unwrap_or_default()));
    if functions.len() > 1 {
        functions.retain(|excerpt| weight(excerpt) > 0);
    }
    Ok(functions
        .into_iter()
        .sorted_by_key(|excerpt| std::cmp::Reverse(weight(excerpt)))
        .take(3)
        .collect())
}
