//! Where an agent stands on the autonomy ladder, worked out from the ledger each time.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::Ledger;
use super::changes::{Change, Changes, News};
use super::event::{Action, Entry, Event};
use crate::count::counted;
use crate::policy::autonomy::{Ladder, Level, Signal, modules};
use crate::policy::settings::autonomy::Autonomy;
use crate::policy::{Identity, Ticket};
use crate::refusal::Refusal;
use crate::syntax::is_test_path;

/// An event that moved an agent on the ladder.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub ts: Timestamp,
    /// The level after it.
    pub level: Level,
    /// Whether that is another level than before.
    pub moved: bool,
    /// The streak after it.
    pub streak: usize,
    pub reason: String,
}

/// One agent's level, and how it came about.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Standing {
    pub identity: String,
    pub level: Level,
    pub reason: String,
    /// Clean merged pull requests in a row.
    pub streak: usize,
    /// Every move, oldest first.
    pub history: Vec<Step>,
    #[serde(skip)]
    ladder: Ladder,
    #[serde(skip)]
    settings: Autonomy,
}

impl Ledger {
    /// Reads the record of `agent`.
    pub fn standing(&self, agent: &Identity) -> Result<Standing> {
        let ladder = Ladder::new(&self.config.autonomy);
        let mut standing = Standing {
            identity: agent.name.clone(),
            level: ladder.level(),
            reason: "this is the starting level".to_owned(),
            ladder,
            settings: self.config.autonomy.clone(),
            ..Standing::default()
        };
        let (mut changes, mut promotions) = (Changes::default(), HashSet::new());
        let mut failure = None;
        self.each_on_changes(|event| {
            let Some((signal, reason)) = standing.signal(&event, &mut changes) else {
                return;
            };
            if let Signal::Promotion { .. } = signal {
                let counts = self.counts(&event).map_err(|error| failure = Some(error));
                if counts != Ok(true) || !promotions.insert(event.id) {
                    return;
                }
            }
            standing.take(signal, event.ts, reason);
        })?;
        failure.map_or(Ok(standing), Err)
    }
}

impl Standing {
    /// What `event` means for this agent.
    fn signal(&self, event: &Event, changes: &mut Changes) -> Option<(Signal, String)> {
        let demotion = Signal::Demotion {
            start: event.start_level.unwrap_or_default(),
        };
        let is_own = |name: &str| name == self.identity;
        if let Some((index, news)) = changes.apply(event) {
            let Change { agent, branch, .. } = &changes.all()[index];
            let (signal, what) = match news {
                _ if !is_own(&agent.name) => return None,
                News::Merged => (Signal::Merged, "was merged"),
                News::Closed => (Signal::Setback, "was closed without a merge"),
                News::Defect => (Signal::Setback, "had a defect after its merge"),
                News::MajorRework => {
                    let row = self.reworks_around(changes, index);
                    let reason = counted(row, "pull request") + " in a row needed major rework";
                    return (row >= self.settings.reworks.get()).then_some((demotion, reason));
                }
            };
            return Some((signal, format!("{branch} {what}")));
        }
        let proposer = changes.about(event).map(|change| &change.agent.name);
        match &event.action {
            Action::ScopeRefusal { paths } if !paths.is_empty() && is_own(&event.identity) => {
                let paths = paths.join(", ");
                let reason = format!("a change to {paths} was blocked as out of scope");
                Some((demotion, reason))
            }
            Action::ClaimMismatch if is_own(proposer.unwrap_or(&event.identity)) => {
                Some((demotion, "a description did not match its diff".to_owned()))
            }
            &Action::Promotion {
                ref agent,
                level,
                streak,
            } if is_own(agent) => {
                let human = &event.identity;
                let reason = format!("{human} confirmed the promotion to level {level}");
                Some((Signal::Promotion { level, streak }, reason))
            }
            _ => None,
        }
    }

    /// The length of the row of this agent's changes with major rework that holds the given one.
    fn reworks_around(&self, changes: &Changes, index: usize) -> usize {
        let (before, after) = changes.all().split_at(index);
        let row = |side: &mut dyn Iterator<Item = &Change>| {
            side.filter(|change| change.agent.name == self.identity)
                .take_while(|change| change.major_rework)
                .count()
        };
        row(&mut before.iter().rev()) + row(&mut after.iter())
    }

    fn take(&mut self, signal: Signal, ts: Timestamp, reason: String) {
        let before = self.ladder;
        self.ladder.apply(signal);
        if matches!(signal, Signal::Promotion { .. }) && self.ladder == before {
            return;
        }
        (self.level, self.streak) = (self.ladder.level(), self.ladder.streak());
        let moved = self.level != before.level();
        if moved {
            self.reason = format!("on {} {reason}", ts.strftime("%F"));
        }
        self.history.push(Step {
            ts,
            moved,
            level: self.level,
            streak: self.streak,
            reason,
        });
    }

    /// Whether it may take labelled tickets that nobody assigned to it.
    pub fn takes_unassigned(&self) -> bool {
        self.level >= Level::UNASSIGNED
    }

    pub(super) fn start(&self) -> Level {
        self.settings.start
    }

    /// How much of the way to the next level `streak` is, from 0 to 1.
    pub(super) fn progress(&self, streak: usize) -> f64 {
        (streak as f64 / self.settings.streak.get() as f64).min(1.0)
    }

    /// The clean merges still missing for the next level; `None` at the top.
    pub fn missing(&self) -> Option<usize> {
        self.level
            .next()
            .map(|_| self.settings.streak.get().saturating_sub(self.streak))
    }

    /// What stands between it and the next level, in words.
    pub fn next_step(&self) -> String {
        match self.level.next().zip(self.missing()) {
            None => "This is the highest level".to_owned(),
            Some((next, 0)) => format!(
                "Level {next} is earned: a human confirms it with `deputy autonomy promote`"
            ),
            Some((next, missing)) => format!(
                "Level {next} needs {} in a row, with no defect and no scope block, and a human's confirmation",
                counted(missing, "more merged pull request")
            ),
        }
    }

    /// Whether its level allows a ticket whose scope matches `files`.
    pub fn admit(&self, ticket: &Ticket, files: &[String]) -> Result<(), Refusal> {
        let files = files.iter().map(String::as_str).unique().collect_vec();
        // Tests and prose follow the code, wherever a project keeps them.
        let is_prose = |file: &str| [".md", ".rst"].iter().any(|ending| file.ends_with(ending));
        let is_code = |file: &&str| !is_test_path(file) && !is_prose(file);
        let modules = modules(files.iter().copied().filter(is_code));
        let small = files.len() <= self.settings.files;
        let confined = modules.len() <= self.settings.modules;
        if small || (confined && self.level >= Level::MODULE) {
            return Ok(());
        }
        let more_modules = format!("`modules = {}`", modules.len());
        if self.level >= Level::MODULE {
            return Err(self.too_large(ticket, &modules, "modules", &more_modules));
        }
        let remedy = match self.ladder.start_for(Level::MODULE) {
            Some(start) if confined => format!("`start = {start}`"),
            Some(start) => format!("`start = {start}` and {more_modules}"),
            None => format!("`files = {}`", files.len()),
        };
        Err(self.too_large(ticket, &files, "files", &remedy))
    }

    fn too_large(&self, ticket: &Ticket, parts: &[&str], noun: &str, remedy: &str) -> Refusal {
        const SHOWN: usize = 5;
        Refusal::new(format!(
            "ticket {} has {} {noun} in scope ({}{}), and {} is at autonomy level {}: {}. Split the ticket or \
             narrow its scope, or have a maintainer commit {remedy} under [autonomy] in deputy.toml. \
             `deputy autonomy` shows how the next level is earned",
            ticket.id,
            parts.len(),
            parts.iter().take(SHOWN).join(", "),
            if parts.len() > SHOWN { ", ..." } else { "" },
            self.identity,
            self.level,
            self.level.allows(&self.settings),
        ))
    }

    /// Records that `human` confirms the next level, if it has been earned.
    pub fn promote(&self, ledger: &Ledger, human: &Identity, key: Option<&Path>) -> Result<()> {
        if let Some(damage) = ledger.damage()? {
            bail!(Refusal::new(damage.to_string()));
        }
        let (agent, streak) = (self.identity.clone(), self.settings.streak.get());
        let objection = match self.level.next() {
            _ if human.name.eq_ignore_ascii_case(&agent) => {
                "An agent cannot confirm its own promotion".to_owned()
            }
            Some(level) if self.missing() == Some(0) => {
                let detail = format!("{agent} moves up to level {level}");
                let action = Action::Promotion {
                    agent,
                    level,
                    streak,
                };
                return ledger.record_decision(human, Entry::new(action, detail), key);
            }
            _ => self.next_step(),
        };
        let message = format!("{agent} stays at level {}. {objection}", self.level);
        ledger.record(human, Entry::new(Action::Refusal, &message))?;
        bail!(Refusal::new(message))
    }
}
