//! Carries out the model's calls on one draft.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;
use itertools::Itertools;

use super::calls::{Call, Covered};
use super::look;
use crate::agent::draft::Draft;
use crate::agent::guard::OutOfScope;
use crate::agent::judge::{Account, Judge, Ruling};
use crate::agent::task::{Goal, Task, head};
use crate::agent::{Stopped, edit};
use crate::interrupt;
use crate::model::{ToolCall, ToolResult};
use crate::trial::TestId;
use crate::trial::runner::status_of;

const PAGE_BYTES: usize = 16_000;
/// With less room than this left in a step, nothing more is read.
const LEAST_PAGE_BYTES: usize = 200;
const MOST_SUBMISSIONS: u32 = 5;

enum Step {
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
    /// Whether the model has been told that the draft does not parse, and has not written since.
    was_warned: bool,
}

impl<'a, 'j> Session<'a, 'j> {
    pub fn new(task: &'a Task<'a>, judge: &'j mut Judge<'a>) -> Self {
        Self {
            task,
            judge,
            draft: Draft::new(task),
            submissions: 0,
            was_warned: false,
        }
    }

    pub fn draft(&self) -> &Draft<'a> {
        &self.draft
    }

    /// Carries out one reply's calls in order. Together they may read about `room` bytes.
    pub fn take_all(
        &mut self,
        asked: &[ToolCall],
        mut room: usize,
    ) -> Result<ControlFlow<Stopped, Vec<ToolResult>>> {
        let calls = asked.iter().map(Call::parse).collect_vec();
        // One forbidden write ends the run, wherever it stands in the reply.
        for path in calls.iter().flatten().filter_map(Call::written_path) {
            self.task.guard.admit(path)?;
        }
        let (mut results, mut has_failed) = (Vec::new(), false);
        for (asked, call) in asked.iter().zip(calls) {
            let only_looks = matches!(call, Ok(Call::Read { .. } | Call::Search { .. }));
            let step = match call {
                Err(error) => Step::Mistake(format!("{error:#}")),
                Ok(_) if only_looks && room < LEAST_PAGE_BYTES => {
                    Step::Mistake("Not shown, because this reply has read too much.".to_owned())
                }
                Ok(Call::RunTests { .. } | Call::Finish { .. }) if has_failed => {
                    Step::Mistake("Not run, because an earlier call failed.".to_owned())
                }
                Ok(call) => self.take(call, room.min(PAGE_BYTES))?,
            };
            let (text, is_error) = match step {
                Step::Answer(text) => (text, false),
                Step::Mistake(text) => (text, true),
                Step::Stop(stopped) => return Ok(Break(stopped)),
            };
            has_failed |= is_error && !only_looks;
            room = room.saturating_sub(text.len());
            results.push(ToolResult {
                id: asked.id.clone(),
                name: asked.name.clone(),
                text,
                is_error,
            });
        }
        Ok(Continue(results))
    }

    fn take(&mut self, call: Call, page: usize) -> Result<Step> {
        self.was_warned &= call.written_path().is_none();
        if matches!(call, Call::RunTests { .. } | Call::Finish { .. })
            && let Some(complaint) = self.syntax_error()?
        {
            return Ok(Step::Mistake(complaint));
        }
        let (task, done) = (self.task, |()| "Done.".to_owned());
        let answer = match call {
            Call::Read {
                path,
                from_line,
                to_line,
            } => look::read(task, &self.draft, &path, [from_line, to_line], page),
            Call::Search { pattern, path } => {
                look::search(task, &self.draft, &pattern, &path, page)
            }
            Call::Edit { path, old, new } => self.edit(&path, &old, &new).map(done),
            Call::Write { path, content } => self.write(&path, &content).map(done),
            Call::Delete { path } => self.draft.delete(&path).map(done),
            Call::RunTests { names } => return self.run_tests(&names),
            Call::Finish {
                subject,
                summary,
                criteria,
            } => {
                let map = self.map(criteria);
                return self.finish(Account {
                    subject,
                    summary,
                    map,
                });
            }
            Call::GiveUp { reason, needs } => return self.give_up(&reason, &needs),
        };
        interrupt::check()?;
        Ok(answer.map_or_else(|error| Step::Mistake(format!("{error:#}")), Step::Answer))
    }

    /// Why the draft is not worth a trial. A grammar can lag behind its language, so the model may insist.
    fn syntax_error(&mut self) -> Result<Option<String>> {
        let Some(path) = self.draft.broken_file()?.filter(|_| !self.was_warned) else {
            return Ok(None);
        };
        let line = self.draft.parse(path).and_then(|(_, source)| {
            let mut nodes = source.root().descendants();
            // A token that the parser had to make up has no width.
            let wrong = nodes.find(|node| {
                node.kind() == "ERROR" || node.parts().any(|part| part.bytes().is_empty())
            });
            wrong.map(|node| format!(" near line {}", node.line()))
        });
        self.was_warned = true;
        Ok(Some(format!(
            "Not run, because `{path}` has a syntax error{}. Fix it. If it is valid after all, make this call again with no edit.",
            line.unwrap_or_default()
        )))
    }

    fn edit(&mut self, path: &str, old: &str, new: &str) -> Result<()> {
        let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
        let text = look::existing(&self.draft, path)?;
        self.draft.write(path, &edit::replace(&text, &old, &new)?)
    }

    fn write(&mut self, path: &str, content: &str) -> Result<()> {
        // Against the start too, or deleting a file first would get round the check.
        for old in [self.draft.read(path)?, Draft::new(self.task).read(path)?] {
            edit::refuse_truncation(&old.unwrap_or_default(), content)?;
        }
        self.draft.write(path, content)
    }

    fn run_tests(&self, names: &[String]) -> Result<Step> {
        log::info!("Running the tests for the model");
        let only = names.iter().map(|name| TestId::named(name, None));
        let trial = self.task.trial(&self.draft.tree()?).only(only);
        let outcome = self.task.shop.lab.run_cached(&trial)?;
        let is_unknown = |test: &&TestId| status_of(&outcome.tests, test).is_none();
        let unknown = trial.only.iter().filter(is_unknown).join(", ");
        let (verdict, bytes) = match outcome.passed() {
            false => ("Failed.".to_owned(), 4000),
            // A runner that was told to run nothing has no failure to report.
            true if !unknown.is_empty() && (outcome.narrowed || !outcome.tests.is_empty()) => {
                (format!("No test ran under these names: {unknown}."), 300)
            }
            true => ("Passed.".to_owned(), 300),
        };
        let log = self.task.explain(&outcome, bytes)?;
        Ok(Step::Answer(format!("{verdict}\n{log}")))
    }

    fn finish(&mut self, account: Account) -> Result<Step> {
        let had_proposal = self.judge.has_proposal();
        let ruling = self.judge.rule(&self.draft.tree()?, account)?;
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
