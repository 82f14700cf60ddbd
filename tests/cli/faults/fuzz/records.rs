//! The lines and totals of a ledger.

use bstr::ByteSlice;
use deputy::git::{Import, Oid, Repo};
use deputy::ledger::{Action, BRANCH, Budget, Call, Decision, Entry, Ledger, Report, Usage};
use deputy::logs::Redactor;
use deputy::policy::{Config, Identity};
use itertools::Itertools;

use super::fuzz;
use crate::support::Sample;

const FILES: [&str; 2] = ["events/0000/00.jsonl", "state.json"];

/// A model call, and a change from its proposal to a defect.
fn record_a_story(ledger: &Ledger, config: &Config, agent: &Identity, commit: &Oid) {
    let budget = Budget::new(ledger, config, agent);
    let call = Call {
        model: "ollama/any".into(),
        input: 90,
        output: 200,
        min_output: 1,
        request_hash: String::new(),
    };
    let reservation = budget.reserve(&call).unwrap().unwrap();
    budget
        .settle(
            reservation,
            Usage {
                input: 80,
                output: 20,
                ..Usage::default()
            },
        )
        .unwrap();
    for action in [
        Action::AutofixBranch {
            kind: "repair".into(),
            command: None,
        },
        Action::Rework { major: true },
        Action::Review {
            decision: Decision::Approve,
        },
        Action::Merged {
            merge: commit.clone(),
        },
        Action::Verdict {
            class: "code".into(),
            basis: "log".into(),
            tests: vec!["a".into()],
            culprit: Some(commit.clone()),
        },
    ] {
        ledger
            .record(
                agent,
                Entry::new(action, "It happened.")
                    .branch("fix")
                    .commit(commit),
            )
            .unwrap();
    }
}

#[test]
fn damage_to_events_is_found_and_the_ledger_can_still_be_read() {
    let sample = Sample::with(&[("a", "")]);
    let (repo, config) = (Repo::discover(&sample.dir).unwrap(), Config::default());
    let agent = Identity::agent("deputy-bot", None).unwrap();
    let ledger = Ledger::open(&repo, &config, &Redactor::default()).unwrap();
    record_a_story(&ledger, &config, &agent, &repo.resolve("HEAD").unwrap());
    let sound = repo.resolve(BRANCH).unwrap();
    let samples = FILES
        .iter()
        .map(|path| repo.read(&sound, path).unwrap().unwrap())
        .collect_vec();
    let today = jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::now())
        .date();

    fuzz(6, &samples, |number, bytes| {
        let files = vec![(FILES[number].to_owned(), bytes.to_vec())];
        let import = Import {
            parent: Some(&sound),
            replace: false,
            files,
            message: "Edit".into(),
            author: agent.clone(),
        };
        let edited = repo.import(&import).unwrap();
        // With no private refs, this is a fresh clone, which reads every event.
        let fresh = repo.refs("refs/deputy/").unwrap().into_iter();
        fresh.for_each(|name| drop(sample.git(&["update-ref", "-d", &name])));
        sample.git(&["branch", "-f", BRANCH, edited.as_str()]);

        let Ok(health) = ledger.verify() else {
            return assert!(FILES[number] == "state.json" && bytes.contains_str("format"));
        };
        assert!(number == 1 || health.sound == (bytes == samples[0]));
        ledger.standing(&agent).unwrap();
        let report = Report::of(&ledger, &agent, Some(today)).unwrap();
        assert!(!report.to_text().is_empty() && report.to_html().contains("deputy-bot"));
    });
}
