//! The binary on different machines: other users, refused namespaces, toolchains in odd places, kills.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};

use super::{backends, is_running, shell};
use crate::support::{Run, Sample};

/// Runs a script that must pass, and returns the sandbox's name and the log.
#[track_caller]
fn trial(mut deputy: Command, backend: &str, script: &str) -> (String, String) {
    deputy
        .env("DEPUTY_SANDBOX", backend)
        .args(["trial", "--json", "--", "sh", "-ec", script]);
    let result = Run::from(deputy.output().unwrap()).exits(0).json();
    let text = |key: &str| result[key].as_str().unwrap().trim_end().to_owned();
    (text("sandbox"), text("log"))
}

#[track_caller]
fn prints(sample: &Sample, script: &str, expected: &str) {
    for backend in backends() {
        assert_eq!(
            trial(sample.deputy_command(&[]), backend, script).1,
            expected,
            "on {backend}"
        );
    }
}

fn wait_until(what: &str, happened: impl Fn() -> bool) {
    let came = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        happened()
    });
    assert!(came, "it never happened that {what}");
}

#[test]
fn the_environment_holds_only_toolchain_settings_and_what_the_policy_names() {
    let mut sample = Sample::with(&[("deputy.toml", "[sandbox]\nenv = ['SHOP_*']\n")]);
    for name in ["ANTHROPIC_API_KEY", "DATABASE_URL", "PYTHON_REGISTRY_TOKEN"] {
        sample.env(name, "hush");
    }
    sample.env("SHOP_MODE", "1").env("RUST_LOG", "2");
    prints(
        &sample,
        "env | grep hush || grep -as hush /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ || echo $SHOP_MODE$RUST_LOG",
        "12",
    );
}

#[test]
fn toolchains_in_the_home_folder_work_and_its_credentials_are_not_there() {
    let mut sample = Sample::with(&[("a", "")]);
    let home = sample.outside("home");
    let secrets = [
        ".ssh/id_ed25519",
        ".netrc",
        ".cargo/credentials.toml",
        ".local/share/keyrings/login",
        "notes",
        "kit/.env",
    ];
    for secret in secrets {
        sample.write(home.join(secret), "hush");
    }
    sample.write(
        home.join(".cargo/config.toml"),
        "[build]\njobs = 1\n[registry]\ntoken = 'hush'\n",
    );
    sample.write(home.join("kit/lib/answer"), "kit ");
    sample.write(
        home.join("kit/bin/kit"),
        format!("#!/bin/sh\ncat {}/kit/lib/answer\n", home.display()),
    );
    sample.write(home.join("apps/linked/lib/answer"), "linked ");
    sample.write(
        home.join("apps/linked/bin/linked"),
        "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../lib/answer\n",
    );
    shell(
        &sample,
        "cd ../home; mkdir .local/bin; ln -s ../../apps/linked/bin/linked .local/bin",
    );
    let home = home.display().to_string();
    let path = format!(
        "{home}/kit/bin:{home}/.local/bin:{}",
        std::env::var("PATH").unwrap()
    );
    sample
        .env("HOME", &home)
        .env("CARGO_HOME", &format!("{home}/.cargo"))
        .env("PATH", &path);
    let script = format!(
        "kit; linked; grep jobs ~/.cargo/config.toml; touch ~/new
         for folder in ~ {home}; do for file in {}; do grep -ls hush $folder/$file || true; done; done",
secrets.join(" ") + " .cargo/config.toml"
    );
    prints(&sample, &script, "kit linked jobs = 1");
    assert!(!sample.outside("home/new").exists());
}

#[test]
fn pythonpath_by_way_of_a_link_leads_to_the_trials_tree() {
    let mut sample = Sample::with(&[("src/shop.py", "committed")]);
    sample.write("src/shop.py", "edited");
    let link = sample.outside("link");
    std::os::unix::fs::symlink(&sample.dir, &link).unwrap();
    sample
        .env("PWD", link.to_str().unwrap())
        .env("PYTHONPATH", link.join("src").to_str().unwrap());
    prints(&sample, "cat ${PYTHONPATH##*:}/shop.py", "committed");
}

#[test]
#[cfg(target_os = "linux")]
fn an_ordinary_user_is_confined_on_each_back_end_and_leaves_nothing_behind() {
    const NOBODY: u32 = 65534;
    let mut sample = Sample::with(&[("a", "1")]);
    shell(
        &sample,
        &format!(
            "cp {} ..; mkdir ../tmp ../home; echo hush > ../home/notes; echo edited > a",
            env!("CARGO_BIN_EXE_deputy")
        ),
    );
    let [tmp, home, program] =
        ["tmp", "home", "deputy"].map(|name| sample.outside(name).display().to_string());
    sample.env("TMPDIR", &tmp).env("HOME", &home);
    let is_root = rustix::process::geteuid().is_root();
    if is_root {
        shell(&sample, &format!("chown -R {NOBODY}:{NOBODY} .."));
    }
    for backend in backends() {
        let mut deputy = sample.command(&program);
        if is_root {
            deputy.uid(NOBODY).gid(NOBODY);
        }
        let script = format!(
            "cat a; cat {home}/notes 2>/dev/null || true; echo x > a; mkdir -p locked/in; chmod 0 locked/in locked"
        );
        assert_eq!(trial(deputy, backend, &script).1, "1", "on {backend}");
        assert_eq!(fs::read_dir(&tmp).unwrap().count(), 0, "on {backend}");
    }
    assert_eq!(sample.read("a"), "edited\n");
}

#[test]
#[cfg(target_os = "linux")]
fn where_namespaces_are_refused_landlock_steps_in_and_bubblewrap_by_name_is_an_error() {
    needs!("bwrap");
    let sample = Sample::with(&[("a", "1")]);
    let restricted = || {
        let mut command = sample.command("bwrap");
        command.args([
            "--dev-bind",
            "/",
            "/",
            "--unshare-user",
            "--disable-userns",
            "--cap-drop",
            "ALL",
            env!("CARGO_BIN_EXE_deputy"),
        ]);
        command
    };
    for backend in ["auto", "landlock"] {
        assert_eq!(
            trial(restricted(), backend, "cat a"),
            (
                "landlock-only, on a copy of the checkout".into(),
                "1".into()
            )
        );
    }
    let forced = restricted()
        .env("DEPUTY_SANDBOX", "bubblewrap")
        .args(["trial", "--", "true"])
        .output()
        .unwrap();
    Run::from(forced)
        .exits(2)
        .says("the sandbox `bubblewrap` does not work here");
}

#[test]
#[cfg(target_os = "linux")]
fn an_ignored_folder_that_is_a_mount_of_its_own_is_there_too() {
    needs!("bwrap");
    let sample = Sample::with(&[(".gitignore", "node_modules\n")]);
    sample.write("../volume/package", "mounted");
    fs::create_dir(sample.dir.join("node_modules")).unwrap();
    for backend in backends() {
        let mut deputy = sample.command("bwrap");
        deputy
            .args(["--dev-bind", "/", "/", "--bind"])
            .args([sample.outside("volume"), sample.dir.join("node_modules")]);
        deputy.arg(env!("CARGO_BIN_EXE_deputy"));
        assert_eq!(
            trial(deputy, backend, "cat node_modules/package").1,
            "mounted",
            "on {backend}"
        );
    }
}

#[test]
fn an_unknown_back_end_is_named_with_the_known_ones() {
    let mut sample = Sample::with(&[("a", "")]);
    sample
        .env("DEPUTY_SANDBOX", "docker")
        .deputy(&["trial", "--", "true"])
        .exits(2)
        .says("DEPUTY_SANDBOX")
        .says("`landlock`");
    sample
        .env("DEPUTY_SANDBOX", "none")
        .deputy(&["trial", "--", "true"])
        .exits(1)
        .says("only in a sandbox");
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_leaves_nothing_and_the_next_run_sweeps_up_after_kill_9() {
    needs!("ps");
    let mut sample = Sample::with(&[("a", "")]);
    let tmp = sample.outside("tmp");
    fs::create_dir(&tmp).unwrap();
    sample.env("TMPDIR", tmp.to_str().unwrap());
    for (backend, signal) in itertools::iproduct!(backends(), [Signal::INT, Signal::KILL]) {
        let seconds = format!("600.{}", fastrand::u32(..));
        let script = format!("s={seconds}; setsid sleep $s & sleep $s");
        let mut deputy = sample
            .env("DEPUTY_SANDBOX", backend)
            .deputy_command(&["trial", "--", "sh", "-c", &script]);
        let mut deputy = deputy
            .process_group(0)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let sleeping = || is_running(&format!("sleep {seconds}"));
        wait_until("the trial started", sleeping);
        rustix::process::kill_process_group(Pid::from_child(&deputy), signal).unwrap();
        deputy.wait().unwrap();
        if signal == Signal::KILL {
            wait_until("the trial ended", || !sleeping());
            sample.deputy(&["trial", "--", "true"]).exits(0);
        }
        assert!(!sleeping(), "on {backend}");
        assert_eq!(fs::read_dir(&tmp).unwrap().count(), 0, "on {backend}");
    }
}

#[test]
fn node_runs_offline_with_its_workspace_links_leading_to_the_trials_tree() {
    needs!("npm");
    let sample = Sample::with(&[
        (".gitignore", "node_modules\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "node -p \"require('shop')\""}}"#,
        ),
        ("packages/shop/index.js", "module.exports = 'committed'"),
    ]);
    shell(
        &sample,
        "mkdir node_modules; ln -s $PWD/packages/shop node_modules; echo > packages/shop/index.js",
    );
    prints(&sample, "npm test --silent", "committed");
}

#[test]
fn a_link_in_the_tree_cannot_ask_for_a_private_folder() {
    let mut sample = Sample::with(&[("a", "")]);
    sample.write("../private/notes", "hush");
    shell(
        &sample,
        "ln -s ../private src; mkdir bin; ln -s ../../private/notes bin/tool; echo home = $PWD/../private > pyvenv.cfg",
    );
    sample.commit("Add links", &[]);
    let root = sample.dir.display().to_string();
    let path = format!("{root}/bin:{}", std::env::var("PATH").unwrap());
    sample
        .env("PYTHONPATH", &format!("{root}/src"))
        .env("PATH", &path);
    prints(
        &sample,
        "cat src/notes bin/tool 2>/dev/null || echo closed",
        "closed",
    );
}

#[test]
#[cfg(target_os = "linux")]
fn an_environment_that_only_a_script_names_is_found_and_never_gives_a_false_failure() {
    needs!("python3");
    let sample = Sample::with(&[("src/shop.py", "print('committed')")]);
    shell(
        &sample,
        "python3 -m venv --without-pip ../venv; cd ../venv/lib/*/site-packages; echo $OLDPWD/src > shop.pth",
    );
    let script = format!(
        "#!/bin/sh\n. {}/bin/activate\nenv $1 python -c 'import shop'\n",
        sample.outside("venv").display()
    );
    sample.commit("Add a script", &[("ci.sh", &script)]);
    prints(&sample, "./ci.sh", "committed");
    let mut deputy = sample.deputy_command(&["trial", "--", "./ci.sh", "PYTHONPATH=."]);
    let run = Run::from(
        deputy
            .env("DEPUTY_SANDBOX", "landlock-only")
            .output()
            .unwrap(),
    );
    run.exits(2).says("the editable install of `shop`");
}
