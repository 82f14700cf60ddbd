//! What is left of one identity's budget.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::{Allowance, Damage, Ledger, Tally};

/// The first fields are those of the month's tokens.
#[derive(Serialize)]
pub struct Balance {
    limit: u64,
    spent: u64,
    pub reserved: u64,
    remaining: u64,
    resets: Option<Date>,
    /// `None` while no agent is named and none has spent.
    pub identity: Option<String>,
    pub limits: Vec<Allowance>,
    /// This month's tokens.
    pub used_by_identity: BTreeMap<String, u64>,
    damage: Option<Damage>,
}

impl Ledger {
    /// The balance of the identity that is named, else of the policy's, else of the largest spender.
    pub fn balance(&self, named: Option<&str>) -> Result<Balance> {
        let (spending, damage) = self.spending_and_damage()?;
        let now = Timestamp::now();
        let used: BTreeMap<_, _> = spending
            .identities()
            .map(|name| (name.to_owned(), spending.month(name, now).used().tokens))
            .collect();
        let largest = used.keys().max_by_key(|name| used[*name]);
        let named = named.or(self.config.identity.as_deref()).map(str::trim);
        let identity = named.or(largest.map(String::as_str));
        let (settings, name) = (&self.config.budget, identity.unwrap_or_default());
        let limits = Allowance::all(settings, &spending, name, Tally::default(), now);
        let month = limits[0];
        Ok(Balance {
            limit: month.limit,
            spent: month.spent,
            reserved: month.reserved,
            remaining: month.remaining,
            resets: month.resets,
            identity: identity.map(str::to_owned),
            limits,
            used_by_identity: used,
            damage,
        })
    }
}
