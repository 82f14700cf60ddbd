//! `deputy budget`

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;

use super::{Output, Status};
use crate::count::{counted, grouped};
use crate::jobs::Project;
use crate::ledger::{Allowance, Period, Tally, Unit};
use crate::policy::settings::budget::Budget;

#[derive(clap::Args)]
pub struct Args {
    /// Whose budget to show [default: the agent's, else that of the largest spender]
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let (settings, ledger) = (&project.config.budget, project.ledger()?);
    let (spending, damage) = ledger.spending_and_damage()?;
    let now = Timestamp::now();
    let used: BTreeMap<_, _> = spending
        .identities()
        .map(|name| (name, spending.month(name, now).used().tokens))
        .collect();
    let largest = used
        .iter()
        .max_by_key(|(_, tokens)| **tokens)
        .map(|(name, _)| *name);
    let identity = args
        .identity
        .as_deref()
        .or(project.config.identity.as_deref())
        .map(str::trim)
        .or(largest);

    let limits = Allowance::all(
        settings,
        &spending,
        identity.unwrap_or_default(),
        Tally::default(),
        now,
    );
    let month = limits[0];
    let value = json!({
        "limit": month.limit,
        "spent": month.spent,
        "reserved": month.reserved,
        "remaining": month.remaining,
        "resets": month.resets,
        "identity": identity,
        "limits": limits,
        "used_by_identity": used,
        "damage": damage,
    });
    out.result(&value, || {
        let mut text = format!("Budget of {}\n", identity.unwrap_or("any agent"));
        text.extend(limits.iter().map(|limit| describe(limit, settings)));
        if month.reserved > 0 {
            text +=
                "\nReserved tokens belong to calls that are under way, or whose run was killed.\n";
        }
        let others = used
            .iter()
            .filter(|(name, tokens)| Some(**name) != identity && **tokens > 0);
        let others = others
            .map(|(name, tokens)| format!("{name} ({})", counted(*tokens, "token")))
            .join(", ");
        if !others.is_empty() {
            text += &format!("\nThese have used budgets of their own this month: {others}\n");
        }
        text
    })?;
    Ok(Status::Done)
}

fn describe(limit: &Allowance, settings: &Budget) -> String {
    let show = |count| limit.unit.display(count, settings);
    let Some(resets) = limit.resets else {
        return format!("  each run    at most {}\n", show(limit.limit));
    };
    let number = |count| {
        if limit.unit == Unit::Tokens {
            grouped(count)
        } else {
            show(count)
        }
    };
    format!(
        "  {:<10}  {} left; resets on {resets} at 00:00 UTC\n              limit {}, spent {}, reserved {}\n",
        if limit.period == Period::Day {
            "today"
        } else {
            "this month"
        },
        show(limit.remaining),
        number(limit.limit),
        number(limit.spent),
        number(limit.reserved),
    )
}
