//! The report for a terminal.

use itertools::{Itertools, chain};

use super::{Incident, Report, Row};
use crate::count::grouped;

const BAR_WIDTH: u64 = 20;
/// The page has every row.
const ROWS_SHOWN: usize = 15;

impl Report {
    /// The report as plain text.
    pub fn to_text(&self) -> String {
        let mut text = format!("{} ({} to {}, UTC)\n", self.title(), self.from, self.to);
        if let Some(damage) = &self.damage {
            text += &format!("These figures cannot be trusted: {damage}.\n");
        }
        for (label, figure, basis) in self.headlines() {
            text += &format!("\n  {label:<17}{figure:>9}   {basis}");
        }
        text += &section("Spending", [self.spending_summary()]);
        let moves = self.level_changes().map(|step| {
            let day = step.ts.strftime("%F");
            format!("{day}  level {}: {}", step.level, step.reason)
        });
        text += &section("Autonomy", chain([self.autonomy_summary()], moves));
        for (title, counts) in self.rankings() {
            text += &section(title, bars(&counts));
        }
        text += &section("Pull requests", self.pull_requests.iter().map(pull_request));
        let incident = |it: &Incident| format!("{}  {}: {}", it.day, it.kind, it.detail);
        text + &section("Incidents", self.incidents.iter().map(incident))
    }
}

fn section(title: &str, rows: impl IntoIterator<Item = String>) -> String {
    let mut rows = Vec::from_iter(rows);
    if rows.is_empty() {
        rows.push("none".to_owned());
    } else if let Some(hidden @ 1..) = rows.len().checked_sub(ROWS_SHOWN) {
        rows.splice(
            ..hidden,
            [format!("({hidden} earlier ones are on the page)")],
        );
    }
    let rows = rows.iter().map(|row| row.replace(['\n', '\r'], " "));
    format!("\n\n{title}\n  {}", rows.format("\n  "))
}

fn pull_request(row: &Row) -> String {
    let mut about = row.commits.iter().map(|commit| commit.short()).join(" ");
    if row.rework != "none" {
        about += &format!(", {} rework", row.rework);
    }
    let (day, state, branch) = (row.proposed, row.state, &row.branch);
    format!("{day}  {state:<6}  {branch} ({about})")
}

fn bars(counts: &[(String, u64)]) -> Vec<String> {
    let most = counts.iter().map(|(_, count)| *count).fold(1, u64::max);
    let digits = grouped(most).len();
    let row = |(label, count): &(String, u64)| {
        let bar = "█".repeat(count.saturating_mul(BAR_WIDTH).div_ceil(most) as usize);
        format!(
            "{bar:<width$} {:>digits$}  {label}",
            grouped(*count),
            width = BAR_WIDTH as usize
        )
    };
    counts.iter().map(row).collect()
}
