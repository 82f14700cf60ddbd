//! The one redaction step for all text that leaves: prompts, comments, commits, ledger, reports.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::Path;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;

use super::secrets::sightings;
use crate::policy::Config;

/// What stands in place of a secret.
pub const MASK: &str = "[redacted]";

/// A variable is secret when a word of its name is one of these, or ends in one of the next.
const SECRET_WORDS: [&str; 9] = [
    "KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "DSN", "COOKIE", "WEBHOOK",
];
const SECRET_ENDINGS: [&str; 10] = [
    "TOKEN",
    "TOKENS",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
];
/// Last words of names that describe a secret without holding it, as in `DEPUTY_TOKEN_BUDGET`.
const DESCRIPTIONS: [&str; 14] = [
    "BUDGET", "FILE", "PATH", "DIR", "SOCK", "NAME", "USER", "USERNAME", "TYPE", "MODE", "METHOD",
    "HOST", "LIMIT", "PROVIDER",
];
/// Values that protect nothing, and whose masking would garble ordinary text and source code.
const COMMON_VALUES: [&str; 10] = [
    "postgres", "password", "secret", "example", "default", "testing", "enabled", "disabled",
    "required", "ollama",
];

/// Text that has been through a [`Redactor`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Redacted(String);

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Redacted> for String {
    fn from(text: Redacted) -> Self {
        text.0
    }
}

/// Masks known secret values and anything shaped like a credential. The default one knows no values.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Option<AhoCorasick>,
}

impl fmt::Debug for Redactor {
    /// The automaton would spell out the secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// Knows the secrets in this process's environment.
    pub fn from_env(config: &Config) -> Self {
        let mut values = Vec::new();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let value = value.trim();
            let listed = config
                .secrets
                .variables
                .iter()
                .any(|listed| *listed == name);
            if listed || (is_secret_name(&name) && is_secret_value(value)) {
                values.push(value.to_owned());
            }
            if let Some(password) = url::Url::parse(value)
                .ok()
                .as_ref()
                .and_then(url::Url::password)
            {
                let password = percent_decode_str(password)
                    .decode_utf8_lossy()
                    .into_owned();
                values.extend(is_secret_value(&password).then_some(password));
            }
        }
        Self::knowing(&values)
    }

    /// Knows the given secret values.
    pub fn knowing(values: &[String]) -> Self {
        let spellings = values
            .iter()
            .flat_map(|value| spellings(value))
            .filter(|s| !s.is_empty());
        // Ignoring case covers both cases of hexadecimal and percent escapes.
        let values = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(spellings.unique());
        Self {
            values: Some(values.expect("an environment is far smaller than the automaton's limit")),
        }
    }

    /// Redacts each string in a JSON value.
    pub fn redact_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text) => *text = self.redact(text).into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.redact_json(item)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Replaces each secret by `[redacted]`. Line breaks stay, so line numbers hold.
    pub fn redact(&self, text: &str) -> Redacted {
        let known = self
            .values
            .iter()
            .flat_map(|values| values.find_overlapping_iter(text));
        let spans = known
            .map(|found| found.range())
            .chain(sightings(text).into_iter().map(|sighting| sighting.bytes))
            .sorted_by_key(|span| span.start)
            .coalesce(|a, b| {
                if b.start <= a.end {
                    Ok(a.start..a.end.max(b.end))
                } else {
                    Err((a, b))
                }
            });
        let bytes = text.as_bytes();
        let mut kept = Vec::with_capacity(text.len());
        let mut done = 0;
        for Range { start, end } in spans {
            kept.extend_from_slice(&bytes[done..start]);
            kept.extend_from_slice(MASK.as_bytes());
            kept.extend(bytes[start..end].iter().filter(|&&byte| byte == b'\n'));
            done = end;
        }
        kept.extend_from_slice(&bytes[done..]);
        Redacted(String::from_utf8_lossy(&kept).into_owned())
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let secret = |word: &&str| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    words.iter().any(secret)
        && !words.last().is_some_and(|last| DESCRIPTIONS.contains(last))
        && !["PWD", "GIT_CONFIG_KEY_"]
            .iter()
            .any(|known| name.starts_with(known))
}

fn is_secret_value(value: &str) -> bool {
    let small_number = value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit());
    let file = value.starts_with('/') && Path::new(value).exists();
    value.len() >= 6
        && !small_number
        && !file
        && !COMMON_VALUES.contains(&&*value.to_ascii_lowercase())
}

/// The ways in which tools print a value.
fn spellings(value: &str) -> Vec<String> {
    const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    const PATH: &AsciiSet = &COMPONENT.remove(b'/');
    const SCRIPT: &AsciiSet = &COMPONENT
        .remove(b'!')
        .remove(b'*')
        .remove(b'\'')
        .remove(b'(')
        .remove(b')');
    let mut all = vec![value.to_owned()];
    for set in [NON_ALPHANUMERIC, COMPONENT, PATH, SCRIPT] {
        let encoded = utf8_percent_encode(value, set).to_string();
        all.extend([encoded.replace("%20", "+"), encoded]);
    }
    let json = serde_json::Value::from(value).to_string();
    all.push(json[1..json.len() - 1].to_owned());
    // CI logs put a timestamp between the lines of a value.
    all.extend(
        value
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= 12 && !line.starts_with("-----"))
            .map(String::from),
    );
    if value.len() < 6 {
        return all;
    }
    all.push(hex::encode(value));
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        let whole = engine.encode(value);
        // `base64` wraps its output at 76 columns.
        let rows = whole.as_bytes().chunks(76).filter(|row| row.len() >= 8);
        all.extend(rows.map(|row| String::from_utf8_lossy(&row[..row.len() - 1]).into_owned()));
        all.push(whole);
        // Inside a longer text, such as `user:password`, the value can start at three offsets.
        // The characters at either end also depend on its neighbours, so they are left out.
        for offset in 0..3 {
            let encoded = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
            all.push(encoded[(offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3].to_owned());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn source_code_that_handles_secrets_is_left_intact() {
        let code = "login(token=self.token_v2, password=read_password())\nsecret = compute_sha256_digest\n\
                    url = f\"https://{user}:{password}@{host}\"\nAPI_KEY=$API_KEY\nBearer authentication";
        assert_eq!(&*Redactor::default().redact(code), code);
    }

    #[test]
    fn names_that_only_describe_a_secret_are_not_secret() {
        for name in [
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "AWS_SECRET_ACCESS_KEY",
            "npm_config__authToken",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "DEPUTY_TOKEN_BUDGET",
            "SSH_AUTH_SOCK",
            "GIT_AUTHOR_EMAIL",
            "PATH",
            "PWD",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_is_masked_wherever_it_sits_in_base64(value in "[!-~]{8,40}", before in ".{0,5}", after in ".{0,5}") {
            let encoded = STANDARD_NO_PAD.encode(format!("{before}{value}{after}"));
            let redacted = Redactor::knowing(std::slice::from_ref(&value)).redact(&format!("{encoded}\n{value}"));
            let (first, second) = redacted.split_once('\n').unwrap();
            prop_assert!(first.len() <= MASK.len() + (before.len() + after.len()) * 4 / 3 + 4);
            prop_assert!(first.contains(MASK));
            prop_assert_eq!(second, MASK);
        }
    }
}
