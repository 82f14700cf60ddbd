//! `deputy demo`

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::Sample;

fn assert_finds_the_culprit(mut sample: Sample, path: &str) {
    let scratch = sample.outside("scratch");
    fs::create_dir(&scratch).unwrap();
    sample.dir = sample.outside("");
    sample
        .env("DEPUTY_IDENTITY", "")
        .env("TMPDIR", scratch.to_str().unwrap());
    let triage = sample.deputy(&["demo", "--json"]).exits(0).json()["triage"].clone();
    assert_eq!(
        (&triage["classification"], &triage["basis"]),
        (&"code".into(), &"experiment".into()),
        "{triage}"
    );
    assert_eq!(triage["culprit"]["hunks"].as_array().unwrap().len(), 1);
    assert_eq!(triage["culprit"]["hunks"][0]["path"], path);
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
}

#[test]
fn the_demo_needs_no_model_and_no_set_up() {
    needs!("python3");
    assert_finds_the_culprit(Sample::empty(), "src/prices.py");
}

#[test]
fn with_no_python_the_demo_is_in_rust() {
    let mut sample = Sample::empty();
    fs::create_dir(sample.outside("bin")).unwrap();
    symlink(
        which::which("false").unwrap(),
        sample.outside("bin/python3"),
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        sample.outside("bin").display(),
        std::env::var("PATH").unwrap()
    );
    sample.env("PATH", &path);
    assert_finds_the_culprit(sample, "src/lib.rs");
}
