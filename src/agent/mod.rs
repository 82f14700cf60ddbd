//! Gets a proven commit out of a model.
//!
//! There are two ways to propose a change: a `tools` loop for capable models, and a `search` over
//! short samples for small ones. Both write through the same `guard` into a `draft`, and both are
//! held to the same proof by `judge`.

mod draft;
mod edit;
mod excerpt;
mod format;
mod guard;
mod judge;
mod locate;
mod search;
mod task;
mod text;
mod tools;

use std::ops::RangeInclusive;

use anyhow::Result;

use self::guard::OutOfScope;
use self::judge::Judge;
use self::task::{Goal, Task};
use crate::git::{Oid, Repo};
use crate::interrupt;
use crate::ledger::Denied;
use crate::logs::Redactor;
use crate::model::Model;
use crate::policy::settings::agent::Method;
use crate::policy::{Config, Identity, Scope, TestCommand, Ticket};
use crate::proof::{Narrative, Proof};
use crate::trial::{Lab, TestId};

/// What the agent works with.
#[derive(Clone, Copy)]
pub struct Workshop<'a> {
    pub repo: &'a Repo,
    pub config: &'a Config,
    pub lab: &'a Lab,
    pub identity: &'a Identity,
    pub redactor: &'a Redactor,
}

/// A ticket to work.
pub struct Assignment<'a> {
    pub ticket: &'a Ticket,
    pub base: &'a Oid,
    pub command: &'a TestCommand,
    pub revision: Option<Revision<'a>>,
}

/// A reviewer's request to change earlier work on the ticket.
pub struct Revision<'a> {
    pub head: &'a Oid,
    pub notes: &'a str,
    /// The tests that the earlier work gave for each criterion.
    pub map: &'a [Vec<String>],
}

/// A commit that fails because of its code.
pub struct Defect {
    pub commit: Oid,
    pub command: TestCommand,
    pub scope: Scope,
    pub failing: Vec<TestId>,
    /// The lines of the log that explain the failure.
    pub evidence: String,
    /// The lines, in `commit`, whose removal turns it green.
    pub culprit: Vec<(String, RangeInclusive<u32>)>,
    /// The commit before the culprit, if one is known.
    pub last_green: Option<Oid>,
}

pub enum Ending {
    /// A commit that is green and within the rules. Some criteria may be unproven.
    Proposed(Box<Proposal>),
    /// The model's last change broke these rules.
    Blocked(Box<Proof>),
    OutOfScope {
        paths: Vec<String>,
        message: String,
    },
    NoBudget(Denied),
    GaveUp {
        reason: String,
    },
}

pub struct Proposal {
    pub commit: Oid,
    pub proof: Proof,
    pub narrative: Narrative,
    /// The names of each criterion's tests.
    pub map: Vec<Vec<String>>,
}

/// Why a method stopped proposing.
enum Stopped {
    /// The judge has all that it needs.
    Done,
    NoBudget(Denied),
    GaveUp(String),
}

pub fn implement(shop: &Workshop, model: &Model, assignment: &Assignment) -> Result<Ending> {
    propose(&Task::new(*shop, Goal::Ticket(assignment)), model)
}

pub fn repair(shop: &Workshop, model: &Model, defect: &Defect) -> Result<Ending> {
    propose(&Task::new(*shop, Goal::Defect(defect)), model)
}

fn propose(task: &Task, model: &Model) -> Result<Ending> {
    task.shop.lab.admit_untrusted()?;
    let mut judge = Judge::new(task);
    let by_traits = if model.traits().uses_tools {
        Method::Tools
    } else {
        Method::Search
    };
    let stopped = match task.shop.config.agent.method.unwrap_or(by_traits) {
        Method::Tools => tools::run(task, model, &mut judge),
        Method::Search => search::run(task, model, &mut judge),
    };
    match stopped.map_err(anyhow::Error::downcast::<OutOfScope>) {
        Ok(stopped) => Ok(judge.conclude(stopped)),
        Err(Ok(OutOfScope { path, message })) => Ok(Ending::OutOfScope {
            paths: vec![path],
            message,
        }),
        // A model that fails while it improves a draft does not take the draft with it.
        Err(Err(error)) if judge.has_proposal() && !interrupt::requested() => {
            log::warn!("{error:#}");
            Ok(judge.conclude(Stopped::Done))
        }
        Err(Err(error)) => Err(error),
    }
}
