//! The project's formatter, run for real.

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// A project with `base`.
fn project_with(base: Files) -> Sample {
    let sample = shell_project("src/, tests/");
    sample.write(
        "deputy.toml",
        sample.read("deputy.toml").replace("10", "50"),
    );
    sample.commit(
        "Add code",
        &[&[(".gitignore", "node_modules/\n")], base].concat(),
    );
    sample
}

/// The files as they ship, once the model has written them.
fn shipped(mut sample: Sample, written: Files) -> Vec<String> {
    let proven = [("src/value.txt", "new\n"), ("tests/expected.txt", "new\n")];
    let (run, _) = work_with(
        &mut sample,
        [Say::change(&[written, &proven].concat(), &[])],
    );
    assert_eq!(run.json()["branch"], SHELL_BRANCH, "{run:?}");
    let show = |(path, _): &(&str, &str)| {
        let show = sample
            .command("git")
            .args(["show", &format!("{SHELL_BRANCH}:{path}")])
            .output();
        Run::from(show.unwrap()).exits(0).stdout
    };
    written.iter().map(show).collect()
}

#[test]
fn each_formatter_is_found_and_uses_the_projects_settings() {
    needs!("rustfmt", "gofmt", "ruff", "black", "prettier", "biome");
    let sample = project_with(&[
        ("Cargo.toml", "[workspace.package]\nedition = \"2021\"\n"),
        ("rustfmt.toml", "tab_spaces = 2\n"),
        (
            "src/rust/Cargo.toml",
            "[package]\nedition.workspace = true\n",
        ),
        ("go.mod", "module a\n"),
        ("ruff.toml", "[format]\nquote-style = \"single\"\n"),
        (
            "src/black/pyproject.toml",
            "[tool.ruff]\n[tool.black]\nline-length = 12\n",
        ),
        (".prettierrc", "{\"semi\": false}\n"),
        (".prettierignore", "ignored.js\n"),
        ("src/biome/biome.json", "{}\n"),
    ]);
    let cases = [
        (
            "src/rust/a.rs",
            "async fn a(){b()}\n",
            "async fn a() {\n  b()\n}\n",
        ),
        (
            "src/a.go",
            "package a\nvar b=1\n",
            "package a\n\nvar b = 1\n",
        ),
        ("src/a b.py", "a=\"é\"\n", "a = 'é'\n"),
        (
            "src/black/a.py",
            "a=[1000,'b']\n",
            "a = [\n    1000,\n    \"b\",\n]\n",
        ),
        ("src/a.ts", "let a=1;\n", "let a = 1\n"),
        ("src/ignored.js", "let a=1;\n", "let a=1;\n"),
        ("src/biome/a.js", "if(a){b()}\n", "if (a) {\n\tb();\n}\n"),
        ("src/fixtures/a.py", "a=1\n", "a=1\n"),
    ];
    let written = cases.map(|(path, written, _)| (path, written));
    assert_eq!(shipped(sample, &written), cases.map(|(.., wanted)| wanted));
}

#[test]
fn only_the_change_is_formatted_and_with_the_settings_of_base() {
    needs!("ruff");
    let narrow = "def f():\n  a = 1\n  return a\n";
    let foreign = "a = 'b'\n".repeat(20);
    let sample = project_with(&[
        ("src/ruff.toml", "line-length = 80\n"),
        ("src/mixed.py", "\u{feff}a=1\r\nb = 2\r\nc=3"),
        ("src/narrow.py", narrow),
        ("src/foreign.py", &foreign),
    ]);
    let [narrow, foreign] = [narrow.replace('1', "2"), format!("{foreign}c = 'd'\n")];
    let written = [
        ("src/mixed.py", "a=1\nb=['x',4]\nc=3\n"),
        ("src/narrow.py", &narrow),
        ("src/foreign.py", &foreign),
        ("src/ruff.toml", "[format]\nquote-style = \"single\"\n"),
    ];
    assert_eq!(
        shipped(sample, &written)[..3],
        ["\u{feff}a=1\r\nb = [\"x\", 4]\r\nc=3", &narrow, &foreign]
    );
}

#[test]
fn a_file_that_was_formatted_stays_so() {
    needs!("gofmt");
    let file = |fields| format!("package a\n\ntype T struct {{\n{fields}}}\n");
    let sample = project_with(&[("go.mod", "module a\n"), ("src/a.go", &file("\ta int\n"))]);
    assert_eq!(
        shipped(sample, &[("src/a.go", &file("\ta int\n\tlong int\n"))]),
        [file("\ta    int\n\tlong int\n")]
    );
}

#[test]
fn the_policy_names_the_formatter_or_turns_it_off() {
    needs!("ruff");
    for (name, settings, wanted) in [
        ("ruff", "unrelated.toml", "a = 1\n"),
        ("none", "ruff.toml", "a=1\n"),
    ] {
        let sample = project_with(&[(settings, "")]);
        let policy = format!(
            "{}[agent]\nformatter = \"{name}\"\n",
            sample.read("deputy.toml")
        );
        sample.write("deputy.toml", policy);
        assert_eq!(shipped(sample, &[("src/a.py", "a=1\n")]), [wanted]);
    }
}

#[test]
fn a_formatter_that_is_missing_fails_or_breaks_the_tests_changes_nothing() {
    for (program, wanted) in [
        ("tr 1 2", "a=2\n"),
        ("exec not-installed", "a=1\n"),
        ("echo 'a = '; exit 2", "a=1\n"),
        ("true", "a=1\n"),
        ("tr 1 3", "a=1\n"),
    ] {
        let sample = project_with(&[
            (".prettierrc", ""),
            (
                "tests/run.sh",
                "grep -qf tests/expected.txt src/value.txt && ! grep -qs 3 src/a.js\n",
            ),
        ]);
        sample.write(
            "node_modules/.bin/prettier",
            format!("#!/bin/sh\n{program}\n"),
        );
        assert_eq!(
            shipped(sample, &[("src/a.js", "a=1\n")]),
            [wanted],
            "{program}"
        );
    }
}
