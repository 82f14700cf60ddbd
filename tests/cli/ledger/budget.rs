//! The budget in one checkout.

use super::*;

fn spender(policy: &str) -> (Sample, ScriptedModel) {
    let (mut sample, model) = (project(policy), model());
    model.serve(&mut sample);
    (sample, model)
}

#[test]
fn every_view_works_with_no_policy_no_identity_and_no_events() {
    let mut sample = Sample::with(&[("README.md", "A project\n")]);
    sample.env("DEPUTY_IDENTITY", "");
    let budget = budget(&sample);
    assert_eq!(
        [&budget["limit"], &budget["spent"], &budget["reserved"]],
        [10_000_000, 0, 0]
    );
    assert_eq!(sample.deputy(&["ledger", "--json"]).exits(0).stdout, "");
    sample
        .deputy(&["ledger", "verify"])
        .exits(0)
        .says("0 events");
    sample.deputy(&["autonomy"]).exits(0).says("level 0");
    sample.deputy(&["report"]).exits(0).says("n/a");
    assert_eq!(
        sample.git(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/main"
    );
    assert_eq!(sample.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_call_is_reserved_then_settled_at_what_the_server_billed() {
    let (mut sample, model) = spender("");
    sample.env("DEPUTY_TOKEN_BUDGET", "8000");
    triage(&sample);
    let (billed, events) = (model.billed(), sample.ledger());
    assert_eq!(sample.actions(), ["reserved", "settled", "verdict"]);
    assert_eq!(events[1]["tokens_spent"], billed);
    assert_eq!(events[1]["request_hash"], events[0]["request_hash"]);
    assert_eq!(events[1]["commit"], sample.git(&["rev-parse", "HEAD"]));
    assert_eq!(events[2]["budget_remaining"], 8000 - billed);

    sample.env("DEPUTY_IDENTITY", "");
    let budget = budget(&sample);
    assert_eq!(
        [&budget["limit"], &budget["spent"], &budget["reserved"]],
        [8000, billed, 0]
    );
    sample
        .deputy(&["budget"])
        .says("deputy-bot")
        .says("resets on");
}

#[test]
fn each_kind_of_limit_stops_the_call_and_names_its_key() {
    let prices = "[budget.prices]\n'claude-opus-5-5' = { input = 5, output = 25 }";
    for limit in [
        "tokens = 1",
        "tokens_per_day = 1",
        "tokens_per_run = 1",
        "cost = 0.001",
        "cost_per_day = 0",
        "cost_per_run = 0",
    ] {
        let (sample, model) = spender(&format!("[budget]\n{limit}\n{prices}"));
        triage(&sample);
        assert!(model.requests().is_empty(), "{limit}");
        let key = format!("`{}` under [budget]", limit.split(' ').next().unwrap());
        sample
            .deputy(&["ledger", "--action", "budget_exhausted"])
            .says(&key)
            .says("A maintainer can raise it");
    }
}

#[test]
fn a_limit_in_money_refuses_a_model_without_a_price() {
    let (sample, model) = spender("[budget]\ncost = 100");
    triage(&sample);
    assert!(model.requests().is_empty());
    sample.deputy(&["ledger"]).says("[budget.prices]");
}

#[test]
fn an_identity_has_its_own_limit_and_the_variable_outranks_it() {
    let (mut sample, model) = spender("[budget.identities.deputy-bot]\ntokens = 1");
    triage(&sample);
    assert!(model.requests().is_empty());
    triage(sample.env("DEPUTY_IDENTITY", "other-bot"));
    assert_eq!(budget(&sample)["spent"], model.billed());
    let own = budget(
        sample
            .env("DEPUTY_IDENTITY", "deputy-bot")
            .env("DEPUTY_TOKEN_BUDGET", "500"),
    );
    assert_eq!([&own["limit"], &own["spent"]], [500, 0]);
}

#[test]
fn eight_runs_at_once_in_one_checkout_stay_within_8000_tokens() {
    let mut sample = project("");
    let model = ScriptedModel::answering(|_| Say::text(&"word ".repeat(20_000)));
    model.serve(sample.env("DEPUTY_TOKEN_BUDGET", "8000"));
    let args = triage_args(&sample);
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| sample.deputy(&args)))));
    assert!((1..=8000).contains(&model.billed()), "{}", model.billed());
    assert_eq!(budget(&sample)["spent"], model.billed());
    assert_eq!(count(&sample, "verdict"), 8);
    sample.deputy(&["ledger", "verify"]).exits(0);
}

#[test]
fn deleting_reports_or_the_branch_does_not_reset_the_count() {
    let (sample, model) = spender("");
    triage(&sample);
    let billed = model.billed();
    std::fs::remove_dir_all(sample.dir.join(".deputy")).unwrap();
    sample.git(&["branch", "-D", BRANCH]);
    sample.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(budget(&sample)["spent"], billed);
    triage(&sample);
    assert_eq!(model.billed(), billed);

    sample
        .deputy(&["ledger", "accept", "-m", "I was cleaning up branches"])
        .exits(0);
    triage(&sample);
    assert_eq!(budget(&sample)["spent"], 2 * billed);
}

#[test]
fn a_ref_lock_left_by_a_killed_git_does_not_stop_the_next_run() {
    let sample = project("");
    triage(&sample);
    sample.write(".git/refs/heads/deputy-ledger.lock", "");
    triage(&sample);
    assert_eq!(count(&sample, "verdict"), 2);
}

#[test]
fn a_secret_from_the_environment_reaches_no_ledger_object() {
    let mut sample = project("");
    let secret = "correct-horse-battery-4711";
    Past::of(&sample).merges(0..1);
    sample
        .env("DEPLOY_PASSWORD", secret)
        .deputy(&[
            "autonomy",
            "defect",
            "agent/0",
            "-m",
            &format!("it logs {secret}"),
        ])
        .exits(0);
    let history = sample.git(&["log", "-p", BRANCH]);
    assert!(history.contains("it logs") && !history.contains(secret));
}
