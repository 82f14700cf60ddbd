//! The report's two charts over time, as inline SVG.

use std::ops::Range;

use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::{Report, day_of};
use crate::count::{counted, grouped};
use crate::policy::autonomy::Level;

const VIEW_BOX: &str = "0 0 480 200";
/// Where values are drawn; the rest is for labels. `y` runs from the bottom up.
const X: Range<f64> = 48.0..468.0;
const Y: Range<f64> = 174.0..20.0;

/// Maps days and values to the plot.
struct Plot {
    first: Date,
    last: Date,
    top: f64,
}

impl Plot {
    /// Where `day` begins.
    fn x(&self, day: Date) -> f64 {
        let days = |until: Date| until.duration_since(self.first).as_hours() as f64 / 24.0;
        between(X, days(day) / (days(self.last) + 1.0))
    }

    fn day_width(&self) -> f64 {
        X.end - self.x(self.last)
    }

    fn y(&self, value: f64) -> f64 {
        between(Y, value / self.top)
    }

    fn draw(
        &self,
        description: &str,
        ticks: impl IntoIterator<Item = (f64, String)>,
        marks: Markup,
    ) -> Markup {
        let span = self.last.duration_since(self.first).as_hours() / 24;
        html! {
            svg viewBox=(VIEW_BOX) role="img" aria-label=(description) {
                @for (value, label) in ticks {
                    line.grid x1=(X.start) x2=(X.end) y1=(self.y(value)) y2=(self.y(value)) {}
                    text x=(X.start - 6.0) y=(self.y(value) + 4.0) text-anchor="end" { (label) }
                }
                @for day in self.first.series((span / 5 + 1).days()).take_while(|day| *day <= self.last) {
                    @let x = self.x(day) + self.day_width() / 2.0;
                    text x=(x.min(X.end - 8.0)) y=(Y.start + 18.0) text-anchor="middle" { (day.strftime("%b %-d")) }
                }
                (marks)
            }
        }
    }
}

/// The point at `share` of the way through `range`, to a tenth of a pixel.
fn between(range: Range<f64>, share: f64) -> f64 {
    ((range.start + (range.end - range.start) * share) * 10.0).round() / 10.0
}

/// The running total of tokens, day by day, under the line of the limit.
pub(super) fn spending(report: &Report) -> Markup {
    let used = (report.spent + report.reserved).tokens;
    let top = used.max(report.limit).max(1) as f64;
    let plot = Plot {
        first: report.from,
        last: report.from.last_of_month(),
        top,
    };
    let totals = report
        .from
        .series(1.day())
        .take_while(|day| *day <= report.to)
        .scan(0u64, |total, day| {
            let added = report.days.get(&day).map_or(0, |tally| tally.used().tokens);
            *total = total.saturating_add(added);
            Some((day, added, *total))
        });
    let limit = plot.y(report.limit as f64);
    let marks = html! {
        @for (day, added, total) in totals.filter(|(_, _, total)| *total > 0) {
            @let y = plot.y(total as f64).min(Y.start - 1.0);
            rect x=(plot.x(day) + 1.0) y=(y) width=(format!("{:.1}", plot.day_width() - 2.0)) height=(format!("{:.1}", Y.start - y)) {
                title { (day) ": " (counted(added, "token")) ", " (grouped(total)) " so far" }
            }
        }
        line.limit x1=(X.start) x2=(X.end) y1=(limit) y2=(limit) {}
        text.limit x=(X.start + 2.0) y=(limit - 6.0) { "current limit: " (counted(report.limit, "token")) }
    };
    let ticks = [0.0, top / 2.0, top].map(|tokens| (tokens, abbreviated(tokens)));
    plot.draw(
        "Running total of tokens by day, against the limit",
        ticks,
        marks,
    )
}

fn abbreviated(count: f64) -> String {
    let (unit, suffix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| count >= *unit)
        .unwrap_or((1.0, ""));
    format!("{}{suffix}", (count / unit * 10.0).round() / 10.0)
}

/// The level as steps, from the agent's first move to the end of the report. The thin line is the
/// streak, on its way to the next level.
pub(super) fn ladder(report: &Report) -> Markup {
    let standing = &report.autonomy;
    let steps: Vec<_> = standing
        .history
        .iter()
        .filter(|step| day_of(step.ts) <= report.to)
        .collect();
    let first = steps
        .iter()
        .map(|step| day_of(step.ts))
        .fold(report.from, Date::min);
    let height = |level: Level| f64::from(u8::from(level));
    let plot = Plot {
        first,
        last: report.to,
        top: height(Level::UNASSIGNED),
    };

    let start = format!("M{} {}", X.start, plot.y(height(standing.start())));
    let (mut levels, mut streaks, mut points) = (start.clone(), start, Vec::new());
    let mut x = X.start;
    for step in steps {
        let hours = step.ts.as_second().rem_euclid(86_400) as f64 / 3_600.0;
        // Events made offline arrive out of order, and the line must not run backwards.
        x = x.max((plot.x(day_of(step.ts)) + plot.day_width() * hours / 24.0).round());
        let y = plot.y(height(step.level));
        levels += &format!("H{x}V{y}");
        streaks += &format!(
            "H{x}V{}",
            plot.y((height(step.level) + standing.progress(step.streak)).min(plot.top))
        );
        points.extend(step.moved.then_some((x, y, step)));
    }
    let marks = html! {
        path.streak d={ (streaks) "H" (X.end) } {}
        path d={ (levels) "H" (X.end) } {}
        @for (x, y, step) in points {
            circle cx=(x) cy=(y) r="4.5" { title { (day_of(step.ts)) ": " (step.reason) } }
        }
        text x=(X.end) y=(Y.end - 8.0) text-anchor="end" { "thin line: the streak towards the next level" }
    };
    let ticks = [Level::SMALL, Level::MODULE, Level::UNASSIGNED]
        .map(|level| (height(level), format!("level {level}")));
    plot.draw("Autonomy level over time", ticks, marks)
}
