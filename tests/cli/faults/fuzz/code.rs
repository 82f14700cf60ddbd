//! Source files, manifests and descriptions, as the proof reads them.

use bstr::ByteSlice;
use deputy::git::{Repo, TreeEdit};
use deputy::policy::{Config, Identity, TestCommand, Ticket};
use deputy::proof::{self, Claim, Narrative};
use deputy::syntax::{Language, Source, graft_tests};
use deputy::trial::Lab;
use itertools::Itertools;

use super::{files, fuzz};
use crate::support::Sample;

const TICKET: &str = "# 7 Units\n## Acceptance criteria\n- \"4k\" is 4096\n- Bare numbers keep working\n\
    ## Constraints\n- Files in scope: **\n- No new dependencies\n- Do not change the signature\n";

const DESCRIPTIONS: [&str; 3] = [
    "## Changes\n- `sizes.py`: reads units\n- Added `test_kilo`, and removed nothing\n\n\
     - Criterion 1: test_kilo\n- Bare numbers keep working: `test_sizes.py::Sizes::test_bare`\n\n```\nRan 2 tests in 0.001s\n\nOK\n```\n",
    "| Criterion | Tests | Before |\n|---|---|---|\n| 1. \"4k\" is 4096 | `test_sizes.Sizes.test_kilo` | fails |\n| AC2 | test_bare | passes |\n\n\
     All 2 tests pass (2/2), but I could not run the linter. `test_kilo` fails without the change.\n",
    "Added 1 test. Created `units.py`; updated the changelog, although it may not be needed.\n\n\
     1. [x] Units work — see test_kilo; criteria 1-2 → test_bare\n\n<details><summary>Original prompt</summary>\n\n12 passed, 1 skipped\n</details>\n",
];

#[rustfmt::skip]
const MANIFESTS: [(&str, &str); 9] = [
    ("requirements.txt", "six>=1.16 ; python_version < '4'  # why\n-e ./tools\nrich[jupyter]==13.*\n"),
    ("setup.py", "setup(name='sizes', install_requires=['six>=1', \"rich\"], extras_require={'a': ['b']})\n"),
    ("setup.cfg", "[options]\ninstall_requires =\n    six>=1\n[tool:pytest]\naddopts = -q\n"),
    ("build.gradle", "dependencies {\n    testImplementation 'org.junit:junit:5.1'\n}\n"),
    ("Gemfile", "gem 'rake', '~> 13.0'\n"),
    ("yarn.lock", "\"@scope/pad@^1.0.0\":\n  version \"1.3.0\"\n"),
    ("Cargo.lock", "[[package]]\nname = \"hex\"\nversion = \"0.4.3\"\n"),
    ("go.sum", "example.com/pad v1.2.3/go.mod h1:AAAA\n"),
    ("Makefile", "test: build\n\tpytest -q\n"),
];

/// Each file in the cases of the reading checks and of the proof, with its path.
fn sources() -> Vec<(String, String)> {
    let mut found = Vec::from(MANIFESTS.map(|(path, text)| (path.to_owned(), text.to_owned())));
    for cases in files("tests/cli/syntax/cases", "txt") {
        for file in cases.split("\n## ").next().unwrap().split("@@ ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap();
            found.push((path.to_owned(), text.to_owned()));
        }
    }
    for cases in files("tests/cli/proof/cases", "toml") {
        let base = &cases.parse::<toml::Table>().unwrap()["base"];
        let files = base.as_table().unwrap().iter();
        found.extend(files.map(|(path, text)| (path.clone(), text.as_str().unwrap().to_owned())));
    }
    found
}

fn claim(repo: &Repo, base: &str, command: &str) -> Claim {
    Claim {
        base: repo.resolve(base).unwrap(),
        head: repo.resolve("HEAD").unwrap(),
        ticket: Some(Ticket::parse(TICKET, "7").unwrap()),
        scope: None,
        map: None,
        description: None,
        command: TestCommand::from_line(command),
    }
}

#[test]
fn what_is_found_in_a_source_file_lies_within_it() {
    let mut sources = sources();
    sources.retain(|(path, _)| Language::of(path).is_some());
    // The lines that the cases write into their last file.
    for cases in files("tests/cli/syntax/cases", "txt") {
        let (start, edits) = cases.split_once("\n## ").unwrap();
        let (path, text) = start
            .rsplit("@@ ")
            .next()
            .unwrap()
            .split_once('\n')
            .unwrap();
        let lines = edits
            .lines()
            .filter_map(|line| line.strip_prefix("> "))
            .collect_vec();
        let variants = lines
            .chunks(8)
            .map(|lines| (path.to_owned(), format!("{text}\n{}\n", lines.join("\n"))));
        sources.extend(variants.filter(|_| Language::of(path).is_some()));
    }
    fuzz(
        150,
        sources.iter().map(|(_, text)| text),
        |number, bytes| {
            let (path, original) = &sources[number];
            let source = Source::parse(path, bytes).unwrap();
            let tests = source.tests();
            assert!(
                tests
                    .iter()
                    .all(|test| bytes.get(test.bytes.clone()).is_some())
            );
            assert!(
                source
                    .symbols()
                    .iter()
                    .all(|symbol| bytes.get(symbol.bytes.clone()).is_some())
            );
            assert_eq!(
                source
                    .routines()
                    .iter()
                    .filter(|routine| routine.test.is_some())
                    .count(),
                tests.len()
            );
            source.imports();
            source.calls_in(0..bytes.len());
            graft_tests(path, original.as_bytes(), bytes);
            graft_tests(path, bytes, original.as_bytes());
        },
    );
}

#[test]
fn any_change_to_code_or_manifests_can_be_inspected() {
    // One input holds many files, as a commit costs more than reading them.
    const NEXT_FILE: &str = "\n\x01";
    let (sample, config) = (Sample::with(&[("a", "")]), Config::default());
    let repo = Repo::discover(&sample.dir).unwrap();
    let (start, author) = (
        claim(&repo, "HEAD", "sh run_ci.sh"),
        Identity::agent("author", None).unwrap(),
    );
    let sources = sources();
    let groups = sources.chunks(3).collect_vec();
    let commit = |parent, number: usize, text: &[u8]| {
        let files = groups[number].iter().zip(text.split_str(NEXT_FILE));
        let edits = files.map(|((path, _), content)| TreeEdit::Write {
            path: path.clone(),
            content: content.into(),
        });
        let tree = repo.write_tree(parent, &edits.collect_vec()).unwrap();
        repo.commit(&tree, &[parent], "Change", &author).unwrap()
    };
    let samples = groups
        .iter()
        .map(|group| group.iter().map(|(_, text)| text).join(NEXT_FILE))
        .collect_vec();
    let bases = samples
        .iter()
        .enumerate()
        .map(|(number, text)| {
            std::cell::LazyCell::new({
                let (commit, head) = (&commit, &start.head);
                move || commit(head, number, text.as_bytes())
            })
        })
        .collect_vec();
    fuzz(12, &samples, |number, bytes| {
        let base = &*bases[number];
        let claim = Claim {
            base: base.clone(),
            head: commit(base, number, bytes),
            ..start.clone()
        };
        let findings = proof::inspect(&repo, &config, &claim).unwrap();
        assert!(findings.iter().all(|finding| !finding.message.is_empty()));
    });
}

#[test]
fn no_description_proves_a_criterion_that_no_test_proves() {
    needs!("python3");
    let tests = "import unittest\nimport sizes\n\n\nclass Sizes(unittest.TestCase):\n    def test_bare(self):\n        self.assertEqual(sizes.size('5'), 5)\n";
    let more = format!(
        "{tests}\n    def test_kilo(self):\n        self.assertEqual(sizes.size('4'), 4)\n"
    );
    let sample = Sample::with(&[("sizes.py", "size = int\n"), ("test_sizes.py", tests)]);
    sample.commit(
        "Claim units",
        &[
            ("sizes.py", "size = lambda text: int(text)\n"),
            ("test_sizes.py", &more),
        ],
    );
    let repo = Repo::discover(&sample.dir).unwrap();
    let config = Config::parse("[proof]\nadvice_seconds = 0\n").unwrap();
    let (lab, claim) = (
        Lab::open(&repo, &config).unwrap(),
        claim(&repo, "HEAD^", "python3 -m unittest"),
    );
    fuzz(10, DESCRIPTIONS, |_, bytes| {
        let summary = bytes.to_str_lossy().into_owned();
        let claim = Claim {
            description: Some(summary.clone()),
            ..claim.clone()
        };
        let proof = proof::prove(&repo, &config, &lab, &claim).unwrap();
        assert!(
            proof
                .criteria
                .iter()
                .all(|criterion| criterion.status != proof::Status::Proven)
        );
        proof::describe(
            &proof,
            &Narrative {
                title: summary.clone(),
                summary,
            },
        );
    });
}
