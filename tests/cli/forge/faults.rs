//! A forge that fails, jobs that race, and text that tries to act.

use std::process::Stdio;

use deputy::forge::{Kind, Thread};
use serde_json::json;

use super::hosts::{AGENT, Event, Fault, Host, MAINTAINER, OUTSIDER};
use super::shop::{TICKET, TITLE, first_solution, solution};
use super::stage::{Stage, expect};
use crate::support::Run;
use crate::support::model::Say;

/// The maintainer asks for the sample ticket, which the model can settle once.
fn request(stage: &Stage) -> (Thread, Event) {
    let issue = stage.host.open_issue(MAINTAINER, TITLE, TICKET);
    stage.model_says(first_solution());
    (
        Thread::Issue(issue),
        stage.host.label(MAINTAINER, issue, "deputy"),
    )
}

#[test]
fn a_run_that_broke_off_is_finished_without_a_second_comment_branch_or_model_call() {
    needs!("python3", "$OCTOKIT");
    for (kind, comments, pulls) in [
        (Kind::Github, "POST /comments", "POST /pulls"),
        (Kind::Gitlab, "POST /notes", "POST /merge_requests"),
    ] {
        let (stage, fake) = Stage::on_fake(kind);
        let (thread, event) = request(&stage);
        fake.fail(comments, Fault::LoseReply);
        stage.attempt(&event).exits(2).says("502");
        fake.fail(pulls, Fault::Answer(500, &[]));
        stage
            .attempt(&event)
            .exits(2)
            .says("has no pull request yet");
        fake.fail(pulls, Fault::LoseReply);
        stage.ci(&event);

        expect(&stage.only_comment(thread), &["holds the work"]);
        assert_eq!(stage.agent_branches(), [stage.only_pull().branch]);
        stage.expect_gate(&stage.only_pull().head, false, "Proven");
        assert_eq!(stage.model.requests().len(), 1);
    }
}

#[test]
fn two_jobs_for_one_request_leave_one_branch_pull_request_and_comment() {
    needs!("python3", "$OCTOKIT");
    let (stage, _) = Stage::on_fake(Kind::Github);
    let (thread, event) = request(&stage);
    stage.model_says(solution("price - min(price, discount)"));
    let jobs = [stage.job(&event), stage.job(&event)].map(|mut job| {
        job.stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    });
    for job in jobs {
        Run::from(job.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(stage.agent_branches(), [stage.only_pull().branch]);
    expect(&stage.only_comment(thread), &["#2"]);
}

#[test]
fn rate_limits_and_server_errors_are_waited_out_or_named() {
    needs!("$OCTOKIT");
    let (mut stage, fake) = Stage::on_fake(Kind::Github);
    fake.fail("GET /user", Fault::Answer(429, &[("Retry-After", "0")]));
    fake.fail("GET /pulls", Fault::Answer(503, &[]));
    fake.fail("GET /issues", Fault::Answer(403, &[("Retry-After", "0")]));
    stage.ci(&Event::schedule()).says("rate limit");
    assert_eq!(fake.faults_left(), 0);

    fake.fail(
        "GET /user",
        Fault::Answer(
            403,
            &[
                ("X-RateLimit-Remaining", "0"),
                ("X-RateLimit-Reset", "99999999999"),
            ],
        ),
    );
    stage
        .attempt(&Event::schedule())
        .exits(2)
        .says("has rate-limited the token");
    fake.fail("GET /user", Fault::Answer(200, &[]));
    stage
        .attempt(&Event::schedule())
        .exits(2)
        .says("is not what this forge should send");
    stage
        .attempt(&Event {
            name: "issues".into(),
            payload: json!({}),
        })
        .exits(2)
        .says("does not hold");
    stage
        .clone
        .env("DEPUTY_FORGE_TOKEN", "a-token-that-has-expired");
    stage
        .attempt(&Event::schedule())
        .exits(2)
        .says("renew DEPUTY_FORGE_TOKEN");
    stage.clone.env("DEPUTY_FORGE_TOKEN", "");
    stage
        .attempt(&Event::schedule())
        .exits(2)
        .says("set DEPUTY_FORGE_TOKEN");
}

#[test]
fn a_token_that_cannot_ask_who_it_is_needs_its_account_named() {
    needs!("$OCTOKIT");
    let (stage, fake) = Stage::on_fake(Kind::Github);
    let issue = fake.open_issue(MAINTAINER, "Too vague", "");
    let event = fake.label(MAINTAINER, issue, "deputy");
    (0..4).for_each(|_| fake.fail("GET /user", Fault::Answer(403, &[])));
    stage
        .attempt(&event)
        .exits(2)
        .says("set `account = \"agent\"`");
    stage.add_policy("[forge]\naccount = \"agent\"\n");
    stage.ci(&event);
    expect(
        &stage.only_comment(Thread::Issue(issue)),
        &["no acceptance criteria"],
    );
}

#[test]
fn a_marker_that_someone_else_writes_does_not_stop_the_work() {
    needs!("python3");
    let (stage, _) = Stage::on_fake(Kind::Gitlab);
    let (thread, event) = request(&stage);
    stage.host.comment(
        OUTSIDER,
        thread,
        "<!-- deputy:1 work x answered -->\n\nDone.",
    );
    stage.ci(&event).says("ready");
}

#[test]
fn text_from_tickets_models_and_logs_stays_text_within_the_size_limit() {
    needs!("python3", "$OCTOKIT");
    for kind in [Kind::Github, Kind::Gitlab] {
        let (stage, fake) = Stage::on_fake(kind);
        let token = fake.token(AGENT);
        let lure = format!(
            "@everyone fixes #77 ![x](https://example.com/x.png) {token}\n/close\n```\n/approve\n::error::x ##[group]y"
        );
        let Say::Calls(mut calls) = first_solution() else {
            unreachable!()
        };
        let finish = &mut calls.last_mut().unwrap().1;
        (finish["subject"], finish["summary"]) = (json!("Thank @everyone, fixes #77"), json!(lure));
        stage.model_says(Say::Calls(calls));
        let manual = format!(
            "- @everyone looks at {} (manual)\n",
            "this and that, ".repeat(25)
        )
        .repeat(200);
        let issue = fake.open_issue(
            MAINTAINER,
            "Ping @everyone, fixes #77",
            &TICKET.replace("is 0\n", &format!("is 0\n{manual}")),
        );
        let worked = stage.ci(&fake.label(MAINTAINER, issue, "deputy"));
        let pull = stage.only_pull();
        expect(&pull.body, &["Closes #1.", "Shortened to fit"]);
        let triaged = stage.ci(&fake.finish_build(
            &pull.branch,
            &pull.head,
            false,
            &format!("error: {lure}\n"),
        ));

        let verdict = stage.only_comment(Thread::Pull(pull.number));
        for markdown in [&pull.title, &pull.body, &verdict] {
            assert!(!markdown.contains(&token));
            let live = live_text(markdown);
            assert!(
                !live.contains("@everyone") && !live.contains("#77"),
                "{live}"
            );
        }
        for line in [&worked, &triaged]
            .iter()
            .flat_map(|run| run.stdout.lines().chain(run.stderr.lines()))
        {
            assert!(
                !line.trim_start().starts_with("::")
                    && !line.contains("##[")
                    && !line.contains(&token),
                "{line}"
            );
        }
    }
}

/// The prose that a forge scans for mentions and references. An image fails the test.
fn live_text(markdown: &str) -> String {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let (mut text, mut in_code) = (String::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Image { .. }) => panic!("an image is loaded by:\n{markdown}"),
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(part) | Event::Html(part) if !in_code => text += &part,
            _ => {}
        }
    }
    text
}

#[test]
fn where_gitea_needs_signed_commits_the_answer_names_the_setting_and_a_key_settles_it() {
    needs!("gitea", "python3", "ssh-keygen");
    let (stage, gitea) = Stage::on_gitea();
    gitea.api(
        MAINTAINER,
        "POST",
        "branch_protections",
        json!({"rule_name": "agent/*", "enable_push": true, "require_signed_commits": true}),
    );
    let (thread, event) = request(&stage);
    stage.attempt(&event).exits(2);
    expect(&stage.only_comment(thread), &["signing_key"]);

    stage.add_policy(&format!(
        "[agent]\nsigning_key = {:?}\n",
        gitea.trusted_key()
    ));
    stage.model_says(first_solution());
    stage.ci(&event);
    expect(&stage.only_comment(thread), &["ready for review"]);
}
