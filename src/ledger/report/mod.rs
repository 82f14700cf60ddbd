//! The evidence for a monthly review of one agent, counted from the ledger.

mod chart;
mod html;
mod text;
mod wording;

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::changes::{Change, Changes};
use super::event::{Action, Decision, Event};
use super::spending::{Amount, Tally, day_of};
use super::{Ledger, Standing};
use crate::git::Oid;
use crate::policy::Identity;
use crate::policy::settings::budget::Budget;

const FLAKIEST_SHOWN: usize = 10;

/// A count out of a total.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Ratio {
    count: u64,
    of: u64,
}

impl Ratio {
    fn add(&mut self, hit: bool) {
        self.count += u64::from(hit);
        self.of += 1;
    }

    /// Rounded, except that 100% always means all.
    fn percent(self) -> String {
        let share = (self.count as f64 * 100.0 / self.of as f64).round();
        match self.of {
            0 => "n/a".to_owned(),
            of if self.count < of => format!("{}%", share.min(99.0)),
            _ => format!("{share}%"),
        }
    }
}

/// A pull request that was proposed, merged, closed or found faulty in the month.
#[derive(Debug, Serialize)]
struct Row {
    branch: String,
    repository: Option<String>,
    ticket: Option<String>,
    detail: String,
    proposed: Date,
    state: &'static str,
    rework: &'static str,
    commits: Vec<Oid>,
}

impl From<&Change> for Row {
    fn from(change: &Change) -> Self {
        Self {
            branch: change.branch.clone(),
            repository: change.repository.clone(),
            ticket: change.ticket.clone(),
            detail: change.detail.clone(),
            proposed: day_of(change.proposed),
            state: match (change.defect, &change.merged, change.closed) {
                (Some(_), ..) => "defect",
                (_, Some(_), _) => "merged",
                (.., Some(_)) => "closed",
                _ => "open",
            },
            rework: match (change.major_rework, change.reworked) {
                (true, _) => "major",
                (_, true) => "minor",
                _ => "none",
            },
            commits: change.commits.clone(),
        }
    }
}

/// Something that a reviewer should read for themselves.
#[derive(Debug, Serialize)]
struct Incident {
    day: Date,
    kind: &'static str,
    detail: String,
}

/// One month of one agent.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    identity: String,
    /// The first day of the month.
    from: Date,
    /// The last day of the month, or today.
    to: Date,
    /// Why the ledger fails verification, if it does.
    damage: Option<String>,
    commits: u64,
    merged: u64,
    /// Of the pull requests proposed in the month.
    merge_rate: Ratio,
    rework: Ratio,
    /// Of the commits built on the agent's branches, those on which no step failed.
    ci_pass_rate: Ratio,
    approvals: Ratio,
    defects: u64,
    blocks: BTreeMap<&'static str, u64>,
    verdicts: BTreeMap<String, u64>,
    flakiest_tests: Vec<(String, u64)>,
    limit: u64,
    spent: Amount,
    reserved: Amount,
    per_merged_change: Option<Amount>,
    /// Tokens billed to models without a price, which the cost leaves out.
    unpriced_tokens: u64,
    tokens_by_model: BTreeMap<String, u64>,
    days: BTreeMap<Date, Tally>,
    pull_requests: Vec<Row>,
    incidents: Vec<Incident>,
    autonomy: Standing,
    #[serde(skip)]
    settings: Budget,
}

impl Report {
    /// The report on `agent` for the month that holds `day`, or else for this one.
    pub fn of(ledger: &Ledger, agent: &Identity, day: Option<Date>) -> Result<Self> {
        let (settings, today) = (ledger.config.budget.clone(), day_of(Timestamp::now()));
        let from = day.unwrap_or(today).first_of_month();
        let mut report = Self {
            identity: agent.name.clone(),
            from,
            to: today.clamp(from, from.last_of_month()),
            damage: ledger.damage()?.map(|damage| damage.to_string()),
            limit: settings.limits(&agent.name).tokens.unwrap_or_default(),
            autonomy: ledger.standing(agent)?,
            settings,
            ..Self::default()
        };
        let changes = report.count_events(ledger)?;
        for change in changes.all() {
            if change.agent.name == agent.name {
                report.count_change(change);
            }
        }
        report.sum_spending();
        Ok(report)
    }

    /// Counts what single events tell, and returns the changes that they add up to.
    fn count_events(&mut self, ledger: &Ledger) -> Result<Changes> {
        let mut changes = Changes::default();
        let (mut flaky, mut builds) = (BTreeMap::new(), BTreeMap::new());
        ledger.each(|event| {
            changes.apply(&event);
            if event.identity == self.identity {
                self.count_spending(&event);
            }
            if !self.covers(event.ts) {
                return;
            }
            let own = changes
                .about(&event)
                .filter(|change| change.agent.name == self.identity);
            // One build leaves an event for each step, and for each cause of failure.
            let green = matches!(event.action, Action::GreenRun { .. });
            if own.is_some() && (green || matches!(event.action, Action::Verdict { .. })) {
                *builds.entry(event.commit.clone()).or_insert(true) &= green;
            }
            self.count(event, own, &mut flaky);
        })?;
        for green in builds.into_values() {
            self.ci_pass_rate.add(green);
        }
        self.flakiest_tests = ranked(flaky).into_iter().take(FLAKIEST_SHOWN).collect();
        Ok(changes)
    }

    fn sum_spending(&mut self) {
        for tally in self.days.values() {
            self.spent = self.spent + tally.spent;
            self.reserved = self.reserved + tally.reserved;
        }
        self.per_merged_change = (self.merged > 0).then(|| Amount {
            tokens: self.spent.tokens / self.merged,
            cost_micros: self.spent.cost_micros / self.merged,
        });
    }

    fn covers(&self, at: Timestamp) -> bool {
        day_of(at).first_of_month() == self.from
    }

    fn count_spending(&mut self, event: &Event) {
        let Some(charge) = event.charge().filter(|charge| self.covers(charge.at)) else {
            return;
        };
        self.days
            .entry(day_of(charge.at))
            .or_default()
            .apply(&charge);
        if let Action::Settled {
            model, cost_micros, ..
        } = &event.action
        {
            let tokens = self.tokens_by_model.entry(model.clone()).or_default();
            *tokens = tokens.saturating_add(event.tokens_spent);
            if *cost_micros == 0
                && self
                    .settings
                    .price(model)
                    .is_none_or(|price| price.input.0 > 0)
            {
                self.unpriced_tokens = self.unpriced_tokens.saturating_add(event.tokens_spent);
            }
        }
    }

    /// `own` is the agent's change that the event is about, if any.
    fn count(&mut self, event: Event, own: Option<&Change>, flaky: &mut BTreeMap<String, u64>) {
        let (day, by_agent) = (event.day(), event.identity == self.identity);
        let about_agent = own.is_some();
        let mut incident = |kind| {
            self.incidents.push(Incident {
                day,
                kind,
                detail: event.detail.clone(),
            })
        };
        let mut block = |kind| *self.blocks.entry(kind).or_default() += 1;
        match event.action {
            _ if by_agent && event.action.is_offer() => self.commits += 1,
            Action::Review { decision } if about_agent => {
                self.approvals.add(decision == Decision::Approve)
            }
            Action::Verdict { class, tests, .. } if by_agent => {
                for test in tests.into_iter().filter(|_| class == "flake") {
                    *flaky.entry(test).or_default() += 1;
                }
                *self.verdicts.entry(class).or_default() += 1;
            }
            Action::ScopeRefusal { paths } if by_agent && paths.is_empty() => {
                block("escalated to a human")
            }
            Action::ScopeRefusal { .. } if by_agent => {
                block("out of scope");
                incident("out of scope");
            }
            Action::ClaimMismatch if by_agent || about_agent => {
                block("false claim");
                incident("false claim");
            }
            Action::BudgetExhausted if by_agent => block("budget exhausted"),
            Action::Refusal if by_agent => block("other refusal"),
            Action::GaveUp if by_agent => block("gave up"),
            Action::Defect if about_agent => incident("defect"),
            Action::LedgerAccepted { .. } => incident("ledger accepted"),
            _ => {}
        }
    }

    fn count_change(&mut self, change: &Change) {
        let merged = change.merged.as_ref().map(|(at, _)| *at);
        let [proposed, merged, closed, defect] =
            [Some(change.proposed), merged, change.closed, change.defect]
                .map(|at| at.is_some_and(|at| self.covers(at)));
        if proposed {
            self.merge_rate.add(change.merged.is_some());
            self.rework.add(change.reworked);
        }
        self.merged += u64::from(merged);
        self.defects += u64::from(defect);
        if proposed || merged || closed || defect {
            self.pull_requests.push(change.into());
        }
    }
}

fn ranked(counts: impl IntoIterator<Item = (String, u64)>) -> Vec<(String, u64)> {
    counts
        .into_iter()
        .sorted_by_key(|(_, count)| std::cmp::Reverse(*count))
        .collect()
}
