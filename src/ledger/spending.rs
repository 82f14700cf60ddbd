//! Running totals of what each identity has spent and reserved.
//!
//! They are stored with every ledger commit, so the budget is known without reading any event.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::event::{Action, Event};

/// Days are dropped by count and not by age, so one wrong clock cannot wipe today's total.
const DAYS_KEPT: usize = 40;

/// The tokens that a provider billed for one call or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Usage {
    /// Input tokens that were neither read from nor written to a cache.
    pub input: u64,
    /// Output tokens, thinking included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// Every input token, cached or not.
    pub fn all_input(&self) -> u64 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.all_input().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// Tokens with their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Amount {
    pub tokens: u64,
    /// In millionths of the currency's unit; 0 for a model without a price.
    pub cost_micros: u64,
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            cost_micros: self.cost_micros.saturating_add(other.cost_micros),
        }
    }
}

/// What counts against the limits of one run, day or month.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Tally {
    /// Billed for calls that ended.
    pub spent: Amount,
    /// Held for calls that are under way, or whose run was killed.
    pub reserved: Amount,
}

impl Tally {
    pub fn used(&self) -> Amount {
        self.spent + self.reserved
    }

    pub(super) fn apply(&mut self, charge: &Charge) {
        self.reserve(charge.held);
        self.settle(charge.released, charge.billed);
    }

    pub(super) fn reserve(&mut self, amount: Amount) {
        self.reserved = self.reserved + amount;
    }

    pub(super) fn settle(&mut self, released: Amount, billed: Amount) {
        self.reserved.tokens = self.reserved.tokens.saturating_sub(released.tokens);
        self.reserved.cost_micros = self
            .reserved
            .cost_micros
            .saturating_sub(released.cost_micros);
        self.spent = self.spent + billed;
    }
}

/// What one event does to the totals of the day and month of `at`.
pub(super) struct Charge {
    pub at: Timestamp,
    held: Amount,
    released: Amount,
    billed: Amount,
}

impl Event {
    pub(super) fn charge(&self) -> Option<Charge> {
        let none = Amount::default();
        match self.action {
            Action::Reserved { reserved, .. } => Some(Charge {
                at: self.ts,
                held: reserved,
                released: none,
                billed: none,
            }),
            Action::Settled {
                reserved_at,
                released,
                cost_micros,
                ..
            } => {
                let billed = Amount {
                    tokens: self.tokens_spent,
                    cost_micros,
                };
                Some(Charge {
                    at: reserved_at,
                    held: none,
                    released,
                    billed,
                })
            }
            _ => None,
        }
    }
}

/// One identity's totals. A month is keyed by its first day.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct Account {
    months: BTreeMap<Date, Tally>,
    days: BTreeMap<Date, Tally>,
}

/// The totals of every identity.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Spending(BTreeMap<String, Account>);

/// The UTC day that `at` falls on.
pub(super) fn day_of(at: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(at).date()
}

impl Spending {
    /// Every identity that has ever reserved tokens.
    pub fn identities(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The total of `identity` on the day of `at`.
    pub fn day(&self, identity: &str, at: Timestamp) -> Tally {
        let tally = self
            .0
            .get(identity)
            .and_then(|account| account.days.get(&day_of(at)));
        tally.copied().unwrap_or_default()
    }

    /// The total of `identity` in the month of `at`.
    pub fn month(&self, identity: &str, at: Timestamp) -> Tally {
        let month = day_of(at).first_of_month();
        let tally = self
            .0
            .get(identity)
            .and_then(|account| account.months.get(&month));
        tally.copied().unwrap_or_default()
    }

    /// Counts `event`. Verification repeats this, so it is part of the stored format.
    pub(super) fn apply(&mut self, event: &Event) {
        let Some(charge) = event.charge() else { return };
        let account = self.0.entry(event.identity.clone()).or_default();
        let day = day_of(charge.at);
        account
            .months
            .entry(day.first_of_month())
            .or_default()
            .apply(&charge);
        account.days.entry(day).or_default().apply(&charge);
        if account.days.len() > DAYS_KEPT {
            account.days.pop_first();
        }
    }
}
