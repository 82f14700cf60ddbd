//! The messages of a tool loop, kept within the model's context.
//!
//! Messages are only ever added: an edit to an earlier one would void the prompt cache and the
//! signatures on the model's thinking. When they outgrow the context, a new conversation starts
//! from a fresh briefing and a record of the work so far.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use super::briefing::{self, Progress};
use super::calls;
use crate::agent::draft::Draft;
use crate::agent::task::{Task, head};
use crate::git::Oid;
use crate::ledger::Denied;
use crate::model::{Message, Model, Overflow, Reply, Request, Stop, ToolCall, ToolResult};

const MAX_OUTPUT: u64 = 16_000;
const LEAST_ROOM: usize = 2000;
const MOST_ROOM: usize = 60_000;

pub struct Conversation<'a> {
    task: &'a Task<'a>,
    model: &'a Model,
    request: Request,
    room: usize,
    progress: Progress,
    /// How often each call has been made on each tree, since the model last saw a briefing.
    made: HashMap<(Oid, String), u32>,
}

impl<'a> Conversation<'a> {
    pub fn open(task: &'a Task<'a>, model: &'a Model) -> Result<Self> {
        let window = model.traits().window;
        let room = (model.tokens_left()?.min(window) as usize / 2).clamp(LEAST_ROOM, MOST_ROOM);
        let progress = Progress::default();
        let briefing = briefing::write(task, &Draft::new(task), &progress, room)?;
        Ok(Self {
            task,
            model,
            request: Request {
                tools: calls::tools(),
                ..Request::new(briefing::SYSTEM, &briefing, MAX_OUTPUT.min(window / 4))
            },
            room,
            progress,
            made: HashMap::new(),
        })
    }

    /// About how many bytes the budget and the context allow for a briefing, or for one step's results.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn ask(&mut self, draft: &Draft) -> Result<Result<Reply, Denied>> {
        if self.request.messages.len() > 1 && !self.model.has_room(&self.request)? {
            self.start_over(draft)?;
        }
        loop {
            match self.model.ask(&self.request) {
                // The context is smaller than it was taken to be.
                Err(error) if error.is::<Overflow>() && self.can_shrink() => {
                    self.room = (self.room / 2).max(LEAST_ROOM);
                    self.request.max_output = self.request.max_output.min(self.room as u64 / 2);
                    self.start_over(draft)?;
                }
                answer => return answer,
            }
        }
    }

    /// How often the model has made all of these calls on this tree before.
    pub fn repeats(&mut self, calls: &[ToolCall], tree: &Oid) -> u32 {
        let count = |call| {
            let made = self.made.entry((tree.clone(), call)).or_default();
            std::mem::replace(made, *made + 1)
        };
        let calls = calls
            .iter()
            .map(|call| format!("{} {}", call.name, call.input));
        calls.unique().map(count).min().unwrap_or(0)
    }

    /// Adds a reply that made no calls, and what the model should do instead.
    pub fn remark(&mut self, reply: Reply, advice: Option<&str>) {
        if reply.stop == Stop::Paused || !reply.text.trim().is_empty() {
            self.request.messages.push(Message::Assistant(reply));
        }
        let advice = advice.map(|text| Message::User(text.to_owned()));
        self.request.messages.extend(advice);
    }

    /// Adds a reply and the results of its calls.
    pub fn answer(&mut self, reply: Reply, mut results: Vec<ToolResult>, warning: Option<String>) {
        if let (Some(last), Some(warning)) = (results.last_mut(), warning) {
            last.text += &format!("\n\n{warning}");
        }
        let redactor = self.task.shop.redactor;
        let mut last_results = String::new();
        for (call, result) in reply.calls.iter().zip(&results) {
            let mut input = call.input.clone();
            redactor.redact_json(&mut input);
            let gist = input.as_object().into_iter().flatten();
            let gist = gist.map(|(key, value)| format!("{key}={}", head(&value.to_string(), 80)));
            let line = format!("{} {}", call.name, gist.format(" "));
            last_results += &format!("{line}\n{}\n\n", redactor.redact(&result.text));
            self.progress.calls.push(line);
        }
        self.progress.last_results = last_results;
        self.request
            .messages
            .extend([Message::Assistant(reply), Message::Results(results)]);
    }

    fn can_shrink(&self) -> bool {
        self.room > LEAST_ROOM || self.request.messages.len() > 1
    }

    fn start_over(&mut self, draft: &Draft) -> Result<()> {
        log::info!(
            "The model's context is full, so the conversation starts over with its edits kept"
        );
        let briefing = briefing::write(self.task, draft, &self.progress, self.room)?;
        self.request.messages = vec![Message::User(briefing)];
        self.made.clear();
        Ok(())
    }
}
