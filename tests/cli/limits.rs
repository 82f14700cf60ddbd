//! Input past a limit of `docs/limits.md` is refused, with the cause and the way out.

use std::fs::File;
use std::io::{self, Read};

use crate::support::{Run, Sample};

const MIB: usize = 1 << 20;

fn project() -> Sample {
    Sample::with(&[("deputy.toml", "test = 'true'\n"), ("a.py", "A = 1\n")])
}

fn with_input(sample: &Sample, program: &str, args: &[&str], input: File) -> Run {
    let output = sample.command(program).args(args).stdin(input).output();
    output.unwrap().into()
}

/// Makes the branch `big` on `main`, with `git fast-import` commands as the body of each commit.
/// The blob `:1` has 1 MiB.
fn import(sample: &Sample, commits: &[String]) {
    let mut stream = format!("blob\nmark :1\ndata {MIB}\n{}\n", "#\n".repeat(MIB / 2));
    stream += "blob\nmark :2\ndata 0\nreset refs/heads/big\nfrom refs/heads/main\n";
    for body in commits {
        stream += &format!("commit refs/heads/big\ncommitter a <a@b> 1 +0000\ndata 0\n{body}\n");
    }
    sample.write(sample.outside("stream"), stream);
    let stream = File::open(sample.outside("stream")).unwrap();
    with_input(sample, "git", &["fast-import", "--force"], stream).exits(0);
}

#[test]
fn endless_standard_input_is_refused_as_a_ticket_and_as_a_description() {
    let sample = project();
    for args in [
        &["check", "-"][..],
        &["work", "-"],
        &["prove", "main", "--ticket", "-"],
        &["prove", "main", "--description", "-"],
    ] {
        let zeros = File::open("/dev/zero").unwrap();
        with_input(&sample, env!("CARGO_BIN_EXE_deputy"), args, zeros)
            .exits(2)
            .says("over the limit of 256 KiB: shorten it");
    }
}

#[test]
fn a_ticket_has_at_most_a_thousand_criteria_and_a_thousand_paths() {
    let sample = Sample::empty();
    let check = |criteria: usize, paths: usize| {
        let criteria = "- It works\n".repeat(criteria);
        let paths: String = (0..paths).map(|n| format!("- src/{n}.py\n")).collect();
        let ticket = format!("# T\n## Acceptance criteria\n{criteria}## Files in scope\n{paths}");
        sample.write("1.md", ticket);
        sample.deputy(&["check", "1.md"])
    };
    check(1000, 1000).exits(0);
    check(1001, 1).exits(1).says("1,000 criteria: split it");
    check(1, 1001).exits(1).says("1,000 paths: name their");
}

#[test]
fn a_long_policy_is_refused_on_disk_and_on_base() {
    let sample = project();
    let refusal = "is over the limit of 1 MiB: shorten it";
    sample.write("deputy.toml", "#".repeat(MIB));
    sample.deputy(&["budget"]).exits(0);
    sample.write("deputy.toml", "#".repeat(MIB + 1));
    sample.deputy(&["budget"]).exits(2).says(refusal);
    sample.commit("Grow", &[]);
    sample.git(&["switch", "-qc", "other", "HEAD~"]);
    let run = sample.deputy(&["budget"]).exits(2);
    run.says("deputy.toml on main").says(refusal);
}

#[test]
fn a_branch_with_too_many_commits_files_or_bytes_is_not_proven() {
    let files = |count: usize, blob: u8, extension: &str| {
        let add = |n| format!("M 100644 :{blob} {}/{n}.{extension}\n", n / 100);
        vec![(0..count).map(add).collect()]
    };
    let sample = project();
    for (commits, cause) in [
        (vec![String::new(); 5001], "5,000 commits"),
        (files(20_001, 2, "txt"), "20,000 changed files"),
        (files(257, 1, "txt"), "256 MiB in its changed files"),
        (files(65, 1, "py"), "64 MiB in its changed source files"),
    ] {
        import(&sample, &commits);
        let run = sample.deputy(&["prove", "big"]).exits(1);
        run.says(cause).says("split it");
    }
}

#[test]
fn a_source_file_too_large_to_parse_still_needs_a_test_for_its_change() {
    let code = |value: u8| format!("A = {value}\n{}", "#\n".repeat(MIB));
    let sample = project();
    sample.commit("Grow", &[("a.py", &code(1))]);
    sample.git(&["switch", "-qc", "big"]);
    sample.commit("Change", &[("a.py", &code(2))]);
    let ticket = "# T\n## Acceptance criteria\n- A is 2\n\nFiles in scope: a.py\n";
    sample.write(sample.outside("1.md"), ticket);
    let run = sample.deputy(&["prove", "big", "--json", "--ticket", "../1.md"]);
    run.exits(1).says("no-red-to-green");
}

#[test]
fn a_note_that_the_ledger_would_cut_short_is_refused() {
    let note = "é".repeat(2001);
    for args in [
        &["review", "main", "--request-changes", "-m", &note][..],
        &["autonomy", "defect", "main", "-m", &note],
    ] {
        let run = project().deputy(args).exits(2);
        run.says("2,000 characters: shorten it");
    }
}

#[test]
fn reports_too_large_to_read_whole_give_no_result() {
    // The runners' hooks stand beside the folder of reports.
    let script = "dd if=/dev/null of=${PYTHONPATH%%:*}/../reports/a.xml bs=1048576 seek=257";
    let run = project().deputy(&["trial", "--", "sh", "-c", script]);
    run.exits(2).says("reports are over the limit of 256 MiB");
}

#[test]
fn an_endless_event_and_an_endless_reply_of_the_forge_are_refused() {
    let mut sample = project();
    sample
        .env("GITHUB_EVENT_NAME", "issues")
        .env("GITHUB_EVENT_PATH", "/dev/zero");
    let run = sample.deputy(&["event"]).exits(2);
    run.says("over the limit of 32 MiB: check GITHUB_EVENT_PATH");

    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let origin = format!("http://{}/team/shop.git", server.server_addr());
    sample.git(&["remote", "add", "origin", &origin]);
    std::thread::spawn(move || {
        let spaces = io::repeat(b' ').take(1 << 40);
        let reply = tiny_http::Response::new(200.into(), vec![], spaces, None, None);
        drop(server.recv().unwrap().respond(reply));
    });
    sample
        .env("GITHUB_EVENT_NAME", "")
        .env("DEPUTY_FORGE", "gitea")
        .env("DEPUTY_FORGE_TOKEN", "scripted-token");
    let run = sample.deputy(&["event"]).exits(2);
    run.says("over the limit of 64 MiB: check");
}
