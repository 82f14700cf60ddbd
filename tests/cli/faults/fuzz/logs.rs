//! Build logs, the redactor, and what test runners print and report.

use std::fs;

use bstr::ByteSlice;
use deputy::git::Oid;
use deputy::logs::{GreenLog, Options, Redactor, distill, find_secrets, places};
use deputy::policy::TestCommand;
use deputy::trial::runner::{Plan, read_junit, read_log, rerun, status_of};
use deputy::trial::{TestId, TestResult};
use deputy::verdict::{RedLog, from_log};
use itertools::Itertools;

use super::{files, fuzz};

const FIXTURES: &str = "tests/fixtures/runners/logs";
const SECRET: &str = "correct-horse-battery";

/// How CI systems frame a step.
const FRAMED: [&str; 3] = [
    "2026-03-01T12:00:00.1234567Z ##[group]Run make test\n2026-03-01T12:00:00.2234567Z \x1b[36;1mmake test\x1b[0m\n\
     2026-03-01T12:00:00.3234567Z ##[endgroup]\n2026-03-01T12:00:01.0000000Z HEAD is now at 6e3f68e Tidy\n\
     2026-03-01T12:00:02.0000000Z src/a.c:12:3: error: No space left on device\n\
     2026-03-01T12:00:03.0000000Z ##[error]Process completed with exit code 2.\n2026-03-01T12:00:04.0000000Z Post job cleanup.\n",
    "section_start:1772366400:step_script\r\x1b[0K\x1b[36;1mExecuting \"step_script\"\x1b[0;m\n\x1b[32;1m$ pytest\x1b[0;m\n\
     10%\r50%\r100%\nFileNotFoundError: [Errno 2] No such file or directory: 'tool'\nwarning: Connection refused\n\
     section_end:1772366460:step_script\r\x1b[0K\n\x1b[31;1mERROR: Job failed: exit code 137\x1b[0;m\n",
    "travis_fold:start:install\r\x1b[0Ktravis_time:start:1a\r\x1b[0K$ npm ci\nnpm ERR! code ETIMEDOUT\n\
     travis_fold:end:install\r\x1b[0K\nThe command \"npm ci\" exited with 1.\n",
];

fn logs() -> Vec<String> {
    let framed = FRAMED.iter().cycle().take(9).map(|log| log.to_string());
    files(FIXTURES, "log").into_iter().chain(framed).collect()
}

/// Whatever was read can be looked up, and run again.
fn assert_usable(results: &[TestResult]) {
    assert!(results.is_sorted_by(|a, b| a.id < b.id));
    for result in results {
        assert!(result.message.len() <= 4000);
        let name = result.id.to_string();
        status_of(results, &TestId::named(&name, None));
        result.id.is_named(&name, result.id.file.as_deref());
        for line in [
            "pytest",
            "python3 -m unittest",
            "cargo test",
            "go test ./...",
            "npx jest",
            "mvn test",
        ] {
            assert!(
                !rerun(
                    &TestCommand::from_line(line),
                    std::slice::from_ref(&result.id)
                )
                .is_empty()
            );
        }
    }
}

#[test]
fn excerpts_are_in_order_within_the_log_and_within_their_size() {
    let logs = logs();
    fuzz(40, &logs, |number, log| {
        let options = Options {
            max_bytes: [0, 1, 47, 300, 2000][log.len() % 5],
            green: (log.len() % 3 == 0).then(|| GreenLog::read(logs[number].as_bytes()).unwrap()),
            ..Options::default()
        };
        let found = distill(log, &options).unwrap();
        let excerpts = &found.excerpts;
        assert!(
            excerpts
                .iter()
                .map(|excerpt| excerpt.text.len())
                .sum::<usize>()
                <= options.max_bytes
        );
        assert!(excerpts.is_sorted_by(|a, b| a.last_line < b.first_line));
        for excerpt in excerpts {
            assert!(excerpt.first_line >= 1 && excerpt.last_line <= found.lines);
            assert_eq!(
                excerpt.text.split('\n').count(),
                excerpt.last_line - excerpt.first_line + 1
            );
        }
    });
}

#[test]
fn any_log_gets_a_verdict() {
    let commit: Oid = "1".repeat(40).parse().unwrap();
    fuzz(20, logs(), |_, log| {
        let red = RedLog::read(log, None, &Redactor::default()).unwrap();
        assert!(
            places(&red.text())
                .iter()
                .all(|place| !place.path.is_empty())
        );
        let verdict = serde_json::to_value(from_log(&red, &commit)).unwrap();
        assert_eq!(verdict["basis"], "log");
    });
}

#[test]
fn redaction_keeps_the_lines_and_lets_no_known_secret_through() {
    // Joined at run time, so that this file trips no scanner.
    let (noise, rule) = ("q7Rk2LmZ9vTb4XwC8nHd3JsF6gYp1AeU5oKi", "-----");
    let samples = [
        format!(
            "token=ghp_{noise} and {SECRET}\nAuthorization: Bearer {noise}\nhttps://app:{noise}@db.example/app\n"
        ),
        format!(
            "{rule}BEGIN PRIVATE KEY{rule}\n{noise}{noise}\n{noise}\n{rule}END PRIVATE KEY{rule}\n{SECRET}{SECRET}\n"
        ),
        format!(
            "{{\"password\": \"{noise}\", \"key\": \"sk-ant-{noise}\"}}\nexport API_KEY='{SECRET}'\n"
        ),
    ];
    let redactor = Redactor::knowing(&[SECRET.to_owned()]);
    fuzz(200, samples, |_, bytes| {
        let text = bytes.to_str_lossy();
        let (redacted, lines) = (redactor.redact(&text), text.split('\n').count());
        assert!(!redacted.contains(SECRET));
        assert_eq!(redacted.split('\n').count(), lines);
        assert!(
            find_secrets(&text)
                .iter()
                .all(|secret| (1..=lines).contains(&secret.line))
        );
    });
}

#[test]
fn the_output_of_runners_yields_usable_results() {
    fuzz(60, files(FIXTURES, "log"), |_, log| {
        assert_usable(&read_log(&log.to_str_lossy()))
    });
}

#[test]
fn a_junit_report_yields_usable_results_or_an_error() {
    fuzz(60, files(FIXTURES, "xml"), |_, report| {
        assert_usable(&read_junit(report).unwrap_or_default())
    });
}

#[test]
fn the_reports_of_our_hooks_yield_usable_results_that_can_narrow_a_run() {
    let records = r#"{"file": "tests/test_a.py", "name": "Cart::test_total[a b]"}
{"file": "../tests/test_a.py", "name": "Cart::test_total[a b]", "status": "failed", "message": "E assert 1 == 2"}
{"suite": "shop.CartTest$Inner", "name": "total(int)[1]", "status": "passed"}
{"file": "/shop/test/a.js", "name": "cart > adds up", "status": "skipped"}
"#;
    let jest = r#"{"testResults": [{"name": "/shop/a.test.js", "status": "failed", "message": "", "assertionResults": [
{"ancestorTitles": ["cart"], "title": "adds up", "status": "failed", "failureMessages": ["Expected 2"]}]}]}"#;
    let kinds = [
        "pytest", "unittest", "node", "mocha", "gradle", "jest", "vitest",
    ];
    let samples = kinds.map(|kind| {
        if matches!(kind, "jest" | "vitest") {
            jest
        } else {
            records
        }
    });
    let command = TestCommand::from_line("make test");
    fuzz(30, samples, |number, report| {
        let folder = tempfile::tempdir().unwrap();
        let plan = |name, only: &[TestId]| {
            Plan::new(&command, only, &folder.path().join(name), "/shop".as_ref()).unwrap()
        };
        let whole = plan("whole", &[]);
        fs::write(
            folder
                .path()
                .join(format!("whole/reports/1.{}", kinds[number])),
            report,
        )
        .unwrap();
        let results = whole.results("");
        assert_usable(&results);
        plan(
            "narrowed",
            &results.into_iter().map(|result| result.id).collect_vec(),
        );
    });
}
