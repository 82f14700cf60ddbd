//! Kinds of project that need no setting beyond what `init` writes.

use serde_json::{Value, json};

use crate::support::Sample;
use crate::support::model::{Say, ScriptedModel};

const TICKET: &str = "# 7 — Triple\n\n## Acceptance criteria\n- triple(2) is 6\n\n\
                      ## Constraints\n- Files in scope: calc.h, tests.c\n";
const HEADER: &str = "#define twice(n) (n * 2)\n#define triple(n) (n * 2)\n";
const TESTS: &str =
    "#include \"calc.h\"\nint main(void) {\n  if (twice(2) != 4) return 1;\n  return 0;\n}\n";

/// Its makefile does not know that the object file depends on the header.
fn c_project() -> Sample {
    let makefile = "check: run\n\t./run\nrun: tests.o\n\t$(CC) -o run tests.o\n";
    let sample = Sample::with(&[
        ("Makefile", makefile),
        (".gitignore", "*.o\n"),
        ("calc.h", HEADER),
        ("tests.c", TESTS),
    ]);
    sample.write(sample.outside("7.md"), TICKET);
    sample
}

fn tripled() -> [String; 2] {
    [
        HEADER.replace("triple(n) (n * 2)", "triple(n) (n * 3)"),
        TESTS.replace("  return 0", "  if (triple(2) != 6) return 1;\n  return 0"),
    ]
}

fn branch(sample: &Sample, name: &str, files: &[(&str, &str)]) {
    sample.git(&["checkout", "-q", "-b", name, "main"]);
    sample.commit("Change it", files);
    sample.git(&["checkout", "-q", "main"]);
}

fn findings(proof: &Value) -> Vec<&str> {
    let all = proof["findings"].as_array().unwrap().iter();
    all.map(|finding| finding["id"].as_str().unwrap()).collect()
}

fn succeeds(sample: &Sample, line: &str) {
    let output = sample.command("sh").args(["-c", line]).output().unwrap();
    crate::support::Run::from(output).exits(0);
}

#[test]
fn a_c_project_is_proven_by_its_exit_status() {
    needs!("make", "cc");
    let sample = c_project();
    let [header, tests] = tripled();
    let lax = tests.replace("  if (twice(2) != 4) return 1;\n", "");
    branch(
        &sample,
        "honest",
        &[("calc.h", &header), ("tests.c", &tests)],
    );
    branch(&sample, "lax", &[("calc.h", &header), ("tests.c", &lax)]);
    let broken = header.replace("n * 2", "n");
    branch(&sample, "cheat", &[("calc.h", &broken), ("tests.c", &lax)]);
    sample.write("../about.md", "- Criterion 1: `main`\n");
    let prove = |name, json: &[&str]| {
        let args = [
            "prove",
            name,
            "--ticket",
            "../7.md",
            "--description",
            "../about.md",
        ];
        sample.deputy(&[&args, json].concat())
    };

    let honest = prove("honest", &[]).exits(0);
    assert!(!honest.stdout.contains("three times"), "{}", honest.stdout);
    honest
        .says("ok        The command fails without the change and passes with it")
        .says("1 of 1 criteria unproven");
    assert_eq!(
        findings(&prove("lax", &["--json"]).exits(0).json()),
        ["test-unread"]
    );
    assert!(findings(&prove("cheat", &["--json"]).exits(1).json()).contains(&"base-tests-fail"));
}

#[test]
fn the_model_is_not_asked_for_test_names_that_the_command_cannot_give() {
    needs!("make", "cc");
    let mut sample = c_project();
    let [header, tests] = tripled();
    let files = [("calc.h", &*header), ("tests.c", &*tests)];
    let model = ScriptedModel::saying([Say::change(&files, &[&["main"]])]);
    model.serve(&mut sample);
    let worked = sample.deputy(&["work", "--json", "../7.md"]).exits(1);
    assert_eq!(worked.json()["outcome"], "draft");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn what_make_has_built_neither_stands_in_for_a_tree_nor_counts_as_a_change() {
    needs!("make", "cc");
    let sample = c_project();
    branch(&sample, "broken", &[("calc.h", &HEADER.replace('2', "5"))]);
    succeeds(&sample, "make check");
    sample.deputy(&["run", "--", "make", "check"]).exits(0);
    assert_eq!(sample.actions(), ["green_run"]);
    let proof = sample.deputy(&["prove", "--json", "broken"]).exits(1);
    assert_eq!(findings(&proof.json()), ["suite-red"]);
}

#[test]
fn a_package_in_a_folder_is_judged_by_its_own_scripts_from_anywhere() {
    needs!("make");
    let makefile = "test:\n\ttest `cat value` = 1\n";
    let mut sample = Sample::with(&[
        ("libs/a/Makefile", makefile),
        ("libs/a/value", "1"),
        ("libs/b/Makefile", "test:\n\ttrue\n"),
    ]);
    let cheat = [
        ("libs/a/Makefile", "test:\n\ttrue\n"),
        ("libs/a/value", "2"),
    ];
    branch(&sample, "cheat", &cheat);
    let refuses = |sample: &Sample, command: &str| {
        let proof = sample.deputy(&["prove", "--json", "cheat"]).exits(1).json();
        assert_eq!(findings(&proof), ["base-tests-fail"]);
        assert_eq!(proof["command"], command);
    };
    refuses(
        &sample,
        "sh -c '(cd libs/a && make test) && (cd libs/b && make test)'",
    );

    sample.dir.push("libs/a");
    sample.deputy(&["init"]).exits(0).says("../../deputy.toml");
    refuses(&sample, "cd libs/a && make test");
    sample.write("../../../7.md", TICKET.replace("calc.h, tests.c", "value"));
    sample
        .deputy(&["work", "../../../7.md"])
        .exits(1)
        .says("write `libs/a/value`");
}

#[test]
fn a_proof_shows_the_failure_and_not_what_passed_after_it() {
    let sample = Sample::with(&[("value", "1")]);
    branch(&sample, "red", &[("value", "2")]);
    let line = "echo 'FAILED: wrong total'; seq -f 'ok %g' 400; exit 1";
    let proof = sample.deputy(&["prove", "red", "--", "sh", "-c", line]);
    proof.exits(1).says("| FAILED: wrong total");
}

#[test]
fn doctor_tells_a_missing_dependency_from_a_failing_test() {
    needs!("pytest");
    let sample = Sample::with(&[("requirements.txt", ""), ("test_a.py", "import absent\n")]);
    let doctor = || sample.deputy(&["doctor"]).exits(1);
    doctor()
        .says("No module named 'absent'")
        .says("pip install pytest -r requirements.txt");
    sample.commit("Fail", &[("test_a.py", "def test_a():\n    assert 0\n")]);
    doctor()
        .says("`test_a.py::test_a` fails")
        .says("deputy trial");
}

#[test]
fn a_failing_doctest_file_is_read_from_the_log() {
    let log = "FAILED docs/use.rst::use.rst\nFAILED test_a.py::test_a - assert 0\n";
    let results = deputy::trial::runner::read_log(log);
    let ids: Vec<_> = results.iter().map(|test| test.id.to_string()).collect();
    assert_eq!(ids, ["docs/use.rst::use.rst", "test_a.py::test_a"]);
}

/// A package under `src`, with a build back end that needs no download and makes only wheels.
fn python_package() -> Sample {
    let backend = r#"import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = "calc-1-py3-none-any.whl"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        wheel.write("src/calc/__init__.py", "calc/__init__.py")
        wheel.writestr("calc/_version.py", "")
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: calc\nVersion: 1\n")
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return name
"#;
    let manifest = "[project]\nname = 'calc'\nversion = '1'\n\
                    [build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let tests = "import unittest, calc, calc._version\n\nclass A(unittest.TestCase):\n    \
                 def test_a(self):\n        self.assertEqual(calc.ONE, 1)\n";
    Sample::with(&[
        ("backend.py", backend),
        ("pyproject.toml", manifest),
        (".gitignore", ".tox\n.venv\n__pycache__\n"),
        ("src/calc/__init__.py", "ONE = 1\n"),
        ("tests/test_a.py", tests),
    ])
}

#[track_caller]
fn assert_sees_its_own_tree(sample: &Sample) {
    branch(sample, "broken", &[("src/calc/__init__.py", "ONE = 2\n")]);
    let trial = sample
        .deputy(&["trial", "--json", "--rev", "broken"])
        .exits(1)
        .json();
    let test = &trial["tests"][0];
    assert_eq!(test["status"], json!("failed"), "{trial}");
    assert!(
        test["message"].as_str().unwrap().contains("2 != 1"),
        "{trial}"
    );
}

#[test]
fn an_installed_copy_of_the_project_does_not_stand_in_for_the_tree() {
    needs!("python3", "pip");
    let sample = python_package();
    succeeds(
        &sample,
        "python3 -m venv --without-pip .venv && pip --python .venv install --no-index .",
    );
    assert_sees_its_own_tree(&sample);
}

#[test]
fn tox_runs_offline_in_the_environment_that_it_has_made() {
    needs!("tox");
    let sample = python_package();
    let settings = "[testenv]\ncommands = python -m unittest discover -s tests\n";
    sample.write("tox.ini", settings);
    succeeds(&sample, "tox -e py --notest --skip-pkg-install");
    sample.commit(
        "Use tox",
        &[("tox.ini", &format!("{settings}deps = ./not-here\n"))],
    );
    assert_sees_its_own_tree(&sample);
}
