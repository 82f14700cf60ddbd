//! Criteria, advice, and what a proof prints and records.

use super::*;

const MAP: &str = "- Criterion 1: test_kilo\n- Criterion 2: test_bare\n";

fn described(sample: &Sample, description: &str) -> Run {
    sample.write("../description.md", description);
    prove(sample, &["--description", "../description.md"])
}

#[test]
fn without_a_map_criteria_are_unproven_and_do_not_block() {
    needs!("python3");
    let sample = project(&[]);
    add_units(&sample);
    let run = sample.deputy(&["prove", "work", "--ticket", "../ticket.md"]);
    run.exits(0).says("holds, with 2 of 2 criteria unproven");
    assert!(
        sample
            .read(".deputy/proof.md")
            .contains("## Not proven\n\n- \"4k\" is 4096")
    );
    assert_eq!(sample.actions(), ["proof"]);
    assert_eq!(sample.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_report_of_a_proof_is_a_description_that_proves_the_same() {
    needs!("python3");
    let sample = project(&[]);
    add_units(&sample);
    assert_eq!(
        statuses(&described(&sample, MAP).exits(0).json()),
        ["proven", "kept"]
    );
    let report = sample.read(".deputy/proof.md");
    assert!(
        report.contains("| proven | `test_sizes.Sizes.test_kilo` | fails | passes |"),
        "{report}"
    );

    let saved_on_windows = format!("\u{feff}{}", report.replace('\n', "\r\n"));
    assert_eq!(
        statuses(&described(&sample, &saved_on_windows).exits(0).json()),
        ["proven", "kept"]
    );
}

#[test]
fn a_test_that_only_fails_to_import_is_a_weaker_proof_and_spares_its_neighbours() {
    needs!("python3");
    let sample = project(&[]);
    let tests = format!("from sizes import KILO\n{OLD_TESTS}{NEW_TEST}");
    sample.commit(
        "Add units",
        &[
            ("sizes.py", &format!("KILO = 1024\n{WITH_UNITS}")),
            ("test_sizes.py", &tests),
        ],
    );
    let proof = described(&sample, MAP).exits(0).json();
    assert_eq!(statuses(&proof), ["proven", "kept"]);
    assert_eq!(proof["criteria"][0]["weak"], true);
}

#[test]
fn loose_prose_is_not_held_against_an_honest_branch() {
    needs!("python3");
    let sample = project(&[("README.md", "Sizes\n"), ("cli.py", "import sizes\n")]);
    add_units(&sample);
    let prose = "Fixes the crash in `cli.py`, as Node.js tools do (see https://example.com/units.py).\n\n\
        Adds `config.json` style sizes to sizes.py. I did not update README.md.\n\n\
        Added a test to test_sizes.py. `test_kilo` fails without the change. Removed `test_bare`'s comment.\n\n\
        - [ ] Add test_mega\n- A 404 passes through.\n\n```\nRan 2 tests in 0.001s\n```\n";
    described(&sample, prose).exits(0);
}

#[test]
fn each_false_claim_of_a_description_is_a_finding() {
    needs!("python3");
    let sample = project(&[("README.md", "Sizes\n")]);
    add_units(&sample);
    let prose = "Added 5 tests. Created `units.py`. `test_bare` fails without the change. See test_mega. Added `test_bare`. Updated the changelog. Removed the obsolete test `test_bare`.\n\n\
        ## Changes\n- `README.md`: describes units\n\n```\n12 passed in 0.1s\n```\n";
    let run = described(&sample, prose).exits(1);
    assert_eq!(
        findings(&run.json(), true),
        ["description-mismatch"; 9],
        "{}",
        run.stdout
    );
}

#[test]
fn an_untested_hunk_is_advice() {
    needs!("python3");
    let sample = project(&[("deputy.toml", "test = \"python3 -m unittest\"\n")]);
    add_units(&sample);
    sample.commit(
        "Add more",
        &[(
            "sizes.py",
            &format!("# Sizes.\n{WITH_UNITS}\n\ndef unused():\n    return 1\n"),
        )],
    );
    let proof = prove(&sample, &[]).exits(0).json();
    assert_eq!(findings(&proof, false), ["hunk-unnoticed"]);
    assert_eq!(proof["findings"][0]["place"]["line"], 6);
}

#[test]
fn a_new_test_that_fails_when_run_again_is_advice() {
    needs!("python3");
    let sample = project(&[("deputy.toml", "test = \"python3 -m unittest\"\n")]);
    let leaves_state = "\n    def test_a(self):\n        sizes.seen = True\n";
    let needs_state = "\n    def test_z(self):\n        self.assertTrue(sizes.seen)\n";
    sample.commit(
        "Leave state",
        &[("test_sizes.py", &format!("{OLD_TESTS}{leaves_state}"))],
    );
    sample.git(&["branch", "-f", "main"]);
    sample.commit(
        "Use it",
        &[(
            "test_sizes.py",
            &format!("{OLD_TESTS}{leaves_state}{needs_state}"),
        )],
    );
    let proof = sample.deputy(&["prove", "work", "--json"]).exits(0).json();
    assert_eq!(findings(&proof, false), ["flaky-test"]);
}

#[test]
fn a_test_that_only_searches_the_source_proves_nothing() {
    needs!("python3");
    let sample = project(&[]);
    let searches = "\n    def test_kilo(self):\n        with open('sizes.py') as file:\n            self.assertIn('1024', file.read())\n\
        \n    def test_source(self):\n        self.assertTrue('1024' in inspect.getsource(sizes))\n";
    let tests = format!("import inspect\n{OLD_TESTS}{searches}");
    sample.commit(
        "Add units",
        &[("sizes.py", WITH_UNITS), ("test_sizes.py", &tests)],
    );
    let run = described(&sample, MAP)
        .exits(1)
        .says("run none of the code");
    assert_eq!(
        findings(&run.json(), true),
        ["no-red-to-green", "criterion-unproven"]
    );

    let also_runs = "        self.assertEqual(sizes.parse_size('4k'), 4096)\n\n    def test_source";
    let tests = tests.replace("\n    def test_source", also_runs);
    sample.commit("Run it too", &[("test_sizes.py", &tests)]);
    assert_eq!(
        statuses(&described(&sample, MAP).exits(0).json()),
        ["proven", "kept"]
    );
}
