//! `deputy budget`

use anyhow::Result;
use itertools::Itertools;

use super::{Output, Status};
use crate::count::{counted, grouped};
use crate::jobs::Project;
use crate::ledger::{Allowance, Balance, Period, Unit};
use crate::policy::settings::budget::Budget;

#[derive(clap::Args)]
pub struct Args {
    /// Whose budget to show [default: the agent's, else that of the largest spender]
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
}

pub fn run(args: Args, out: &Output) -> Result<Status> {
    let project = Project::open(None)?;
    let balance = project.ledger()?.balance(args.identity.as_deref())?;
    out.result(&balance, || describe(&balance, &project.config.budget))?;
    Ok(Status::Done)
}

fn describe(balance: &Balance, settings: &Budget) -> String {
    let identity = balance.identity.as_deref();
    let mut text = format!("Budget of {}\n", identity.unwrap_or("any agent"));
    text.extend(balance.limits.iter().map(|limit| row(limit, settings)));
    if balance.reserved > 0 {
        text += "\nReserved tokens belong to calls that are under way, or whose run was killed.\n";
    }
    let others = balance
        .used_by_identity
        .iter()
        .filter(|(name, tokens)| Some(name.as_str()) != identity && **tokens > 0)
        .map(|(name, tokens)| format!("{name} ({})", counted(tokens, "token")))
        .join(", ");
    if !others.is_empty() {
        text += &format!("\nThese have used budgets of their own this month: {others}\n");
    }
    text
}

fn row(limit: &Allowance, settings: &Budget) -> String {
    let show = |count| limit.unit.display(count, settings);
    let Some(resets) = limit.resets else {
        return format!("  each run    at most {}\n", show(limit.limit));
    };
    let number = |count| match limit.unit {
        Unit::Tokens => grouped(count),
        Unit::CostMicros => show(count),
    };
    let period = match limit.period {
        Period::Day => "today",
        _ => "this month",
    };
    format!(
        "  {period:<10}  {} left; resets on {resets} at 00:00 UTC\n              limit {}, spent {}, reserved {}\n",
        show(limit.remaining),
        number(limit.limit),
        number(limit.spent),
        number(limit.reserved),
    )
}
