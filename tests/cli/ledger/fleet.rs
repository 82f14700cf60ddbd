//! Runners that share one ledger through a remote.

use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn a_fresh_clone_continues_the_count_in_ci_and_on_a_laptop() {
    let (origin, model) = (Origin::new(""), model());
    triage(&origin.runner(&model));
    let runner = origin.runner(&model);
    triage(&runner);
    assert_eq!(
        runner.ledger().last().unwrap()["budget_remaining"],
        10_000_000 - model.billed()
    );
    assert_eq!(
        budget(&origin.clone_with(&["--depth=1"]))["spent"],
        model.billed()
    );
}

#[test]
fn a_shallow_runner_fetches_recent_history_only_and_can_still_push() {
    let (origin, model) = (Origin::new(""), model());
    triage(&origin.runner(&model));
    let filler = "commit refs/heads/deputy-ledger\ncommitter Maintainer <> 0 +0000\ndata 0\n";
    let stream = origin.seed.outside("stream");
    origin.seed.write(
        &stream,
        format!("{filler}from {BRANCH}^0\n{}", filler.repeat(600)),
    );
    let mut import = origin.seed.command("git");
    import
        .current_dir(&origin.path)
        .arg("fast-import")
        .stdin(std::fs::File::open(stream).unwrap());
    Run::from(import.output().unwrap()).exits(0);

    let runner = origin.runner(&model);
    triage(&runner);
    assert_eq!(runner.git(&["rev-list", "--count", BRANCH]), "503");
    assert_eq!(model.requests().len(), 2);
    assert_eq!(budget(&origin.laptop())["spent"], model.billed());
}

#[test]
fn a_laptop_pushes_nothing_to_a_remote_that_has_no_ledger() {
    let (origin, model) = (Origin::new(""), model());
    let mut laptop = origin.laptop();
    model.serve(&mut laptop);
    triage(&laptop);
    origin.while_away(|| drop(triage(&laptop)));
    assert_eq!(model.requests().len(), 2);
    assert_eq!(origin.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn thirty_two_clones_some_killed_never_overspend_or_lose_a_billed_token() {
    const LIMIT: u64 = 20_000;
    let origin = Origin::new(&format!(
        "[budget]\ntokens = {LIMIT}\ntokens_per_run = 2000\n[agent]\ncall_seconds = 30"
    ));
    let runs: Arc<Mutex<Vec<Child>>> = Arc::default();
    let (victims, mut calls) = (Arc::clone(&runs), 0);
    // Each runner's log has its number. Every other caller dies while its call is being billed.
    let model = ScriptedModel::answering(move |request| {
        calls += 1;
        if calls % 2 == 1 {
            let caller = (0..32)
                .find(|number| request.mentions(&format!("gauge {number} ")))
                .unwrap();
            let mut victims = victims.lock().unwrap();
            victims[caller].kill().unwrap();
            // One more dies at whatever step it has reached.
            victims[(caller + 16) % 32].kill().unwrap();
        }
        Say::text(&"word ".repeat(20_000))
    });
    let runners: Vec<_> = (0..32).map(|_| origin.runner(&model)).collect();
    let mut started = runs.lock().unwrap();
    for (number, runner) in runners.iter().enumerate() {
        let mut command = runner.deputy_command(&triage_args(runner));
        runner.write(
            "../build.log",
            format!("gauge {number} is off and the step gave up\n"),
        );
        started.push(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
    }
    let outputs: Vec<_> = started
        .iter_mut()
        .map(|run| run.stdout.take().unwrap())
        .collect();
    drop(started);
    outputs
        .into_iter()
        .for_each(|output| drop(std::io::read_to_string(output)));
    let survivors = runs
        .lock()
        .unwrap()
        .iter_mut()
        .filter_map(|run| run.wait().unwrap().code())
        .count();

    let auditor = origin.laptop();
    auditor.deputy(&["ledger", "verify"]).exits(0);
    let budget = budget(&auditor);
    let [spent, reserved] = ["spent", "reserved"].map(|field| budget[field].as_u64().unwrap());
    assert!(
        spent < model.billed() && model.billed() <= spent + reserved,
        "{} of {budget}",
        model.billed()
    );
    assert!(spent + reserved <= LIMIT, "{budget}");
    assert!(survivors < 32 && count(&auditor, "verdict") >= survivors);
    assert!(count(&auditor, "budget_exhausted") > 0);
}

#[test]
fn a_runner_that_cannot_push_spends_nothing_and_gives_its_verdict() {
    let (origin, model) = (Origin::new(""), model());
    origin.git(&["config", "receive.hideRefs", "refs/heads"]);
    let runner = origin.runner(&model);
    triage(&runner).says("could not record a reservation");
    assert!(model.requests().is_empty());
    assert_eq!(runner.actions(), ["refusal", "verdict"]);
}

#[test]
fn offline_runners_spend_nothing_and_their_events_are_merged_in_once() {
    let (origin, model) = (Origin::new(""), model());
    let [one, other, online] = [(); 3].map(|()| origin.runner(&model));
    triage(&one);
    origin.while_away(|| {
        triage(&one).says("out of reach");
        triage(&other);
    });
    assert_eq!(model.requests().len(), 1);
    triage(&online);
    for runner in [&other, &one, &other] {
        runner
            .deputy(&["ledger", "verify"])
            .exits(0)
            .says("The remote has the same events");
    }
    assert_eq!(count(&origin.laptop(), "verdict"), 4);
    assert_eq!(one.ledger(), other.ledger());
}

#[test]
fn two_repositories_share_one_budget_and_keep_their_branches_apart() {
    let (home, model) = (Origin::new(""), model());
    let policy = format!("[ledger]\nremote = {:?}", home.path);
    let mut projects = [project(&policy), project(&policy)];
    for project in &mut projects {
        model.serve(project);
        triage(project);
    }
    assert_eq!(model.requests().len(), 2);
    assert_eq!(budget(&projects[0])["spent"], model.billed());
    Past::of(&projects[0]).merges(0..1);
    projects[0]
        .deputy(&["autonomy", "defect", "agent/0", "-m", "slow"])
        .exits(0);
    projects[1]
        .deputy(&["autonomy", "defect", "agent/0", "-m", "slow"])
        .exits(1);
}

#[test]
fn sharing_runs_no_hook_and_leaves_the_checkout_alone() {
    let (origin, model) = (Origin::new(""), model());
    let runner = origin.runner(&model);
    for hook in ["pre-push", "reference-transaction"] {
        runner.write(
            format!(".git/hooks/{hook}"),
            "#!/bin/sh\ntouch hook-ran\nexit 1\n",
        );
    }
    let shallow = runner.read(".git/shallow");
    triage(&runner);
    assert_eq!(
        origin.git(&["rev-parse", BRANCH]),
        runner.git(&["rev-parse", BRANCH])
    );
    assert_eq!(runner.git(&["status", "--porcelain"]), "");
    assert_eq!(runner.read(".git/shallow"), shallow);
}

#[test]
fn a_password_in_the_remotes_url_reaches_no_message_and_no_event() {
    let model = model();
    // The model's server stands in for a forge that has no such repository.
    let url = model.url.replace("://", "://ci:hunter2-hunter2@");
    let mut sample = project(&format!("[ledger]\nremote = '{url}/team/ledger.git'"));
    model.serve(&mut sample);
    let run = triage(&sample).says("out of reach");
    let everything = [
        run.stdout,
        run.stderr,
        sample.git(&["log", "-p", BRANCH]),
        sample.read(".deputy/review-comment.md"),
    ];
    assert!(!everything.concat().contains("hunter2"));
}
