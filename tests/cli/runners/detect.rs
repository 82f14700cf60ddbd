//! The test command that a commit's files call for.

use deputy::git::Repo;
use deputy::trial::runner::detect;

use super::*;

const NPM: (&str, &str) = (
    "package.json",
    "\u{feff}{\"scripts\": {\"test\": \"jest\"}}",
);
const MAKE: (&str, &str) = ("Makefile", "lint:\n\ttrue\ntest: lint\n\ttrue\n");
const GO_MODULE: (&str, &str) = ("go.mod", "module a\n");

fn detected(sample: &Sample) -> Option<String> {
    let repo = Repo::discover(&sample.dir).unwrap();
    let command = detect(&repo, &repo.resolve("HEAD").unwrap()).unwrap();
    command.map(|command| command.to_string())
}

#[test]
fn each_kind_of_project_gets_its_usual_command() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let cases: [(&[(&str, &str)], &str); 14] = [
        (&[("Cargo.toml", "[package]")], "cargo test"),
        (&[("Cargo.toml", "[workspace]")], "cargo test --workspace"),
        (&[GO_MODULE, MAKE], "go test ./..."),
        (&[NPM], "npm test"),
        (
            &[
                ("package.json", placeholder),
                ("a.test.js", "require('node:test')"),
            ],
            "node --test",
        ),
        (&[("pom.xml", "")], "mvn -B test"),
        (
            &[("build.gradle.kts", ""), ("gradlew", "#!/bin/sh")],
            "./gradlew test",
        ),
        (&[MAKE], "make test"),
        (&[GO_MODULE, NPM, MAKE], "make test"),
        (
            &[GO_MODULE, NPM, ("a.go", ""), ("b.go", ""), ("a.js", "")],
            "go test ./...",
        ),
        (
            &[GO_MODULE, ("run_ci.sh", "#!/bin/sh\ngo vet")],
            "./run_ci.sh",
        ),
        (&[("run_ci.sh", "true")], "bash run_ci.sh"),
        (
            &[NPM, ("run_ci.sh", "#!/bin/sh\nnpm ci && npm test")],
            "npm test",
        ),
        (
            &[("server/go.mod", ""), ("README.md", "")],
            "cd server && go test ./...",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(
            detected(&Sample::with(files)).as_deref(),
            Some(expected),
            "{files:?}"
        );
    }
}

#[test]
fn no_command_is_guessed_without_a_project_or_between_two() {
    let two = [("a/go.mod", ""), ("b/Cargo.toml", "")];
    for files in [&[("Makefile", "test := 1\npretest:\n")][..], &two] {
        assert_eq!(detected(&Sample::with(files)), None);
    }
}

#[test]
fn a_python_project_gets_a_command_that_runs_its_tests() {
    needs!("pytest");
    let test = "import cart\n\ndef test_a():\n    assert cart.TOTAL\n";
    let sample = Sample::with(&[("cart.py", "TOTAL = 1\n"), ("tests/test_a.py", test)]);
    let ran = run(&sample, &detected(&sample).unwrap(), &[]);
    assert_results(&ran.tests, &[("passed", "tests/test_a.py::test_a", "")]);
}

#[test]
fn a_virtual_environment_without_pytest_gets_unittest() {
    needs!("python3");
    let test = "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertTrue(1)\n";
    let sample = Sample::with(&[(".gitignore", ".venv\n"), ("tests/test_a.py", test)]);
    let venv = sample
        .command("python3")
        .args(["-m", "venv", "--without-pip", ".venv"])
        .status();
    assert!(venv.unwrap().success());
    let command = detected(&sample).unwrap();
    assert_eq!(command, ".venv/bin/python -m unittest discover -s tests");
    assert_results(
        &run(&sample, &command, &[]).tests,
        &[("passed", "test_a.A.test_a", "")],
    );

    sample.git(&["rm", "-q", "tests/test_a.py"]);
    sample.commit("Move the test", &[("tests/unit/a_test.py", test)]);
    let ran = run(&sample, &detected(&sample).unwrap(), &[]);
    assert_results(&ran.tests, &[("passed", "a_test.A.test_a", "")]);
}
