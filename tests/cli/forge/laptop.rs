//! The commands that a person, or any other CI, runs against a forge.

use deputy::forge::{Kind, Thread};

use super::hosts::{MAINTAINER, Verdict};
use super::shop::{self, PRICE, TICKET, TITLE, broken_price, first_solution, solution};
use super::stage::{Stage, expect};
use crate::support::Sample;
use crate::support::model::ScriptedModel;

on_every_forge!(an_issue_is_worked_revised_and_proven_by_number_and_url);
fn an_issue_is_worked_revised_and_proven_by_number_and_url(stage: Stage) {
    let (host, clone) = (&stage.host, &stage.clone);
    let issue = host.open_issue(MAINTAINER, TITLE, TICKET);
    let url = format!(
        "{}/{}/{}issues/{issue}",
        host.site(),
        host.path(),
        if stage.is(Kind::Gitlab) { "-/" } else { "" }
    );
    stage.model_says(first_solution());
    let worked = clone
        .deputy(&["work", "--json", &issue.to_string()])
        .exits(0)
        .json();
    let pull = stage.only_pull();
    assert_eq!(
        (&worked["commit"], &worked["pull_request"]["number"]),
        (&pull.head.clone().into(), &pull.number.into())
    );
    clone.deputy(&["work", &url]).exits(0).says("already");
    clone
        .deputy(&["work", &url.replace("/shop/", "/other/")])
        .exits(2)
        .says("not in this checkout's repository");

    clone
        .deputy(&["revise", &pull.branch])
        .exits(1)
        .says("no request for changes");
    host.review(
        MAINTAINER,
        pull.number,
        Verdict::RequestChanges("Nearly there.", ("src/price.py", 3, "Cap the discount.")),
    );
    stage.model_says(solution("price - min(price, discount)"));
    let head = clone
        .deputy(&["revise", "--json", &pull.branch])
        .exits(0)
        .json()["commit"]
        .take();
    host.pushed(pull.number, head.as_str().unwrap());
    let proof = clone
        .deputy(&["prove", "--json", &pull.number.to_string()])
        .exits(0)
        .json();
    assert_eq!(
        (&proof["head"], &proof["criteria"][0]["status"]),
        (&head, &"proven".into())
    );
}

on_every_forge!(a_step_in_any_ci_keeps_its_verdict_on_the_pull_request);
fn a_step_in_any_ci_keeps_its_verdict_on_the_pull_request(mut stage: Stage) {
    stage.clone.env("DEPUTY_MODEL", "none");
    stage.clone.git(&["switch", "-qc", "sale"]);
    let red = stage.commit_to(
        "sale",
        "Simplify the discount",
        &[("src/price.py", &broken_price())],
    );
    let pull = stage.host.open_pull(MAINTAINER, "sale");
    let step = |number: u64| {
        stage.clone.deputy(&[
            "run",
            "--pr",
            &number.to_string(),
            "--",
            "python3",
            "-B",
            "-m",
            "unittest",
        ])
    };
    step(pull).exits(1);
    expect(
        &stage.only_comment(Thread::Pull(pull)),
        &[&red[..8], "to take the fix"],
    );
    step(pull).exits(1);
    assert_eq!(stage.host.pulls().len(), 2);

    let lost = stage.clone.deputy(&[
        "run",
        "--pr",
        "99",
        "--",
        "sh",
        "-c",
        "echo No space left on device; exit 3",
    ]);
    lost.exits(3)
        .says("no comment")
        .says("404")
        .says("nvironment");
    stage.commit_to("sale", "Mend the discount", &[("src/price.py", PRICE)]);
    step(pull).exits(0);
    expect(&stage.only_comment(Thread::Pull(pull)), &["green again"]);
}

#[test]
fn a_ticket_file_is_published_unless_that_would_publish_more() {
    needs!("python3");
    let (stage, _) = Stage::on_fake(Kind::Gitlab);
    let file = stage.clone.outside("0007.md");
    std::fs::write(&file, format!("# {TITLE}\n\n{TICKET}")).unwrap();
    let work = |flags: &[&str]| {
        stage
            .clone
            .deputy(&[&["work", file.to_str().unwrap()], flags].concat())
    };
    stage
        .clone
        .commit("Keep this to myself", &[("NOTES.md", "Private\n")]);
    work(&[]).exits(2).says("push them first");
    stage.model_says(first_solution());
    work(&["--local"]).exits(0);
    assert!(stage.agent_branches().is_empty());

    stage.push("main");
    stage.model_says(first_solution());
    work(&[]).exits(0).says("/merge_requests/1");
    assert!(!stage.only_pull().body.contains("Closes"));
}

#[test]
fn with_no_forge_a_revision_answers_the_review_in_the_ledger() {
    needs!("python3");
    let mut sample = Sample::with(&[&shop::FILES[..], &[("deputy.toml", shop::POLICY)]].concat());
    let model = ScriptedModel::saying([first_solution(), solution("price - min(price, discount)")]);
    model.serve(&mut sample);
    let file = sample.outside("0007.md");
    std::fs::write(&file, TICKET).unwrap();
    let worked = sample
        .deputy(&["work", "--json", file.to_str().unwrap()])
        .exits(0)
        .json();
    let branch = worked["branch"].as_str().unwrap();
    sample
        .deputy(&["revise", branch])
        .exits(1)
        .says("--request-changes");

    sample.deputy(&[
        "review",
        branch,
        "--request-changes",
        "-m",
        "Cap the discount.",
    ]);
    sample.deputy(&["revise", branch]).exits(0);
    assert!(model.requests()[1].mentions("Cap the discount."));
    assert_eq!(
        worked["commit"],
        sample.git(&["rev-parse", &format!("{branch}^")])
    );
    sample.deputy(&["revise", branch]).exits(1);
    sample.deputy(&["work", "12"]).exits(2).says("which forge");
}
