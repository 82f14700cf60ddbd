//! Red builds: one comment, one fix, one retry.

use deputy::forge::{Kind, Thread};

use super::hosts::{AGENT, Fault, MAINTAINER};
use super::shop::{PRICE, PRICE_TESTS, broken_price};
use super::stage::{Stage, expect};
use crate::support::model::Say;

const FAILED_TEST: &str = "\
FAIL: test_discount (tests.test_price.PriceTest.test_discount)
----------------------------------------------------------------------
AssertionError: 179 != 180

----------------------------------------------------------------------
Ran 1 test in 0.001s

FAILED (failures=1)
";

on_every_forge!(a_red_build_gets_one_comment_and_one_fix_which_is_never_fixed_in_turn);
fn a_red_build_gets_one_comment_and_one_fix_which_is_never_fixed_in_turn(stage: Stage) {
    let host = &stage.host;
    let green = stage.commit_to("sale", "Add notes", &[("NOTES.md", "Notes\n")]);
    stage.build("sale", &green);
    let culprit = stage.clone.commit(
        "Simplify the discount",
        &[("src/price.py", &broken_price())],
    );
    let red = stage.commit_to("sale", "Extend the notes", &[("NOTES.md", "More notes\n")]);
    let thread = Thread::Pull(host.open_pull(MAINTAINER, "sale"));
    let verdict = || {
        let mut verdicts = host.agent_comments(thread);
        verdicts.retain(|comment| comment.starts_with("<!-- deputy:1 triage"));
        assert_eq!(verdicts.len(), 1, "{verdicts:#?}");
        verdicts.remove(0)
    };
    stage.model_says(Say::change(&[("src/price.py", PRICE)], &[]));
    let failed = stage.build("sale", &red);
    let run = stage.ci(&failed).says("code");
    stage.ci(&failed).says("Nothing to do");
    let fix = host.pulls().remove(1);
    assert_eq!((&*fix.author, &*fix.target), (AGENT, "sale"));
    expect(
        &verdict(),
        &[
            &culprit[..8],
            &green[..8],
            "src/price.py",
            &format!("{} into `sale`", fix.number),
        ],
    );
    assert_eq!(stage.recorded("autofix_branch")[0]["commit"], fix.head);
    stage.expect_gate(&fix.head, false, "Proven against sale");
    if !stage.is(Kind::Gitlab) {
        run.says("::error file=src/price.py,line=3,");
        expect(
            &std::fs::read_to_string(stage.clone.outside("summary.md")).unwrap(),
            &[&culprit[..8]],
        );
    }

    let still_red = stage.commit_to(
        "sale",
        "Extend the notes again",
        &[("NOTES.md", "Even more notes\n")],
    );
    if let Thread::Pull(number) = thread {
        host.pushed(number, &still_red);
    }
    stage.ci(&stage.build("sale", &still_red));
    expect(
        &verdict(),
        &[&still_red[..8], "An earlier fix is still open"],
    );

    let mended = stage.commit_to("sale", "Mend the discount", &[("src/price.py", PRICE)]);
    if let Thread::Pull(number) = thread {
        host.pushed(number, &mended);
    }
    stage.ci(&stage.build("sale", &mended));
    expect(&verdict(), &["green again"]);

    stage.check_out(&fix.branch);
    let spoiled = stage.commit_to(
        &fix.branch,
        "Spoil the fix",
        &[("src/price.py", &broken_price())],
    );
    host.pushed(fix.number, &spoiled);
    stage.ci(&stage.build(&fix.branch, &spoiled)).says("code");
    assert_eq!(stage.agent_branches(), [fix.branch]);
    assert_eq!(
        (stage.model.requests().len(), host.retries().unwrap_or(0)),
        (1, 0)
    );
}

on_every_forge!(a_flake_on_the_base_branch_is_reported_in_an_issue_and_retried_once);
fn a_flake_on_the_base_branch_is_reported_in_an_issue_and_retried_once(stage: Stage) {
    let host = &stage.host;
    let head = stage.commit_to("main", "Add notes", &[("NOTES.md", "Notes\n")]);
    let failed = host.finish_build("main", &head, false, FAILED_TEST);
    stage.ci(&failed).says("flake");
    stage.ci(&failed);
    let comment = || {
        assert_eq!(host.agent_issues().len(), 1);
        stage.only_comment(Thread::Issue(host.agent_issues()[0]))
    };
    if host.retries().is_none() {
        return expect(&comment(), &["no API to start a job again"]);
    }
    expect(&comment(), &["started the job again"]);
    stage.ci(&host.finish_build("main", &head, false, FAILED_TEST));
    expect(&comment(), &["has had its one retry"]);

    stage.add_policy("[forge]\nretry_flakes = false\n");
    stage.ci(&host.finish_build("main", &stage.check_out("main"), false, FAILED_TEST));
    expect(&comment(), &["leaves the retry to you"]);
    assert_eq!(
        (host.retries(), stage.recorded("retry").len()),
        (Some(1), 1)
    );
}

#[test]
fn a_job_that_is_not_the_tests_is_no_flake_because_the_tests_pass() {
    needs!("python3");
    let (stage, _) = Stage::on_fake(Kind::Gitlab);
    let log = "src/price.py:1:1: D100 Missing docstring in public module\nFound 1 error.\n";
    let head = stage.check_out("main");
    stage.ci(&stage.host.finish_build("main", &head, false, log));
    expect(&stage.only_comment(Thread::Issue(1)), &["`[forge.jobs]`"]);
    assert_eq!(stage.host.retries(), Some(0));

    stage.add_policy("[forge.jobs]\ntest = \"grep -r TODO src; test $? = 1\"\n");
    let culprit = stage.commit_to(
        "main",
        "Leave a note",
        &[("src/price.py", &format!("{PRICE}# TODO\n"))],
    );
    stage
        .host
        .finish_build("main", &stage.clone.git(&["rev-parse", "HEAD^"]), true, "");
    stage
        .ci(&stage
            .host
            .finish_build("main", &culprit, false, "src/price.py:# TODO\n"))
        .says("code");
    assert_eq!(stage.recorded("verdict")[1]["culprit"], culprit);
}

#[test]
fn a_failure_that_only_the_merge_with_the_target_has_is_no_flake() {
    needs!("python3", "$OCTOKIT");
    let (stage, fake) = Stage::on_fake(Kind::Github);
    let start = stage.check_out("main");
    let caller = "from src.price import apply_discount\n";
    let head = stage.commit_to(
        "sale",
        "Use the discount",
        &[("tests/test_sale.py", caller)],
    );
    let pull = stage.host.open_pull(MAINTAINER, "sale");
    stage.clone.git(&["checkout", "-q", &start]);
    let rename = |text: &str| text.replace("apply_discount", "discounted");
    stage.commit_to(
        "main",
        "Rename it",
        &[
            ("src/price.py", &rename(PRICE)),
            ("tests/test_price.py", &rename(PRICE_TESTS)),
        ],
    );
    stage.clone.git(&["merge", "-q", "--no-edit", &head]);
    let failed = stage.build("sale", &head);
    fake.blame_pull(pull, "pull_request");

    stage.ci(&failed).says(": code:");
    expect(
        &stage.only_comment(Thread::Pull(pull)),
        &["passes by itself"],
    );
    assert_eq!(
        (stage.host.retries(), stage.agent_branches().len()),
        (Some(0), 0)
    );
}

#[test]
fn several_failed_jobs_share_one_comment_and_an_error_loses_no_verdict() {
    needs!("python3", "$OCTOKIT");
    for kind in [Kind::Gitlab, Kind::Github] {
        let (stage, fake) = Stage::on_fake(kind);
        let failed = stage
            .host
            .finish_build("main", &stage.check_out("main"), false, FAILED_TEST);
        fake.fail_job("test (3.13)", FAILED_TEST);
        let lint = fake.fail_job(
            "lint",
            "src/price.py:1:1: D100 Missing docstring\nFound 1 error.\n",
        );
        let log = if kind == Kind::Gitlab {
            "trace"
        } else {
            "logs"
        };
        fake.fail(&format!("GET /jobs/{lint}/{log}"), Fault::Answer(401, &[]));
        stage.attempt(&failed).exits(2);
        stage.ci(&failed);
        stage.ci(&failed).says("Nothing to do");
        expect(
            &stage.only_comment(Thread::Issue(1)),
            &[
                "`test`",
                "`test (3.13)`",
                "failed in the same tests",
                "`lint`",
            ],
        );
        assert_eq!(stage.recorded("verdict").len(), 2);
        assert_eq!(stage.host.retries(), Some(0), "one job is no flake");
    }
}
