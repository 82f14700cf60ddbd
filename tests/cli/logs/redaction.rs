//! No secret leaves in an excerpt.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{distill, shown, text};
use crate::support::Sample;

/// Joined to prefixes at run time, so that this file trips no scanner.
const NOISE: &str = "q7Rk2LmZ9vTb4XwC8nHd3JsF6gYp1AeU5oKi";

#[test]
fn values_from_the_environment_are_masked_however_they_are_printed() {
    let mut sample = Sample::with(&[("deputy.toml", "[secrets]\nvariables = [\"LICENCE\"]\n")]);
    sample
        .env("DEPLOY_PASSWORD", "horse/battery staple")
        .env(
            "DATABASE_URL",
            "postgres://app:tulip%2Dgarden@db.example/app",
        )
        .env("LICENCE", "walnut-tree")
        .env("DEPUTY_TOKEN_BUDGET", "20000000");
    let encoded = BASE64_STANDARD.encode("horse/battery staple");
    let log = format!(
        "error: horse/\x1b[1mbattery staple\nGET /?p=horse%2Fbattery%20staple\n{encoded}\ntulip-garden walnut-tree 20000000"
    );
    assert_eq!(
        text(&distill(&sample, log, 500, &[])),
        "error: [redacted]\nGET /?p=[redacted]\n[redacted]=\n[redacted] [redacted] 20000000"
    );
}

#[test]
fn tokens_keys_and_logins_are_masked_and_lines_keep_their_numbers() {
    let log = format!(
        "ghp_{NOISE}\n-----BEGIN OPENSSH PRIVATE KEY-----\n{NOISE}{NOISE}\n{NOISE}\n-----END OPENSSH PRIVATE KEY-----\n\
         Authorization: Bearer {NOISE}\nAPI_TOKEN={NOISE}\n\
         fatal: Authentication failed for 'https://ci:{NOISE}@git.example/a'"
    );
    let result = distill(&Sample::empty(), log, 500, &[]);
    assert!(!result.to_string().contains(&NOISE[..8]), "{result}");
    let last = "fatal: Authentication failed for 'https://ci:[redacted]@git.example/a'";
    assert_eq!(shown(&result).last(), Some(&(8, last)));
}

#[test]
fn a_cap_that_cuts_through_a_secret_leaves_no_part_of_it() {
    let result = distill(&Sample::empty(), format!("error: ghp_{NOISE}"), 20, &[]);
    assert_eq!(text(&result), "error: [redacted]");
}
