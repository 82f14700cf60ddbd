//! What people and forges write: tickets, policies, events and Markdown.

use bstr::ByteSlice;
use deputy::forge::{Command, Trigger, fit};
use deputy::policy::{Config, RepoPath, Ticket};
use deputy::quote;
use serde_json::json;

use super::{examples, files, fuzz};

const TICKETS: [&str; 3] = [
    "---\nid: 12\ntitle: \"Accept units\"\n---\n**Context:** sizes are bare.\n\n**Acceptance criteria**\n\
     1. `4k` is 4096\n   - and `4K` too\n2) ~~Dropped~~\n\n**Files in scope**\n- `src/**/*.py` (only)\n- tests/\n",
    "Accept units\n============\n\n### Acceptance Criteria\n\n| # | Criterion |\n|---|---|\n| 1 | 4k is 4096 |\n\n\
     <!-- a hint -->\n### Files in scope\n\n```text\nsizes.py\ntests/{a,b}.py\n```\n\n### Verification\n\n_No response_\n",
    "#7: Wrap lines\r\nAcceptance criteria:\r\n* [x] Long lines\r\n  wrap (manual)\r\nScope: a.py and [b.py](b.py)\r\n\
     Tests that may change: test_a, test_b\r\n> No new dependencies\r\n",
];

#[test]
fn a_ticket_is_refused_or_reads_back_the_same_and_stays_in_the_repository() {
    let shown = examples("markdown")
        .into_iter()
        .filter(|text| text.contains("in scope"));
    fuzz(200, shown.chain(TICKETS.map(str::to_owned)), |_, bytes| {
        let text = bytes.to_str_lossy();
        let (title, body) = text.split_once('\n').unwrap_or_default();
        for ticket in [
            Ticket::parse(&text, "file"),
            Ticket::from_issue(7, title, body),
        ]
        .into_iter()
        .flatten()
        {
            assert!(!ticket.criteria.is_empty() && !ticket.scope.patterns().is_empty());
            assert!(
                ticket
                    .scope
                    .plain_paths()
                    .all(|path| RepoPath::new(path).is_ok())
            );
            let name = ticket.branch().split_off("agent/".len());
            assert!(
                !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '-'),
                "{name}"
            );
            // The ledger keeps the text, and a review is held to what it says.
            let again = Ticket::parse(&ticket.text, &ticket.id).unwrap();
            assert_eq!(
                (
                    again.criteria,
                    again.scope,
                    again.constraints,
                    again.changeable_tests
                ),
                (
                    ticket.criteria,
                    ticket.scope,
                    ticket.constraints,
                    ticket.changeable_tests
                )
            );
        }
    });
}

#[test]
fn a_policy_is_refused_or_protects_itself() {
    fuzz(300, examples("toml"), |_, bytes| {
        if let Ok(config) = Config::parse(&bytes.to_str_lossy()) {
            assert!(config.protected().contains("deputy.toml"));
            let name = config.agent_identity().map(|agent| agent.to_string());
            assert!(!name.unwrap_or_default().contains(['\n', '\0']));
        }
    });
}

#[test]
fn an_event_asks_for_work_only_with_a_command_or_a_handover() {
    let user = json!({"login": "maintainer", "id": 2, "type": "User"});
    let issue = json!({
        "number": 7, "title": "Accept units", "body": "Text", "user": user, "state": "open", "labels": [{"name": "deputy"}],
        "assignees": [null], "updated_at": "2026-03-01T12:00:00Z", "html_url": "https://example.com/team/shop/issues/7",
    });
    let events = [
        (
            "issues",
            json!({"action": "labeled", "sender": user, "issue": issue}),
        ),
        (
            "issue_comment",
            json!({"action": "created", "sender": user, "issue": issue, "comment": {"body": "/deputy work"}}),
        ),
        (
            "pull_request_review",
            json!({"action": "submitted", "sender": null, "pull_request": {"number": 8}}),
        ),
        (
            "workflow_run",
            json!({"action": "completed", "workflow_run": {"id": 9}}),
        ),
    ];
    fuzz(
        300,
        events.iter().map(|(_, payload)| format!("{payload:#}")),
        |number, payload| {
            if let Ok(Trigger::Issue { .. }) = Trigger::parse(events[number].0, payload) {
                assert!(number == 0 || payload.to_ascii_lowercase().contains_str("/deputy"));
            }
        },
    );
    fuzz(
        100,
        ["/deputy revise: use a table\n", " /Deputy WORK."],
        |_, bytes| {
            let comment = bytes.to_str_lossy();
            assert!(Command::parse(&comment).is_none() || comment.trim_start().starts_with('/'));
        },
    );
}

#[test]
fn markdown_is_cut_to_size_and_quoted_text_has_no_escapes() {
    let pages = files("docs", "md");
    let starts = pages
        .iter()
        .map(|page| &page.as_bytes()[..page.len().min(1500)]);
    fuzz(60, starts, |_, bytes| {
        let text = bytes.to_str_lossy();
        assert!(fit(&text, 600).len() <= 600);
        assert!(!quote::terminal(&text).contains('\x1b'));
        assert!(!quote::inline(&text).contains('\n') && !quote::code(&text).contains('\n'));
    });
}
