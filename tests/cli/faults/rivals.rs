//! Two runs at once in one checkout.

use itertools::Itertools;

use super::rig::{BRANCH, Job, Rig, finish, start};
use crate::support::Run;

/// Holds each run at its first `git VERB` until the other is there too, so that they go on in step.
fn race(rig: &mut Rig, verb: &str, runs: [&[&str]; 2]) -> [Run; 2] {
    rig.before_git(&format!(
        r#"if [ "$RIVAL" ] && [ "$1" = {verb} ]; then
    : > "../at-$RIVAL"; n=0
    until [ -e ../at-0 -a -e ../at-1 -o $n = 3000 ]; do sleep 0.01; n=$((n + 1)); done
fi"#
    ));
    let begin = |number: usize| {
        start(
            rig.sample
                .deputy_command(runs[number])
                .env("RIVAL", number.to_string()),
        )
    };
    let runs = [0, 1].map(begin).map(finish);
    rig.assert_quiet();
    rig.assert_on_the_record();
    assert_eq!(rig.scratch_folders(), 0);
    runs
}

#[test]
fn two_runs_of_work_each_name_a_branch_that_holds_their_commit() {
    let other = ["--json", "work", "../other.md"];
    for second in [Job::Work.args(), &other] {
        let mut rig = Rig::new(Job::Work);
        rig.sample.write(
            "../other.md",
            rig.sample.read("../ticket.md").replace("# 7", "# 8"),
        );
        let before = rig.checkout();
        for run in race(&mut rig, "commit-tree", [Job::Work.args(), second]) {
            let result = run.exits(0).json();
            assert_eq!(
                rig.sample
                    .git(&["rev-parse", result["branch"].as_str().unwrap()]),
                result["commit"]
            );
        }
        assert_eq!(rig.checkout(), before);
        assert_eq!((rig.count("proposed"), rig.count("settled")), (2, 2));
    }
}

#[test]
fn two_triages_each_give_the_verdict_and_a_fix() {
    let mut rig = Rig::new(Job::Run);
    let before = rig.checkout();
    for run in race(&mut rig, "commit-tree", [Job::Run.args(); 2]) {
        let result = run.exits(1).json();
        assert_eq!(result["classification"], "code");
        assert!(
            rig.branches()
                .iter()
                .any(|branch| result["fix"]["branch"] == **branch),
            "{result}"
        );
    }
    assert_eq!(rig.checkout(), before);
    assert_eq!(rig.count("verdict"), 2);
}

#[test]
fn of_two_merges_one_lands_and_the_other_is_told_to_run_again() {
    let mut rig = Rig::new(Job::Merge);
    let sample = &rig.sample;
    sample.git(&["worktree", "add", "-q", "-b", "other", "../other"]);
    sample.write("../other/other.txt", "other\n");
    sample.git(&["-C", "../other", "add", "."]);
    sample.git(&["-C", "../other", "commit", "-qm", "Add another file"]);
    sample.deputy(&["review", "other", "--approve"]).exits(0);
    let status = sample.git(&["status", "--porcelain"]);

    let merges: [&[&str]; 2] = [&["merge", BRANCH], &["merge", "other"]];
    let runs = race(&mut rig, "commit-tree", merges)
        .into_iter()
        .zip(merges);
    let (lost, again) = runs
        .filter(|(run, _)| run.code != Some(0))
        .exactly_one()
        .unwrap();
    lost.says("run the merge again");
    assert_eq!(rig.sample.git(&["status", "--porcelain"]), status);
    rig.sample.deputy(again).exits(0);
    assert_eq!(rig.count("merged"), 2);
}
