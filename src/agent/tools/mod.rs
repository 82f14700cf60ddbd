//! The tool loop, for capable models: read, search, edit, run tests, and finish or give up.

mod briefing;
mod calls;
mod session;

use std::collections::HashMap;

use anyhow::Result;

use self::calls::Call;
use self::session::{Session, Step};
use super::Stopped;
use super::judge::Judge;
use super::task::Task;
use crate::model::{Message, Model, Request, Stop, ToolResult};

const MAX_OUTPUT: u64 = 16_000;
/// Replies that were cut off or called no tool, before the run ends.
const MOST_WASTED: u32 = 2;
/// Times that the same calls may be made on the same files.
const MOST_REPEATS: u32 = 2;

pub fn run<'a>(task: &'a Task<'a>, model: &Model, judge: &mut Judge<'a>) -> Result<Stopped> {
    let window = model.traits().window;
    let mut session = Session::new(task, judge);
    let room = model.tokens_left()?.min(window) as usize / 2;
    let mut request = Request {
        tools: calls::tools(),
        ..Request::new(
            briefing::SYSTEM,
            &briefing::write(task, room)?,
            MAX_OUTPUT.min(window / 4),
        )
    };
    let (mut wasted, mut made) = (0, HashMap::<String, u32>::new());

    for step in 1..=task.shop.config.agent.calls {
        log::info!("Asking {} (step {step})", model.name());
        let reply = match model.ask(&request)? {
            Ok(reply) => reply,
            Err(denied) => return Ok(Stopped::NoBudget(denied)),
        };
        match &reply.stop {
            Stop::Refused(why) => return Ok(Stopped::GaveUp(format!("The model refused: {why}."))),
            Stop::Paused => {
                request.messages.push(Message::Assistant(reply));
                continue;
            }
            Stop::CutOff | Stop::Finished if reply.calls.is_empty() => {
                let cut_off = reply.stop == Stop::CutOff;
                wasted += 1;
                if wasted > MOST_WASTED {
                    return Ok(Stopped::GaveUp(unusable(cut_off)));
                }
                if !reply.text.trim().is_empty() {
                    request.messages.push(Message::Assistant(reply));
                }
                request.messages.push(Message::User(
                    if cut_off {
                        briefing::CUT_OFF
                    } else {
                        briefing::USE_TOOLS
                    }
                    .to_owned(),
                ));
                continue;
            }
            Stop::CutOff | Stop::Finished => {}
        }

        let calls: Vec<Result<Call>> = reply.calls.iter().map(Call::parse).collect();
        // One forbidden write ends the run, wherever it stands in the reply.
        for path in calls.iter().flatten().filter_map(Call::written_path) {
            task.guard.admit(path)?;
        }
        let repeats = made
            .entry(format!("{} {calls:?}", session.tree()?))
            .or_default();
        *repeats += 1;
        if *repeats > MOST_REPEATS {
            return Ok(Stopped::GaveUp("The model went in circles.".to_owned()));
        }

        let mut results: Vec<ToolResult> = Vec::new();
        for (asked, call) in reply.calls.iter().zip(calls) {
            let after_error = results.iter().any(|result| result.is_error);
            let (text, is_error) = match session.take(call, after_error)? {
                Step::Answer(text) => (text, false),
                Step::Mistake(text) => (text, true),
                Step::Stop(stopped) => return Ok(stopped),
            };
            results.push(ToolResult {
                id: asked.id.clone(),
                name: asked.name.clone(),
                text,
                is_error,
            });
        }
        request
            .messages
            .extend([Message::Assistant(reply), Message::Results(results)]);
    }
    Ok(Stopped::GaveUp(format!(
        "The model did not finish in {} calls, the limit that `calls` under [agent] sets.",
        task.shop.config.agent.calls
    )))
}

fn unusable(cut_off: bool) -> String {
    if cut_off {
        "The model's replies were cut off, so none was applied.".to_owned()
    } else {
        "The model did not use its tools. If it cannot, set `method = \"search\"` under [agent] in deputy.toml.".to_owned()
    }
}
