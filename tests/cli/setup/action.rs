//! The Action and its installer, on a release that is a folder of this machine.

use crate::support::{Run, Sample};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A project that is set up for GitHub, and the address of a release of the binary under test.
fn project_and_release() -> (Sample, String) {
    let sample = Sample::with(&[("README.md", "")]);
    sample.deputy(&["init", "--ci", "github"]).exits(0);
    let release = sample.outside(&format!("releases/v{VERSION}"));
    sample.write(
        release.join("deputy"),
        format!(
            "#!/bin/sh\nexec '{}' \"$@\"\n",
            env!("CARGO_BIN_EXE_deputy")
        ),
    );
    let pack = "tar -czf \"deputy-$(uname -m)-unknown-linux-musl.tar.gz\" deputy && sha256sum deputy-* > SHA256SUMS";
    Run::from(
        sample
            .command("sh")
            .args(["-c", pack])
            .current_dir(&release)
            .output()
            .unwrap(),
    )
    .exits(0);
    let address = format!("file://{}", sample.outside("releases").display());
    (sample, address)
}

#[test]
fn the_installer_takes_only_a_binary_that_matches_its_checksum() {
    needs!("curl", "sha256sum");
    let (sample, releases) = project_and_release();
    let install = |releases: &str| {
        let args = [
            ".github/actions/deputy/install.sh",
            releases,
            VERSION,
            "../bin",
        ];
        Run::from(sample.command("sh").args(args).output().unwrap())
    };
    install("").exits(2).says("DEPUTY_RELEASES");
    install(&releases).exits(0);
    Run::from(
        sample
            .command("../bin/deputy")
            .arg("--version")
            .output()
            .unwrap(),
    )
    .says(VERSION);

    std::fs::remove_dir_all(sample.outside("bin")).unwrap();
    sample.write(
        sample.outside(&format!("releases/v{VERSION}/SHA256SUMS")),
        "0  other\n",
    );
    install(&releases).exits(1).says("checksum");
    assert!(!sample.outside("bin").exists());
}

#[test]
fn the_actions_steps_install_this_version_and_answer_the_event() {
    needs!("act", "bwrap", "curl", "sha256sum");
    let (mut sample, releases) = project_and_release();
    let workflow = format!(
        "on: watch\njobs:\n  a:\n    runs-on: here\n    steps:\n      - uses: actions/checkout@v6\n      \
         - uses: ./.github/actions/deputy\n        with:\n          token: unused\n          releases: {releases}\n"
    );
    sample.commit(
        "Try the action",
        &[(".github/workflows/try.yml", &workflow)],
    );
    let home = sample.outside("home");
    sample.write(home.join(".actrc"), "");
    sample.env("HOME", home.to_str().unwrap());
    // act does a checkout by copying, and deputy answers this event without asking any forge.
    let offline = [
        "-P",
        "here=-self-hosted",
        "--no-cache-server",
        "--action-offline-mode",
        "-s",
        "GITHUB_TOKEN=unused",
        "--github-instance",
        "127.0.0.1",
    ];
    let mut act = sample.command("bwrap");
    act.args(["--dev-bind", "/", "/", "--unshare-net", "act"]);
    act.args(["watch", "-W", ".github/workflows/try.yml"])
        .args(offline)
        .env("ACT_DISABLE_VERSION_CHECK", "1");
    Run::from(act.output().unwrap())
        .exits(0)
        .says("Nothing to do");
}
