//! `deputy distill`: reading logs, ranking their lines, naming causes, and redaction.

mod causes;
mod ranking;
mod reading;
mod redaction;

use itertools::Itertools;
use serde_json::Value;

use crate::support::Sample;

/// Distills a log, and checks the cap and the line numbers that every result must keep to.
#[track_caller]
fn distill(sample: &Sample, log: impl AsRef<[u8]>, max_bytes: usize, more: &[&str]) -> Value {
    sample.write("build.log", log);
    let cap = max_bytes.to_string();
    let args = [
        &["distill", "build.log", "--json", "--max-bytes", &cap],
        more,
    ]
    .concat();
    let result = sample.deputy(&args).exits(0).json();
    let (mut bytes, mut previous) = (0, 0);
    for excerpt in result["excerpts"].as_array().unwrap() {
        let [first, last] = ["first_line", "last_line"].map(|key| excerpt[key].as_u64().unwrap());
        let text = excerpt["text"].as_str().unwrap();
        assert!(previous < first, "{result}");
        assert_eq!(text.split('\n').count() as u64, last - first + 1);
        (bytes, previous) = (bytes + text.len(), last);
    }
    assert!(bytes <= max_bytes, "{bytes} bytes in {result}");
    result
}

/// Every line that is shown, with its number.
fn shown(result: &Value) -> Vec<(u64, &str)> {
    let excerpts = result["excerpts"].as_array().unwrap().iter();
    excerpts
        .flat_map(|excerpt| {
            (excerpt["first_line"].as_u64().unwrap()..)
                .zip(excerpt["text"].as_str().unwrap().split('\n'))
        })
        .collect()
}

fn text(result: &Value) -> String {
    shown(result).iter().map(|(_, text)| text).join("\n")
}

fn passes(count: usize) -> String {
    (0..count)
        .map(|n| format!("test handles_error_{n} ... ok\n"))
        .join("")
}
