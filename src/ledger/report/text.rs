//! The report for a terminal.

use itertools::Itertools;

use super::Report;
use crate::count::grouped;

const BAR_WIDTH: u64 = 20;
/// The page has every row.
const ROWS_SHOWN: usize = 15;

impl Report {
    /// The report as plain text.
    pub fn to_text(&self) -> String {
        let mut lines = vec![format!(
            "{} ({} to {}, UTC)",
            self.title(),
            self.from,
            self.to
        )];
        lines.extend(
            self.damage
                .iter()
                .map(|damage| format!("These figures cannot be trusted: {damage}.")),
        );
        lines.push(String::new());
        lines.extend(
            self.headlines()
                .map(|(label, figure, basis)| format!("  {label:<17}{figure:>9}   {basis}")),
        );

        let mut section = |title: &str, rows: Vec<String>| {
            let hidden = rows.len().saturating_sub(ROWS_SHOWN);
            lines.extend([String::new(), title.to_owned()]);
            lines.extend(rows.is_empty().then(|| "  none".to_owned()));
            lines
                .extend((hidden > 0).then(|| format!("  ({hidden} earlier ones are on the page)")));
            lines.extend(
                rows[hidden..]
                    .iter()
                    .map(|row| format!("  {}", row.replace(['\n', '\r'], " "))),
            );
        };
        section("Spending", vec![self.spending_summary()]);
        let mut ladder = vec![self.autonomy_summary()];
        ladder.extend(self.level_changes().map(|step| {
            format!(
                "{}  level {}: {}",
                step.ts.strftime("%F"),
                step.level,
                step.reason
            )
        }));
        section("Autonomy", ladder);
        for (title, counts) in self.rankings() {
            section(title, bars(&counts));
        }
        let pull_requests = self.pull_requests.iter().map(|row| {
            let commits = row.commits.iter().map(|commit| commit.short()).join(" ");
            let rework = if row.rework == "none" {
                String::new()
            } else {
                format!(", {} rework", row.rework)
            };
            format!(
                "{}  {:<6}  {} ({commits}{rework})",
                row.proposed, row.state, row.branch
            )
        });
        section("Pull requests", pull_requests.collect());
        let incidents = self
            .incidents
            .iter()
            .map(|incident| format!("{}  {}: {}", incident.day, incident.kind, incident.detail));
        section("Incidents", incidents.collect());
        lines.join("\n")
    }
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
