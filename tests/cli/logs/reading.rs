//! Logs as tools really write them.

use std::fs::File;

use super::{distill, passes, shown, text};
use crate::support::{Run, Sample};

const ERROR: &str = "src/caf\u{e9}.c:3:1: error: expected ';'";

#[test]
fn crlf_a_bom_utf16_colours_and_timestamps_give_the_same_result_as_plain_text() {
    let sample = Sample::empty();
    let plain = format!("{}{ERROR}\n{}", passes(40), passes(40));
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let decorated: String = plain
        .lines()
        .flat_map(|line| {
            [
                "2026-01-02T03:04:05.0000000Z 5%\r\x1b[1m",
                line,
                "\x1b[0m\n",
            ]
        })
        .collect();
    let expected = distill(&sample, &plain, 300, &[]);
    assert!(shown(&expected).contains(&(41, ERROR)));
    for log in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into_bytes(),
        decorated.into_bytes(),
    ] {
        assert_eq!(distill(&sample, log, 300, &[]), expected);
    }
}

#[test]
fn a_20_mb_line_is_shortened_around_its_error_and_between_characters() {
    let half = "\u{65e5}".repeat(3_500_000);
    let log = format!("start\n{half} {ERROR} {half}\nend\n");
    let result = distill(&Sample::empty(), log, 1000, &[]);
    assert!(
        shown(&result)
            .iter()
            .any(|(number, text)| *number == 2 && text.contains(ERROR)),
        "{result}"
    );
    assert!(!text(&result).contains('\u{fffd}'));
    assert_eq!(result["lines"], 3);
}

#[test]
fn an_error_in_the_middle_of_a_log_too_large_to_keep_is_found_on_its_line() {
    let log = format!("{}{ERROR}\n{}", passes(70_000), passes(70_000));
    let result = distill(&Sample::empty(), log, 500, &[]);
    assert!(shown(&result).contains(&(70_001, ERROR)), "{result}");
}

#[test]
fn any_mix_of_broken_bytes_keeps_to_the_cap_and_the_line_numbers() {
    let sample = Sample::empty();
    let pieces: [&[u8]; 12] = [
        b"\n",
        b"\r",
        b"\xff\xc3",
        b"\x1b[31m",
        b"\x1b]",
        b"\0",
        b"error: ",
        b"    ",
        b"##[group]Run ",
        "\u{65e5}\u{672c}".as_bytes(),
        b"The command \"a\" exited with 1.",
        &[b'x'; 400],
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for cap in [1, 2, 7, 50, 300, 2000] {
        let log: Vec<u8> = (0..400)
            .flat_map(|_| pieces[random.usize(..pieces.len())])
            .copied()
            .collect();
        let result = distill(&sample, [&log[..], b"\nerror: last"].concat(), cap, &[]);
        assert_eq!(
            result["lines"],
            log.split(|&byte| byte == b'\n').count() + 1
        );
        assert!(!shown(&result).is_empty(), "nothing in {cap} bytes");
    }
}

#[test]
fn an_empty_log_is_named_as_such() {
    let sample = Sample::empty();
    for log in ["", " \r\n\x1b[0m\n"] {
        assert!(shown(&distill(&sample, log, 100, &[])).is_empty());
        sample
            .deputy(&["distill", "build.log"])
            .exits(0)
            .says("The log is empty");
    }
}

#[test]
fn standard_input_is_read_outside_a_repository() {
    let mut sample = Sample::empty();
    sample.dir = sample.outside("");
    sample.write("build.log", format!("one\n{ERROR}"));
    let log = File::open(sample.outside("build.log")).unwrap();
    let run = Run::from(
        sample
            .deputy_command(&["distill", "-"])
            .stdin(log)
            .output()
            .unwrap(),
    );
    assert_eq!(run.exits(0).stdout, format!("1 | one\n2 | {ERROR}\n"));
}

#[test]
fn wrong_usage_names_the_cause() {
    let sample = Sample::empty();
    sample
        .deputy(&["distill", "gone.log"])
        .exits(2)
        .says("cannot open gone.log");
    sample
        .deputy(&["distill", "-", "--max-bytes", "0"])
        .exits(2)
        .says("--max-bytes");
    sample
        .deputy(&["distill", "-", "--green-log", "-"])
        .exits(2)
        .says("only one log");
}
