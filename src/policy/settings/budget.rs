//! The `[budget]` section: how much an identity may spend, and what tokens cost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Hard limits on model use. They apply to each identity separately; days and months are UTC.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Tokens for the budget period, a calendar month. `DEPUTY_TOKEN_BUDGET` overrides it.
    pub tokens: u64,
    /// Tokens for one day.
    pub tokens_per_day: Option<u64>,
    /// Tokens for one run of `deputy`.
    pub tokens_per_run: u64,
    /// Money for a calendar month. Needs `prices`.
    pub cost: Option<Money>,
    /// Money for one day. Needs `prices`.
    pub cost_per_day: Option<Money>,
    /// Money for one run. Needs `prices`.
    pub cost_per_run: Option<Money>,
    /// The currency of prices and cost limits, for display.
    pub currency: String,
    /// Prices by model, such as `anthropic/claude-opus-5-5`. Ollama models are free unless listed.
    pub prices: BTreeMap<String, Price>,
    /// Limits that replace the ones above for the named identity.
    pub identities: BTreeMap<String, Limits>,
}

/// The limits of one identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Tokens for a calendar month.
    pub tokens: Option<u64>,
    /// Tokens for one day.
    pub tokens_per_day: Option<u64>,
    /// Tokens for one run.
    pub tokens_per_run: Option<u64>,
    /// Money for a calendar month.
    pub cost: Option<Money>,
    /// Money for one day.
    pub cost_per_day: Option<Money>,
    /// Money for one run.
    pub cost_per_run: Option<Money>,
}

/// What a million tokens of one model cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// A million input tokens.
    pub input: Money,
    /// A million output tokens, thinking included.
    pub output: Money,
    /// A million tokens read from the prompt cache. Defaults to `input`.
    pub cache_read: Option<Money>,
    /// A million tokens written to the prompt cache. Defaults to 1.25 times `input`.
    pub cache_write: Option<Money>,
}

/// An amount of money, exact to a millionth of the currency's unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Money(pub u64);

impl Money {
    /// Millionths in one unit of the currency.
    pub const UNIT: u64 = 1_000_000;
}

impl TryFrom<f64> for Money {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if !(0.0..=1e9).contains(&amount) {
            return Err("an amount of money must be between 0 and 1,000,000,000");
        }
        Ok(Self((amount * Self::UNIT as f64).round() as u64))
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> Self {
        money.0 as f64 / Money::UNIT as f64
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            tokens: 10_000_000,
            tokens_per_day: None,
            tokens_per_run: 1_000_000,
            cost: None,
            cost_per_day: None,
            cost_per_run: None,
            currency: "USD".into(),
            prices: BTreeMap::new(),
            identities: BTreeMap::new(),
        }
    }
}

impl Budget {
    /// Sets the period's limit for every identity, as `DEPUTY_TOKEN_BUDGET` does.
    pub fn override_tokens(&mut self, tokens: u64) {
        self.tokens = tokens;
        for limits in self.identities.values_mut() {
            limits.tokens = None;
        }
    }

    /// The limits in force for `identity`.
    pub fn limits(&self, identity: &str) -> Limits {
        let own = self.identities.get(identity).copied().unwrap_or_default();
        Limits {
            tokens: own.tokens.or(Some(self.tokens)),
            tokens_per_day: own.tokens_per_day.or(self.tokens_per_day),
            tokens_per_run: own.tokens_per_run.or(Some(self.tokens_per_run)),
            cost: own.cost.or(self.cost),
            cost_per_day: own.cost_per_day.or(self.cost_per_day),
            cost_per_run: own.cost_per_run.or(self.cost_per_run),
        }
    }

    /// The price of `model`, written as `provider/name`, if it is known.
    pub fn price(&self, model: &str) -> Option<Price> {
        let name = model.split_once('/').map_or(model, |(_, name)| name);
        let listed = self.prices.get(model).or_else(|| self.prices.get(name));
        listed
            .copied()
            .or_else(|| model.starts_with("ollama/").then(Price::default))
    }

    /// `money` for people to read, with the currency.
    pub fn display(&self, money: Money) -> String {
        let places = if (1..Money::UNIT / 10).contains(&money.0) {
            4
        } else {
            2
        };
        format!("{:.places$} {}", f64::from(money), self.currency)
    }
}
