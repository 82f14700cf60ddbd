//! Runs the decision procedure on made-up histories whose truth is known.

use anyhow::Result;

use super::inquiry::{Conclusion, Hint, Origin, Question, inquire};
use super::subject::{Line, Reading, Subject};

const TRIAGES: usize = 20_000;

/// Commits `0..=head` in a line. Each fails at its own rate, or does not build (`None`).
struct History<'a> {
    rates: &'a [Option<f64>],
    smells: bool,
    runs: Vec<Vec<Reading>>,
    random: &'a mut fastrand::Rng,
}

impl Subject for History<'_> {
    type Commit = usize;

    fn run(&mut self, commit: &usize) -> Result<Reading> {
        let reading = match self.rates[*commit] {
            Some(rate) if self.random.f64() < rate => Reading::Fail,
            Some(_) => Reading::Pass,
            None => Reading::Unclear,
        };
        self.runs[*commit].push(reading);
        Ok(reading)
    }

    fn readings(&self, commit: &usize) -> Vec<Reading> {
        self.runs[*commit].clone()
    }

    fn line(&mut self, tip: &usize, floor: Option<&usize>) -> Result<Line<usize>> {
        Ok(Line {
            commits: (0..=*tip).rev().collect(),
            floor: floor.map(|floor| tip - floor),
        })
    }

    fn merged_in(&mut self, _: &usize) -> Result<Vec<usize>> {
        Ok(Vec::new())
    }

    fn smells_of_chance(&mut self, _: &usize, _: &usize) -> Result<bool> {
        Ok(self.smells)
    }

    fn is_quick(&self) -> bool {
        false
    }

    fn patient(&self) -> bool {
        true
    }
}

/// Triages the last commit against a green first one. Returns the conclusion and the runs it took.
fn triage(
    rates: &[Option<f64>],
    smells: bool,
    random: &mut fastrand::Rng,
) -> (Conclusion<usize>, usize) {
    let question = Question {
        head: rates.len() - 1,
        baseline: Some(0),
        was_green: true,
        hint: Hint::None,
    };
    let mut history = History {
        rates,
        smells,
        runs: vec![Vec::new(); rates.len()],
        random,
    };
    let conclusion = inquire(&mut history, &question).unwrap();
    (conclusion, history.runs.iter().map(Vec::len).sum())
}

/// The share of triages, in percent, that end in a conclusion of the given kind.
fn percent(rates: &[Option<f64>], smells: bool, kind: impl Fn(&Conclusion<usize>) -> bool) -> f64 {
    let mut random = fastrand::Rng::with_seed(7);
    let hits = (0..TRIAGES).filter(|_| kind(&triage(rates, smells, &mut random).0));
    100.0 * hits.count() as f64 / TRIAGES as f64
}

/// A history of `length` commits whose rate changes from `before` to `after` at commit `at`.
fn step(length: usize, at: usize, before: f64, after: f64) -> Vec<Option<f64>> {
    let rate = |commit| Some(if commit < at { before } else { after });
    (0..length).map(rate).collect()
}

fn blames(conclusion: &Conclusion<usize>) -> bool {
    matches!(conclusion, Conclusion::Broken(_))
}

#[test]
fn an_old_flake_is_blamed_on_a_commit_in_under_one_percent_of_triages() {
    for length in [2, 65] {
        for rate in [0.1, 0.3, 0.5, 0.6, 0.7, 0.8] {
            let rates = step(length, 0, rate, rate);
            let blamed = percent(&rates, false, blames);
            let called_new = percent(&rates, false, |c| {
                matches!(c, Conclusion::Flaky(Origin::Introduced(_)))
            });
            println!("{length} commits, rate {rate}: blamed {blamed}%, called new {called_new}%");
            assert!(blamed + called_new < 1.0);
        }
    }
}

#[test]
fn a_new_flake_is_rarely_blamed_on_the_wrong_commit_or_taken_for_a_defect() {
    for rate in [0.3, 0.5, 0.8] {
        let rates = step(9, 4, 0.0, rate);
        let wrong = percent(
            &rates,
            false,
            |c| matches!(c, Conclusion::Broken(at) if at.bad != 4),
        );
        let (with_sign, without) = (
            percent(&rates, true, blames),
            percent(&rates, false, blames),
        );
        let called_new = percent(&rates, true, |c| {
            matches!(c, Conclusion::Flaky(Origin::Introduced(_)))
        });
        println!(
            "new flake, rate {rate}: wrong commit {wrong}%, called new {called_new}%, \
             taken for a defect {with_sign}% ({without}% with no sign of chance)"
        );
        assert!(wrong < 1.0 && with_sign < 1.0 && called_new > 85.0);
    }
}

#[test]
fn a_defect_is_found_at_any_commit_in_few_runs() {
    let mut random = fastrand::Rng::with_seed(7);
    for culprit in 1..=64 {
        let (conclusion, runs) = triage(&step(65, culprit, 0.0, 1.0), false, &mut random);
        assert!(matches!(conclusion, Conclusion::Broken(at) if at.bad == culprit));
        assert!(runs <= 15, "{runs} runs");
    }
}

#[test]
fn a_defect_on_top_of_a_flake_is_never_called_a_flake() {
    for rate in [0.2, 0.5, 0.8] {
        let rates = step(9, 4, rate, 1.0);
        let flaky = |c: &_| matches!(c, Conclusion::Flaky(_) | Conclusion::Passes);
        assert_eq!(percent(&rates, false, flaky), 0.0);
    }
}

#[test]
fn the_culprit_stays_in_the_answer_among_commits_that_do_not_build() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2_000 {
        let culprit = random.usize(1..40);
        let mut rates = step(40, culprit, 0.0, 1.0);
        let start = random.usize(1..39);
        rates[start..random.usize(start..40)].fill(None);
        let Conclusion::Broken(at) = triage(&rates, false, &mut random).0 else {
            panic!("no boundary in {rates:?}");
        };
        assert!(at.bad == culprit || at.untestable.contains(&culprit));
        assert!(at.untestable.iter().all(|commit| rates[*commit].is_none()));
    }
}
