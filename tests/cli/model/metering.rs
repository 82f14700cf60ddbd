use serde_json::json;

use super::*;

#[test]
fn the_output_cap_is_cut_so_that_no_call_overshoots() {
    for name in ["anthropic", "openai/large", "ollama/large"] {
        let mut sample = shell_project("src/, tests/");
        sample.write(
            "deputy.toml",
            sample.read("deputy.toml") + "[agent]\nmethod = \"tools\"\n",
        );
        let model = ScriptedModel::saying(vec![Say::Text("word ".repeat(40_000)); 9]);
        model.serve(&mut sample);
        work(
            sample
                .env("DEPUTY_MODEL", name)
                .env("DEPUTY_TOKEN_BUDGET", "6000"),
        )
        .exits(1)
        .says("budget");
        assert!(
            (1..=6000).contains(&model.billed()),
            "{name} billed {}",
            model.billed()
        );
        assert_eq!(spent(&sample), model.billed());
        assert!(sample.actions().contains(&"budget_exhausted".to_owned()));
    }
}

#[test]
fn with_no_budget_nothing_is_sent() {
    let (run, model, _) = ask("anthropic", "1", []);
    assert_eq!(
        (&run.exits(1).json()["outcome"], model.requests().len()),
        (&json!("gave-up"), 0)
    );
}

#[test]
fn input_counts_even_where_it_is_far_more_than_was_reserved() {
    let reply = json!({"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 150_000, "output_tokens": 100}});
    let (_, model, sample) = ask("anthropic", "200000", vec![Say::raw(200, reply); 3]);
    assert_eq!((spent(&sample), model.requests().len()), (150_100, 1));
}

#[test]
fn a_reply_that_cannot_be_read_or_has_no_usage_costs_all_that_was_reserved() {
    let nonsense = Say::Raw {
        status: 200,
        headers: vec![],
        body: "<html>".to_owned(),
    };
    for say in [
        nonsense,
        Say::raw(200, json!({"content": [], "stop_reason": "end_turn"})),
    ] {
        let (_, _, sample) = ask("anthropic", "8000", [say]);
        assert_eq!(spent(&sample), 8000);
    }
}
