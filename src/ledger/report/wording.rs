//! What the terminal and the page both say.

use super::{Ratio, Report, ranked};
use crate::count::{counted, grouped};
use crate::ledger::spending::day_of;
use crate::ledger::{Amount, Standing, Step};
use crate::policy::settings::budget::Money;

impl Report {
    pub(super) fn title(&self) -> String {
        format!("{} in {}", self.identity, self.from.strftime("%B %Y"))
    }

    /// The main figures, each with its label and what it is made of.
    pub(super) fn headlines(&self) -> [(&'static str, String, String); 8] {
        let ratio = |label, ratio: Ratio, noun, verb| {
            (
                label,
                ratio.percent(),
                format!("{} of {} {verb}", ratio.count, counted(ratio.of, noun)),
            )
        };
        let used = Ratio {
            count: (self.spent + self.reserved).tokens,
            of: self.limit,
        };
        let per_change = self.per_merged_change.map_or(
            ("n/a".to_owned(), "nothing was merged".to_owned()),
            |each| (grouped(each.tokens), self.cost(each)),
        );
        [
            (
                "Commits",
                grouped(self.commits),
                format!("{} merged", counted(self.merged, "pull request")),
            ),
            ratio("Merge rate", self.merge_rate, "new pull request", "merged"),
            ratio("CI pass rate", self.ci_pass_rate, "built commit", "passed"),
            ratio("Rework", self.rework, "new pull request", "reworked"),
            (
                "Defects",
                grouped(self.defects),
                "found after a merge".to_owned(),
            ),
            ratio("Approvals", self.approvals, "review", "approved"),
            (
                "Budget used",
                used.percent(),
                format!("{} of {}", grouped(used.count), counted(used.of, "token")),
            ),
            ("Tokens per merge", per_change.0, per_change.1),
        ]
    }

    fn cost(&self, amount: Amount) -> String {
        let money = self.settings.display(Money(amount.cost_micros));
        match (self.unpriced_tokens, amount.cost_micros) {
            (0, _) => money,
            (_, 0) => "cost unknown: no price is set".to_owned(),
            _ => format!("at least {money}"),
        }
    }

    pub(super) fn spending_summary(&self) -> String {
        let held = match self.reserved.tokens {
            0 => String::new(),
            tokens => format!(
                ", and {} reserved by calls that were never settled",
                grouped(tokens)
            ),
        };
        format!(
            "{} spent ({}){held}.",
            counted(self.spent.tokens, "token"),
            self.cost(self.spent)
        )
    }

    pub(super) fn autonomy_summary(&self) -> String {
        let Standing {
            level,
            reason,
            streak,
            ..
        } = &self.autonomy;
        format!(
            "Level {level} today: {reason}. The streak is {streak}. {}.",
            self.autonomy.next_step()
        )
    }

    /// Every promotion and demotion up to the end of the month.
    pub(super) fn level_changes(&self) -> impl Iterator<Item = &Step> {
        self.autonomy
            .history
            .iter()
            .filter(|step| step.moved && day_of(step.ts) <= self.to)
    }

    /// The lists of counts, each with its title, largest first.
    pub(super) fn rankings(&self) -> [(&'static str, Vec<(String, u64)>); 4] {
        [
            ("Verdicts by class", ranked(self.verdicts.clone())),
            (
                "Blocks",
                ranked(
                    self.blocks
                        .iter()
                        .map(|(kind, count)| ((*kind).to_owned(), *count)),
                ),
            ),
            (
                "Flakiest tests, by flake verdicts",
                self.flakiest_tests.clone(),
            ),
            ("Tokens by model", ranked(self.tokens_by_model.clone())),
        ]
    }
}
