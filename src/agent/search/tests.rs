//! Gets a test for each criterion, and checks that it fails for the right reason.

use anyhow::Result;
use itertools::Itertools;

use super::sampler::Sampler;
use super::scaffold::TestFile;
use super::{graft, prompt};
use crate::agent::Assignment;
use crate::agent::draft::Draft;
use crate::agent::excerpt::{Excerpt, last_name};
use crate::agent::task::Task;
use crate::trial::runner::status_of;
use crate::trial::{Outcome, TestId, TestStatus};
use crate::{pattern, proof};

const SAMPLES_PER_TEST: u32 = 3;

pub struct Written<'a> {
    pub draft: Draft<'a>,
    file: TestFile,
    map: Vec<Vec<String>>,
}

impl Written<'_> {
    pub fn map(&self) -> Vec<Vec<String>> {
        self.map.clone()
    }

    /// Takes the new tests that fail in `outcome` out of `draft`. False if there were none.
    pub fn withdraw_failing(&mut self, draft: &mut Draft, outcome: &Outcome) -> Result<bool> {
        let mut any = false;
        for names in &mut self.map {
            for name in names.extract_if(.., |name| {
                status(outcome, name).is_some_and(TestStatus::is_failure)
            }) {
                self.file.remove(draft, &name)?;
                any = true;
            }
        }
        Ok(any)
    }
}

/// The inner error says why there is no test to search against.
pub fn write<'a>(
    task: &'a Task<'a>,
    sampler: &mut Sampler,
    job: &Assignment,
    target: &Excerpt,
) -> Result<Result<Written<'a>, String>> {
    let draft = Draft::new(task);
    let Some(file) = TestFile::choose(task, &draft, target)? else {
        return Ok(Err("The scope has no test file that a small model can add to: list one under \"Files in scope\".".to_owned()));
    };
    let mut written = Written {
        draft,
        file,
        map: job
            .revision
            .as_ref()
            .map(|revision| revision.map.to_vec())
            .unwrap_or_default(),
    };
    written.map.resize(job.ticket.criteria.len(), Vec::new());
    let function = last_name(target.function.as_deref().unwrap_or_default());
    let mut any_red = job.revision.is_some();

    for (index, criterion) in job.ticket.criteria.iter().enumerate() {
        if !proof::needs_test(criterion) || !written.map[index].is_empty() {
            continue;
        }
        let name = written
            .file
            .name_for(&written.draft, function, &criterion.text);
        let prompt = prompt::test(
            target,
            &written.file.example(&written.draft, function),
            &criterion.text,
        );
        let mut stated = written.file.stated_test(&criterion.text);
        for sample in 0..SAMPLES_PER_TEST {
            let Some(reply) = stated.take().map_or_else(
                || sampler.draw("a test", &prompt, 300, sample == 0),
                |code| Ok(Some(code)),
            )?
            else {
                break;
            };
            let mut draft = written.draft.clone();
            let Some(code) = written.file.add(&mut draft, target, &reply, &name)? else {
                continue;
            };
            if !graft::uses(&code, function)
                || !has_examples(&code, &criterion.text)
                || draft.broken_file()?.is_some()
            {
                continue;
            }
            let outcome = task.shop.lab.run_cached(
                &task
                    .trial(&draft.tree()?)
                    .only([TestId::named(&name, None)]),
            )?;
            if let Some(red) = is_sound(&outcome, &name, target) {
                any_red |= red;
                written.draft = draft;
                written.map[index].push(name);
                break;
            }
        }
    }
    Ok(if any_red {
        Ok(written)
    } else {
        Err("The model wrote no test that fails without the change.".to_owned())
    })
}

fn status(outcome: &Outcome, name: &str) -> Option<TestStatus> {
    status_of(&outcome.tests, &TestId::named(name, None))
}

/// Whether the test is red, or None if it is itself at fault.
fn is_sound(outcome: &Outcome, name: &str, target: &Excerpt) -> Option<bool> {
    let own_fault = pattern!(
        r"NameError|SyntaxError|ReferenceError|ModuleNotFoundError|fixture '.*' not found"
    );
    match status(outcome, name) {
        Some(TestStatus::Passed) => Some(false),
        _ if own_fault.is_match(&outcome.log) => None,
        Some(TestStatus::Failed) => Some(true),
        // Only a function that is not there yet excuses a failure to import or compile.
        _ => (target.code.is_empty() && !outcome.passed()).then_some(true),
    }
}

/// Whether every quoted value and every expected number of the criterion is in the test.
fn has_examples(code: &str, criterion: &str) -> bool {
    let code = code.replace('\'', "\"").replace('_', "");
    let examples =
        pattern!(r#"["“]([^"”]*)["”]|==\s*(-?[0-9][0-9.]*[0-9]|[0-9])"#).captures_iter(criterion);
    let mut wanted = examples
        .filter_map(|found| {
            found
                .get(1)
                .map(|text| format!("\"{}\"", text.as_str()))
                .or(found.get(2).map(|number| number.as_str().to_owned()))
        })
        .unique();
    wanted.all(|example| code.contains(&example.replace('\'', "\"").replace('_', "")))
}
