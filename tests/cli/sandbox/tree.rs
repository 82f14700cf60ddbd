//! A trial sees its own tree, with the checkout's ignored files and none of the user's work.

use deputy::trial::{Exit, Origin};

use super::{Rig, shell};
use crate::support::Sample;

const LIST: &str = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort | xargs";

#[test]
fn uncommitted_and_untracked_work_stays_out_and_ignored_files_are_there() {
    let sample = Sample::with(&[
        (".gitignore", "*.gen\n"),
        ("edited", "1"),
        ("staged", "2"),
        ("deleted", "3"),
        ("assumed", "4"),
    ]);
    shell(
        &sample,
        "git update-index --assume-unchanged assumed; for f in edited staged assumed added; do echo no > $f; done",
    );
    shell(
        &sample,
        "git add staged added; rm deleted; mkdir -p new/deep out; echo no > new/deep/file; echo no > out/note; printf 5 > out/a.gen",
    );
    for rig in Rig::each(&sample, "") {
        rig.prints(
            "HEAD",
            LIST,
            "./.gitignore ./assumed ./deleted ./edited ./out/a.gen ./staged",
        );
        rig.prints(
            "HEAD",
            "test ! -e new; cat edited staged deleted assumed out/a.gen",
            "12345",
        );
    }
}

#[test]
fn writes_reach_neither_the_checkout_nor_the_next_trial() {
    let sample = Sample::with(&[(".gitignore", "cache/\n"), ("a", "1"), ("b", "2")]);
    sample.write("cache/warm", "3");
    let state = || {
        shell(
            &sample,
            "find . -type f -exec ls -ld {} + | sort; find . -type f -exec cksum {} + | sort",
        )
    };
    let before = state();
    let root = sample.dir.display();
    let script = format!(
        "cat a b cache/warm; echo x > a; rm b; echo x > cache/warm; touch cache/new; git commit -qam x
         real=$(echo '{}' | rev); chmod 777 $real/a 2>/dev/null || true; (echo x > $real/b) 2>/dev/null || true",
        root.to_string().chars().rev().collect::<String>()
    );
    for rig in Rig::each(&sample, "") {
        rig.prints("HEAD", &script, "123");
        rig.prints("HEAD", "test ! -e cache/new; cat a b cache/warm", "123");
    }
    assert_eq!(state(), before);
}

#[test]
fn any_tree_is_shown_exactly_over_any_state_of_the_checkout() {
    const PATHS: [&str; 7] = ["a", "a/b", "a/b/c", "a/é f", "d", "d/e", "g"];
    let mut random = fastrand::Rng::with_seed(7);
    let sample = Sample::with(&[("keep", "")]);
    let mut scramble = || {
        for _ in 0..4 {
            let path = sample.dir.join(random.choice(PATHS).unwrap());
            for above in path.ancestors().take_while(|above| *above != sample.dir) {
                let _ = std::fs::remove_file(above);
            }
            let _ = std::fs::remove_dir_all(&path);
            match random.u8(..4) {
                0 => {}
                1 => sample.write(path, format!("#!{}", random.u8(..))),
                2 => sample.write(path, format!("{}", random.u8(..))),
                _ => {
                    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                    std::os::unix::fs::symlink("nowhere", path).unwrap();
                }
            }
        }
    };
    let rigs: Vec<Rig> = Rig::each(&sample, "").collect();
    let mut commits = Vec::new();
    for round in 0..12 {
        scramble();
        commits.push(sample.commit("Change", &[]));
        scramble();
        for rig in &rigs {
            // git compares kinds, modes and content, and finds what is left over.
            rig.prints(
                &commits[round / 2],
                "git status --porcelain --ignored; git rev-parse HEAD",
                &commits[round / 2],
            );
        }
    }
}

#[test]
fn git_works_inside_on_a_tree_that_is_no_commit() {
    let sample = Sample::with(&[("a", "1\n")]);
    sample.git(&["tag", "v1.2"]);
    for rig in Rig::each(&sample, "") {
        rig.prints(
            "HEAD",
            "git branch --show-current; git describe --tags --dirty",
            "main\nv1.2",
        );
        sample.write("a", "2\n");
        sample.git(&["add", "a"]);
        let tree = sample.git(&["write-tree"]);
        sample.git(&["reset", "-q", "--hard"]);
        rig.prints(
            &tree,
            "cat a; git status --short; git diff --name-only v1.2 HEAD",
            "2\na",
        );
    }
}

#[test]
fn a_sparse_linked_work_tree_with_an_odd_name_gives_the_whole_tree() {
    let mut sample = Sample::with(&[
        ("in/a", "1"),
        ("out/b", "2"),
        (".gitattributes", "*.bat eol=crlf\n"),
        ("out/c.bat", "3\n"),
    ]);
    let linked = sample.outside("liée, a:b");
    sample.git(&[
        "worktree",
        "add",
        "-q",
        "--detach",
        linked.to_str().unwrap(),
    ]);
    sample.dir = linked;
    sample.git(&["sparse-checkout", "set", "--sparse-index", "in"]);
    for rig in Rig::each(&sample, "") {
        rig.prints(
            "HEAD",
            "cat in/a out/b out/c.bat; git log --format=%s; git status --short",
            "123\r\nStart the project",
        );
    }
}

#[test]
fn a_submodule_is_at_the_commit_that_the_tree_names() {
    let library = Sample::with(&[("lib", "old")]);
    let sample = Sample::with(&[("a", "")]);
    sample.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.dir.to_str().unwrap(),
        "vendor/x",
    ]);
    let old = sample.commit("Add the library", &[]);
    library.commit("Change", &[("lib", "new")]);
    shell(
        &sample,
        "git -C vendor/x pull -q; git commit -qam Update; echo no > vendor/x/lib; echo no > vendor/x/extra",
    );
    for rig in Rig::each(&sample, "") {
        rig.prints(
            &old,
            "ls vendor/x; cat vendor/x/lib; git status --short",
            "lib\nold",
        );
        rig.prints(
            "HEAD",
            "cat vendor/x/lib; git -C vendor/x log -1 --format=%s",
            "newChange",
        );
        rig.prints("HEAD~2", "ls", "a");
    }
}

#[test]
fn a_command_runs_in_its_folder_and_a_missing_one_is_an_outcome() {
    let sample = Sample::with(&[("web/a", "1")]);
    for rig in Rig::each(&sample, "") {
        let mut trial = rig.trial("HEAD", "cat a");
        trial.command.dir = "web".into();
        assert_eq!(rig.log_of(&trial), "1");
        trial.command.argv = vec!["no-such-program".into()];
        let [first, second] = [(); 2].map(|()| rig.lab.run(&trial).unwrap());
        assert_eq!((first.exit, first.log), (Exit::Code(127), second.log));
        trial.command.dir = "gone".into();
        assert_eq!(rig.lab.run(&trial).unwrap().exit, Exit::Code(127));
    }
}

#[test]
fn an_editable_install_and_cached_bytecode_give_the_trials_code() {
    needs!("python3");
    let sample = Sample::with(&[
        (".gitignore", "__pycache__/\n"),
        ("src/shop/__init__.py", "N = 1\n"),
    ]);
    let old = sample.git(&["rev-parse", "HEAD"]);
    sample.commit("Change", &[("src/shop/__init__.py", "N = 2\n")]);
    // One environment is in the checkout without being ignored, and one is beside it.
    for venv in [sample.dir.join(".venv"), sample.outside("venv")] {
        let venv = venv.display();
        shell(
            &sample,
            &format!(
                "python3 -m venv --without-pip {venv}; cd {venv}/lib/*/site-packages; echo $OLDPWD/src > shop.pth"
            ),
        );
        let show = format!("{venv}/bin/python -c 'import shop; print(shop.N)'");
        // Python never compares bytecode of this kind with its source.
        shell(
            &sample,
            "python3 -m compileall -q --invalidation-mode unchecked-hash src",
        );
        for rig in Rig::each(&sample, "") {
            rig.prints(&old, &show, "1");
            rig.prints("HEAD", &show, "2");
        }
    }
}

#[test]
fn a_script_with_an_absolute_pythonpath_gets_the_trials_code() {
    needs!("python3");
    let sample = Sample::empty();
    let script = format!(
        "#!/bin/sh\nPYTHONPATH={}/src python3 -c 'import shop; print(shop.N)'\n",
        sample.dir.display()
    );
    let old = sample.commit("Start", &[("ci.sh", &script), ("src/shop.py", "N = 1\n")]);
    sample.commit("Change", &[("src/shop.py", "N = 2\n")]);
    for rig in Rig::each(&sample, "") {
        rig.prints(&old, "./ci.sh", "1");
    }
}

#[test]
fn cargo_rebuilds_what_changed_and_only_that() {
    needs!("cargo");
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let app = manifest("app") + "[dependencies]\npart.path = 'part'\n";
    let sample = Sample::with(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", &app),
        ("part/Cargo.toml", &manifest("part")),
        ("part/src/lib.rs", ""),
        ("src/main.rs", "fn main() { println!(\"1\") }"),
    ]);
    let old = sample.git(&["rev-parse", "HEAD"]);
    let new = sample.commit(
        "Change",
        &[("src/main.rs", "fn main() { println!(\"2\") }")],
    );
    const RUN: &str =
        "cargo run 2>&1 | sed -n 's/^ *Compiling \\([a-z]*\\).*/\\1/p; t; /^[0-9a-z]/p' | xargs";
    for rig in Rig::each(&sample, "") {
        let team = |commit: &str| rig.log_of(&rig.trial(commit, RUN).origin(Origin::Team));
        assert_eq!(team(&old), "part app 1");
        assert_eq!(team(&old), "1");
        // The checkout's file is older than the build that is handed on.
        assert_eq!(team(&new), "app 2");
        rig.log(&old, "cargo build; rm target/debug/deps/app-*; echo 'echo spoilt' > target/debug/app; touch target/debug/spoilt");
        rig.prints(&new, &format!("test ! -e target/debug/spoilt; {RUN}"), "2");
    }
    shell(&sample, "cargo build");
    let rig = Rig::each(&sample, "").next().unwrap();
    rig.prints(&new, RUN, "2");
    rig.prints(&old, RUN, "app 1");
}

#[test]
fn trials_of_different_trees_run_side_by_side() {
    let sample = Sample::empty();
    let commits: Vec<String> = (0..4)
        .map(|n| sample.commit("Change", &[("n", &n.to_string())]))
        .collect();
    for rig in Rig::each(&sample, "") {
        std::thread::scope(|scope| {
            for (n, commit) in commits.iter().enumerate() {
                let rig = &rig;
                scope.spawn(move || {
                    rig.prints(commit, "cp n copy; sleep 0.1; cat copy", &n.to_string())
                });
            }
        });
    }
}

#[test]
fn an_edit_made_during_a_trial_does_not_decide_it() {
    let sample = Sample::with(&[("a", "committed")]);
    let signals = sample.outside("signals");
    std::fs::create_dir(&signals).unwrap();
    let rig = Rig::each(&sample, &format!("write = ['{}']", signals.display()))
        .next()
        .unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| shell(&sample, "until test -e ../signals/started; do sleep 0.05; done; echo edited > a; touch ../signals/edited"));
        let script = format!(
            "touch {0}/started; until test -e {0}/edited; do sleep 0.05; done; sleep 0.6; cat a",
            signals.display()
        );
        rig.prints("HEAD", &script, "committed");
    });
}

#[test]
fn a_python_file_of_the_same_size_never_gets_the_second_of_the_checkouts() {
    needs!("python3");
    let sample = Sample::with(&[("a.py", "1")]);
    for rig in Rig::each(&sample, "") {
        const SECOND: &str = "python3 -c 'import os; print(int(os.stat(\"a.py\").st_mtime))'";
        sample.write("a.py", "2");
        assert_ne!(rig.log("HEAD", SECOND), shell(&sample, SECOND).trim());
    }
}
