//! Puts a finding into words: one line to act on, and the runs that support it.

use anyhow::Result;
use itertools::Itertools;

use super::case::Case;
use super::culprit::Cut;
use super::examine::{Examined, Finding};
use super::from_log::by_signatures;
use super::probe::Probe;
use super::report::{Class, Culprit, Failure, Flake};
use super::subject::Subject;
use crate::count::counted;
use crate::git::Oid;
use crate::logs::Cause;
use crate::trial::TestId;

const SHOWN_PLACES: usize = 3;
const SETTINGS: &str = "Give trials what the suite needs in deputy.toml: `sandbox.ports` for a local service, `sandbox.env` for a variable, `sandbox.read` for a file.";

/// `probe` is aimed at the failure. `can_pass` says whether the whole command has passed.
pub fn failure(
    case: &Case,
    probe: &Probe,
    examined: &Examined,
    tests: Vec<TestId>,
    can_pass: bool,
) -> Result<Failure> {
    let words = Words {
        case,
        probe,
        what: name(&tests).unwrap_or_else(|| code(&case.command.to_string())),
        cause: examined.cause.as_ref(),
        can_pass,
    };
    let (what, head) = (&words.what, words.record(&probe.head));
    let failure = match &examined.finding {
        Finding::Broken(cut) => words.broken(cut)?,
        Finding::Steady => Failure::new(
            Class::Code,
            format!("{what} fails every time, so a retry will not help."),
            format!(
                "It {head}, with no sign of an outside cause. No earlier commit was found that passes, so none is blamed."
            ),
        ),
        Finding::Since(good) => Failure::new(
            Class::Code,
            format!("{what} was probably broken after {}.", words.commit(good)),
            format!(
                "It {head}, and {}. The runs ended before a commit could be blamed.",
                words.record(good)
            ),
        ),
        Finding::BaselineFails => words.baseline_fails(),
        Finding::Outside { cleared: true } => words.env(format!(
            "The cause has since cleared, or is not on this machine: {what} {head}."
        )),
        Finding::Outside { cleared: false } => {
            words.env(format!("The cause is still there: {what} {head}."))
        }
        Finding::Flaky(flake) => words.flaky(flake),
        Finding::FromEarlier(commit) => Failure::new(
            Class::Unknown,
            format!(
                "the log seems to be from {}, and the failure is fixed since.",
                words.commit(commit)
            ),
            format!(
                "{what} {head}, and {}. To judge that commit, pass `--commit {}`.",
                words.record(commit),
                commit.short()
            ),
        ),
        Finding::Unexplained(why) => Failure::new(
            Class::Unknown,
            format!("no cause was found for the failure of {what}: {why}."),
            format!("The command {head}."),
        ),
        Finding::Untested(_) => by_signatures(case.log),
    };
    Ok(Failure { tests, ..failure })
}

/// What limits a finding.
pub fn notes(case: &Case, probe: &Probe, examined: &Examined) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(why) = &examined.stopped {
        notes.push(format!("The experiments stopped early: {why}."));
    }
    match &examined.finding {
        Finding::Untested(why) if examined.stopped.is_none() => {
            notes.push(format!("The failure was not reproduced: {why}."));
        }
        Finding::Broken(_) if examined.stopped.is_some() => {
            notes.push("Fewer hunks than those listed may be to blame.".to_owned());
        }
        _ => {}
    }
    let unchecked = matches!(
        examined.finding,
        Finding::BaselineFails | Finding::Steady | Finding::Untested(_)
    );
    if !probe.way.sandboxed && !matches!(examined.finding, Finding::Flaky(_)) {
        notes.push(format!(
            "The sandbox changes the result, so this verdict rests on runs outside it, and no fix can be proven. {SETTINGS}"
        ));
    } else if unchecked && !case.allows_control_runs() {
        notes.push(format!(
            "No control run was allowed outside the sandbox, which may itself cause a failure. {SETTINGS}"
        ));
    }
    notes
}

/// "`a`", or "`a` (and 2 more)".
pub fn name(tests: &[TestId]) -> Option<String> {
    let first = code(&tests.first()?.to_string());
    Some(match tests.len() - 1 {
        0 => first,
        more => format!("{first} (and {more} more)"),
    })
}

/// Text in backticks that it cannot close, short enough for a headline.
pub fn code(text: &str) -> String {
    format!("`{:.160}`", text.replace('`', "'").replace('\n', " "))
}

pub fn quote_cause(cause: &Cause) -> String {
    format!("Line {} of the log says {}.", cause.line, code(&cause.text))
}

struct Words<'a> {
    case: &'a Case<'a>,
    probe: &'a Probe<'a>,
    what: String,
    cause: Option<&'a Cause>,
    can_pass: bool,
}

impl Words<'_> {
    fn commit(&self, commit: &Oid) -> String {
        if self.case.uncommitted.as_ref() == Some(commit) {
            "the uncommitted changes".to_owned()
        } else {
            code(commit.short())
        }
    }

    /// Such as "failed 4 of 4 runs on `abc`".
    fn record(&self, commit: &Oid) -> String {
        let (tally, place) = (self.probe.tally(commit), self.commit(commit));
        let hung = self.probe.runs_of(commit).all(|run| run.hung);
        let (verb, count) = match tally.failed {
            0 => ("passed", tally.passed),
            failed if hung => ("did not finish in", failed),
            failed => ("failed", failed),
        };
        let runs = counted(tally.runs(), "run");
        format!("{verb} {count} of {runs} on {place}")
    }

    fn broken(&self, cut: &Cut) -> Result<Failure> {
        let case = self.case;
        let culprit = cut.culprit(case.repo, case.fork.as_ref(), case.agent)?;
        let (summary, grounds) = (self.blame(&culprit), self.grounds(cut, &culprit));
        Ok(Failure {
            culprit: Some(culprit),
            ..Failure::new(Class::Code, summary, grounds)
        })
    }

    fn blame(&self, culprit: &Culprit) -> String {
        let mut who = self.commit(&culprit.commit);
        if culprit.on_base {
            who += ", already on the base branch,";
        }
        let shown = culprit.hunks.iter().take(SHOWN_PLACES);
        let mut places = shown.map(|hunk| code(&hunk.to_string())).join(", ");
        if culprit.hunks.len() > SHOWN_PLACES {
            places += " and more";
        }
        format!("{who} broke {} at {places}.", self.what)
    }

    fn grounds(&self, cut: &Cut, culprit: &Culprit) -> String {
        let at = &cut.boundary;
        let before = if self.probe.exercised(&at.good) {
            self.record(&at.good)
        } else {
            format!("is not yet there on {}", self.commit(&at.good))
        };
        let hunks = match culprit.hunks.len() {
            1 => "that hunk".to_owned(),
            count => format!("those {count} hunks"),
        };
        let mut explanation = format!(
            "It {}, and {before}. With {hunks} taken out, the failure is gone.",
            self.record(&at.bad)
        );
        if !at.untestable.is_empty() {
            explanation += &format!(
                " The commits in between ({}) break in another way, so the culprit is inferred from who changed those lines.",
                at.untestable.len()
            );
        }
        let mut runs = self.probe.experiments.runs.iter();
        if !self.probe.way.narrow
            && runs.any(|run| run.narrowed && run.passed && run.tree == self.probe.head)
        {
            explanation +=
                " It passes alone and fails in its suite, so another test leaves something behind.";
        }
        explanation
    }

    fn baseline_fails(&self) -> Failure {
        let Some(baseline) = &self.case.baseline else {
            return self.env(String::new());
        };
        let which = if baseline.was_green {
            "which was green"
        } else {
            "the merge base"
        };
        let there = format!("{}, {which}", self.record(&baseline.commit));
        self.env(if baseline.commit == self.probe.head {
            format!("{} {there}.", self.what)
        } else {
            format!(
                "{} {}. In the same way it {there}.",
                self.what,
                self.record(&self.probe.head)
            )
        })
    }

    fn env(&self, runs: String) -> Failure {
        match self.cause {
            Some(cause) => Failure::new(
                Class::Env,
                format!("{}. {}", cause.kind, cause.next_step),
                format!("{} {runs}", quote_cause(cause)),
            ),
            None => Failure::new(
                Class::Env,
                format!(
                    "{} now fails on a commit that was green. Look for what changed outside the repository: installed packages, tools, ignored files, variables or the date.",
                    self.what
                ),
                runs,
            ),
        }
    }

    fn flaky(&self, flake: &Flake) -> Failure {
        let what = &self.what;
        let summary = if flake.introduced {
            let who = flake
                .introduced_by
                .as_ref()
                .map(|commit| self.commit(commit));
            format!(
                "{what} is flaky, and this change introduced that{}. Fix it: a retry would only hide it.",
                who.map(|who| format!(" with {who}")).unwrap_or_default()
            )
        } else if self.can_pass {
            format!("{what} passes and fails on the same code. Retry the job.")
        } else {
            format!(
                "{what} passes and fails on the same code, but a retry may not turn the build green."
            )
        };
        let (failed, runs) = (flake.reruns.failed, flake.reruns.runs());
        let mut explanation = format!(
            "It failed in the build, and then in {failed} of {runs} reruns on {}: {}% of all runs.",
            self.commit(&self.probe.head),
            100 * (failed + 1) / (runs + 1)
        );
        if let Some(baseline) = self.case.baseline.as_ref().map(|at| &at.commit)
            && self.probe.exercised(baseline)
            && self.probe.tally(baseline).runs() > 0
            && *baseline != self.probe.head
        {
            explanation += &format!(" Before the change, it {}.", self.record(baseline));
        }
        if self.probe.test().is_some() {
            explanation += &match flake.earlier {
                0 => " The ledger has no earlier flake of this test.".to_owned(),
                count => format!(
                    " The ledger has {} of this test.",
                    counted(count, "earlier flake")
                ),
            };
        }
        Failure {
            flake: Some(flake.clone()),
            ..Failure::new(Class::Flake, summary, explanation)
        }
    }
}
