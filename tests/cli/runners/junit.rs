//! JUnit XML, from real tools and in the shapes that are easily misread.

use deputy::trial::runner::read_junit;

use super::*;

fn read(name: &str) -> Vec<TestResult> {
    read_junit(&fs::read(fixture(&format!("logs/{name}.xml"))).unwrap()).unwrap()
}

fn suite(cases: &str) -> Vec<TestResult> {
    read_junit(format!("<testsuite name='s'>{cases}</testsuite>").as_bytes()).unwrap()
}

#[test]
fn reports_give_the_same_ids_as_logs() {
    assert_results(&read("pytest"), PYTEST);
    assert_results(&read("surefire"), JVM);
    // Gradle has a file for each class, and gives a row only its label.
    let labelled = [
        ("passed", "shop.CartTest#[1] 5m", ""),
        ("failed", "shop.CartTest#[2] a b", "wrong row"),
    ];
    let plain = rows(JVM, |_, id| !id.contains(['[', '$']));
    assert_results(&read("gradle"), &[plain, labelled.into()].concat());
    let ran = rows(CARGO, |status, id| {
        status != "skipped" && !id.contains(" - ")
    });
    assert_results(&read("nextest"), &ran);
    let vitest = fs::read_to_string(fixture("logs/vitest.log")).unwrap();
    let summary = |results: Vec<TestResult>| -> Vec<_> {
        results
            .into_iter()
            .map(|test| (test.id, test.status))
            .collect()
    };
    assert_eq!(
        summary(read("vitest")),
        summary(deputy::trial::runner::read_log(&vitest))
    );
}

#[test]
fn a_bare_suite_and_nested_suites_are_read() {
    let results = suite(
        "<testcase name='a'/><testsuite name='inner'><testcase name='b'><failure/></testcase>\
         </testsuite><testcase name='c'><error message='no disk'/></testcase><error message='crash'/>",
    );
    let expected = [
        ("passed", "s.a", ""),
        ("failed", "inner.b", ""),
        ("errored", "s.c", "no disk"),
        ("errored", "s", "crash"),
    ];
    assert_results(&results, &expected);
}

#[test]
fn a_pass_on_retry_is_flaky_and_a_failure_on_every_retry_is_failed() {
    let results = suite(
        "<testcase name='a'><flakyFailure message='once'><stackTrace>t</stackTrace></flakyFailure></testcase>\
         <testcase name='b'><failure message='always'/><rerunFailure message='again'/></testcase>\
         <testcase name='c'><failure message='first'/></testcase><testcase name='c'/>\
         <testcase name='d'><skipped/><failure message='in clean-up'/></testcase>",
    );
    let expected = [
        ("flaky", "s.a", "once"),
        ("failed", "s.b", "always"),
        ("failed", "s.c", "first"),
        ("failed", "s.d", "in clean-up"),
    ];
    assert_results(&results, &expected);
}

#[test]
fn escape_codes_and_huge_cdata_hide_no_failure() {
    let noise = "<testcase name='printed'/> é\n".repeat(100_000);
    let results = suite(&format!(
        "<testcase name='a'><failure message='&#27;[31mred&#x1B;[0m &#0; R&D'>\x1b[1mbold\x1b[0m &lt;&nbsp;</failure></testcase>\
         <testcase name='b'><system-out><![CDATA[{noise}]]></system-out>\
         <failure><![CDATA[start {noise} the end]]></failure></testcase>"
    ));
    assert_results(
        &results,
        &[("failed", "s.a", "bold <"), ("failed", "s.b", "the end")],
    );
    assert!(results[1].message.starts_with("start") && results[1].message.len() <= 4000);
}

#[test]
fn a_byte_order_mark_or_utf16_changes_nothing() {
    let xml =
        "\u{feff}<testsuite name='s'>\r\n<testcase name='é'><failure/></testcase></testsuite>";
    let utf16: Vec<u8> = xml.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [xml.as_bytes(), &utf16] {
        assert_results(&read_junit(bytes).unwrap(), &[("failed", "s.é", "")]);
    }
}

#[test]
fn a_report_that_is_cut_anywhere_or_is_no_report_is_an_error() {
    let xml = fs::read(fixture("logs/pytest.xml")).unwrap();
    for end in (0..xml.trim_ascii_end().len()).step_by(7) {
        assert!(read_junit(&xml[..end]).is_err(), "cut at {end}");
    }
    let error = read_junit(b"<html></html>").unwrap_err();
    assert!(format!("{error:#}").contains("no <testsuite>"));
}
