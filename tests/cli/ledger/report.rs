//! The monthly report, in the terminal, as JSON and in a browser.

use deputy::ledger::{Budget, Call, Usage};

use super::*;

const MARKUP: &str = "test_<script>document.title='run'</script><img src=x>";

/// Four pull requests: two merged, one closed and one open; and two calls, one of them killed.
fn busy_month() -> Sample {
    let sample = project(
        "[budget]\ntokens = 100000\n[budget.prices]\n'openai/large' = { input = 10, output = 50 }",
    );
    let past = Past::of(&sample);
    past.merges(0..2);
    (2..4).for_each(|number| past.propose(&format!("agent/{number}"), &made_up(number)));
    let green = || Action::GreenRun {
        command: "pytest".into(),
    };
    for (action, branch) in [
        (Action::Closed, "agent/2"),
        (Action::Rework { major: false }, "agent/3"),
        (Action::Defect, "agent/0"),
        (green(), "agent/3"),
        (green(), "main"),
        (verdict("code", "test_rate", None), "agent/3"),
        (verdict("flake", MARKUP, None), "main"),
        (verdict("flake", MARKUP, None), "main"),
        (verdict("flake", "test_clock", None), "main"),
        (
            Action::ScopeRefusal {
                paths: vec!["setup.py".into()],
            },
            "agent/4",
        ),
    ] {
        past.by_agent(action, branch);
    }
    past.ledger
        .record(
            &past.agent,
            Entry::new(green(), "passed").commit(&made_up(1)),
        )
        .unwrap();
    let run = Budget::new(&past.ledger, &past.config, &past.agent);
    let call = Call {
        model: "openai/large".into(),
        input: 30_000,
        output: 5_000,
        min_output: 1,
        request_hash: String::new(),
    };
    let [settled, _killed] = [(); 2].map(|()| run.reserve(&call).unwrap().unwrap());
    run.settle(
        settled,
        Usage {
            input: 30_000,
            output: 2_000,
            ..Usage::default()
        },
    )
    .unwrap();
    sample
}

#[test]
fn the_figures_are_those_of_the_events_in_the_month() {
    let sample = busy_month();
    let report = sample.deputy(&["report", "--json"]).exits(0).json();
    let expected = json!({
        "commits": 4,
        "merge_rate": {"count": 2, "of": 4},
        "ci_pass_rate": {"count": 1, "of": 2},
        "rework": {"count": 1, "of": 4},
        "defects": 1,
        "blocks": {"out of scope": 1},
        "verdicts": {"code": 1, "flake": 3},
        "flakiest_tests": [[MARKUP, 2], ["test_clock", 1]],
        "spent": {"tokens": 32_000, "cost_micros": 400_000},
        "reserved": {"tokens": 35_000, "cost_micros": 625_000},
        "per_merged_change": {"tokens": 16_000, "cost_micros": 200_000},
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&report[field], value, "{field}");
    }
    sample.deputy(&["report"]).says("67%").says("0.20 USD");
    let earlier = sample
        .deputy(&["report", "--json", "--month", "2020-02"])
        .exits(0)
        .json();
    assert_eq!([&earlier["commits"], &earlier["spent"]["tokens"]], [0, 0]);
    sample
        .deputy(&["report", "--month", "March"])
        .exits(2)
        .says("such as 2027-01");
}

#[test]
fn chromium_shows_the_page_with_its_charts_and_test_names_stay_text() {
    needs!("chromium");
    let sample = busy_month();
    sample.deputy(&["report"]).exits(0);
    let mut browser = sample.command("chromium");
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
    ]);
    browser.args([
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
        "--dump-dom",
    ]);
    browser.arg(format!(
        "--user-data-dir={}",
        sample.outside("profile").display()
    ));
    let dom = Run::from(
        browser
            .arg(sample.dir.join(".deputy/report.html"))
            .output()
            .unwrap(),
    )
    .exits(0)
    .stdout;
    assert_eq!(dom.matches("<svg").count(), 2);
    assert!(dom.contains("test_&lt;script&gt;") && dom.contains("<title>deputy-bot in "));
    for outside in ["<script", "<img", "<link", "url(", "http:", "https:", "NaN"] {
        assert!(!dom.contains(outside), "{outside}");
    }
}

#[test]
fn a_report_from_a_damaged_ledger_says_so() {
    let sample = project("");
    Past::of(&sample).note("first");
    sample.git(&["branch", "-D", BRANCH]);
    sample
        .deputy(&["report"])
        .exits(0)
        .says("cannot be trusted");
    assert!(
        sample
            .read(".deputy/report.html")
            .contains("cannot be trusted")
    );
}
