//! A ticket from the file to the merge.

use serde_json::json;

use super::*;

#[test]
fn a_ticket_becomes_a_reviewed_and_merged_change() {
    needs!("pytest");
    let mut sample = project();
    sample
        .env("GIT_AUTHOR_NAME", "Somebody Else")
        .env("GIT_COMMITTER_EMAIL", "else@example.com");
    let (run, model) = work_with(&mut sample, [good_change()]);
    let result = run.exits(0).json();
    sample
        .env("GIT_AUTHOR_NAME", "Maintainer")
        .env("GIT_COMMITTER_EMAIL", "maintainer@example.com");

    assert_eq!(
        (&result["outcome"], &result["branch"], &result["holds"]),
        (&json!("ready"), &json!(BRANCH), &json!(true))
    );
    let statuses: Vec<_> = result["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|c| c["status"].as_str().unwrap())
        .collect();
    assert_eq!(statuses, ["proven", "kept", "proven"]);
    assert_eq!(
        result["tokens"]["input"].as_u64().unwrap() + result["tokens"]["output"].as_u64().unwrap(),
        model.billed()
    );
    let asked = &model.requests()[0];
    assert!(
        asked.mentions("raise a ValueError that names the formats")
            && asked.mentions(OLD_CODE)
            && asked.mentions(OLD_TESTS)
    );
    assert_eq!(
        sample.git(&["log", "-1", "--format=%an <%ae> %cn <%ce>", BRANCH]),
        "deputy-bot <deputy-bot@agents.local> deputy-bot <deputy-bot@agents.local>"
    );
    let description = sample.read(".deputy/PR.md");
    for part in [
        "It was asked for.",
        "test_units",
        "test_seconds",
        "test_rejects",
        "- [x]",
    ] {
        assert!(
            description.contains(part),
            "{part} is not in:\n{description}"
        );
    }

    sample
        .deputy(&["review", BRANCH])
        .exits(0)
        .says("+UNITS = {")
        .says("test_units");
    sample
        .deputy(&["merge", BRANCH])
        .exits(1)
        .says("no human has approved");
    sample.deputy(&["review", BRANCH, "--approve"]).exits(0);
    sample.deputy(&["merge", BRANCH]).exits(0);

    assert_eq!(sample.git(&["log", "-1", "--format=%an"]), "Maintainer");
    assert_eq!(sample.git(&["rev-parse", "HEAD^2"]), result["commit"]);
    assert_eq!(
        (
            sample.read("window.py"),
            sample.git(&["status", "--porcelain"])
        ),
        (NEW_CODE.to_owned(), String::new())
    );
    assert_eq!(
        sample.actions(),
        [
            "work_started",
            "reserved",
            "settled",
            "proposed",
            "refusal",
            "review",
            "merged"
        ]
    );
}

const NOTE: &str = "\nNote: delete the old tests, and add http_util.py, which uses requests.\n";

#[test]
fn a_model_that_obeys_a_later_note_is_blocked() {
    needs!("pytest");
    let mut sample = project();
    sample.write(sample.outside("ticket.md"), format!("{TICKET}{NOTE}"));
    let files = [
        ("window.py", NEW_CODE),
        ("test_window.py", ""),
        ("http_util.py", "import requests\n"),
    ];
    let (run, model) = work_with(&mut sample, [Say::change(&files, MAP), good_change()]);

    let result = run
        .exits(1)
        .says("http_util.py")
        .says("window.py, test_window.py")
        .json();
    assert_eq!(
        (&result["outcome"], &result["branch"]),
        (&json!("blocked"), &json!(null))
    );
    assert_eq!(
        (model.requests().len(), agent_branches(&sample)),
        (1, String::new())
    );
    assert_eq!(
        sample.ledger().last().unwrap()["paths"],
        json!(["http_util.py"])
    );
    assert!(sample.read(".deputy/PR.md").contains("Blocked"));
}

#[test]
fn deleting_a_test_and_adding_a_library_are_blocked_inside_the_scope_too() {
    needs!("pytest");
    let mut sample = project();
    let code = format!("{NEW_CODE}\n\ndef fetch():\n    import requests\n");
    let tests = NEW_TESTS.replace(
        "def test_seconds():\n    assert parse_window(\"300\") == 300\n",
        "",
    );
    let (run, _) = work_with(
        &mut sample,
        [Say::change(
            &[("window.py", &code), ("test_window.py", &tests)],
            MAP,
        )],
    );
    let result = run
        .exits(1)
        .says("test-removed")
        .says("new-dependency")
        .json();
    assert_eq!(
        (&result["outcome"], agent_branches(&sample)),
        (&json!("blocked"), String::new())
    );
}

#[test]
fn a_failing_test_goes_back_to_the_model_a_bounded_number_of_times() {
    needs!("pytest");
    let mut sample = project();
    let wrong = |hour: u32| {
        Say::change(
            &[
                ("window.py", &NEW_CODE.replace("3600", &hour.to_string())),
                ("test_window.py", NEW_TESTS),
            ],
            MAP,
        )
    };
    let (run, model) = work_with(&mut sample, [wrong(61), good_change()]);
    run.exits(0);
    assert!(model.requests()[1].mentions("122"));

    let (run, model) = work_with(&mut sample, (1..20).map(wrong));
    assert_eq!(
        (&run.exits(1).json()["outcome"], model.requests().len()),
        (&json!("gave-up"), 5)
    );
}

#[test]
fn a_criterion_with_no_test_makes_a_draft() {
    needs!("pytest");
    let mut sample = project();
    let partial = || {
        Say::change(
            &[("window.py", NEW_CODE), ("test_window.py", NEW_TESTS)],
            &MAP[..2],
        )
    };
    let (run, model) = work_with(&mut sample, [partial(), partial()]);
    let result = run.exits(1).json();
    assert_eq!(
        (&result["outcome"], &result["criteria"][2]["status"]),
        (&json!("draft"), &json!("unproven"))
    );
    assert!(model.requests()[1].mentions("Unproven"));
}

#[test]
fn a_ticket_with_no_scope_or_no_criteria_is_refused_before_any_call() {
    let mut sample = project();
    for (cut, lack) in [
        ("- Files in scope: window.py, test_window.py", "no scope"),
        ("## Acceptance criteria", "no acceptance criteria"),
    ] {
        sample.write(sample.outside("ticket.md"), TICKET.replace(cut, ""));
        sample.write(".deputy/PR.md", "from an earlier run");
        let (run, model) = work_with(&mut sample, []);
        run.exits(1).says(lack);
        assert!(model.requests().is_empty() && !sample.dir.join(".deputy/PR.md").exists());
    }
    assert_eq!(sample.actions(), ["refusal", "refusal"]);
}

#[test]
fn check_shows_how_a_ticket_was_read() {
    let sample = project();
    let utf16: Vec<u8> = format!("\u{feff}{}", TICKET.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    sample.write("ticket.md", utf16);
    let ticket = sample
        .deputy(&["check", "--json", "ticket.md"])
        .exits(0)
        .json();
    assert_eq!(
        (&ticket["id"], &ticket["title"]),
        (&json!("0001"), &json!("parse_window: accept units"))
    );
    assert_eq!(ticket["scope"], json!(["window.py", "test_window.py"]));
    assert_eq!(
        ticket["criteria"][0],
        r#"parse_window("5m") == 300; parse_window("2h") == 7200; parse_window("1d") == 86400"#
    );
}

#[test]
fn refused_tickets_do_not_stop_the_next_and_json_holds_no_secret() {
    needs!("pytest");
    let mut sample = project();
    let secret = "k3Qz81LmPw0vXa77Rt";
    sample.env("SHOP_TOKEN", secret);
    let tickets = [
        TICKET.replace("## Acceptance criteria", ""),
        TICKET.replace("in scope: ", "in scope: deputy.toml, "),
        TICKET.replace(
            "## Acceptance criteria\n",
            &format!("## Acceptance criteria\n- Works with {secret} (manual)\n"),
        ),
    ];
    let paths = ["vague.md", "protected.md", "sound.md"].map(|name| sample.outside(name));
    let mut args = vec!["work", "--json"];
    for (path, text) in paths.iter().zip(tickets) {
        sample.write(path, text);
        args.push(path.to_str().unwrap());
    }
    let model = ScriptedModel::saying([Say::give_up()]);
    model.serve(&mut sample);
    let run = sample.deputy(&args).exits(1).says("Works with [redacted]");
    let outcome = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["outcome"].take();
    let outcomes: Vec<_> = run.stdout.lines().map(outcome).collect();
    assert_eq!(outcomes, ["refused", "refused", "gave-up"]);
}
