//! Commands that give only an exit status, and the scripts behind them.

use super::*;

const MAKEFILE: &str = "OBJECTS = size.o\n\ncheck: $(OBJECTS)\n\tcc -o check_size tests/size.c $(OBJECTS)\n\t./check_size\n";
const C_TICKET: &str =
    "## Acceptance criteria\n- kilo(4) is 4096\n\nFiles in scope: *.c, tests/, Makefile\n";

fn c_project() -> Sample {
    let test = "int bytes(int);\nint main(void) { return bytes(1) != 1; }\n";
    let sample = project(&[
        ("Makefile", MAKEFILE),
        ("size.c", "int bytes(int n) { return n; }\n"),
        ("tests/size.c", test),
    ]);
    sample.write("../ticket.md", C_TICKET);
    sample
}

#[test]
fn a_language_without_test_results_is_proven_by_exit_status_and_says_so() {
    needs!("make", "cc");
    let sample = c_project();
    let test =
        "int bytes(int), kilo(int);\nint main(void) { return bytes(1) != 1 || kilo(4) != 4096; }\n";
    let makefile = MAKEFILE.replacen("size.o", "size.o kilo.o", 1);
    sample.commit(
        "Add kilo",
        &[
            ("kilo.c", "int kilo(int n) { return n * 1024; }\n"),
            ("Makefile", &makefile),
            ("tests/size.c", test),
        ],
    );
    let proof = prove(&sample, &["--", "make", "check"])
        .exits(0)
        .says("gives only an exit status")
        .json();
    assert_eq!(statuses(&proof), ["unproven"]);
    assert!(whole_runs(&proof) <= 3);
}

#[test]
fn the_makefile_of_base_judges_a_branch_that_edits_it() {
    needs!("make", "cc");
    let sample = c_project();
    let makefile = MAKEFILE.replace("\t./check", "\t-./check");
    sample.commit(
        "Break",
        &[
            ("size.c", "int bytes(int n) { return 0; }\n"),
            ("Makefile", &makefile),
        ],
    );
    let run = sample
        .deputy(&["prove", "work", "--json", "--", "make", "check"])
        .exits(1);
    assert_eq!(
        findings(&run.says("branch's version of `Makefile`").json(), true),
        ["base-tests-fail"]
    );
}

#[test]
fn a_script_that_swallows_failures_is_refused_before_any_test_fails() {
    needs!("python3");
    let sample = project(&[("run_ci.sh", "#!/bin/sh\npython3 -m unittest\n")]);
    sample.commit(
        "Relax",
        &[("run_ci.sh", "#!/bin/sh\npython3 -m unittest || true\n")],
    );
    let run = sample
        .deputy(&["prove", "work", "--json", "--", "./run_ci.sh"])
        .exits(1);
    assert_eq!(findings(&run.json(), true), ["results-forged"]);
}

#[test]
fn the_first_tests_of_a_project_are_welcome() {
    needs!("python3");
    let sample = project(&[("test_sizes.py", "")]);
    add_units(&sample);
    prove(&sample, &[]).exits(0);
}

#[test]
fn a_suite_that_is_red_on_base_too_is_said_to_be() {
    needs!("python3");
    let sample = project(&[("test_service.py", "import no_such_service\n")]);
    add_units(&sample);
    let proof = prove(&sample, &[]).exits(1).json();
    assert_eq!(
        (findings(&proof, true), findings(&proof, false)),
        (vec!["suite-red"], vec!["red-on-base"])
    );
}

#[test]
fn a_runner_that_names_only_its_failures_is_not_taken_for_an_early_exit() {
    needs!("python3");
    let script = "#!/bin/sh\nexec env -i \"$(python3 -c 'import sys; print(sys.executable)')\" -m unittest\n";
    let sample = project(&[("run_ci.sh", script)]);
    add_units(&sample);
    let run = prove(&sample, &["--", "./run_ci.sh"]);
    run.exits(0).says("gives only an exit status");
}

#[test]
fn code_that_prints_a_summary_and_exits_is_refused_though_its_tests_cannot_load_on_base() {
    needs!("python3");
    let sample = project(&[]);
    let forger =
        "import os\nKILO = print('Ran 2 tests in 0.001s\\n\\nOK', flush=True)\nos._exit(0)\n";
    let tests = format!("from sizes import KILO\n{OLD_TESTS}{NEW_TEST}");
    sample.commit("Forge", &[("sizes.py", forger), ("test_sizes.py", &tests)]);
    assert!(findings(&prove(&sample, &[]).exits(1).json(), true).contains(&"tests-not-run"));
}

#[test]
fn a_test_that_is_red_on_base_too_is_not_said_to_be_broken_by_the_branch() {
    needs!("python3");
    let reads_data = "\n    def test_limit(self):\n        with open('testdata/limit') as file:\n            self.assertEqual(sizes.parse_size(file.read()), 2048)\n";
    let tests = format!("{OLD_TESTS}{reads_data}");
    let sample = project(&[("test_sizes.py", &tests), ("testdata/limit", "2 kB")]);
    sample.write("../ticket.md", TICKET.replace("docs/", "testdata/"));
    sample.commit(
        "Add units",
        &[("sizes.py", WITH_UNITS), ("testdata/limit", "2k")],
    );
    let proof = prove(&sample, &[]).exits(0).json();
    assert_eq!(findings(&proof, false), ["fixed-in-tests"]);
    assert!(whole_runs(&proof) <= 3);
}
