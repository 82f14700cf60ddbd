//! Where the policy comes from, and what is said of a wrong one.

use super::*;

#[test]
fn an_unknown_key_is_an_error_that_shows_the_line() {
    let sample = Sample::with(&[(
        "deputy.toml",
        "identity = \"bot\"\r\n\r\n[budget]\r\ntokns = 5\r\n",
    )]);
    sample
        .deputy(&["budget"])
        .exits(2)
        .says("line 4")
        .says("tokns = 5")
        .says("`tokens`");
}

#[test]
fn a_branch_cannot_loosen_the_policy_but_the_operator_can_try_one_out() {
    let sample = Sample::with(&[("deputy.toml", "\u{feff}[budget]\ntokens = 100\n")]);
    let limit = || sample.deputy(&["budget", "--json"]).exits(0).json()["limit"].clone();
    sample.write("deputy.toml", "[budget]\ntokens = 200\n");
    assert_eq!(limit(), 200);
    sample.git(&["checkout", "-q", "-b", "loosen"]);
    sample.commit("Loosen", &[]);
    assert_eq!(limit(), 100);

    sample.git(&[
        "clone",
        "-q",
        "--depth=1",
        "--branch=loosen",
        &format!("file://{}", sample.dir.display()),
        "../clone",
    ]);
    sample.git(&["checkout", "-q", "main"]);
    let mut clone = sample.deputy_command(&["budget", "--json"]);
    clone
        .current_dir(sample.outside("clone"))
        .env("GITHUB_BASE_REF", "main");
    assert_eq!(Run::from(clone.output().unwrap()).json()["limit"], 100);
}

#[test]
fn the_policy_can_name_another_base() {
    let mut sample = shell_project("src/, tests/");
    sample.commit(
        "Work from next",
        &[(
            "deputy.toml",
            &format!("base = \"next\"\n{}", sample.read("deputy.toml")),
        )],
    );
    sample.git(&["checkout", "-q", "-b", "next"]);
    let next = sample.commit("Move on", &[]);
    sample.git(&["checkout", "-q", "main"]);
    work_with(&mut sample, [shell_change()]);
    assert_eq!(
        sample.git(&["rev-parse", &format!("{SHELL_BRANCH}^")]),
        next
    );
}

#[test]
fn what_is_missing_for_work_is_named() {
    let mut sample = shell_project("src/, tests/");
    work(&sample).exits(2).says("takes a model");
    work(sample.env("DEPUTY_MODEL", "gpt"))
        .exits(2)
        .says("openai/NAME");
    work(sample.env("DEPUTY_TOKEN_BUDGET", "lots"))
        .exits(2)
        .says("whole number");
    work(
        sample
            .env("DEPUTY_TOKEN_BUDGET", "")
            .env("DEPUTY_IDENTITY", ""),
    )
    .exits(2)
    .says("DEPUTY_IDENTITY");

    sample.env("DEPUTY_IDENTITY", "deputy-bot").write(
        "deputy.toml",
        "test = \"no-such-runner\"\n[autonomy]\nfiles = 10\n",
    );
    let (run, model) = work_with(&mut sample, []);
    run.exits(2).says("cannot start");
    assert!(model.requests().is_empty());
}
