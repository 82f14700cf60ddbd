//! A git remote or a forge that stalls, drops the connection or answers nonsense.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::Signal;

use super::rig::{Job, Rig, finish, signal, start};

const GREEN_RUN: [&str; 3] = ["run", "--", "true"];
const PAGE: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 14\r\nConnection: close\r\n\r\n<p>Sign in</p>";
const CUT_SHORT: &str = "HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{\"id\": 1, ";

/// Gives every caller `answer` and hangs up; with none, says nothing. Tells of each call.
fn serve(answer: Option<&'static str>) -> (String, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (called, calls) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            drop(stream.read(&mut [0; 4096]));
            called.send(()).ok();
            match answer {
                Some(answer) => drop(stream.write_all(answer.as_bytes())),
                None => drop(thread::spawn(move || {
                    io::copy(&mut stream, &mut io::sink())
                })),
            }
        }
    });
    (address, calls)
}

fn share_with(rig: &Rig, url: &str) {
    rig.sample.git(&["remote", "set-url", "origin", url]);
}

/// With its remote back, the ledger has this many green runs there.
fn assert_caught_up(rig: &Rig, runs: usize) {
    rig.assert_quiet();
    share_with(rig, ".git/remote");
    rig.sample
        .deputy(&["ledger", "verify"])
        .exits(0)
        .says("The remote has the same events");
    assert_eq!(rig.count("green_run"), runs);
}

/// A project whose green runs are recorded, as it has no uncommitted work.
fn clean_rig() -> Rig {
    let rig = Rig::new(Job::SharedWork);
    rig.sample.commit("Commit the work", &[]);
    rig
}

fn on_forge(address: &str) -> Rig {
    let mut rig = Rig::new(Job::Work);
    rig.sample.git(&[
        "remote",
        "add",
        "origin",
        &format!("http://{address}/team/shop.git"),
    ]);
    rig.sample
        .env("DEPUTY_FORGE", "gitea")
        .env("DEPUTY_FORGE_TOKEN", "token-0123456789");
    rig
}

#[test]
fn events_wait_in_the_clone_while_the_remote_hangs_up_or_talks_nonsense() {
    let rig = clean_rig();
    for (scheme, answer) in [("git", ""), ("git", "ffff\0\u{1b}[2J"), ("http", CUT_SHORT)] {
        share_with(
            &rig,
            &format!("{scheme}://{}/shop.git", serve(Some(answer)).0),
        );
        let run = rig
            .sample
            .deputy(&GREEN_RUN)
            .exits(0)
            .says("new events wait in this clone");
        assert!(!run.stderr.contains('\u{1b}'));
    }
    assert_caught_up(&rig, 3);
}

#[test]
fn a_signal_ends_the_wait_for_a_remote_and_leaves_no_git_behind() {
    let rig = clean_rig();
    let (address, calls) = serve(None);
    share_with(&rig, &format!("git://{address}/shop.git"));
    for (args, sent, status) in [
        (&["budget"][..], Signal::TERM, Some(130)),
        (&["budget"], Signal::KILL, None),
        (&GREEN_RUN, Signal::INT, Some(0)),
    ] {
        let child = start(&mut rig.sample.deputy_command(args));
        calls.recv().unwrap();
        signal(&child, sent);
        assert_eq!(finish(child).code, status);
        rig.assert_quiet();
    }
    assert_caught_up(&rig, 1);
}

#[test]
fn a_forge_that_hangs_up_or_talks_nonsense_is_named_and_costs_no_tokens() {
    for (answer, words) in [
        (PAGE, "is not what this forge should send"),
        (CUT_SHORT, "broke off"),
    ] {
        let rig = on_forge(&serve(Some(answer)).0);
        rig.sample.deputy(&["work", "7"]).exits(2).says(words);
        rig.assert_quiet();
        assert_eq!(rig.count("reserved"), 0);
    }
}

#[test]
#[ignore = "waits for a minute"]
fn a_remote_that_stalls_is_given_up_on() {
    let rig = clean_rig();
    share_with(&rig, &format!("git://{}/shop.git", serve(None).0));
    rig.sample
        .deputy(&GREEN_RUN)
        .exits(0)
        .says("has not answered in 60 s");
    assert_caught_up(&rig, 1);
}

#[test]
#[ignore = "waits for a minute"]
fn a_forge_that_stalls_is_given_up_on() {
    let rig = on_forge(&serve(None).0);
    rig.sample
        .deputy(&["work", "7"])
        .exits(2)
        .says("in time: try again later");
    rig.assert_quiet();
}
