use serde_json::json;

use crate::support::{Run, Sample};

fn package() -> Sample {
    Sample::with(&[
        ("Cargo.toml", "[package]\nname = \"a\"\n"),
        ("core/src/lib.rs", ""),
        ("tests/a.rs", ""),
        ("examples/b.rs", ""),
        (
            ".github/workflows/test.yml",
            "name: 'C++ tests' # all\r\non: push\r\njobs:\r\n  a:\r\n    runs-on: ubuntu-latest\r\n    steps:\r\n      - run: make\r\n",
        ),
    ])
}

fn tool(sample: &Sample, program: &str, args: &[&str]) -> Run {
    sample.command(program).args(args).output().unwrap().into()
}

#[test]
fn init_detects_the_project_and_overwrites_nothing() {
    let sample = package();
    let done = sample.deputy(&["init", "--json"]).exits(0).json();
    assert_eq!(
        done["written"],
        json!(["deputy.toml", "tickets/template.md"])
    );
    let policy = sample.read("deputy.toml");
    assert!(
        policy.contains("test = \"cargo test\"")
            && policy.contains("scope = [\"core/\", \"tests/\"]"),
        "{policy}"
    );
    sample.deputy(&["budget"]).exits(0);
    sample
        .deputy(&["check", "tickets/template.md"])
        .exits(1)
        .says("no acceptance criteria")
        .says("no scope");

    let filled = sample
        .read("tickets/template.md")
        .replace("- [ ]", "- [ ] It works")
        .replace("scope:", "scope: a.rs");
    sample.write("tickets/template.md", &filled);
    let done = sample.deputy(&["init", "--json"]).exits(0).json();
    assert_eq!(
        (&done["written"], sample.read("tickets/template.md")),
        (&json!([]), filled)
    );
    let ticket = sample
        .deputy(&["check", "--json", "tickets/template.md"])
        .exits(0)
        .json();
    assert_eq!(
        (&ticket["criteria"], &ticket["scope"]),
        (&json!(["It works"]), &json!(["a.rs"]))
    );
}

#[test]
fn workflows_pass_actionlint_and_keep_credentials_from_unmerged_code() {
    needs!("actionlint");
    for forge in ["github", "gitea"] {
        let sample = package();
        sample.deputy(&["init", "--ci", forge]).exits(0);
        tool(&sample, "actionlint", &[]).exits(0);
        let workflow = sample.read(".github/workflows/deputy.yml");
        assert!(
            workflow.contains(r#""C\\+\\+ tests""#)
                && !sample.dir.join(".gitea/workflows").exists(),
            "{workflow}"
        );
        let count = |text| workflow.matches(text).count();
        assert_eq!(
            [
                count("persist-credentials: false"),
                count("ref: ${{ github.event.repository.default_branch }}")
            ],
            [count("actions/checkout"); 2]
        );
        assert_eq!(count("secrets.ANTHROPIC_API_KEY"), 1);
    }
    tool(
        &package(),
        "actionlint",
        &[concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/.github/workflows/release.yml"
        )],
    )
    .exits(0);
}

#[test]
fn the_gitlab_files_pass_its_schema() {
    needs!("check-jsonschema");
    let sample = package();
    sample.deputy(&["init", "--ci", "gitlab"]).exits(0);
    tool(
        &sample,
        "check-jsonschema",
        &[
            "--builtin-schema",
            "vendor.gitlab-ci",
            ".gitlab-ci.yml",
            ".gitlab/ci/deputy.yml",
        ],
    )
    .exits(0);

    sample.write(".gitlab-ci.yml", "test:\n  script: [make]\n");
    sample
        .deputy(&["init", "--ci", "gitlab"])
        .exits(0)
        .says("under `include:`");
}

#[test]
fn the_gitlab_job_joins_a_stage_that_the_pipeline_has() {
    for (own, stage) in [
        ("lint:\n  script: make\n", "test"),
        ("stages: [.pre, 'check', ship]\n", "check"),
        (
            "stages: # in order\r\n  # first\r\n  - unit tests\r\n  - ship\r\n",
            "unit tests",
        ),
        ("image: rust\nstages:\n- verify\n", "verify"),
    ] {
        let sample = Sample::with(&[(".gitlab-ci.yml", own)]);
        sample.deputy(&["init", "--ci", "gitlab"]).exits(0);
        let job = sample.read(".gitlab/ci/deputy.yml");
        assert!(job.contains(&format!("stage: \"{stage}\"\n")), "{job}");
    }
}
