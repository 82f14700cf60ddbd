//! Takes the operator's tickets, from files or issues, to branches here or to pull requests.

use anyhow::{Context, Result};

use super::events::{self, Delivered, Delivery, Desk};
use super::{Project, work};
use crate::ledger::{Action, Entry};
use crate::policy::{TestCommand, Ticket};
use crate::refusal::Refusal;

pub enum Source {
    File(Box<Ticket>),
    /// By its number or URL.
    Issue(String),
}

pub struct Options<'a> {
    pub base: Option<&'a str>,
    /// Neither push nor open a pull request.
    pub local: bool,
    pub command: &'a [String],
}

pub struct Intake<'a> {
    checkout: &'a Project,
    /// There if an issue is to be read, or the work is to be published.
    desk: Option<Desk>,
    publishes: bool,
    command: TestCommand,
}

impl<'a> Intake<'a> {
    pub fn open(checkout: &'a Project, sources: &[Source], options: &Options) -> Result<Self> {
        let has_issues = sources
            .iter()
            .any(|source| matches!(source, Source::Issue(_)));
        let publishes = !options.local && Desk::is_within_reach(checkout)?;
        let desk = if has_issues && options.base.is_none() {
            Some(Desk::open_on_forge_base(checkout)?)
        } else if has_issues || publishes {
            Some(Desk::open(Project::open(options.base)?)?)
        } else {
            None
        };
        let project = desk
            .as_ref()
            .filter(|_| publishes)
            .map_or(checkout, |desk| &desk.project);
        Ok(Self {
            command: project.test_command(options.command)?,
            checkout,
            desk,
            publishes,
        })
    }

    /// The project whose policy the work is done under.
    pub fn project(&self) -> &Project {
        self.publisher().map_or(self.checkout, |desk| &desk.project)
    }

    pub fn take(&self, source: Source) -> Result<(Ticket, Delivery)> {
        let (ticket, issue) = match source {
            Source::File(ticket) => (*ticket, None),
            Source::Issue(name) => {
                let desk = self.desk.as_ref().context("an issue takes a forge")?;
                let (ticket, number) = events::issue_ticket(desk, &name)?;
                (ticket, Some(number))
            }
        };
        let delivery = match self.publisher() {
            Some(desk) => events::deliver(desk, &ticket, issue, &self.command)?,
            None => {
                let worked = work::work(self.checkout, &ticket, &self.command)?;
                Delivery::Made(Box::new(Delivered { worked, pull: None }))
            }
        };
        Ok((ticket, delivery))
    }

    fn publisher(&self) -> Option<&Desk> {
        self.desk.as_ref().filter(|_| self.publishes)
    }
}

/// Records why a ticket file was not read, if that is a refusal.
pub fn record_unread(project: &Project, error: &anyhow::Error) -> Result<()> {
    if !error.is::<Refusal>() {
        return Ok(());
    }
    let entry = Entry::new(Action::Refusal, format!("work: {error:#}"));
    project
        .ledger()?
        .record(&project.config.agent_identity()?, entry)
}
