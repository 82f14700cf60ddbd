//! Damage to the ledger is found, stops spending, and is mended only by a human.

use super::*;

fn three_events() -> Sample {
    let sample = project("");
    let past = Past::of(&sample);
    ["first", "second", "third"]
        .into_iter()
        .for_each(|detail| past.note(detail));
    sample
}

fn keep_lines(text: &str, order: &[usize]) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    order.iter().map(|&index| lines[index]).collect()
}

/// A clone that has the branch as it now is, and knows no earlier head.
fn stranger(sample: &Sample) -> Sample {
    let stranger = project("");
    stranger.git(&[
        "fetch",
        "-q",
        sample.dir.to_str().unwrap(),
        &format!("{BRANCH}:{BRANCH}"),
    ]);
    stranger
}

#[test]
fn an_edited_dropped_or_reordered_event_is_named_with_or_without_an_earlier_head() {
    type Edit = fn(String) -> String;
    let cases: [(&str, Edit, &str); 6] = [
        (
            FIRST_FILE,
            |text| text.replace("second", "other"),
            "event 2 was edited",
        ),
        (
            FIRST_FILE,
            |text| keep_lines(&text, &[0, 2]),
            "event 3 stands where event 2 belongs",
        ),
        (
            FIRST_FILE,
            |text| keep_lines(&text, &[1, 0, 2]),
            "event 2 stands where event 1 belongs",
        ),
        (
            FIRST_FILE,
            |text| keep_lines(&text, &[0, 1]),
            "after number 2 were dropped",
        ),
        (
            FIRST_FILE,
            |text| text + "not an event\n",
            "event 4 cannot be read",
        ),
        (
            "state.json",
            |text| text.replace("{}", r#"{"bot":{"months":{},"days":{}}}"#),
            "state.json does not match",
        ),
    ];
    for (file, edit, problem) in cases {
        let sample = three_events();
        tamper(&sample, file, edit);
        sample.deputy(&["ledger", "verify"]).exits(1).says(problem);
        stranger(&sample)
            .deputy(&["ledger", "verify"])
            .exits(1)
            .says(problem);
    }
}

#[test]
fn a_valid_chain_committed_over_the_old_one_is_found_from_history_alone() {
    let (sample, forged) = (three_events(), three_events());
    sample.git(&["fetch", "-q", forged.dir.to_str().unwrap(), BRANCH]);
    let commit = sample.git(&[
        "commit-tree",
        "FETCH_HEAD^{tree}",
        "-p",
        BRANCH,
        "-m",
        "Tidy up",
    ]);
    sample.git(&["branch", "-f", BRANCH, &commit]);
    stranger(&sample)
        .deputy(&["ledger", "verify"])
        .exits(1)
        .says("rewritten");
}

#[test]
fn a_rewound_branch_heals_when_it_is_put_back_and_loses_nothing_meanwhile() {
    let sample = three_events();
    let head = sample.git(&["rev-parse", BRANCH]);
    sample.git(&["branch", "-f", BRANCH, &format!("{head}~2")]);
    sample
        .deputy(&["ledger", "verify"])
        .exits(1)
        .says("rewound: it has 1 event, and had 3");
    Past::of(&sample).note("fourth");
    sample.git(&["branch", "-f", BRANCH, &head]);
    sample
        .deputy(&["ledger", "verify"])
        .exits(0)
        .says("4 events");
}

#[test]
fn verify_does_not_take_the_private_refs_on_trust() {
    let sample = three_events();
    tamper(&sample, FIRST_FILE, |text| text.replace("first", "other"));
    for name in ["trusted", "branch"] {
        sample.git(&["update-ref", &format!("refs/deputy/ledger/{name}"), BRANCH]);
    }
    sample
        .deputy(&["ledger", "verify"])
        .exits(1)
        .says("event 1 was edited");
    assert_eq!(budget(&sample)["damage"]["remote"], false);
}

#[test]
fn only_a_human_accepts_damage_and_the_original_event_comes_back() {
    let mut sample = three_events();
    sample
        .deputy(&["ledger", "accept", "-m", "why not"])
        .exits(1)
        .says("nothing to accept");
    tamper(&sample, FIRST_FILE, |text| text.replace("second", "other"));
    sample
        .env("GIT_COMMITTER_NAME", "deputy-bot")
        .deputy(&["ledger", "accept", "-m", "fine"])
        .exits(1)
        .says("only a human");
    sample.deputy(&["ledger", "verify"]).exits(1);

    sample
        .env("GIT_COMMITTER_NAME", "Maintainer")
        .deputy(&["ledger", "accept", "-m", "a stray edit"])
        .exits(0);
    sample.deputy(&["ledger", "verify"]).exits(0);
    let events = sample.ledger();
    assert_eq!(events[1]["detail"], "second");
    assert_eq!(
        [&events[4]["action"], &events[4]["identity"]],
        ["ledger_accepted", "Maintainer"]
    );
    stranger(&sample).deputy(&["ledger", "verify"]).exits(0);
}

#[test]
fn an_edit_on_the_remote_stops_every_runner_until_it_is_accepted() {
    let (origin, model) = (Origin::new(""), model());
    let veteran = origin.runner(&model);
    triage(&veteran);
    let billed = model.billed();
    let laptop = origin.laptop();
    tamper(&laptop, FIRST_FILE, |text| {
        text.replace(&format!("\"tokens_spent\":{billed}"), "\"tokens_spent\":0")
    });
    laptop.git(&["push", "-q", "origin", BRANCH]);
    for runner in [&origin.runner(&model), &veteran] {
        triage(runner).says("fails verification");
    }
    assert_eq!(model.billed(), billed);

    origin.git(&["config", "receive.denyNonFastForwards", "true"]);
    veteran
        .deputy(&["ledger", "accept", "-m", "undoing an edit"])
        .exits(0);
    let fresh = origin.runner(&model);
    triage(&fresh);
    assert_eq!(budget(&fresh)["spent"], 2 * billed);
}

#[test]
fn a_rewound_or_deleted_remote_is_found_and_whoever_knows_more_restores_it() {
    for damage in [
        &["update-ref", "refs/heads/deputy-ledger", "deputy-ledger~4"][..],
        &["branch", "-D", BRANCH],
    ] {
        let (origin, model) = (Origin::new(""), model());
        let veteran = origin.runner(&model);
        triage(&veteran);
        // This clone has never run deputy: it knows only the head that git saw.
        let laptop = origin.laptop();
        triage(&veteran);
        origin.git(damage);
        veteran
            .deputy(&["ledger", "verify"])
            .exits(1)
            .says("the remote branch");
        laptop
            .deputy(&["ledger", "verify"])
            .exits(1)
            .says("the remote branch");

        laptop
            .deputy(&["ledger", "accept", "-m", "a mistaken push"])
            .exits(0);
        veteran.deputy(&["ledger", "verify"]).exits(0);
        assert_eq!(budget(&origin.runner(&model))["spent"], model.billed());

        // An acceptance excuses what came before it, and nothing after.
        origin.git(&["update-ref", "refs/heads/deputy-ledger", "deputy-ledger~1"]);
        veteran
            .deputy(&["ledger", "verify"])
            .exits(1)
            .says("rewound");
    }
}
