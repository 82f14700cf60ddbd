//! What `merge` refuses.

use super::*;

fn proposed() -> Sample {
    let mut sample = shell_project("src/, tests/");
    work_with(&mut sample, [shell_change()]);
    sample
}

fn approved() -> Sample {
    let sample = proposed();
    sample
        .deputy(&["review", SHELL_BRANCH, "--approve"])
        .exits(0);
    sample
}

#[track_caller]
fn assert_refused(sample: &Sample, why: &str) {
    let before = sample.git(&["rev-parse", "main"]);
    sample.deputy(&["merge", SHELL_BRANCH]).exits(1).says(why);
    assert_eq!(
        (
            sample.git(&["rev-parse", "main"]),
            sample.actions().pop().unwrap()
        ),
        (before, "refusal".to_owned())
    );
}

fn become_user(sample: &Sample, name: &str, email: &str) {
    sample.git(&["config", "user.name", name]);
    sample.git(&["config", "user.email", email]);
}

#[test]
fn looking_is_not_approving() {
    let sample = proposed();
    sample.deputy(&["review", SHELL_BRANCH]).exits(0);
    sample
        .deputy(&["review", SHELL_BRANCH, "-m", "approved"])
        .exits(2);
    assert_refused(&sample, "no human has approved");
}

#[test]
fn a_request_for_changes_stands_until_its_author_lifts_it() {
    let sample = proposed();
    sample
        .deputy(&[
            "review",
            SHELL_BRANCH,
            "--request-changes",
            "-m",
            "I do not approve",
        ])
        .exits(0);
    become_user(&sample, "Second Maintainer", "second@example.com");
    sample
        .deputy(&["review", SHELL_BRANCH, "--approve"])
        .exits(0);
    assert_refused(&sample, "asked for changes");
    sample
        .deputy(&["merge", &format!("refs/heads/{SHELL_BRANCH}")])
        .exits(1)
        .says("asked for changes");

    become_user(&sample, "Maintainer", "maintainer@example.com");
    sample
        .deputy(&["review", SHELL_BRANCH, "--approve"])
        .exits(0);
    sample.deputy(&["merge", SHELL_BRANCH]).exits(0);
    sample
        .deputy(&["merge", SHELL_BRANCH])
        .exits(1)
        .says("already merged");
}

#[test]
fn the_agent_can_neither_approve_nor_merge() {
    let mut sample = approved();
    sample.env("DEPUTY_IDENTITY", "");
    for (name, email) in [
        ("deputy-bot", "maintainer@example.com"),
        ("Maintainer", "deputy-bot@agents.local"),
    ] {
        become_user(&sample, name, email);
        sample
            .deputy(&["review", SHELL_BRANCH, "--approve"])
            .exits(1)
            .says("is an agent");
        assert_refused(&sample, "only a human merges");
    }
}

#[test]
fn a_commit_after_the_approval_needs_a_new_one() {
    let sample = approved();
    sample.git(&["checkout", "-q", SHELL_BRANCH]);
    sample.commit("Slip one in", &[("src/extra.txt", "x\n")]);
    assert_refused(&sample, "needs a new review");

    sample
        .deputy(&["review", SHELL_BRANCH, "--approve"])
        .exits(0);
    sample.deputy(&["merge", SHELL_BRANCH]).exits(0);
    assert_eq!(
        sample.git(&["rev-parse", "main^2"]),
        sample.git(&["rev-parse", "HEAD"])
    );
    assert!(
        sample
            .actions()
            .ends_with(&["rework".to_owned(), "merged".to_owned()])
    );
}

#[test]
fn bringing_a_branch_up_to_date_is_no_rework() {
    let sample = proposed();
    sample.commit("Add notes", &[("NOTES.md", "Notes\n")]);
    sample.git(&["checkout", "-q", SHELL_BRANCH]);
    sample.git(&["merge", "-q", "--no-edit", "main"]);
    sample
        .deputy(&["review", SHELL_BRANCH, "--approve"])
        .exits(0);
    sample.deputy(&["merge", SHELL_BRANCH]).exits(0);
    assert!(
        sample
            .actions()
            .ends_with(&["review".to_owned(), "merged".to_owned()])
    );
}

#[test]
fn the_result_of_the_merge_is_what_is_tested() {
    let sample = approved();
    sample.commit(
        "Depend on the old value",
        &[(
            "tests/run.sh",
            "grep -qf tests/expected.txt src/value.txt && grep -q old src/value.txt\n",
        )],
    );
    sample.write("tests/run.sh", "true\n");
    assert_refused(&sample, "fails the proof");

    sample.commit("Change the same line", &[("src/value.txt", "older\n")]);
    assert_refused(&sample, "conflicts with main in src/value.txt");
}

#[test]
fn a_merge_keeps_uncommitted_work_or_does_not_happen() {
    let sample = approved();
    sample.write("src/value.txt", "mine\n");
    sample
        .deputy(&["merge", SHELL_BRANCH])
        .exits(2)
        .says("nothing was merged");
    assert_eq!(sample.read("src/value.txt"), "mine\n");

    sample.git(&["checkout", "-q", "src/value.txt"]);
    sample.write("tests/run.sh", "false\n");
    sample.deputy(&["merge", SHELL_BRANCH]).exits(0);
    assert_eq!(
        (sample.read("src/value.txt"), sample.read("tests/run.sh")),
        ("new\n".to_owned(), "false\n".to_owned())
    );
}
