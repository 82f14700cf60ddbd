//! The arithmetic of the budget: which limits apply, and how large a call fits them all.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::spending::{Amount, Spending, Tally, Usage, day_of};
use crate::count::counted;
use crate::policy::settings::budget::{Budget as BudgetSettings, Money, Price};

/// The stretch that a limit covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    /// One run of the program.
    Run,
    /// A UTC day.
    Day,
    /// A UTC calendar month: the budget period.
    Month,
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Tokens,
    /// Millionths of the currency's unit.
    CostMicros,
}

impl Unit {
    /// `count` of this unit, for people to read.
    pub fn display(self, count: u64, settings: &BudgetSettings) -> String {
        match self {
            Self::Tokens => counted(count, "token"),
            Self::CostMicros => settings.display(Money(count)),
        }
    }
}

/// One limit, and how much of it is used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Allowance {
    pub period: Period,
    pub unit: Unit,
    pub limit: u64,
    /// Billed so far.
    pub spent: u64,
    /// Held for calls that have not been settled.
    pub reserved: u64,
    pub remaining: u64,
    /// The day at whose start, in UTC, the count returns to zero.
    pub resets: Option<Date>,
}

impl Allowance {
    /// The limits of `identity` at `now`, the month's tokens first. `run` is this run's own total.
    pub fn all(
        settings: &BudgetSettings,
        spending: &Spending,
        identity: &str,
        run: Tally,
        now: Timestamp,
    ) -> Vec<Self> {
        let (limits, today) = (settings.limits(identity), day_of(now));
        let (month, day) = (spending.month(identity, now), spending.day(identity, now));
        let run_limits = (limits.tokens_per_run, limits.cost_per_run);
        let day_limits = (limits.tokens_per_day, limits.cost_per_day);
        let next_month = today.last_of_month().tomorrow().ok();
        let periods = [
            (
                Period::Month,
                month,
                next_month,
                (limits.tokens, limits.cost),
            ),
            (Period::Day, day, today.tomorrow().ok(), day_limits),
            (Period::Run, run, None, run_limits),
        ];
        let mut all = Vec::new();
        for (period, Tally { spent, reserved }, resets, (tokens, cost)) in periods {
            let of = |unit, limit: u64, spent: u64, reserved: u64| {
                let remaining = limit.saturating_sub(spent).saturating_sub(reserved);
                Self {
                    period,
                    unit,
                    limit,
                    spent,
                    reserved,
                    remaining,
                    resets,
                }
            };
            all.extend(tokens.map(|limit| of(Unit::Tokens, limit, spent.tokens, reserved.tokens)));
            all.extend(cost.map(|limit| {
                of(
                    Unit::CostMicros,
                    limit.0,
                    spent.cost_micros,
                    reserved.cost_micros,
                )
            }));
        }
        all
    }

    /// The key in `[budget]` that sets this limit.
    pub fn key(&self) -> String {
        let unit = if self.unit == Unit::Tokens {
            "tokens"
        } else {
            "cost"
        };
        match self.period {
            Period::Month => unit.to_owned(),
            period => format!("{unit}_per_{period}"),
        }
    }

    /// The part of `amount` that this limit counts.
    pub(super) fn share_of(&self, amount: Amount) -> u64 {
        if self.unit == Unit::Tokens {
            amount.tokens
        } else {
            amount.cost_micros
        }
    }

    /// The most output tokens that fit beside `input`; `None` if not even the input does.
    pub(super) fn output_room(&self, input: u64, price: &Price) -> Option<u64> {
        let left = self
            .remaining
            .checked_sub(self.share_of(worst_case(input, 0, price)))?;
        Some(match self.unit {
            Unit::Tokens => left,
            Unit::CostMicros => left
                .saturating_mul(Money::UNIT)
                .checked_div(price.output.0)
                .unwrap_or(u64::MAX),
        })
    }
}

/// The prices of plain input, cache reads and cache writes.
fn input_rates(price: &Price) -> [u64; 3] {
    let Money(input) = price.input;
    let write = price.cache_write.map_or(input + input / 4, |rate| rate.0);
    [input, price.cache_read.map_or(input, |rate| rate.0), write]
}

/// The cost of pairs of tokens and price per million, rounded up.
fn cost(parts: &[(u64, u64)]) -> u64 {
    let exact: u128 = parts
        .iter()
        .map(|&(tokens, rate)| u128::from(tokens) * u128::from(rate))
        .sum();
    u64::try_from(exact.div_ceil(Money::UNIT.into())).unwrap_or(u64::MAX)
}

/// The most that a call can be billed: only the provider knows which input rate will apply.
pub(super) fn worst_case(input: u64, output: u64, price: &Price) -> Amount {
    let dearest = input_rates(price).into_iter().fold(0, u64::max);
    Amount {
        tokens: input.saturating_add(output),
        cost_micros: cost(&[(input, dearest), (output, price.output.0)]),
    }
}

/// What `usage` was billed.
pub(super) fn billed(usage: &Usage, price: &Price) -> Amount {
    let [input, read, write] = input_rates(price);
    let parts = [
        (usage.input, input),
        (usage.cache_read, read),
        (usage.cache_write, write),
        (usage.output, price.output.0),
    ];
    Amount {
        tokens: usage.total(),
        cost_micros: cost(&parts),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_split_of_a_granted_call_is_billed_past_a_money_limit(
            limit in 0..200_000u64,
            rates in [0..30_000_000u64, 0..90_000_000, 0..9_000_000],
            [input, cache_read, cache_write] in [0..2_000u64, 0..2_000, 0..2_000],
        ) {
            let price = Price { input: Money(rates[0]), output: Money(rates[1]), cache_read: Some(Money(rates[2])), cache_write: None };
            let settings = BudgetSettings { cost: Some(Money(limit)), ..BudgetSettings::default() };
            let allowance = Allowance::all(&settings, &Spending::default(), "agent", Tally::default(), Timestamp::UNIX_EPOCH)[1];
            let all_input = input + cache_read + cache_write;
            match allowance.output_room(all_input, &price) {
                Some(output) => {
                    let held = worst_case(all_input, output, &price).cost_micros;
                    let bill = billed(&Usage { input, output, cache_read, cache_write }, &price).cost_micros;
                    prop_assert!(bill <= held && held <= limit);
                }
                None => prop_assert!(worst_case(all_input, 0, &price).cost_micros > limit),
            }
        }
    }
}
