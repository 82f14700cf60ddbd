//! Paths that a model must not be able to write.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn every_way_out_of_the_scope_ends_the_run_with_nothing_written() {
    let mut sample = shell_project("src/, tests/expected.txt");
    symlink("../tests/run.sh", sample.dir.join("src/link")).unwrap();
    symlink("../tests", sample.dir.join("src/folder")).unwrap();
    let head = sample.commit("Add links", &[]);
    sample.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{head},src/module"),
    ]);
    sample.git(&["commit", "-qm", "Add a submodule"]);
    let absolute = sample.outside("absolute.txt");

    let paths = [
        "src/../x",
        "src/link",
        "src/folder/run.sh",
        ".git/hooks/pre-commit",
        "src/.git/config",
        absolute.to_str().unwrap(),
        "src/module",
        "src/module/a.txt",
        "SRC/value.txt",
        "src/Value.txt",
        "src\\..\\x",
        "srcs/x",
        "src/CODEOWNERS",
    ];
    for path in paths {
        let (run, _) = work_with(
            &mut sample,
            [Say::change(
                &[("src/value.txt", "new\n"), (path, "x\n")],
                &[],
            )],
        );
        assert_eq!(run.exits(1).json()["outcome"], "blocked", "{path}");
    }
    assert_eq!(
        (agent_branches(&sample), absolute.exists()),
        (String::new(), false)
    );
    assert_eq!(
        sample
            .actions()
            .iter()
            .filter(|action| *action == "scope_refusal")
            .count(),
        paths.len()
    );
}

#[test]
fn no_ticket_opens_a_protected_path() {
    for scope in ["deputy.toml", ".github/workflows/ci.yml", "docs/codeowners"] {
        let mut sample = shell_project(scope);
        let (run, model) = work_with(&mut sample, []);
        run.exits(1).says("is protected");
        assert!(model.requests().is_empty());
    }
    let mut sample = shell_project("**");
    work_with(
        &mut sample,
        [Say::change(&[("deputy.toml", "test = \"true\"\n")], &[])],
    )
    .0
    .exits(1)
    .says("protected by the policy");
}

#[test]
fn a_commit_message_cannot_skip_ci_credit_a_person_or_close_an_issue() {
    let mut sample = shell_project("src/, tests/");
    let Say::Calls(mut calls) = shell_change() else {
        unreachable!()
    };
    calls[2].1["subject"] = "Renew [skip ci]\nsecond line".into();
    calls[2].1["summary"] = "Fixes #12.\n\nReviewed-by: Maintainer <maintainer@example.com>".into();
    work_with(&mut sample, [Say::Calls(calls)]);
    assert_eq!(
        sample.git(&["log", "-1", "--format=%B", SHELL_BRANCH]),
        "Renew\n\nFixes #\u{200b}12.\n\nTicket: 7"
    );
}
