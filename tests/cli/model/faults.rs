//! Servers that stall, hang up or talk nonsense.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use super::*;
use crate::work::{SHELL_BRANCH, shell_change, work_with};

const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\nfff\r\ndata: {}\n\ndata: {\"ty";

type Fault = fn(&mut TcpStream) -> io::Result<()>;

/// A server that reads each request, commits the fault and hangs up.
fn serve(fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream);
            let head = request.by_ref().lines().map_while(Result::ok);
            let head = head.take_while(|line| !line.is_empty());
            let lengths =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<u64>().ok());
            let length = lengths.sum();
            drop(io::copy(&mut request.take(length), &mut io::sink()));
            drop(fault(&mut stream));
        }
    });
    url
}

/// The run ends with `error` and its calls are charged. The next run, with a sound server, works.
fn survives(name: &str, seconds: u32, error: &str, fault: Fault) {
    let mut sample = shell_project("src/, tests/");
    let policy = sample.read("deputy.toml");
    sample.write(
        "deputy.toml",
        format!("{policy}[agent]\ncall_seconds = {seconds}\n"),
    );
    let url = serve(fault);
    sample
        .env("DEPUTY_MODEL", name)
        .env("ANTHROPIC_API_KEY", "scripted-key-0123456789")
        .env("ANTHROPIC_BASE_URL", &url)
        .env("OPENAI_BASE_URL", &url);
    work(&sample).exits(2).says(error).says(&url);
    assert!((16_000..150_000).contains(&spent(&sample)));

    sample.write("deputy.toml", policy);
    let (run, _) = work_with(&mut sample, [shell_change()]);
    assert_eq!(run.json()["branch"], SHELL_BRANCH);
}

#[test]
fn a_stream_that_stalls_ends_at_the_time_limit() {
    survives("anthropic", 1, "raise `call_seconds`", |stream| {
        stream.write_all(STREAM.as_bytes())?;
        stream.read(&mut [0]).map(drop)
    });
}

#[test]
fn a_connection_that_drops_in_a_stream_is_an_error() {
    survives("openai/large", 60, "no whole answer came", |stream| {
        stream.write_all(STREAM.as_bytes())
    });
}

#[test]
fn a_page_that_is_no_reply_is_quoted() {
    survives("openai/large", 60, "It says: <html>Sign in", |stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n<html>Sign in\xff")
    });
}

#[test]
fn an_answer_without_end_is_cut_off() {
    survives("anthropic", 60, "is over 32 MiB", |stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        loop {
            stream.write_all(&[b'['; 1 << 16])?;
        }
    });
}

#[test]
fn an_absurd_bill_does_not_end_the_budget() {
    let usage =
        json!({"input_tokens": u64::MAX, "cache_read_input_tokens": u64::MAX, "output_tokens": 1});
    let reply = json!({"content": [], "stop_reason": "end_turn", "usage": usage});
    let (run, _, sample) = ask("anthropic", "", [Say::raw(200, reply), shell_change()]);
    assert_eq!(run.json()["branch"], SHELL_BRANCH);
    assert!((32_000..50_000).contains(&spent(&sample)));
}
