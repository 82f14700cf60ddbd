//! The three model APIs, and how their calls are counted.

mod anthropic;
mod contract;
mod faults;
mod metering;
mod ollama;
mod openai;

use crate::support::model::{Say, ScriptedModel};
use crate::support::{Run, Sample};
use crate::work::{shell_project, work};

/// Works a small ticket with `model`, served by the script.
fn ask(
    model: &str,
    budget: &str,
    script: impl IntoIterator<Item = Say>,
) -> (Run, ScriptedModel, Sample) {
    let mut sample = shell_project("src/, tests/");
    let server = ScriptedModel::saying(script);
    server.serve(&mut sample);
    sample
        .env("DEPUTY_MODEL", model)
        .env("DEPUTY_TOKEN_BUDGET", budget);
    (work(&sample), server, sample)
}

fn spent(sample: &Sample) -> u64 {
    let budget = sample.deputy(&["budget", "--json"]).exits(0).json();
    assert_eq!(budget["reserved"], 0);
    budget["spent"].as_u64().unwrap()
}
