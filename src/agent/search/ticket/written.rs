//! Gets a test for each criterion, and checks that it fails for the right reason.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::examples::{self, Example, Expected};
use super::scaffold::TestFile;
use crate::agent::Assignment;
use crate::agent::draft::Draft;
use crate::agent::excerpt::Excerpt;
use crate::agent::search::sampler::Sampler;
use crate::agent::search::{graft, prompt};
use crate::agent::task::Task;
use crate::trial::runner::status_of;
use crate::trial::{Outcome, TestId, TestStatus};
use crate::{pattern, proof};

const SAMPLES_PER_TEST: u32 = 4;
const TEST_TOKENS: u64 = 220;
/// The most existing tests that are named for a criterion.
const MOST_EXISTING: usize = 3;

#[derive(Clone)]
pub struct Written<'a> {
    task: &'a Task<'a>,
    job: &'a Assignment<'a>,
    target: Excerpt,
    file: TestFile,
    /// The start, with the new tests.
    pub draft: Draft<'a>,
    /// The names of each criterion's tests.
    pub map: Vec<Vec<String>>,
    /// The code of the tests that the model wrote, by their criterion.
    drawn: BTreeMap<usize, String>,
    /// Tests that were given up, and are not taken again.
    doubted: Vec<String>,
    any_red: bool,
}

impl<'a> Written<'a> {
    /// The inner error says why there is no test to search against.
    pub fn new(
        task: &'a Task<'a>,
        sampler: &mut Sampler,
        job: &'a Assignment<'a>,
        target: &Excerpt,
    ) -> Result<Result<Self, &'static str>> {
        let draft = Draft::new(task);
        let Some(file) = TestFile::choose(task, &draft, target)? else {
            return Ok(Err(
                "The scope has no test file that a small model can add to: list one under \"Files in scope\".",
            ));
        };
        let revised = job.revision.as_ref();
        let mut map = revised.map_or_else(Vec::new, |revision| revision.map.to_vec());
        map.resize(job.ticket.criteria.len(), Vec::new());
        let mut written = Self {
            task,
            job,
            target: target.clone(),
            file,
            draft,
            map,
            drawn: BTreeMap::new(),
            doubted: Vec::new(),
            any_red: revised.is_some(),
        };
        for index in written.untested() {
            written.without_model(index)?;
            if written.map[index].is_empty() {
                written.with_model(index, sampler)?;
            }
        }
        Ok(match written.any_red {
            true => Ok(written),
            false => Err("The model wrote no test that fails without the change."),
        })
    }

    /// The positions of the criteria that have a test which does not pass in `outcome`.
    pub fn unmet(&self, outcome: &Outcome) -> Vec<usize> {
        let fails = |name: &String| status(outcome, name).is_some_and(TestStatus::is_failure);
        self.map
            .iter()
            .positions(|names| names.iter().any(fails))
            .collect()
    }

    /// The model's tests, which the criteria alone do not tell it how to pass.
    pub fn as_prompt(&self) -> String {
        match self.drawn.is_empty() {
            true => String::new(),
            false => prompt::tests(&self.file.path, &self.drawn.values().join("\n\n")),
        }
    }

    /// Where code passes every test but the model's own, the fault may be theirs, so they are
    /// asked for again. The model does not see that code. False if nothing was replaced.
    pub fn redraw(&mut self, outcome: &Outcome, sampler: &mut Sampler) -> Result<bool> {
        let unmet = self.unmet(outcome);
        if !unmet.iter().all(|index| self.drawn.contains_key(index)) {
            return Ok(false);
        }
        let mut any = false;
        for index in unmet {
            let mut other = self.clone();
            other.doubted.extend(other.drawn.remove(&index));
            other.withdraw(index)?;
            other.with_model(index, sampler)?;
            if !other.map[index].is_empty() {
                (*self, any) = (other, true);
            }
        }
        Ok(any)
    }

    /// Takes a criterion's tests out again.
    pub fn withdraw(&mut self, index: usize) -> Result<()> {
        for name in std::mem::take(&mut self.map[index]) {
            self.file.remove(&mut self.draft, &name)?;
        }
        Ok(())
    }

    fn untested(&self) -> Vec<usize> {
        let criteria = self.job.ticket.criteria.iter().zip(&self.map);
        criteria
            .positions(|(criterion, tests)| proof::needs_test(criterion) && tests.is_empty())
            .collect()
    }

    fn stated(&self, criterion: &str) -> Option<Vec<Example>> {
        let sole = graft::takes_one_argument(&self.target).then(|| self.target.name());
        examples::stated(criterion, sole)
    }

    fn without_model(&mut self, index: usize) -> Result<()> {
        let criterion = &self.job.ticket.criteria[index].text;
        let (file, draft) = (&self.file, &self.draft);
        let stated = self.stated(criterion);
        if let Some(test) = stated.and_then(|examples| file.test_of(self.task, draft, &examples)) {
            self.admit(index, &test)?;
        } else if asks_for_no_change(criterion) {
            let existing = file.tests_of(&Draft::new(self.task), self.target.name());
            self.map[index].extend(existing.into_iter().take(MOST_EXISTING));
        }
        Ok(())
    }

    fn with_model(&mut self, index: usize, sampler: &mut Sampler) -> Result<()> {
        let criterion = &self.job.ticket.criteria[index].text;
        let example = self.pattern_for(criterion);
        let prompt = prompt::test(&self.target, &super::context(self.job), &example, criterion);
        let doubts = self.doubted.len() as u32;
        let known = self.doubted.iter().chain([&example]).join("\n");
        for sample in 0..SAMPLES_PER_TEST {
            let Some(reply) = sampler.draw("a test", &prompt, TEST_TOKENS, sample + doubts)? else {
                break;
            };
            let is_apt = calls(&reply, self.target.name())
                .any(|call| !squeezed(&example).contains(&call))
                && holds_stated_values(&reply, criterion)
                && checks_something_new(&reply, &known)
                && (!examples::speaks_of_errors(criterion)
                    || pattern!("(?i)raise|throw|panic|err").is_match(&reply));
            if is_apt && let Some(code) = self.admit(index, &reply)? {
                self.drawn.insert(index, code);
                break;
            }
        }
        Ok(())
    }

    /// A test for the model to imitate. It copies the shape, so that must be the one it needs.
    fn pattern_for(&self, criterion: &str) -> String {
        let (file, draft) = (&self.file, &self.draft);
        let criteria = self.job.ticket.criteria.iter();
        let stated = criteria
            .filter_map(|other| self.stated(&other.text)?.pop())
            .next();
        let example = match examples::speaks_of_errors(criterion) {
            true => Some(Example {
                call: "square_root(-1)".to_owned(),
                result: Expected::Error {
                    kind: Some("Error".to_owned()),
                    message: pattern!(r"(?i)\b(message|says?|lists?|names?|mentions?)\b")
                        .is_match(criterion)
                        .then(|| "negative".to_owned()),
                },
            }),
            false => stated,
        };
        let test = example.and_then(|example| file.test_of(self.task, draft, &[example]));
        test.unwrap_or_else(|| file.example(draft, self.target.name()))
    }

    /// Adds the test of `reply` for a criterion, if it is sound, and returns its code.
    fn admit(&mut self, index: usize, reply: &str) -> Result<Option<String>> {
        let (task, target, file) = (self.task, &self.target, &self.file);
        let criterion = &self.job.ticket.criteria[index].text;
        let mut draft = self.draft.clone();
        let name = file.name_for(&draft, target.name(), criterion);
        let Some(code) = file.add(&mut draft, target, reply, &name) else {
            return Ok(None);
        };
        if draft.broken_file()?.is_some() {
            return Ok(None);
        }
        let trial = task
            .trial(&draft.tree()?)
            .only([TestId::named(&name, None)]);
        match is_red(&task.shop.lab.run_cached(&trial)?, &name, target) {
            Some(true) => self.any_red = true,
            // One that passes already shows nothing, unless the criterion asks for just that.
            Some(false) if proof::must_stay(criterion) => {}
            _ => return Ok(None),
        }
        self.draft = draft;
        self.map[index].push(name);
        Ok(Some(code))
    }
}

fn status(outcome: &Outcome, name: &str) -> Option<TestStatus> {
    status_of(&outcome.tests, &TestId::named(name, None))
}

/// None if the test is itself at fault.
fn is_red(outcome: &Outcome, name: &str, target: &Excerpt) -> Option<bool> {
    let own_fault = pattern!(
        r"NameError|SyntaxError|ReferenceError|ModuleNotFoundError|fixture '.*' not found"
    );
    match status(outcome, name) {
        Some(TestStatus::Passed) => Some(false),
        _ if own_fault.is_match(&outcome.log) => None,
        Some(TestStatus::Failed) => Some(true),
        // A command that reports no single tests can only fail as a whole.
        None if outcome.tests.is_empty() => Some(!outcome.passed()),
        // Only a function that is not there yet excuses a failure to import or compile.
        _ => (target.code.is_empty() && !outcome.passed()).then_some(true),
    }
}

/// Whether a criterion says only that what worked goes on working, which the old tests show.
fn asks_for_no_change(criterion: &str) -> bool {
    let as_before = pattern!(
        r"(?i)\b(as (it (is|does) |they (are|do) )?(before|today|now)|unchanged|unaffected|(keeps?|still|continues? to) (work|behav)\w*|existing (behaviou?r|call\w+))\b"
    );
    as_before.is_match(criterion) && !pattern!(r#"["“]|\w\([^)]"#).is_match(criterion)
}

/// Whether every quoted value and every expected number of the criterion is in the test.
fn holds_stated_values(code: &str, criterion: &str) -> bool {
    let plain = |text: &str| text.replace(['\'', '“', '”'], "\"").replace('_', "");
    let values = pattern!(r#"["“][^"”]*["”]|(?:==|returns?|gives?)\s*`?(-?[0-9]+(?:\.[0-9]+)?)"#);
    values.captures_iter(criterion).all(|found| {
        plain(code).contains(&plain(
            found.get(1).map_or(&found[0], |number| number.as_str()),
        ))
    })
}

/// A small model may hand back the pattern that it was shown.
fn checks_something_new(code: &str, pattern: &str) -> bool {
    let body = code.lines().filter(|line| line.starts_with([' ', '\t']));
    body.map(|line| squeezed(line.trim()))
        .any(|line| !squeezed(pattern).contains(&line))
}

/// Each use of `name`, up to the first closing bracket.
fn calls(code: &str, name: &str) -> impl Iterator<Item = String> {
    let code = code.lines().filter(|line| line.starts_with([' ', '\t']));
    let uses = code.filter_map(move |line| line.get(line.find(name)?..));
    uses.map(|rest| squeezed(rest.split_inclusive(')').next().unwrap_or(rest)))
}

fn squeezed(code: &str) -> String {
    code.replace(' ', "").replace('\'', "\"")
}
