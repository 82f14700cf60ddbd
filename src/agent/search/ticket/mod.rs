//! The search for a ticket: its `targets`, then a test for each criterion, then code that passes.

mod examples;
mod imports;
mod scaffold;
mod stated;
mod targets;
mod written;

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

use self::written::Written;
use super::agenda::{Agenda, Question};
use super::changes::Hunk;
use super::climb::{Climb, Rung};
use super::sampler::Sampler;
use super::{graft, prompt};
use crate::agent::excerpt::{Excerpt, words};
use crate::agent::judge::{Account, Judge, Ruling};
use crate::agent::task::{Task, head};
use crate::agent::{Assignment, Stopped};
use crate::count::grouped;
use crate::proof;
use crate::syntax::graft_tests;

const CONTEXT_BYTES: usize = 400;
const NOTES_BYTES: usize = 600;
/// What a question about the next target is worth, beside one about the target before it.
const NEXT_TARGET: f64 = 0.3;
/// What a question about one check is worth, beside one about the whole function.
const GUARD: f64 = 0.6;
/// What it is worth to ask for a function anew, if it has fewer bytes than a `SHORT_FUNCTION`.
const REWRITE: f64 = 0.45;
const SHORT_FUNCTION: usize = 400;
/// After this many samples with no progress, the model's own tests come under doubt.
const PATIENCE: u32 = 4;

pub fn run<'a>(
    task: &'a Task<'a>,
    sampler: &mut Sampler,
    judge: &mut Judge<'a>,
    job: &'a Assignment<'a>,
) -> Result<Stopped> {
    let mut targets = targets::find(task, job)?;
    let fits = |target: &Excerpt| graft::without_docstring(target).0.len() <= sampler.room();
    if let Some(long) = targets.first().filter(|target| !fits(target)) {
        return Ok(Stopped::GaveUp(format!(
            "`{}` has more than the {} bytes that a small model can rewrite: split it, or use a larger model.",
            long.name(),
            grouped(sampler.room() as u64)
        )));
    }
    targets.retain(fits);
    let Some(target) = targets.first() else {
        let reason = "A small model works on one function at a time: name the function in the ticket, as `name(…)`.";
        return Ok(Stopped::GaveUp(reason.to_owned()));
    };
    let written = match Written::new(task, sampler, job, target)? {
        Ok(written) => written,
        Err(reason) => return Ok(sampler.stopped(reason)),
    };
    let start = Rung::of(task, written.draft.clone())?;
    let mut search = Search {
        task,
        job,
        climb: Climb::new(task, &start, &target.path, Vec::new())?,
        targets,
        written,
        best: start.clone(),
        start,
    };
    while let Some(green) = search.next_green(sampler)? {
        if !matches!(search.submit(judge, &green)?, Ruling::Rejected(_)) {
            return Ok(Stopped::Done);
        }
    }
    if let Some(reached) = search.what_was_reached()? {
        search.submit(judge, &reached)?;
    }
    Ok(sampler.stopped("The tests could not be traced to code in scope."))
}

/// What the ticket is about, in a few lines.
fn context(job: &Assignment) -> String {
    let context = head(job.ticket.context.trim(), CONTEXT_BYTES);
    format!("{}\n{context}", job.ticket.title).trim().to_owned()
}

struct Search<'a> {
    task: &'a Task<'a>,
    job: &'a Assignment<'a>,
    targets: Vec<Excerpt>,
    written: Written<'a>,
    climb: Climb<'a>,
    /// The new tests on the old code.
    start: Rung<'a>,
    /// The code on which most of them pass.
    best: Rung<'a>,
}

impl<'a> Search<'a> {
    /// None when the samples run out.
    fn next_green(&mut self, sampler: &mut Sampler) -> Result<Option<Rung<'a>>> {
        let (mut agenda, mut fruitless) = (self.agenda()?, 0);
        while let Some(mut candidates) = agenda.ask(sampler)? {
            // All of a sample first: the tests hold less than the ticket asks for.
            let whole = candidates.pop();
            let candidates = whole.into_iter().chain(candidates).collect();
            fruitless += 1;
            let higher = match self.climb.best_of(candidates, &self.best)? {
                None if fruitless % PATIENCE == 0 => self.with_other_tests(sampler)?,
                found => found,
            };
            match higher {
                Some(green) if green.outcome.passed() => return self.reduced(green).map(Some),
                Some(higher) => {
                    self.best = higher;
                    (agenda, fruitless) = (self.agenda()?, 0);
                }
                None => {}
            }
        }
        Ok(None)
    }

    fn with_other_tests(&mut self, sampler: &mut Sampler) -> Result<Option<Rung<'a>>> {
        if self.best.changed.is_empty() || !self.written.redraw(&self.best.outcome, sampler)? {
            return Ok(None);
        }
        self.best_with_tests().map(Some)
    }

    /// A criterion that was not reached loses its test. What was reached is still a draft.
    fn what_was_reached(&mut self) -> Result<Option<Rung<'a>>> {
        let unmet = self.written.unmet(&self.best.outcome);
        if self.best.changed.is_empty() || unmet.is_empty() {
            return Ok(None);
        }
        for index in unmet {
            self.written.withdraw(index)?;
        }
        self.best_with_tests().map(Some)
    }

    /// The best code, with the tests as they are now.
    fn best_with_tests(&mut self) -> Result<Rung<'a>> {
        let mut draft = self.written.draft.clone();
        for target in &self.best.changed {
            let (code, tests) = (self.best.text(&target.path), draft.show(&target.path));
            let tests = tests.unwrap_or_default();
            let both = graft_tests(&target.path, code.as_bytes(), tests.as_bytes());
            draft.write(&target.path, &both.map_or(Ok(code), String::from_utf8)?)?;
        }
        self.start = Rung::of(self.task, self.written.draft.clone())?;
        Ok(Rung {
            changed: self.best.changed.clone(),
            ..Rung::of(self.task, draft)?
        })
    }

    /// A change in the ticket's own words is kept even so: it may serve a case that no test has.
    fn reduced(&mut self, green: Rung<'a>) -> Result<Rung<'a>> {
        let old: HashSet<&str> = self
            .targets
            .iter()
            .flat_map(|target| words(&target.code))
            .collect();
        let news: HashSet<&str> = words(&self.job.ticket.text)
            .filter(|word| !old.contains(word))
            .collect();
        let is_wanted = |hunk: &Hunk| {
            let mut own = hunk.lines.iter().flat_map(|line| words(line));
            own.any(|word| news.contains(word))
        };
        self.climb.reduce(green, &self.start, is_wanted)
    }

    fn submit(&self, judge: &mut Judge, rung: &Rung) -> Result<Ruling> {
        let names = rung.names().map(|name| format!("`{name}`")).join(" and ");
        let account = Account {
            subject: self.job.ticket.title.clone(),
            summary: format!("Changes {names} to do what the ticket asks."),
            map: self.written.map.clone(),
        };
        judge.rule(&rung.draft.tree()?, account)
    }

    /// The best may be a dead end, so the start is still asked about.
    fn agenda(&self) -> Result<Agenda<'a>> {
        let tests = self.written.as_prompt();
        let mut questions = Vec::new();
        // That a new function is missing tells the model nothing.
        if !self.best.changed.is_empty() || !self.targets[0].code.is_empty() {
            let failure = prompt::failure(self.task, &self.best.outcome, None)?;
            questions = self.questions(&self.best, &format!("{tests}{failure}"));
        }
        questions.extend(self.questions(&self.start, &tests));
        let short = |target: &&Excerpt| {
            (1..SHORT_FUNCTION).contains(&graft::without_docstring(target).0.len())
        };
        questions.extend(self.targets.first().filter(short).map(|target| Question {
            rung: self.start.clone(),
            target: target.clone(),
            line: None,
            prompt: prompt::rewrite(target, &self.wish()),
            weight: REWRITE,
        }));
        Ok(questions.into_iter().collect())
    }

    fn questions(&self, rung: &Rung<'a>, feedback: &str) -> Vec<Question<'a>> {
        let (mut questions, mut weight) = (Vec::new(), 1.0);
        let unmet = self.written.unmet(&rung.outcome).into_iter();
        let unmet = unmet.map(|index| &self.job.ticket.criteria[index].text);
        let edge_cases = unmet
            .filter(|text| examples::is_edge_case(text))
            .collect_vec();
        for target in &self.targets {
            let target = targets::current(&rung.draft, target);
            let question = |prompt, line, weight| Question {
                rung: rung.clone(),
                target: target.clone(),
                line,
                prompt,
                weight,
            };
            let setting = targets::setting(&rung.draft, &target);
            let whole = prompt::implement(&target, &setting, &self.wish(), feedback);
            questions.push(question(whole, None, weight));
            for (criterion, first) in edge_cases
                .iter()
                .cartesian_product(graft::body_start(&target))
            {
                let guard = prompt::guard(&target, criterion, feedback);
                questions.push(question(guard, Some(first), weight * GUARD));
            }
            weight *= NEXT_TARGET;
        }
        questions
    }

    /// What the ticket, and its reviewer, ask of the code.
    fn wish(&self) -> String {
        let criteria = self.job.ticket.criteria.iter();
        let criteria = criteria.filter(|criterion| proof::needs_test(criterion));
        let notes = self.job.revision.iter();
        let notes = notes.map(|revision| head(revision.notes, NOTES_BYTES));
        let points = criteria.map(|criterion| &*criterion.text).chain(notes);
        let points = points.map(|point| format!("- {point}")).join("\n");
        format!("{}\n{points}", context(self.job))
    }
}
