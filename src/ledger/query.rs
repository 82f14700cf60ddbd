//! Reads events. The first read of a process brings the ledger up to date with its remote.

use std::ops::ControlFlow;

use anyhow::Result;
use bstr::ByteSlice;

use super::Ledger;
use super::event::{Action, Event};
use super::format::Record;
use super::replica::{Damage, Replica};
use super::spending::Spending;
use super::store::{self, Chain};
use crate::policy::Identity;
use crate::refusal::Refusal;

impl Ledger {
    /// The trusted chain, and what is wrong with any other copy.
    pub(super) fn view(&self) -> Result<(Chain, Vec<Damage>)> {
        let mut replica = Replica::lock(self)?;
        if !self.remote.as_ref().is_some_and(|remote| remote.settled()) {
            self.went_through(&replica.sync()?);
        }
        Ok((replica.chain, replica.damage))
    }

    /// What fails verification, if anything. Only what is new since the last use is verified.
    pub fn damage(&self) -> Result<Option<Damage>> {
        Ok(self.view()?.1.into_iter().next())
    }

    /// Hands every event to `visit`, oldest first. Events that only a damaged copy has come last.
    pub fn each(&self, mut visit: impl FnMut(Event)) -> Result<()> {
        let (chain, damage) = self.view()?;
        let files = store::event_files(&self.repo, chain.commit.as_ref())?;
        store::read_records(&self.repo, &files, |record| visit(record.event))?;
        self.salvage(&chain, &damage)?
            .into_iter()
            .for_each(|record| visit(record.event));
        Ok(())
    }

    /// The totals of every identity. No event is read unless a copy is damaged.
    pub fn spending(&self) -> Result<Spending> {
        Ok(self.spending_and_damage()?.0)
    }

    /// [`Self::spending`] and [`Self::damage`] as of one moment.
    pub(super) fn spending_and_damage(&self) -> Result<(Spending, Option<Damage>)> {
        let (chain, damage) = self.view()?;
        let unverified = self.salvage(&chain, &damage)?;
        let mut spending = chain.state.spending;
        unverified
            .iter()
            .for_each(|record| spending.apply(&record.event));
        Ok((spending, damage.into_iter().next()))
    }

    /// The agent that is named, else the policy's, else the last one to act, else a stand-in.
    pub fn agent(&self, named: Option<&str>) -> Result<Identity> {
        if let Some(name) = named.or(self.config.identity.as_deref()) {
            return Identity::agent(name, None);
        }
        let by_agent =
            |event: &Event| event.action.is_agents() || self.config.is_agent(&event.author());
        // Every line has this word, as the name of a field.
        match self.latest("identity", 1, by_agent)?.pop() {
            Some(event) => Ok(event.author()),
            None => Identity::agent("The agent", None),
        }
    }

    /// This repository's verified events about `branch`, oldest first.
    pub fn on_branch(&self, branch: &str) -> Result<Vec<Event>> {
        let branch = self.redactor.redact(branch).to_string();
        self.latest(&branch, usize::MAX, |event| {
            event.branch.as_ref() == Some(&branch)
        })
    }

    /// The reviews of `branch` that count, oldest first: by a human, and signed if the policy
    /// lists keys. Refuses while the ledger is damaged, as a review may be missing.
    pub fn reviews(&self, branch: &str) -> Result<Vec<Event>> {
        // The merge gate asks again after its trial, and must see what was decided meanwhile.
        self.remote.iter().for_each(|remote| remote.ask_again());
        if let Some(damage) = self.damage()? {
            return Err(Refusal::new(damage.to_string()).into());
        }
        let mut events = self.on_branch(branch)?;
        events.retain(|event| event.decision().is_some());
        // A review made offline must not overrule a later one by arriving after it.
        events.sort_by_key(|event| event.ts);
        self.vouched(events)
    }

    /// This repository's last `limit` green runs, oldest first.
    pub fn green_runs(&self, limit: usize) -> Result<Vec<Event>> {
        self.latest("green_run", limit, |event| {
            matches!(event.action, Action::GreenRun { .. })
        })
    }

    /// This repository's verdicts in which `test` failed, oldest first.
    pub fn verdicts_on(&self, test: &str) -> Result<Vec<Event>> {
        let test = self.redactor.redact(test).to_string();
        self.latest(
            &test,
            usize::MAX,
            |event| matches!(&event.action, Action::Verdict { tests, .. } if tests.contains(&test)),
        )
    }

    /// This repository's last `limit` verified events that `wanted` accepts, oldest first.
    /// Only lines that have `value` as a whole string are parsed, and reading stops at the limit.
    pub fn latest(
        &self,
        value: &str,
        limit: usize,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let needle = serde_json::to_string(value)?;
        let needle = bstr::Finder::new(&needle);
        let mut files = store::event_files(&self.repo, self.view()?.0.commit.as_ref())?;
        let mut searched = self.searched.lock();
        let lacking = searched.entry(value.to_owned()).or_default();
        files.retain(|file| !lacking.contains(&file.id));
        files.reverse();
        let mut found = Vec::new();
        store::read_files(&self.repo, &files, |file, content| {
            if needle.find(content).is_none() {
                lacking.insert(file.id.clone());
                return ControlFlow::Continue(());
            }
            let lines = content
                .lines()
                .rev()
                .filter(|line| needle.find(line).is_some());
            let events = lines.filter_map(Record::parse).map(|record| record.event);
            found.extend(
                events
                    .filter(|event| self.is_ours(&event.repository) && wanted(event))
                    .take(limit - found.len()),
            );
            if found.len() == limit {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        found.reverse();
        Ok(found)
    }

    /// An event that names no repository is about the one that holds the ledger, or from a time
    /// before it was shared.
    pub(super) fn is_ours(&self, repository: &Option<String>) -> bool {
        repository.is_none() || *repository == self.repository
    }
}
