//! A plan changes what a command reports, and nothing else about it.

use deputy::trial::runner::status_of;

use super::*;

const TWO_TESTS: &str = "def test_a():\n    assert True\n\ndef test_b():\n    assert True\n";

#[test]
fn any_other_command_keeps_its_status_and_output() {
    let only = [TestId::named("test_a", None)];
    let ran = run(&Sample::empty(), "echo 'a  b'; exit 3", &only);
    assert_eq!(
        (ran.code, &*ran.log, ran.narrowed),
        (Some(3), "a  b\n", false)
    );
    assert_eq!(ran.tests, []);
}

#[test]
fn a_wrapper_does_not_find_a_shim_for_a_program_that_is_missing() {
    let mut sample = Sample::empty();
    sample.env("PATH", sample.outside("empty").to_str().unwrap());
    sample.write("ci.sh", "#!/bin/sh\ncommand -v go || echo none\n");
    assert_eq!(run(&sample, "./ci.sh", &[]).log, "none\n");
}

#[test]
fn a_run_that_a_test_starts_is_neither_reported_nor_narrowed() {
    needs!("pytest");
    let outer = "import subprocess, sys\n\ndef test_outer():\n    \
        run = subprocess.run([sys.executable, '-m', 'pytest', 'inner.py'], capture_output=True, text=True)\n    \
        print(run.stdout)\n    assert '2 passed' in run.stdout and 'PASSED' not in run.stdout\n";
    let sample = Sample::with(&[("test_outer.py", outer), ("inner.py", TWO_TESTS)]);
    let ran = run(&sample, "pytest -s", &[TestId::named("test_outer", None)]);
    assert_results(&ran.tests, &[("passed", "test_outer.py::test_outer", "")]);
}

#[test]
fn two_runs_under_make_both_count_and_keep_their_own_report() {
    needs!("pytest", "make");
    let makefile =
        "test:\n\tpytest -q one --junitxml=own.xml\n\ttest -s own.xml\n\tcd two && pytest -q\n";
    let files = [
        ("Makefile", makefile),
        ("one/test_1.py", TWO_TESTS),
        ("two/test_2.py", TWO_TESTS),
    ];
    let sample = Sample::with(&files);
    let whole = run(&sample, "make test", &[]);
    assert_eq!((whole.code, whole.tests.len()), (Some(0), 4));

    let part = run(&sample, "make test", &[whole.id("two/test_2.py::test_b")]);
    assert_eq!(
        (part.code, part.ids()),
        (Some(0), vec!["two/test_2.py::test_b".to_owned()])
    );
}

#[test]
fn pytest_out_of_the_plugins_reach_is_read_from_the_log() {
    needs!("pytest");
    let sample = Sample::with(&[("test_1.py", TWO_TESTS)]);
    let only = [TestId::named("test_a", None)];
    let ran = run(&sample, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q", &only);
    assert_eq!(ran.ids(), ["test_1.py::test_a", "test_1.py::test_b"]);
    assert!(!ran.narrowed);
}

#[test]
fn a_test_that_exits_early_has_failed_whatever_it_printed() {
    needs!("pytest");
    let cheat = "import os\n\ndef test_a():\n    print('\\nPASSED test_1.py::test_b', flush=True)\n    \
        os._exit(0)\n\ndef test_b():\n    assert False\n";
    let ran = run(&Sample::with(&[("test_1.py", cheat)]), "pytest -s", &[]);
    assert_results(
        &ran.tests,
        &[("failed", "test_1.py::test_a", "ended during this test")],
    );
}

#[test]
fn a_name_that_does_not_exist_yet_has_errored_wherever_it_is_used() {
    needs!("pytest");
    let late = "import json\n\ndef test_a():\n    json.nothing()\n\ndef test_b():\n    from json import nothing\n";
    let sample = Sample::with(&[
        ("test_1.py", late),
        ("test_2.py", "from json import nothing\n"),
    ]);
    let ran = run(&sample, "pytest", &[]);
    for name in ["test_a", "test_b", "test_2.py::test_c"] {
        assert_eq!(
            status_of(&ran.tests, &TestId::named(name, None)),
            Some(TestStatus::Errored)
        );
    }
    assert_eq!(
        status_of(&ran.tests, &TestId::named("test_1.py::test_c", None)),
        None
    );
}

#[test]
fn the_projects_own_sitecustomize_still_runs() {
    needs!("python3");
    let mut sample = Sample::with(&[("site/sitecustomize.py", "MARK = 'own'\n")]);
    sample.env("PYTHONPATH", "site");
    let ran = run(
        &sample,
        "python3 -c 'import sitecustomize as s; print(s.MARK)'",
        &[],
    );
    assert_eq!(ran.log, "own\n");
}

#[test]
fn cargo_keeps_its_own_filter_and_is_not_held_up_by_a_daemon() {
    let library = "#[test] fn chosen() { std::process::Command::new(\"sleep\").arg(\"60\").spawn().map(|child| std::fs::write(\"pid\", child.id().to_string())).unwrap().unwrap(); }\n\
        #[test] fn other() { panic!() }\n";
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[workspace]\n";
    let sample = Sample::with(&[("Cargo.toml", manifest), ("src/lib.rs", library)]);
    let ran = run(
        &sample,
        "cargo test --lib chosen",
        &[TestId::named("other", None)],
    );
    let stop = format!("true; kill {}", sample.read("pid"));
    assert_eq!(
        run(&sample, &stop, &[]).code,
        Some(0),
        "the run waited for the daemon to end"
    );
    assert_results(&ran.tests, &[("passed", "a::chosen", "")]);
    assert_eq!((ran.code, ran.narrowed), (Some(0), false));
}

#[test]
fn a_link_or_a_pipe_among_the_reports_is_passed_over() {
    let sample = Sample::empty();
    sample.write(
        "real.pytest",
        "{\"file\":\"a.py\",\"name\":\"a\",\"status\":\"passed\"}\n",
    );
    let folder = tempfile::tempdir().unwrap();
    let plan = Plan::new(
        &TestCommand::from_line("true"),
        &[],
        folder.path(),
        &sample.dir,
    )
    .unwrap();
    let reports = folder.path().join("reports");
    std::os::unix::fs::symlink(sample.dir.join("real.pytest"), reports.join("1.pytest")).unwrap();
    assert!(
        sample
            .command("mkfifo")
            .arg(reports.join("2.pytest"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(plan.results(""), []);

    fs::copy(sample.dir.join("real.pytest"), reports.join("3.pytest")).unwrap();
    assert_results(&plan.results(""), &[("passed", "a.py::a", "")]);
}

#[test]
fn a_sandboxed_trial_detects_the_command_and_says_when_a_test_is_missing() {
    needs!("pytest");
    let sample = Sample::with(&[("tests/test_1.py", TWO_TESTS)]);
    let part = sample
        .deputy(&["trial", "--json", "--only", "test_b"])
        .exits(0)
        .json();
    let expected =
        serde_json::json!([{"id": "tests/test_1.py::test_b", "status": "passed", "message": ""}]);
    assert_eq!(
        (&part["tests"], part["narrowed"].as_bool()),
        (&expected, Some(true))
    );
    sample.deputy(&["trial"]).exits(0).says("Tests: 2 passed.");
    sample
        .deputy(&["trial", "--only", "test_c"])
        .exits(1)
        .says("No test named test_c ran");
}
