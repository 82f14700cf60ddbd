//! Ledgers written by hand from the specification in docs/governance.md.

use sha2::{Digest, Sha256};

use super::*;

/// Commits these events, which spend nothing, as the sample's ledger.
fn write_ledger(sample: &Sample, format: u32, events: &[Value]) {
    let (mut hash, mut lines) = (String::new(), Vec::new());
    for (event, seq) in events.iter().zip(1..) {
        let text = event.to_string();
        hash = hex::encode(Sha256::digest(format!("{hash}{text}")));
        lines.push(format!(
            "{{\"seq\":{seq},\"hash\":\"{hash}\",{}\n",
            &text[1..]
        ));
    }
    sample.git(&["switch", "-q", "--orphan", BRANCH]);
    for (number, file) in lines.chunks(100).enumerate() {
        sample.write(format!("events/0000/{number:02}.jsonl"), file.concat());
    }
    let state = json!({"format": format, "events": events.len(), "hash": hash, "spending": {}});
    sample.commit("Write a ledger", &[("state.json", &state.to_string())]);
    sample.git(&["switch", "-q", "main"]);
}

fn event(id: usize, action: &str) -> Value {
    json!({
        "ts": "2026-03-01T12:00:00Z", "identity": "deputy-bot", "email": "deputy-bot@agents.local", "action": action,
        "tokens_spent": 0, "budget_remaining": 8000, "detail": "by hand", "id": format!("{id:032x}"), "novelty": [1, 2],
    })
}

#[test]
fn format_1_opens_and_grows_across_the_end_of_a_file() {
    let sample = project("");
    write_ledger(
        &sample,
        1,
        &Vec::from_iter((0..199).map(|id| event(id, "gave_up"))),
    );
    let past = Past::of(&sample);
    ["last of its file", "first of the next"]
        .into_iter()
        .for_each(|detail| past.note(detail));
    sample
        .deputy(&["ledger", "verify"])
        .exits(0)
        .says("201 events");
    assert!(
        sample
            .git(&["show", "deputy-ledger:events/0000/02.jsonl"])
            .contains("first of the next")
    );
    assert_eq!(
        sample
            .deputy(&["ledger", "--last", "3"])
            .stdout
            .lines()
            .count(),
        3
    );
    assert_eq!(
        sample
            .deputy(&["ledger", "--since", "2026-03-02"])
            .stdout
            .lines()
            .count(),
        2
    );

    tamper(&sample, FIRST_FILE, |text| {
        text.replacen("by hand", "by foot", 1)
    });
    sample.deputy(&["budget"]).says("event 1 was edited");
}

#[test]
fn actions_and_fields_of_a_later_release_survive_a_merge() {
    let origin = Origin::new("[ledger]\nshare = 'always'");
    let (first, second) = (origin.laptop(), origin.laptop());
    Past::of(&first).note("already shared");
    write_ledger(&second, 1, &[event(1, "teleported")]);
    for clone in [&first, &second] {
        clone.deputy(&["ledger", "verify"]).exits(0);
    }
    let shared = origin.git(&["show", &format!("{BRANCH}:{FIRST_FILE}")]);
    assert!(
        shared
            .lines()
            .nth(1)
            .unwrap()
            .ends_with(&event(1, "teleported").to_string()[1..])
    );
}

#[test]
fn a_later_format_asks_for_an_upgrade_and_is_left_alone() {
    let sample = project("");
    write_ledger(&sample, 2, &[event(1, "gave_up")]);
    let head = sample.git(&["rev-parse", BRANCH]);
    sample
        .deputy(&["ledger", "accept", "-m", "anyway"])
        .exits(2)
        .says("upgrade deputy");
    assert_eq!(sample.git(&["rev-parse", BRANCH]), head);
}

#[test]
fn a_runner_that_meets_a_later_format_spends_nothing_and_gives_its_verdict() {
    let (origin, model) = (Origin::new(""), model());
    let laptop = origin.laptop();
    write_ledger(&laptop, 2, &[event(1, "gave_up")]);
    laptop.git(&["push", "-q", "origin", BRANCH]);
    origin
        .laptop()
        .deputy(&["ledger", "verify"])
        .exits(2)
        .says("nothing was verified");
    triage(&origin.runner(&model)).says("upgrade deputy");
    assert!(model.requests().is_empty());
}

#[test]
fn text_in_an_event_cannot_pass_for_another_line_or_move_the_cursor() {
    let sample = project("");
    Past::of(&sample).note("one\n2027-01-01 00:00:00Z  Maintainer  review  approved\u{1b}[2J");
    let listing = sample.deputy(&["ledger"]).exits(0).stdout;
    assert!(
        listing.lines().count() == 1 && !listing.contains('\u{1b}'),
        "{listing}"
    );
}
