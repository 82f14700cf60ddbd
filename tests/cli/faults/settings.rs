//! Numbers at the edge of what `deputy.toml` takes.

use serde_json::Value;

use super::rig::{Job, Rig};

/// Gives every whole-number setting in the schema the value that `pick` makes of its entry.
fn set_all(rig: &Rig, pick: fn(&Value) -> i64) {
    let schema = rig.sample.deputy(&["generate", "schema"]).json();
    let mut policy = rig.sample.read("deputy.toml");
    for (section, entry) in schema["properties"].as_object().unwrap() {
        let place = entry["$ref"]
            .as_str()
            .and_then(|to| schema.pointer(&to[1..]));
        let keys = place.and_then(|place| place["properties"].as_object());
        for (key, entry) in keys.into_iter().flatten() {
            if entry["type"].to_string().contains("integer") {
                policy += &format!("{section}.{key} = {}\n", pick(entry));
            }
        }
    }
    assert!(policy.lines().count() > 15);
    rig.sample.write("deputy.toml", policy);
}

#[test]
fn the_largest_numbers_mean_no_limit() {
    for job in [Job::Work, Job::Run] {
        let rig = Rig::new(job);
        set_all(&rig, |entry| match entry["format"].as_str() {
            Some("uint32") => u32::MAX.into(),
            _ => entry["maximum"].as_i64().unwrap_or(i64::MAX),
        });
        let result = rig.run().exits(i32::from(job == Job::Run)).json();
        assert!(
            result["outcome"] == "ready" || result["fix"]["kind"] == "back-out",
            "{result}"
        );
        for command in ["budget", "autonomy", "report"] {
            rig.sample.deputy(&[command]).exits(0);
        }
    }
}

#[test]
fn the_smallest_numbers_end_a_job_with_an_answer() {
    for job in [Job::Work, Job::Run] {
        let rig = Rig::new(job);
        set_all(&rig, |entry| entry["minimum"].as_i64().unwrap());
        rig.run().exits(1).json();
        for command in ["budget", "autonomy", "report"] {
            rig.sample.deputy(&[command]).exits(0);
        }
    }
}
