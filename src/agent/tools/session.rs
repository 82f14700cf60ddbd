//! Carries out the model's calls on one draft.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::calls::{Call, Covered};
use crate::agent::draft::Draft;
use crate::agent::guard::OutOfScope;
use crate::agent::judge::{Account, Judge, Ruling};
use crate::agent::task::{Goal, Task, head};
use crate::agent::{Stopped, edit};
use crate::git::{Mode, Oid};
use crate::interrupt;
use crate::trial::TestId;

const PAGE_BYTES: usize = 16_000;
const MOST_MATCHES: usize = 60;
const MOST_SUBMISSIONS: u32 = 5;

pub enum Step {
    Answer(String),
    /// Something that the model can put right.
    Mistake(String),
    Stop(Stopped),
}

pub struct Session<'a, 'j> {
    task: &'a Task<'a>,
    judge: &'j mut Judge<'a>,
    draft: Draft<'a>,
    submissions: u32,
}

impl<'a, 'j> Session<'a, 'j> {
    pub fn new(task: &'a Task<'a>, judge: &'j mut Judge<'a>) -> Self {
        Self {
            task,
            judge,
            draft: Draft::new(task),
            submissions: 0,
        }
    }

    pub fn tree(&self) -> Result<Oid> {
        self.draft.tree()
    }

    /// `after_error` says that an earlier call in the same reply failed.
    pub fn take(&mut self, call: Result<Call>, after_error: bool) -> Result<Step> {
        let done = |()| "Done.".to_owned();
        let answer = match call {
            Err(error) => Err(error),
            Ok(Call::Read { path, from_line }) => self.read(&path, from_line),
            Ok(Call::Search { pattern }) => self.search(&pattern),
            Ok(Call::Edit { path, old, new }) => self.edit(&path, &old, &new).map(done),
            Ok(Call::Write { path, content }) => self.write(&path, &content).map(done),
            Ok(Call::Delete { path }) => self.draft.delete(&path).map(done),
            Ok(Call::RunTests { .. } | Call::Finish { .. }) if after_error => {
                return Ok(Step::Mistake(
                    "Not run, because an earlier call failed.".to_owned(),
                ));
            }
            Ok(Call::RunTests { names }) => return self.run_tests(&names),
            Ok(Call::Finish {
                subject,
                summary,
                criteria,
            }) => {
                return self.finish(Account {
                    subject,
                    summary,
                    map: self.map(criteria),
                });
            }
            Ok(Call::GiveUp { reason, needs }) => return self.give_up(&reason, &needs),
        };
        interrupt::check()?;
        Ok(answer.map_or_else(|error| Step::Mistake(format!("{error:#}")), Step::Answer))
    }

    fn read(&self, path: &str, from_line: u32) -> Result<String> {
        let folder = path.trim_start_matches("./").trim_end_matches('/');
        let entries = self
            .task
            .shop
            .repo
            .list_folder(&self.tree()?, if folder == "." { "" } else { folder })?;
        if !entries.is_empty() {
            let names = entries.iter().map(|entry| {
                format!(
                    "{}{}",
                    entry.path,
                    if entry.mode == Mode::Folder { "/" } else { "" }
                )
            });
            return Ok(head(&names.format("\n").to_string(), PAGE_BYTES).to_owned());
        }
        let text = self.existing(path)?;
        let first = from_line.max(1) as usize;
        let rest = text.lines().skip(first - 1).join("\n");
        let page = head(&rest, PAGE_BYTES);
        let last = first + page.matches('\n').count();
        Ok(format!(
            "Lines {first} to {last} of {}:\n{page}",
            text.lines().count()
        ))
    }

    fn search(&self, pattern: &str) -> Result<String> {
        let mut matches = self.task.shop.repo.grep(&self.tree()?, pattern, 10)?;
        matches.retain(|found| !self.task.never_send.contains(&found.path));
        // Redacted before it is cut: half a secret would not be recognised.
        let line = |found: &crate::git::Match| {
            format!(
                "{}:{}: {}",
                found.path,
                found.line,
                head(&self.task.shop.redactor.redact(&found.text), 200)
            )
        };
        let shown = matches.iter().take(MOST_MATCHES).map(line).join("\n");
        Ok(format!(
            "{} of {} matches (at most 10 a file):\n{shown}",
            matches.len().min(MOST_MATCHES),
            matches.len()
        ))
    }

    fn edit(&mut self, path: &str, old: &str, new: &str) -> Result<()> {
        let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
        self.draft
            .write(path, &edit::replace(&self.existing(path)?, &old, &new)?)
    }

    fn write(&mut self, path: &str, content: &str) -> Result<()> {
        // Against the start too, or deleting a file first would get round the check.
        for old in [self.draft.read(path)?, Draft::new(self.task).read(path)?] {
            edit::refuse_truncation(&old.unwrap_or_default(), content)?;
        }
        self.draft.write(path, content)
    }

    fn existing(&self, path: &str) -> Result<String> {
        self.draft
            .read(path)?
            .with_context(|| format!("there is no file `{path}`"))
    }

    fn run_tests(&self, names: &[String]) -> Result<Step> {
        log::info!("Running the tests for the model");
        let only = names.iter().map(|name| TestId::named(name, None));
        let outcome = self
            .task
            .shop
            .lab
            .run_cached(&self.task.trial(&self.tree()?).only(only))?;
        let verdict = if outcome.passed() { "Passed" } else { "Failed" };
        Ok(Step::Answer(format!(
            "{verdict}.\n{}",
            self.task
                .explain(&outcome, if outcome.passed() { 300 } else { 4000 })?
        )))
    }

    fn finish(&mut self, account: Account) -> Result<Step> {
        let had_proposal = self.judge.has_proposal();
        let ruling = self.judge.rule(&self.tree()?, account)?;
        self.submissions += 1;
        Ok(match ruling {
            Ruling::Proven => Step::Stop(Stopped::Done),
            Ruling::Partly(_) if had_proposal => Step::Stop(Stopped::Done),
            _ if self.submissions == MOST_SUBMISSIONS => Step::Stop(Stopped::GaveUp(format!(
                "None of the model's {MOST_SUBMISSIONS} changes passed the proof."
            ))),
            Ruling::Partly(gaps) => Step::Mistake(format!(
                "{gaps}\nAdd or name the tests that prove these, or finish again to leave them to the reviewer."
            )),
            Ruling::Rejected(why) => Step::Mistake(why),
        })
    }

    /// A criterion that the model leaves out keeps the tests that it had before a revision.
    fn map(&self, covered: Vec<Covered>) -> Vec<Vec<String>> {
        let Goal::Ticket(job) = self.task.goal else {
            return Vec::new();
        };
        let mut map = job
            .revision
            .as_ref()
            .map(|revision| revision.map.to_vec())
            .unwrap_or_default();
        map.resize(job.ticket.criteria.len(), Vec::new());
        for (number, tests) in covered
            .into_iter()
            .map(|covered| (covered.number, covered.tests))
            .into_group_map()
        {
            if let Some(slot) = map.get_mut(number.wrapping_sub(1)) {
                *slot = tests.concat();
            }
        }
        map
    }

    /// A defect whose fix lies outside the scope is escalated. On a ticket, saying so is the
    /// right thing to do, and does not count as an attempt to leave the scope.
    fn give_up(&self, reason: &str, needs: &[String]) -> Result<Step> {
        let mut message = format!("The model gave up: {}", head(reason.trim(), 2000));
        if let Some(path) = needs
            .iter()
            .find(|path| !self.task.guard.allows(path.trim_start_matches("./")))
        {
            message = format!(
                "The model says that `{path}` must change, which is outside the scope ({}). {message}",
                self.task.guard.scope
            );
            if self.task.ticket().is_none() {
                return Err(OutOfScope {
                    path: path.clone(),
                    message,
                }
                .into());
            }
        }
        Ok(Step::Stop(Stopped::GaveUp(message)))
    }
}
