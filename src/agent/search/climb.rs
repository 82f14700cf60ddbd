//! Samples new versions of the suspected functions, and keeps each one that makes more tests pass.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use similar::{DiffTag, TextDiff};

use super::sampler::Sampler;
use super::{graft, prompt};
use crate::agent::draft::Draft;
use crate::agent::excerpt::{Excerpt, last_name, overlap};
use crate::agent::locate::{Clues, locate};
use crate::agent::task::Task;
use crate::git::Oid;
use crate::logs;
use crate::syntax::is_test_path;
use crate::trial::{Outcome, TestId, TestStatus};

/// Which suspect each sample is spent on, by rank. Runs of one let the server reuse the prompt.
const TURNS: [usize; 12] = [0, 0, 0, 1, 1, 0, 0, 2, 1, 0, 3, 2];
/// A suite that takes longer than this is first narrowed to the tests that fail.
const QUICK: Duration = Duration::from_secs(2);
/// The most parts of one sample that are tried apart.
const MOST_PARTS: usize = 4;

/// A draft, and how the whole command does on it.
#[derive(Clone)]
pub struct Rung<'a> {
    pub draft: Draft<'a>,
    pub outcome: Outcome,
    /// The functions or files that were changed on the way here.
    pub changed: Vec<String>,
}

impl<'a> Rung<'a> {
    pub fn of(task: &Task, draft: Draft<'a>) -> Result<Self> {
        let outcome = task.shop.lab.run_cached(&task.trial(&draft.tree()?))?;
        Ok(Self {
            draft,
            outcome,
            changed: Vec::new(),
        })
    }

    fn failing(&self) -> Vec<TestId> {
        self.outcome
            .failures()
            .map(|test| test.id.clone())
            .collect()
    }

    /// More tests pass and none was lost. Where there are no tests, fewer places are complained of.
    fn is_above(&self, lower: &Self) -> bool {
        fn passed(outcome: &Outcome) -> BTreeSet<&TestId> {
            outcome
                .tests
                .iter()
                .filter(|test| test.status == TestStatus::Passed)
                .map(|test| &test.id)
                .collect()
        }
        if lower.outcome.tests.is_empty() && self.outcome.tests.is_empty() {
            return (1..logs::places(&lower.outcome.log).len())
                .contains(&logs::places(&self.outcome.log).len());
        }
        let (now, before) = (passed(&self.outcome), passed(&lower.outcome));
        now.len() > before.len() && now.is_superset(&before)
    }
}

pub struct Climb<'a, 'c> {
    task: &'a Task<'a>,
    best: Rung<'a>,
    culprit: &'c [(String, RangeInclusive<u32>)],
    /// What a ticket asks for. A repair has only its failure.
    wish: Option<&'c str>,
    /// The functions to change, where a ticket names them.
    named: Vec<Excerpt>,
    /// Files that the code must go on reading.
    data: &'c [String],
    tried: HashSet<Oid>,
    drawn: HashMap<String, u32>,
}

impl<'a, 'c> Climb<'a, 'c> {
    pub fn new(
        task: &'a Task<'a>,
        start: Rung<'a>,
        culprit: &'c [(String, RangeInclusive<u32>)],
        wish: Option<&'c str>,
    ) -> Self {
        Self {
            task,
            best: start,
            culprit,
            wish,
            named: Vec::new(),
            data: &[],
            tried: HashSet::new(),
            drawn: HashMap::new(),
        }
    }

    pub fn among(self, named: Vec<Excerpt>) -> Self {
        Self { named, ..self }
    }

    /// Dropping a file of settings for a constant turns a test green, and fixes nothing.
    pub fn keeping(self, data: &'c [String]) -> Self {
        Self { data, ..self }
    }

    pub fn into_best(self) -> Rung<'a> {
        self.best
    }

    /// The next draft on which the command passes. None when the samples or the suspects run out.
    pub fn next_green(&mut self, sampler: &mut Sampler) -> Result<Option<Rung<'a>>> {
        'rung: loop {
            let (suspects, test) = self.suspects(sampler.room())?;
            if suspects.is_empty() {
                return Ok(None);
            }
            let failure = if self.best.outcome.passed() {
                String::new()
            } else {
                prompt::failure(self.task, &self.best.outcome)?
            };
            for turn in TURNS.into_iter().cycle() {
                let target = &suspects[turn % suspects.len()];
                let name = target.function.as_deref().map_or(&*target.path, last_name);
                let prompt = prompt::code(target, test.as_ref(), self.wish, &failure);
                let times = self.drawn.entry(prompt.clone()).or_default();
                *times += 1;
                let max_output =
                    target.code.len() as u64 / 2 + if self.wish.is_some() { 400 } else { 200 };
                let Some(reply) = sampler.draw(name, &prompt, max_output, *times == 1)? else {
                    return Ok(None);
                };
                let Some(mut rung) = self.attempt(target, &reply)? else {
                    continue;
                };
                rung.changed = self
                    .best
                    .changed
                    .iter()
                    .cloned()
                    .chain([name.to_owned()])
                    .unique()
                    .collect();
                if rung.outcome.passed() {
                    return Ok(Some(rung));
                }
                self.best = rung;
                continue 'rung;
            }
        }
    }

    /// What to change next, the likeliest first, and a test that fails.
    fn suspects(&self, room: usize) -> Result<(Vec<Excerpt>, Option<Excerpt>)> {
        let draft = &self.best.draft;
        let (mut suspects, test) = if self.named.is_empty() {
            // The culprit's line numbers hold only until the first change.
            let culprit = if self.best.changed.is_empty() {
                self.culprit
            } else {
                &[]
            };
            let located = locate(
                self.task,
                draft,
                &Clues {
                    failing: &self.best.failing(),
                    log: &self.best.outcome.log,
                    culprit,
                },
            )?;
            // Taking the culprit out is known to be enough, so a fix can be had within it.
            let is_culprit = |suspect: &Excerpt| {
                culprit
                    .iter()
                    .any(|(path, lines)| *path == suspect.path && overlap(lines, &suspect.lines))
            };
            let (within, others): (Vec<_>, Vec<_>) =
                located.suspects.into_iter().partition(|suspect| {
                    is_culprit(suspect)
                        && self.task.guard.allows(&suspect.path)
                        && !is_test_path(&suspect.path)
                });
            (
                if within.is_empty() { others } else { within },
                located.tests.into_iter().next(),
            )
        } else {
            let current = |named: &Excerpt| {
                let (text, source) = draft.parse(&named.path)?;
                let symbols = source.symbols();
                let symbol = symbols
                    .iter()
                    .find(|symbol| Some(&symbol.qualified) == named.function.as_ref())?;
                Some(Excerpt::of(&named.path, &text, symbol))
            };
            (
                self.named
                    .iter()
                    .map(|named| current(named).unwrap_or_else(|| named.clone()))
                    .collect(),
                None,
            )
        };
        suspects
            .retain(|suspect| self.task.guard.allows(&suspect.path) && suspect.code.len() <= room);
        Ok((suspects, test))
    }

    /// The best that can be made of one reply, if that is progress. A sample often holds one right
    /// line among needless or wrong ones, so its parts are tried alone first.
    fn attempt(&mut self, target: &Excerpt, reply: &str) -> Result<Option<Rung<'a>>> {
        let file = self.best.draft.show(&target.path).unwrap_or_default();
        let Some(whole) = graft::apply(&file, target, reply) else {
            return Ok(None);
        };
        let mut versions = parts(&file, &whole);
        versions.push(whole);
        let mut best: Option<Rung> = None;
        for version in versions {
            let Some(rung) = self.trial(target, &file, &version)? else {
                continue;
            };
            if rung.outcome.passed() {
                return Ok(Some(rung));
            }
            if rung.is_above(best.as_ref().unwrap_or(&self.best)) {
                best = Some(rung);
            }
        }
        Ok(best)
    }

    /// None for a version that is not worth a run of the whole command.
    fn trial(&mut self, target: &Excerpt, file: &str, version: &str) -> Result<Option<Rung<'a>>> {
        let names = self.data.iter().filter_map(|path| path.rsplit('/').next());
        let drops_data = names
            .into_iter()
            .any(|name| file.contains(name) && !version.contains(name));
        let mut draft = self.best.draft.clone();
        if version == file
            || drops_data
            || draft.write(&target.path, version).is_err()
            || draft.broken_file()?.is_some()
        {
            return Ok(None);
        }
        let tree = draft.tree()?;
        if !self.tried.insert(tree.clone()) {
            return Ok(None);
        }
        // A sample may loop for ever, and must not use up the policy's whole time limit.
        let trial = self
            .task
            .trial(&tree)
            .timeout(self.best.outcome.duration * 5 + Duration::from_secs(10));
        let (lab, failing) = (self.task.shop.lab, self.best.failing());
        if self.best.outcome.duration > QUICK && !failing.is_empty() {
            let narrow = lab.run_cached(&trial.clone().only(failing.clone()))?;
            if !narrow.passed()
                && (narrow.tests.is_empty() || narrow.failures().count() >= failing.len())
            {
                return Ok(None);
            }
        }
        Ok(Some(Rung {
            draft,
            outcome: lab.run_cached(&trial)?,
            changed: Vec::new(),
        }))
    }
}

/// `old` with each one of the changes that lead to `new`, where there are a few.
fn parts(old: &str, new: &str) -> Vec<String> {
    let (before, after) = (
        old.split_inclusive('\n').collect_vec(),
        new.split_inclusive('\n').collect_vec(),
    );
    let diff = TextDiff::from_slices(&before, &after);
    let changes = diff
        .ops()
        .iter()
        .map(|op| op.as_tag_tuple())
        .filter(|(tag, ..)| *tag != DiffTag::Equal)
        .collect_vec();
    if !(2..=MOST_PARTS).contains(&changes.len()) {
        return Vec::new();
    }
    changes
        .into_iter()
        .map(|(_, from, to)| {
            [&before[..from.start], &after[to], &before[from.end..]]
                .concat()
                .concat()
        })
        .collect()
}
