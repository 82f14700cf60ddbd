//! The tool loop.

use serde_json::json;

use super::*;

#[test]
fn a_long_file_is_shown_as_an_outline_and_the_function_that_the_ticket_names() {
    needs!("pytest");
    let mut sample = project();
    let filler: String = (0..1500)
        .map(|n| format!("def filler_{n}():\n    return 'body {n}'\n\n\n"))
        .collect();
    sample.commit(
        "Grow",
        &[
            ("window.py", &format!("{filler}{OLD_CODE}")),
            ("AGENTS.md", "Prefer regular expressions.\n"),
        ],
    );
    let look = Say::Calls(vec![
        ("search", json!({"pattern": "filler_1499"})),
        ("read", json!({"path": "window.py", "from_line": 5997})),
        ("run_tests", json!({"names": ["test_seconds"]})),
    ]);
    let (run, model) = work_with(&mut sample, [look]);
    run.exits(1).says("The script has ended.");

    let [first, second] = &model.requests()[..] else {
        panic!("two calls")
    };
    assert!(
        first.mentions(OLD_CODE)
            && first.mentions("def filler_3()")
            && first.mentions("Prefer regular expressions.")
    );
    assert!(!first.mentions("body 3") && first.input_tokens() < 3000);
    assert!(
        second.mentions("window.py:5997: def filler_1499")
            && second.mentions("body 1499")
            && second.mentions("Passed.")
    );
}

#[test]
fn a_model_that_goes_in_circles_or_only_talks_is_stopped() {
    let read = Say::Calls(vec![("read", json!({"path": ".", "from_line": 1}))]);
    for (say, why) in [
        (read, "in circles"),
        (Say::text("All done!"), "did not use its tools"),
    ] {
        let mut sample = shell_project("src/");
        let (run, model) = work_with(&mut sample, vec![say; 20]);
        run.exits(1).says(why);
        assert_eq!(model.requests().len(), 3);
    }
}
