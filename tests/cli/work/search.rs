//! The search that small models get.

use super::*;

fn fenced(code: &str) -> Say {
    Say::Text(format!("Here you are:\n```python\n{code}"))
}

fn search(sample: &mut Sample, script: Vec<Say>) -> (Run, ScriptedModel) {
    let model = ScriptedModel::saying(script);
    model.serve(sample);
    (work(sample.env("DEPUTY_MODEL", "ollama/small")), model)
}

const REJECTS: &str = "from your_module import parse_window\n\ndef test_bad():\n    for text in ['5x', '', 'm5', '-5m']:\n        \
    with pytest.raises(ValueError, match='m, h or d'):\n            parse_window(text)\n";

#[test]
fn tests_come_first_and_then_samples_of_the_function() {
    needs!("pytest");
    let mut sample = project();
    let script = vec![
        fenced(&REJECTS.replace(", 'm5'", "")),
        fenced(&REJECTS.replace("ValueError", "Undefined")),
        fenced(REJECTS),
        fenced("def parse_window(text:"),
        fenced(OLD_CODE),
        fenced(NEW_CODE),
    ];
    let (run, model) = search(&mut sample, script);
    assert_eq!(run.exits(0).json()["outcome"], "ready");
    assert_eq!(model.requests().len(), 6);
    let tests = sample.git(&["show", &format!("{BRANCH}:test_window.py")]);
    assert!(
        tests.contains("assert parse_window(\"1d\") == 86400")
            && tests.contains("'m5'")
            && !tests.contains("your_module"),
        "{tests}"
    );
}

#[test]
fn a_criterion_that_no_sample_reaches_leaves_a_draft() {
    needs!("pytest");
    let mut sample = project();
    sample.commit("Ask little", &[("deputy.toml", "[agent]\ncalls = 3\n")]);
    let (run, _) = search(
        &mut sample,
        vec![
            fenced(REJECTS),
            fenced(&NEW_CODE.replace("m, h or d", "a unit")),
        ],
    );
    let result = run.exits(1).json();
    assert_eq!(result["outcome"], "draft", "{result}");
    assert_eq!(
        (
            &result["criteria"][0]["status"],
            &result["criteria"][2]["status"]
        ),
        (&"proven".into(), &"unproven".into())
    );
}

#[test]
fn a_repair_keeps_only_the_lines_that_it_needs_and_may_span_files() {
    needs!("pytest");
    let area = "def area(w, h):\n    # In square metres.\n    assert w >= 0\n    return w + h\n";
    let mut sample = Sample::with(&[
        ("src/flat.py", area),
        (
            "src/solid.py",
            "def volume(w, h, d):\n    return w * h + d\n",
        ),
        ("pytest.ini", "[pytest]\npythonpath = src\n"),
        (
            "tests/test_shapes.py",
            "from flat import area\nfrom solid import volume\n\n\ndef test_area():\n    assert area(2, 3) == 6\n\n\ndef test_volume():\n    assert volume(2, 3, 4) == 24\n",
        ),
    ]);
    let model = ScriptedModel::answering(|seen| match seen.mentions("def area") {
        true => fenced("def area(w, h):\n    assert w >= 0\n    return w * h"),
        false => fenced("def volume(w, h, d):\n    return w * h * d"),
    });
    model.serve(&mut sample);
    let result = sample
        .env("DEPUTY_MODEL", "ollama/small")
        .deputy(&["run", "--json", "--", "pytest"])
        .exits(1)
        .json();
    let branch = result["fix"]["branch"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"));
    assert_eq!(
        sample.git(&["show", &format!("{branch}:src/flat.py")]),
        area.replace('+', "*").trim_end()
    );
    assert_eq!(
        (
            model.requests().len(),
            sample.git(&["diff", "--name-only", "main", branch])
        ),
        (2, "src/flat.py\nsrc/solid.py".to_owned())
    );

    sample.deputy(&["review", branch, "--approve"]).exits(0);
    sample.deputy(&["merge", branch]).exits(0);
    assert_eq!(sample.read("src/flat.py"), area.replace('+', "*"));
}
