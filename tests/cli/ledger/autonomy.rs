//! Levels are earned from the record, confirmed by a human, and lost by themselves.

use super::*;

const PROMOTE: &[&str] = &["autonomy", "promote"];

/// The level and the streak.
fn standing(sample: &Sample) -> [u64; 2] {
    let shown = sample.deputy(&["autonomy", "--json"]).exits(0).json();
    ["level", "streak"].map(|field| shown[field].as_u64().unwrap())
}

fn work(sample: &Sample, scope: &str) -> Run {
    let ticket = format!(
        "# Raise the rate\n\n## Acceptance criteria\n- The rate is 2\n\n## Constraints\n- Files in scope: {scope}\n"
    );
    sample.write(sample.outside("7.md"), ticket);
    sample.deputy(&["work", "../7.md"])
}

#[test]
fn ten_clean_merges_and_a_human_make_each_level() {
    let mut sample = project("");
    let past = Past::of(&sample);
    past.merges(0..9);
    past.merge("agent/8", &made_up(2_000));
    past.merge("a-humans-own-branch", &made_up(2_001));
    sample
        .deputy(PROMOTE)
        .exits(1)
        .says("1 more merged pull request");
    past.merges(9..10);
    sample
        .deputy(&["autonomy"])
        .says("level 0")
        .says("deputy autonomy promote");

    sample
        .env("DEPUTY_IDENTITY", "")
        .env("GIT_COMMITTER_NAME", "deputy-bot");
    sample
        .deputy(PROMOTE)
        .exits(1)
        .says("cannot confirm its own promotion");
    sample
        .env("GIT_COMMITTER_NAME", "Maintainer")
        .deputy(PROMOTE)
        .exits(0)
        .says("Maintainer confirmed");
    assert_eq!(standing(&sample), [1, 0]);
    past.merges(10..20);
    sample.deputy(PROMOTE).exits(0).says("agent-ok");
    sample.deputy(PROMOTE).exits(1).says("highest level");
}

#[test]
fn a_promotion_that_an_agent_wrote_does_not_count() {
    let sample = project("[autonomy]\nstreak = 1");
    let past = Past::of(&sample);
    past.merges(0..1);
    past.by_agent(
        Action::Promotion {
            agent: "deputy-bot".into(),
            level: 1.try_into().unwrap(),
            streak: 1,
        },
        "main",
    );
    assert_eq!(standing(&sample), [0, 1]);
}

#[test]
fn a_scope_block_or_a_false_claim_demotes_and_an_escalation_does_not() {
    let blocked = |paths: &[&str]| Action::ScopeRefusal {
        paths: paths.iter().map(|path| path.to_string()).collect(),
    };
    for (action, expected) in [
        (blocked(&["setup.py"]), [0, 0]),
        (Action::ClaimMismatch, [0, 0]),
        (blocked(&[]), [2, 1]),
    ] {
        let sample = project("[autonomy]\nstart = 2");
        let past = Past::of(&sample);
        past.merges(0..1);
        past.by_agent(action, "agent/0");
        assert_eq!(standing(&sample), expected);
    }
}

#[test]
fn major_rework_demotes_only_on_two_pull_requests_in_a_row() {
    let sample = project("[autonomy]\nstart = 1");
    let past = Past::of(&sample);
    (0..4).for_each(|number| past.propose(&format!("agent/{number}"), &made_up(number)));
    for (branch, major) in [
        ("agent/0", true),
        ("agent/0", true),
        ("agent/1", false),
        ("agent/3", true),
    ] {
        past.by_agent(Action::Rework { major }, branch);
    }
    assert_eq!(standing(&sample), [1, 0]);
    past.by_agent(Action::Rework { major: true }, "agent/2");
    sample
        .deputy(&["autonomy"])
        .says("is at level 0")
        .says("2 pull requests in a row needed major rework");
}

#[test]
fn a_revert_a_culprit_or_a_report_resets_the_streak_once_and_keeps_the_level() {
    let sample = project("[autonomy]\nstart = 1");
    let past = Past::of(&sample);
    let commit = sample
        .commit("Raise the rate", &[("src/app.py", "RATE = 2\n")])
        .parse()
        .unwrap();
    past.propose("agent/rate", &commit);
    past.merge("agent/rate", &commit);
    assert_eq!(standing(&sample), [1, 1]);
    sample.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(standing(&sample), [1, 0]);

    past.merges(0..2);
    past.propose("agent/open", &made_up(50));
    past.by_agent(
        verdict("code", "test_rate", Some(made_up(50))),
        "agent/open",
    );
    assert_eq!(standing(&sample), [1, 2]);
    past.by_agent(verdict("code", "test_rate", Some(made_up(1))), "main");
    assert_eq!(standing(&sample), [1, 0]);

    past.merges(2..3);
    sample
        .deputy(&["autonomy", "defect", "agent/open", "-m", "wrong"])
        .exits(1)
        .says("no merged change");
    sample
        .deputy(&["autonomy", "defect", "agent/1", "-m", "known already"])
        .exits(0);
    assert_eq!(standing(&sample), [1, 1]);
    sample
        .deputy(&[
            "autonomy",
            "defect",
            "agent/2",
            "-m",
            "rounds the wrong way",
        ])
        .exits(0);
    assert_eq!(standing(&sample), [1, 0]);
}

#[test]
fn work_counts_the_files_that_a_folder_matches_and_says_how_to_raise_the_level() {
    let (mut sample, model) = (project("test = 'true'"), ScriptedModel::saying([]));
    model.serve(&mut sample);
    let files = [
        "src/pay/a.py",
        "src/pay/b.py",
        "src/pay/card/c.py",
        "src/ship/d.py",
        "tests/test_pay.py",
    ];
    sample.commit("Add modules", &files.map(|file| (file, "")));
    work(&sample, "`src/pay/`")
        .exits(1)
        .says("3 files in scope")
        .says("`start = 1` under [autonomy]");

    sample.commit(
        "Trust the agent",
        &[("deputy.toml", "test = 'true'\n[autonomy]\nstart = 1")],
    );
    work(&sample, "`src/pay/`, `src/ship/*.py`")
        .exits(1)
        .says("2 modules in scope (src/pay, src/ship)");
    assert!(model.requests().is_empty());
    work(&sample, "`src/pay/`, `tests/`");
    assert!(!model.requests().is_empty());
}

#[test]
fn the_level_does_not_depend_on_what_an_earlier_run_picked_from_the_ledger() {
    let sample = project("");
    let past = Past::of(&sample);
    past.merges(0..2);
    (0..100).for_each(|_| past.note("filling the first file"));
    past.merges(2..3);
    assert_eq!(standing(&sample), [0, 3]);
    let extract = sample.read(".git/deputy/ledger-extract");
    assert!(extract.contains("agent/1") && !extract.contains("filling"));

    past.merges(3..4);
    let cut_short = extract.trim_end().rsplit_once('\n').unwrap().0;
    for text in [&extract, cut_short, "9 nonsense\n"] {
        sample.write(".git/deputy/ledger-extract", text);
        assert_eq!(standing(&sample), [0, 4]);
    }
}
