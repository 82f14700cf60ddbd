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
    let cases: [(&[(&str, &str)], &str); 20] = [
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
        (
            &[
                ("apps/api/go.mod", ""),
                ("apps/api/tools/go.mod", ""),
                ("examples/a/go.mod", ""),
            ],
            "cd apps/api && go test ./...",
        ),
        (
            &[("a/go.mod", ""), ("b/Cargo.toml", "")],
            "sh -c '(cd a && go test ./...) && (cd b && cargo test)'",
        ),
        (
            &[
                ("package.json", r#"{"workspaces": ["packages/*"]}"#),
                ("packages/a/package.json", NPM.1),
                ("packages/a/a.test.js", "require('node:test')"),
            ],
            "npm test --workspaces --if-present",
        ),
        (
            &[
                ("web/package.json", NPM.1),
                ("web/a.test.js", "require('node:test')"),
            ],
            "cd web && npm test",
        ),
        (&[("makefile", "all check: a\n"), ("a.c", "")], "make check"),
        (&[("Makefile.am", ""), ("configure.ac", "")], "make check"),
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
fn no_command_is_guessed_without_a_project() {
    let files = [("Makefile", "test := 1\npretest:\ncheck:\n")];
    assert_eq!(detected(&Sample::with(&files)), None);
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
