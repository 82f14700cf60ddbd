//! The report as one page that needs no script and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Report, chart};
use crate::count::grouped;

impl Report {
    /// The report as a self-contained HTML page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title()) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body { main { (self.body()) } }
            }
        };
        page.into_string()
    }

    fn body(&self) -> Markup {
        html! {
            h1 { (self.title()) }
            p.note { (self.from) " to " (self.to) ", UTC. Every figure is counted from the ledger." }
            @if let Some(damage) = &self.damage {
                p.alarm role="alert" { "These figures cannot be trusted: " (prose(damage)) "." }
            }
            dl.figures {
                @for (label, figure, basis) in self.headlines() {
                    div { dt { (label) } dd.figure { (figure) } dd.note { (basis) } }
                }
            }
            div.pairs {
                section {
                    h2 { "Spending against the budget" }
                    (chart::spending(self))
                    p.note { (self.spending_summary()) }
                }
                section {
                    h2 { "The ladder over time" }
                    (chart::ladder(self))
                    p.note { (prose(&self.autonomy_summary())) }
                }
                @for (title, counts) in self.rankings() {
                    section { h2 { (title) } (bars(&counts)) }
                }
            }
            (table("Incidents", &["Day", "Kind", "What happened"], self.incidents.iter().map(|incident| html! {
                td.short { (incident.day) } td.short { (incident.kind) } td { (incident.detail) }
            })))
            (table("Changes of level", &["Day", "Level", "Why"], self.level_changes().map(|step| html! {
                td.short { (step.ts.strftime("%F")) } td { (step.level) } td { (step.reason) }
            })))
            (table("Pull requests", &["Proposed", "Branch", "State", "Rework", "Commits"], self.pull_requests.iter().map(|row| html! {
                td.short { (row.proposed) }
                td.wide {
                    @if let Some(repository) = &row.repository { (repository) " " }
                    code { (row.branch) }
                    div.note { (row.detail) }
                }
                td.short { span class={ "state " (row.state) } { (row.state) } }
                td.short { (row.rework) }
                td { @for commit in &row.commits { code.short title=(commit) { (commit.short()) } " " } }
            })))
        }
    }
}

/// One of the program's own messages, with the commands in it set as code.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

fn bars(counts: &[(String, u64)]) -> Markup {
    let most = counts.iter().map(|(_, count)| *count).fold(1, u64::max) as f64;
    html! {
        @if counts.is_empty() { p.note { "None." } }
        @for (label, count) in counts {
            div.bar {
                span { (label) }
                b { (grouped(*count)) }
                i style=(format!("width: {:.1}%", *count as f64 * 100.0 / most)) {}
            }
        }
    }
}

fn table(title: &str, columns: &[&str], rows: impl Iterator<Item = Markup>) -> Markup {
    let mut rows = rows.peekable();
    html! {
        section {
            h2 { (title) }
            @if rows.peek().is_none() {
                p.note { "None." }
            } @else {
                div.scroll { table {
                    thead { tr { @for column in columns { th { (column) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                } }
            }
        }
    }
}
