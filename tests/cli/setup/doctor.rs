use serde_json::{Value, json};

use crate::support::Sample;
use crate::support::model::ScriptedModel;

fn statuses(report: &Value) -> Value {
    let checks = report["checks"].as_array().unwrap().iter();
    checks
        .map(|check| (check["name"].as_str().unwrap(), check["status"].clone()))
        .collect()
}

#[test]
fn doctor_tries_each_part_and_prints_the_fix() {
    let mut sample = Sample::with(&[("deputy.toml", "test = \"true\"\n")]);
    let report = sample.deputy(&["doctor", "--json"]).exits(0).json();
    let expected = json!({"policy": "ok", "identity": "ok", "sandbox": "ok", "tests": "warn", "model": "warn", "ledger": "ok", "forge": "ok"});
    assert_eq!(statuses(&report), expected);

    let model = ScriptedModel::saying([]);
    model.serve(&mut sample);
    sample
        .deputy(&["doctor"])
        .exits(0)
        .says("anthropic/claude-opus-5-5 answers");

    sample.write("deputy.toml", "test = \"false\"\n");
    sample
        .env("DEPUTY_IDENTITY", "")
        .env("DEPUTY_MODEL", "anthropic/missing");
    sample
        .deputy(&["doctor"])
        .exits(1)
        .says("set DEPUTY_IDENTITY")
        .says("Fix: see why with `deputy trial`")
        .says("check the model's name");
    assert!(model.requests().is_empty());
}
