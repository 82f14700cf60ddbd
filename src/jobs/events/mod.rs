//! The jobs as a forge asks for them, and their results published there.
//!
//! Each flow compares what people have asked for with what the agent's own comments say it has
//! answered. So any event can be repeated, and a run that was cut off is finished by the next.

mod build;
mod claim;
mod delivery;
mod desk;
mod gate;
mod handled;
mod job;
mod notes;
mod outcome;
mod poll;
mod publish;
mod request;
mod retry;
mod revision;
mod step;
mod subject;
mod ticket;
mod verdict;
mod wish;

use anyhow::Result;

pub use claim::read_claim;
pub use delivery::{Delivered, Delivery, deliver, issue_ticket};
pub use desk::{Desk, names_thread};
pub use handled::{Annotation, Handled, Journal};
pub use revision::revise_pull;
pub use step::PullStep;

use super::Project;
use crate::forge::{Pull, PullState, Thread, Trigger};
use crate::logs::Redactor;

/// How a flow came to be run, which decides how much of an earlier run it repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// Someone caused this run, so what failed before is tried again.
    Asked,
    /// Only what is new is done.
    Routine,
    /// As routine, and what another job may be in the middle of is left to it.
    Poll,
}

/// Does what the triggers ask for. One flow's error is noted, and does not stop the others.
/// The redactor is that of the forge's policy.
pub fn respond(triggers: Vec<Trigger>) -> Result<(Journal, Redactor)> {
    let desk = Project::open(None).and_then(|project| Desk::open_on_forge_base(&project));
    if desk.is_err()
        && let Some(Trigger::Pull(number) | Trigger::Review(number)) = triggers.last()
        && let Err(error) = gate::close(*number)
    {
        log::warn!("cannot set the gate: {error:#}");
    }
    let (desk, mut journal) = (desk?, Journal::default());
    for trigger in triggers {
        let result = handle(&desk, trigger, &mut journal);
        journal.note(result.map(|()| None))?;
    }
    journal.redact(&desk.project.redactor);
    Ok((journal, desk.project.redactor))
}

fn handle(desk: &Desk, trigger: Trigger, journal: &mut Journal) -> Result<()> {
    match trigger {
        Trigger::Issue { issue, by } => journal.note(ticket::on_event(desk, &issue, &by)),
        // A push asks for no revision, so the job that it starts needs no model's key.
        Trigger::Pull(number) => {
            journal.note(assess(desk, &desk.forge.pull(number)?, Occasion::Asked))
        }
        Trigger::Review(number) => {
            attend(desk, desk.forge.pull(number)?, Occasion::Routine, journal)
        }
        Trigger::Command { pull, by } if request::counts(desk, Thread::Pull(pull), &by)? => {
            attend(desk, desk.forge.pull(pull)?, Occasion::Asked, journal)
        }
        Trigger::Build(id) => build::on_event(desk, id, journal),
        Trigger::Push => outcome::notice_reverts(desk),
        Trigger::Poll => poll::poll(desk, journal),
        Trigger::Command { .. } | Trigger::Nothing(_) => Ok(()),
    }
}

/// Sets an open pull request's gate, or records how it ended.
fn assess(desk: &Desk, pull: &Pull, occasion: Occasion) -> Result<Option<Handled>> {
    match pull.state {
        PullState::Open => gate::check(desk, pull, occasion),
        _ => outcome::record(desk, pull),
    }
}

/// The gate comes first: a request for changes must close it, however the revision goes.
fn attend(desk: &Desk, pull: Pull, occasion: Occasion, journal: &mut Journal) -> Result<()> {
    journal.note(assess(desk, &pull, occasion))?;
    journal.note(revision::on_event(desk, &pull, occasion))
}
