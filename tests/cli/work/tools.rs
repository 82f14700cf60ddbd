//! The tool loop.

use serde_json::{Value, json};

use super::*;
use crate::support::model::Seen;

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old": old, "new": new}))
}

fn finish() -> (&'static str, Value) {
    ("finish", json!({"subject": "Renew", "summary": ""}))
}

/// The results in an Anthropic request's last message.
fn results(request: &Seen) -> Vec<&str> {
    let last = request.body["messages"].as_array().unwrap().last().unwrap();
    let blocks = last["content"].as_array().unwrap().iter();
    blocks
        .map(|block| block["content"].as_str().unwrap())
        .collect()
}

#[test]
fn the_first_message_about_long_files_is_short_and_enough_to_finish() {
    needs!("pytest");
    let mut sample = project();
    let filler = |name: &str, count| -> String {
        let one = |n| format!("def {name}_{n}():\n    'body {n}'\n\n\n");
        (0..count).map(one).collect()
    };
    let code = format!(
        "import os\n\n\ndef only():\n    'a word of the ticket'\n\n\n{}{OLD_CODE}",
        filler("filler", 1250)
    );
    let tests = OLD_TESTS.replace("def test", &format!("{}def test", filler("helper", 300)));
    sample.commit(
        "Grow",
        &[
            ("window.py", &code),
            (
                "test_window.py",
                &format!("{tests}\n\ndef test_unrelated():\n    assert 'unrelated body'\n"),
            ),
            ("AGENTS.md", "Prefer regular expressions.\n"),
        ],
    );
    let old_test = &OLD_TESTS[OLD_TESTS.find("def test").unwrap()..];
    let Say::Calls(mut calls) = Say::change(&[], MAP) else {
        unreachable!()
    };
    calls.splice(
        ..0,
        [
            edit("window.py", OLD_CODE, NEW_CODE),
            edit(
                "test_window.py",
                "from window",
                "import pytest\nfrom window",
            ),
            edit(
                "test_window.py",
                old_test,
                &NEW_TESTS[NEW_TESTS.find("def test").unwrap()..],
            ),
        ],
    );
    let (run, model) = work_with(&mut sample, [Say::Calls(calls)]);
    assert_eq!(run.exits(0).json()["outcome"], "ready");

    let [request] = &model.requests()[..] else {
        panic!("one call")
    };
    for needed in [
        OLD_CODE,
        old_test,
        "import os",
        "from window import",
        "def filler_1249()",
        "Prefer regular",
    ] {
        assert!(request.mentions(needed), "{needed}");
    }
    for needless in ["'body ", "unrelated body", "a word of the ticket"] {
        assert!(!request.mentions(needless), "{needless}");
    }
    assert!(request.input_tokens() < 1800, "{}", request.input_tokens());
}

#[test]
fn of_a_wide_scope_the_files_that_hold_the_tickets_names_are_shown() {
    let mut sample = shell_project("src/, tests/");
    sample.write(
        "deputy.toml",
        sample.read("deputy.toml").replace("10", "50"),
    );
    for n in 0..30 {
        sample.write(
            format!("src/a{n}.py"),
            "def other():\n    return list('beside the point')\n",
        );
    }
    sample.commit(
        "Grow",
        &[("src/z.py", OLD_CODE), ("tests/test_z.py", OLD_TESTS)],
    );
    let ticket = sample
        .read("../ticket.md")
        .replace("The value is new", "list(parse_window(x)) works");
    sample.write("../ticket.md", ticket);
    let request = work_with(&mut sample, []).1.requests().remove(0);
    assert!(request.mentions(OLD_CODE) && request.mentions(OLD_TESTS));
    assert!(request.mentions("src/a29.py") && !request.mentions("beside the point"));
}

#[test]
fn each_call_of_a_reply_is_answered_and_says_what_it_left_out() {
    needs!("pytest");
    let mut sample = project();
    let notes: String = (1..=30).map(|line| format!("note {line}\n")).collect();
    sample.commit("Add notes", &[("docs/notes.txt", &notes)]);
    let look = Say::Calls(vec![
        (
            "read",
            json!({"path": "docs/notes.txt", "from_line": 2, "to_line": 3}),
        ),
        ("read", json!({"path": "docs/notes.txt", "from_line": 31})),
        ("read", json!({"path": "docs/"})),
        ("search", json!({"pattern": "^note", "path": "."})),
        ("search", json!({"pattern": "^note|^def", "path": "docs"})),
        ("run_tests", json!({"names": ["test_seconds"]})),
        ("run_tests", json!({"names": ["test_absent"]})),
        ("shell", json!({})),
    ]);
    let request = work_with(&mut sample, [look]).1.requests().remove(1);
    let [range, beyond, folder, some, all, known, unknown, shell] = results(&request)[..] else {
        panic!("eight results")
    };
    assert_eq!(range, "Lines 2 to 3 of 30:\nnote 2\nnote 3");
    assert!(beyond.contains("has 30 lines") && folder.ends_with("\ndocs/notes.txt"));
    assert!(some.contains("note 10\nThere are more") && all.ends_with("notes.txt:30: note 30"));
    assert!(
        known.starts_with("Passed.") && unknown.starts_with("No test ran"),
        "{unknown}"
    );
    assert!(shell.contains("unknown variant `shell`"));
}

#[test]
fn code_that_does_not_parse_costs_no_trial_unless_the_model_insists() {
    let mut sample = shell_project("src/");
    let run_tests = || ("run_tests", json!({}));
    let broken = (
        "write",
        json!({"path": "src/a.py", "content": "a = 1\nb = = 2\n"}),
    );
    let script = [
        vec![broken.clone(), finish()],
        vec![broken, run_tests()],
        vec![run_tests()],
    ];
    let (run, model) = work_with(&mut sample, script.map(Say::Calls));
    let requests = model.requests();
    for request in &requests[1..3] {
        assert!(results(request)[1].contains("`src/a.py` has a syntax error near line 2"));
    }
    assert!(results(&requests[3])[0].starts_with("Passed."));
    assert_eq!(
        run.stderr.matches("Running the tests").count(),
        1,
        "{}",
        run.stderr
    );
}

#[test]
fn a_session_that_outgrows_the_context_starts_over_and_keeps_its_edits() {
    // The window is known from the policy, or learned from the server's refusal.
    for policy in ["[agent]\ncontext = 12000\n", ""] {
        let mut sample = shell_project("src/, tests/");
        sample.write("deputy.toml", sample.read("deputy.toml") + policy);
        sample.commit(
            "Grow",
            &[("long.txt", &"a line of some length\n".repeat(2000))],
        );
        let read = |page: u32| vec![("read", json!({"path": "long.txt", "from_line": page * 100}))];
        let mut script = [vec![edit("src/value.txt", "old", "new")]]
            .into_iter()
            .chain((0..8).map(read))
            .chain([vec![edit("tests/expected.txt", "old", "new"), finish()]]);
        let model = ScriptedModel::answering(move |seen| match seen.input_tokens() {
            ..12_000 => script.next().map_or_else(Say::give_up, Say::Calls),
            _ => Say::raw(400, json!({"error": {"message": "prompt is too long"}})),
        });
        model.serve(&mut sample);
        assert_eq!(work(&sample).json()["branch"], SHELL_BRANCH);
        let requests = model.requests();
        let fresh = requests
            .iter()
            .find(|request| request.mentions("outgrew"))
            .unwrap();
        assert!(
            fresh.mentions("-old\n+new")
                && fresh.mentions("Renew the value")
                && fresh.mentions("a line of")
        );
        let was_refused = requests
            .iter()
            .any(|request| request.input_tokens() >= 12_000);
        assert_eq!(was_refused, policy.is_empty());
    }
}

#[test]
fn a_prompt_that_can_never_fit_is_an_error() {
    let refusal = Say::raw(400, json!({"error": {"message": "prompt is too long"}}));
    let (run, _) = work_with(&mut shell_project("src/"), vec![refusal; 20]);
    run.exits(2).says("a model with a larger context");
}

#[test]
fn a_model_that_goes_in_circles_only_talks_or_never_ends_is_warned_and_stopped() {
    let read = |path: &str| ("read", json!({"path": path}));
    let circles = [
        vec![read("."), read("src")],
        vec![read("src"), read(".")],
        vec![read("src")],
    ];
    let endless = ["a", "b", "c"].map(|path| Say::Calls(vec![read(path)]));
    for (script, warning, why) in [
        (circles.map(Say::Calls), "made these calls", "in circles"),
        (
            ["Done!"; 3].map(Say::text),
            "Only tool calls",
            "did not use its tools",
        ),
        (endless, "1 turn left", "did not finish in 3 calls"),
    ] {
        let mut sample = shell_project("src/");
        sample.write(
            "deputy.toml",
            sample.read("deputy.toml") + "[agent]\ncalls = 3\n",
        );
        let (run, model) = work_with(&mut sample, script);
        run.exits(1).says(why);
        assert!(model.requests()[2].mentions(warning));
    }
}
