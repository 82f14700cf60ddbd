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
            state: match change {
                Change {
                    defect: Some(_), ..
                } => "defect",
                Change {
                    merged: Some(_), ..
                } => "merged",
                Change {
                    closed: Some(_), ..
                } => "closed",
                _ => "open",
            },
            rework: match change {
                Change {
                    major_rework: true, ..
                } => "major",
                Change { reworked: true, .. } => "minor",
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
#[derive(Debug, Serialize)]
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
    /// The report on `agent` for the month that holds `day`.
    pub fn of(ledger: &Ledger, agent: &Identity, day: Date) -> Result<Self> {
        let settings = ledger.config.budget.clone();
        let mut report = Self {
            identity: agent.name.clone(),
            from: day.first_of_month(),
            to: day
                .last_of_month()
                .min(day_of(Timestamp::now()))
                .max(day.first_of_month()),
            damage: ledger.damage()?.map(|damage| damage.to_string()),
            commits: 0,
            merged: 0,
            merge_rate: Ratio::default(),
            rework: Ratio::default(),
            ci_pass_rate: Ratio::default(),
            approvals: Ratio::default(),
            defects: 0,
            blocks: BTreeMap::new(),
            verdicts: BTreeMap::new(),
            flakiest_tests: Vec::new(),
            limit: settings.limits(&agent.name).tokens.unwrap_or_default(),
            spent: Amount::default(),
            reserved: Amount::default(),
            per_merged_change: None,
            unpriced_tokens: 0,
            tokens_by_model: BTreeMap::new(),
            days: BTreeMap::new(),
            pull_requests: Vec::new(),
            incidents: Vec::new(),
            autonomy: Standing::of(ledger, &ledger.config, agent)?,
            settings,
        };
        let (mut changes, mut flaky) = (Changes::default(), BTreeMap::new());
        let mut builds = BTreeMap::new();
        ledger.each(|event| {
            changes.apply(&event);
            let about_agent = changes
                .index_of(&event)
                .is_some_and(|index| changes.all()[index].agent.name == agent.name);
            if event.identity == agent.name {
                report.count_spending(&event);
            }
            if report.covers(event.ts) {
                // One build leaves an event for each step, and for each cause of failure.
                let green = matches!(event.action, Action::GreenRun { .. });
                if about_agent && (green || matches!(event.action, Action::Verdict { .. })) {
                    *builds.entry(event.commit.clone()).or_insert(true) &= green;
                }
                report.count(event, about_agent, &mut flaky);
            }
        })?;
        for change in changes
            .all()
            .iter()
            .filter(|change| change.agent.name == agent.name)
        {
            report.count_change(change);
        }
        builds
            .into_values()
            .for_each(|green| report.ci_pass_rate.add(green));
        report.flakiest_tests = ranked(flaky).into_iter().take(FLAKIEST_SHOWN).collect();
        for tally in report.days.values() {
            (report.spent, report.reserved) =
                (report.spent + tally.spent, report.reserved + tally.reserved);
        }
        let Self { spent, merged, .. } = report;
        report.per_merged_change = (merged > 0).then(|| Amount {
            tokens: spent.tokens / merged,
            cost_micros: spent.cost_micros / merged,
        });
        Ok(report)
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
            *self.tokens_by_model.entry(model.clone()).or_default() += event.tokens_spent;
            if *cost_micros == 0
                && self
                    .settings
                    .price(model)
                    .is_none_or(|price| price.input.0 > 0)
            {
                self.unpriced_tokens += event.tokens_spent;
            }
        }
    }

    fn count(&mut self, event: Event, about_agent: bool, flaky: &mut BTreeMap<String, u64>) {
        let (day, by_agent) = (event.day(), event.identity == self.identity);
        let mut incident = |kind| {
            self.incidents.push(Incident {
                day,
                kind,
                detail: event.detail.clone(),
            })
        };
        let mut block = |kind| *self.blocks.entry(kind).or_default() += 1;
        match event.action {
            Action::Proposed { .. } | Action::AutofixBranch { .. } if by_agent => self.commits += 1,
            Action::Review { decision } if about_agent => {
                self.approvals.add(decision == Decision::Approve)
            }
            Action::Verdict { class, tests, .. } => {
                for test in tests.into_iter().filter(|_| by_agent && class == "flake") {
                    *flaky.entry(test).or_default() += 1;
                }
                if by_agent {
                    *self.verdicts.entry(class).or_default() += 1;
                }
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
