//! The gate on anyone's pull request.

use deputy::forge::{Kind, Thread};

use super::hosts::{AGENT, Event, HELPER, MAINTAINER, OUTSIDER, Verdict};
use super::shop::{PRICE, PRICE_TESTS, broken_price};
use super::stage::{Stage, expect};

on_every_forge!(a_fork_passes_only_with_a_proof_and_a_persons_approval_of_its_head);
fn a_fork_passes_only_with_a_proof_and_a_persons_approval_of_its_head(mut stage: Stage) {
    let host = stage.host.clone();
    let fork = stage.url(OUTSIDER, &host.fork());
    // The fork's branch has the name of ours, so a fetch by name would find green code.
    let push = |stage: &Stage, files: &[(&str, &str)]| {
        let head = stage.clone.commit("Change the price", files);
        stage
            .clone
            .git(&["push", "-q", &fork, "HEAD:refs/heads/main"]);
        head
    };
    let skipped = PRICE_TESTS.replace("    def test", "    @unittest.skip('later')\n    def test");
    let cheat = push(
        &stage,
        &[
            ("src/price.py", &broken_price()),
            ("tests/test_price.py", &skipped),
        ],
    );
    let pull = host.open_pull(OUTSIDER, "main");
    stage.ci(&host.review(MAINTAINER, pull, Verdict::Approve));
    stage.expect_gate(&cheat, false, "Not proven");
    expect(
        &stage.only_comment(Thread::Pull(pull)),
        &["does not hold", "test_discount"],
    );

    stage.clone.git(&["revert", "--no-edit", "HEAD"]);
    let honest = push(
        &stage,
        &[("src/price.py", &format!("\"\"\"Prices.\"\"\"\n\n\n{PRICE}"))],
    );
    stage.ci(&host.pushed(pull, &honest));
    stage.expect_gate(&honest, false, "needs a new review");
    expect(&stage.only_comment(Thread::Pull(pull)), &["holds"]);
    host.review(AGENT, pull, Verdict::Approve);
    stage.ci(&host.review(HELPER, pull, Verdict::Approve));
    stage.expect_gate(&honest, false, "needs a new review");

    let approved = host.review(MAINTAINER, pull, Verdict::Approve);
    stage.clone.env("DEPUTY_SANDBOX", "none");
    stage.attempt(&approved).exits(2);
    stage.expect_gate(&honest, false, "Error");
    stage.clone.env("DEPUTY_SANDBOX", "");
    stage.ci(&approved);
    stage.expect_gate(&honest, true, "approved by maintainer");

    // A poll that cannot start knows of no pull request, but an event does.
    if !stage.is(Kind::Gitlab) {
        stage.clone.env("DEPUTY_TOKEN_BUDGET", "plenty");
        stage.attempt(&approved).exits(2);
        stage.expect_gate(&honest, false, "Error");
    }
}

on_every_forge!(an_outsiders_review_neither_opens_nor_closes_the_gate);
fn an_outsiders_review_neither_opens_nor_closes_the_gate(stage: Stage) {
    let head = stage.commit_to("notes", "Add notes", &[("NOTES.md", "Notes\n")]);
    let pull = stage.host.open_pull(MAINTAINER, "notes");
    for verdict in [
        Verdict::RequestChanges("No.", ("NOTES.md", 1, "No.")),
        Verdict::Approve,
    ] {
        stage.ci(&stage.host.review(OUTSIDER, pull, verdict));
        stage.expect_gate(&head, false, "no human has approved");
    }
}

#[test]
fn a_review_that_a_workflow_without_rights_relays_opens_the_gate() {
    needs!("python3", "$OCTOKIT");
    let (stage, fake) = Stage::on_fake(Kind::Github);
    let head = stage.commit_to("notes", "Add notes", &[("NOTES.md", "Notes\n")]);
    let pull = stage.host.open_pull(HELPER, "notes");
    stage.host.review(MAINTAINER, pull, Verdict::Approve);
    let relayed = stage.host.finish_build("notes", &head, true, "");
    fake.blame_pull(pull, "pull_request_review");
    stage.ci(&relayed);
    stage.expect_gate(&head, true, "approved by maintainer");
}

on_every_forge!(a_writers_comment_has_the_head_proven_again_once);
fn a_writers_comment_has_the_head_proven_again_once(stage: Stage) {
    let host = &stage.host;
    let head = stage.commit_to("sale", "Simplify", &[("src/price.py", &broken_price())]);
    let pull = host.open_pull(MAINTAINER, "sale");
    stage.ci(&Event::schedule());
    for who in [OUTSIDER, MAINTAINER] {
        stage.ci(&host.comment(who, Thread::Pull(pull), "/deputy gate"));
    }
    stage.ci(&Event::schedule()).says("Nothing to do");
    stage.expect_gate(&head, false, "Not proven");
    assert_eq!(
        (
            stage.recorded("proof").len(),
            stage.recorded("refusal").len()
        ),
        (2, 1)
    );
}
