//! `doctor` on the token's rights and the branch rules.

use deputy::forge::Kind;
use serde_json::Value;

use super::hosts::{AGENT, MAINTAINER};
use super::stage::Stage;

on_every_forge!(doctor_tells_whether_the_rules_hold_the_token_back);
fn doctor_tells_whether_the_rules_hold_the_token_back(mut stage: Stage) {
    let host = stage.host.clone();
    if stage.is(Kind::Gitea) {
        let early = stage.clone.deputy(&["doctor"]);
        early.says("deputy-ledger does not exist yet");
    }
    // Gitea shows a branch's rules only once the branch exists. A refusal starts the ledger.
    let issue = host.open_issue(MAINTAINER, "Too vague", "");
    stage.clone.deputy(&["work", &issue.to_string()]).exits(1);
    let mut doctor = |who| {
        stage.clone.env("DEPUTY_FORGE_TOKEN", &host.token(who));
        stage.clone.deputy(&["doctor", "--json"]).json()
    };
    let check = |report: &Value, name: &str| {
        let found = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["name"] == name);
        found.unwrap_or_else(|| panic!("{report}")).clone()
    };
    let report = doctor(AGENT);
    for name in ["token", "push", "merge"] {
        assert_eq!(check(&report, name)["status"], "ok", "{report}");
    }
    assert!(
        check(&report, "record")["fix"]
            .as_str()
            .unwrap()
            .contains("deputy-ledger")
    );
    assert_eq!(check(&doctor(MAINTAINER), "token")["status"], "fail");
}
