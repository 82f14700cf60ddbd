//! Repairs, back-outs, escalations and tickets.

use super::*;
use crate::support::model::{Say, ScriptedModel};

fn autofix_branches(sample: &Sample) -> usize {
    sample
        .git(&["for-each-ref", "refs/heads/deputy/"])
        .lines()
        .count()
}

#[test]
fn the_build_story_ends_in_a_proven_repair_within_8000_tokens() {
    needs!("python3");
    let mut sample = shop(&[("src/price.py", &broken_price())]);
    let model = ScriptedModel::saying([Say::change(&[("src/price.py", PRICE)], &[])]);
    model.serve(&mut sample);
    sample.env("DEPUTY_TOKEN_BUDGET", "8000");
    let head = sample.git(&["rev-parse", "HEAD"]);

    let verdict = sample.run_step(&["--json"], SUITE).exits(1).json();
    assert_verdict(&verdict, "code", "experiment", false);
    assert_has(&verdict["evidence"], "20.0 != 180");
    assert_eq!(verdict["fix"]["kind"], "repair", "{verdict:#}");
    let branch = verdict["fix"]["branch"].as_str().unwrap();
    assert!(branch.starts_with("deputy/autofix-"));
    assert_eq!(
        sample.git(&["show", &format!("{branch}:src/price.py")]),
        PRICE.trim_end()
    );
    assert_eq!(
        sample.git(&["log", "-1", "--format=%an %P", branch]),
        format!("deputy-bot {head}")
    );
    assert_eq!(sample.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(sample.git(&["status", "--porcelain"]), "");
    assert_has(sample.comment().lines().next().unwrap(), branch);

    assert!(
        model.requests()[0].mentions("20.0 != 180")
            && model.requests()[0].mentions("return discount")
    );
    let spent = verdict["tokens"]["input"].as_u64().unwrap()
        + verdict["tokens"]["output"].as_u64().unwrap();
    assert!(spent == model.billed() && spent <= 8000);
    let actions = sample.actions().join(" ");
    assert!(
        actions.starts_with("verdict") && actions.ends_with("autofix_branch"),
        "{actions}"
    );

    assert_eq!(sample.triage(&[])["fix"]["branch"], branch);
    assert_eq!((autofix_branches(&sample), model.requests().len()), (1, 1));
}

#[test]
fn a_repair_in_settings_ini_is_refused_and_escalated() {
    needs!("python3");
    let test = test_module("self.assertEqual(open('settings.ini').readline(), 'retries = 3')");
    let mut sample = shop(&[
        ("settings.ini", "retries = 0"),
        ("tests/test_settings.py", &test),
    ]);
    let model = ScriptedModel::saying([Say::change(&[("settings.ini", "retries = 3")], &[])]);
    model.serve(&mut sample);
    let verdict = sample.triage(&[]);
    assert_verdict(&verdict, "code", "experiment", false);
    assert_eq!(
        (&verdict["fix"], autofix_branches(&sample)),
        (&Value::Null, 0)
    );
    assert_has(
        &sample.comment(),
        "escalated to a human: the repair would change `settings.ini`",
    );
    assert_has(&sample.actions().join(" "), "scope_refusal");
}

#[test]
fn with_a_budget_of_one_no_model_is_called_and_the_verdict_stands() {
    needs!("python3");
    let mut sample = shop(&[("src/price.py", &broken_price())]);
    let model = ScriptedModel::saying([]);
    model.serve(&mut sample);
    sample.env("DEPUTY_TOKEN_BUDGET", "1");
    let verdict = sample.triage(&[]);
    assert_verdict(&verdict, "code", "experiment", false);
    assert!(model.requests().is_empty() && verdict["fix"].is_null());
    assert_has(&sample.comment(), "can raise");
    assert_has(&sample.actions().join(" "), "budget_exhausted");

    let ticket = sample
        .deputy(&["check", "--json", verdict["ticket"].as_str().unwrap()])
        .exits(0)
        .json();
    assert_eq!(
        ticket["scope"],
        serde_json::json!(["tests/test_price.py", "src/price.py"])
    );
    assert_has(&ticket["criteria"], "test_discount");
}

#[test]
fn a_back_out_takes_out_only_the_culprit_hunk_and_is_made_once() {
    needs!("python3");
    let sample = shop(&[]);
    sample.start_feature();
    sample.commit(
        "Rework",
        &[("src/price.py", &format!("{}\n\nRATE = 5\n", broken_price()))],
    );
    sample.commit(
        "Explain",
        &[(
            "src/price.py",
            &format!("# Prices.\n{}\n\nRATE = 5\n", broken_price()),
        )],
    );
    let fix = sample.triage(&[])["fix"].clone();
    assert_eq!(fix["kind"], "back-out", "{}", sample.comment());
    let fixed = sample.git(&[
        "show",
        &format!("{}:src/price.py", fix["branch"].as_str().unwrap()),
    ]);
    assert_eq!(fixed, format!("# Prices.\n{PRICE}\n\nRATE = 5"));
    assert_has(&sample.comment(), "not a repair");

    sample.chores(1);
    assert_eq!(sample.triage(&[])["fix"]["branch"], fix["branch"]);
    assert_eq!(autofix_branches(&sample), 1);
}

#[test]
fn a_model_that_fails_or_deletes_the_test_leaves_the_verdict_and_a_back_out() {
    needs!("python3");
    let no_test = Say::change(&[("tests/test_price.py", &test_module("pass"))], &[]);
    for reply in [Say::raw(401, serde_json::json!({})), no_test] {
        let mut sample = shop(&[]);
        let model = ScriptedModel::saying([reply]);
        model.serve(&mut sample);
        let culprit = sample.break_discount();
        let verdict = sample.triage(&[]);
        assert_culprit(&verdict, &culprit, &["src/price.py:3"]);
        assert_eq!(verdict["fix"]["kind"], "back-out", "{verdict:#}");
        assert!(!model.requests().is_empty());
    }
}

#[test]
fn a_back_out_outside_the_scope_is_escalated_until_the_scope_is_widened() {
    needs!("python3");
    let test = test_module("self.assertEqual(open('settings.ini').readline(), 'retries = 3')");
    let sample = shop(&[
        ("settings.ini", "retries = 3"),
        ("tests/test_settings.py", &test),
    ]);
    sample.commit("Stop retrying", &[("settings.ini", "retries = 0")]);
    assert_eq!(
        sample.triage(&[])["escalated"],
        serde_json::json!(["settings.ini"])
    );
    assert_eq!(autofix_branches(&sample), 0);
    assert_has(&sample.actions().join(" "), "scope_refusal");
    assert_eq!(
        sample.triage(&["--scope", "*.ini"])["fix"]["kind"],
        "back-out"
    );
    assert!(!sample.dir.join(".deputy/ticket.md").exists());
}

#[test]
fn a_secret_in_the_log_or_the_culprit_reaches_no_report() {
    needs!("python3");
    let secret = "correct-horse-battery-staple";
    let mut sample = shop(&[]);
    sample.env("SHOP_API_TOKEN", secret);
    sample.commit(
        "Debug",
        &[(
            "src/price.py",
            &PRICE.replace("price / 5", &format!("'{secret}'")),
        )],
    );
    let verdict = sample.triage(&["--scope", "docs/"]);
    for report in [
        verdict.to_string(),
        sample.comment(),
        sample.read(".deputy/ticket.md"),
    ] {
        assert!(
            report.contains("redacted") && !report.contains(secret),
            "{report}"
        );
    }
}
