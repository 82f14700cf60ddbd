//! Verdicts with nothing run, and reports that describe this run.

use serde_json::json;

use super::*;
use crate::support::model::{Say, ScriptedModel};

const NO_TRIALS: &[&str] = &["--no-trials"];

#[test]
fn signatures_decide_without_trials_and_never_recommend_a_retry() {
    let sample = shop(&[]);
    for (log, class) in [
        ("curl: (6) Could not resolve host: example.invalid\n", "env"),
        (
            "error[E0425]: cannot find value `x` in this scope\n --> src/lib.rs:1:1\n",
            "code",
        ),
        ("##[error]Process completed with exit code 1.\n", "unknown"),
        ("", "unknown"),
    ] {
        sample.save_log(log);
        let verdict = sample.triage_log(NO_TRIALS, &[]);
        assert_verdict(&verdict, class, "log", false);
        assert_eq!(verdict["runs"], json!([]));
    }
    assert_has(&sample.comment(), "the log is empty");
}

#[test]
fn a_model_cites_lines_by_number_and_cannot_invent_one() {
    let mut sample = shop(&[]);
    let opinion = |lines| {
        Say::text(
            &json!({"classification": "env", "lines": lines, "reason": "No seat."}).to_string(),
        )
    };
    let model = ScriptedModel::saying([opinion(json!([2, 99])), opinion(json!([99]))]);
    model.serve(&mut sample);
    sample.save_log("Checking the licence\nerror: all seats are taken\n");
    let verdict = sample.triage_log(NO_TRIALS, &[]);
    assert_verdict(&verdict, "env", "model", false);
    assert_eq!(
        verdict["evidence"],
        json!([{"first_line": 2, "last_line": 2, "text": "error: all seats are taken"}])
    );
    assert_verdict(&sample.triage_log(NO_TRIALS, &[]), "unknown", "log", false);
}

#[test]
fn a_missing_sandbox_or_an_unwritable_ledger_does_not_lose_the_verdict() {
    needs!("python3");
    let mut sample = shop(&[]);
    sample.env("DEPUTY_SANDBOX", "none");
    let culprit = sample.break_discount();
    sample.git(&["branch", "deputy-ledger/in-the-way"]);
    let verdict = sample.triage(&[]);
    assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
    assert_has(&verdict["notes"], "The ledger could not be written");
}

#[test]
fn a_run_that_fails_or_is_green_leaves_no_older_comment() {
    let sample = shop(&[]);
    let comment = sample.dir.join(".deputy/review-comment.md");
    sample.save_log("Killed\n");
    for later in [
        &["triage", "--log", "absent.log"][..],
        &["run", "--", "true"],
    ] {
        sample.triage_log(NO_TRIALS, &[]);
        assert!(comment.exists());
        sample.deputy(later);
        assert!(!comment.exists());
    }
}

#[test]
fn a_last_green_commit_that_does_not_exist_is_wrong_usage() {
    let sample = shop(&[]);
    let triage = ["triage", "--log", "-", "--last-green", "v9", "--", "true"];
    sample
        .deputy(&triage)
        .exits(2)
        .says("no branch or commit `v9`");
}
