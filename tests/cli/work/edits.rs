//! What an edit does to a file's bytes.

use serde_json::json;

use super::*;

fn finish() -> (&'static str, serde_json::Value) {
    (
        "finish",
        json!({"subject": "Renew", "summary": "", "criteria": []}),
    )
}

fn blob(sample: &Sample, path: &str) -> Vec<u8> {
    sample
        .command("git")
        .args(["cat-file", "blob", &format!("{SHELL_BRANCH}:{path}")])
        .output()
        .unwrap()
        .stdout
}

#[test]
fn untouched_lines_keep_their_bytes_and_files_their_mode() {
    let mut sample = shell_project("src/, tests/");
    sample.write("src/value.txt", b"\xef\xbb\xbfa\r\n\tcaf\xe9\nold\r\nend");
    sample.commit("Save it on Windows", &[("src/tool", "#!/bin/sh\nold\n")]);
    let edit = |path| ("edit", json!({"path": path, "old": "old", "new": "new"}));
    let new_file = (
        "write",
        json!({"path": "src/a b/é/new.txt", "content": "x\n"}),
    );
    work_with(
        &mut sample,
        [Say::Calls(vec![
            edit("src/value.txt"),
            edit("src/tool"),
            edit("tests/expected.txt"),
            new_file,
            finish(),
        ])],
    );

    assert_eq!(
        blob(&sample, "src/value.txt"),
        b"\xef\xbb\xbfa\r\n\tcaf\xe9\nnew\r\nend"
    );
    assert_eq!(blob(&sample, "src/a b/é/new.txt"), b"x\n");
    assert!(
        sample
            .git(&["ls-tree", SHELL_BRANCH, "src/tool"])
            .starts_with("100755")
    );
}

#[test]
fn a_part_of_a_long_file_never_replaces_it() {
    let mut sample = shell_project("src/, tests/");
    let long: String = (0..2000).map(|line| format!("line {line}\n")).collect();
    sample.commit("Grow", &[("src/value.txt", &format!("old\n{long}"))]);
    let change = |content: &str| {
        Say::change(
            &[("tests/expected.txt", "new\n"), ("src/value.txt", content)],
            &[],
        )
    };
    let cut_off = json!({
        "content": [{"type": "tool_use", "id": "a", "name": "write", "input": {"path": "src/value.txt", "content": "new\n"}}],
        "stop_reason": "max_tokens", "usage": {"input_tokens": 900, "output_tokens": 9},
    });
    let script = [
        change("new\n# ... rest unchanged ...\n"),
        change(&format!("new\n{}", &long[..9000])),
        Say::raw(200, cut_off),
        Say::Calls(vec![finish()]),
    ];
    let (run, model) = work_with(&mut sample, script);

    assert_eq!(
        (&run.json()["outcome"], agent_branches(&sample)),
        (&json!("gave-up"), String::new())
    );
    let last = model.requests().pop().unwrap();
    assert!(
        last.mentions("left out") && last.mentions("would drop") && last.mentions("was cut off")
    );
}

#[test]
fn an_ambiguous_or_repeated_edit_goes_back_to_the_model_and_a_loose_one_lands() {
    let mut sample = shell_project("src/, tests/");
    sample.commit("Twice", &[("src/value.txt", "a\n    old  \nb\n    old\n")]);
    let edit = |old, new| {
        (
            "edit",
            json!({"path": "src/value.txt", "old": old, "new": new}),
        )
    };
    let expect = (
        "write",
        json!({"path": "tests/expected.txt", "content": "new\n"}),
    );
    let script = [
        Say::Calls(vec![edit("old", "new"), finish()]),
        Say::Calls(vec![
            edit("old\nb", "new\nb"),
            edit("new ", "new\nmore"),
            edit("new ", "new\nmore"),
        ]),
        Say::Calls(vec![expect, finish()]),
    ];
    let (_, model) = work_with(&mut sample, script);
    assert!(model.requests()[1].mentions("matches 2 places, at lines 2, 4"));
    assert!(model.requests()[2].mentions("already has this edit"));
    assert_eq!(
        blob(&sample, "src/value.txt"),
        b"a\n    new\n    more\nb\n    old\n"
    );
}

#[test]
fn secrets_do_not_reach_the_model_and_survive_its_rewrite() {
    let mut sample = shell_project("src/, tests/");
    sample.env("SERVICE_TOKEN", "s3rvice-t0ken-value");
    sample.commit(
        "Add secrets",
        &[
            ("src/value.txt", "old\nkey s3rvice-t0ken-value\n"),
            (
                "src/key.txt",
                &format!(
                    "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n",
                    "PRIVATE KEY",
                    "InsideTheKey".repeat(5)
                ),
            ),
            ("src/.env", "DB=only-in-the-env-file\n"),
        ],
    );
    let look = Say::Calls(vec![
        ("read", json!({"path": "src/.env", "from_line": 1})),
        ("search", json!({"pattern": "key|DB|Inside"})),
    ]);
    let rewrite = Say::change(
        &[
            ("src/value.txt", "new\nkey [redacted]\n"),
            ("tests/expected.txt", "new\n"),
        ],
        &[],
    );
    let (_, model) = work_with(&mut sample, [look, rewrite]);
    assert!(!model.requests().iter().any(|request| {
        ["s3rvice", "only-in-the-env-file", "TheKey"]
            .iter()
            .any(|secret| request.mentions(secret))
    }));
    assert_eq!(
        blob(&sample, "src/value.txt"),
        b"new\nkey s3rvice-t0ken-value\n"
    );
}
