//! Finds credentials by their shape.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use itertools::Itertools;
use regex::bytes::Regex;
use serde::Serialize;

use super::patterns::{compile, patterns};

/// A credential found in a text. It does not hold the value, so it is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Secret {
    /// What it is, such as "GitHub token".
    pub kind: &'static str,
    /// The line on which it starts, from 1.
    pub line: usize,
}

/// Tokens that their issuers made recognisable: kind, prefix, rest.
const TOKENS: &[(&str, &str, &str)] = &[
    ("GitHub token", "gh[pousr]_", r"[A-Za-z0-9]{30}[\w.-]*\b"),
    ("GitHub token", "github_pat_", r"\w{30,}"),
    (
        "GitLab token",
        "gl(?:pat|dt|rt|ptt|cbt|oas)-",
        r"[\w-]{20}[\w.-]*\b",
    ),
    ("Anthropic key", "sk-ant-", r"[\w-]{20,}"),
    (
        "OpenAI key",
        "sk-",
        r"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    ),
    ("AWS access key", "A[KS]IA", r"[A-Z0-9]{16}\b"),
    ("Google key", "(?:AIza|GOCSPX-|ya29\\.)", r"[\w-]{28,}"),
    (
        "Slack token",
        "(?:xox[abeprs]|xapp)-",
        r"\d[A-Za-z0-9-]{18,}",
    ),
    (
        "Slack webhook",
        r"hooks\.slack\.com/services/",
        r"[A-Za-z0-9/]{30,}",
    ),
    ("Stripe key", "[sr]k_live_", r"[A-Za-z0-9]{20,}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36,}"),
    ("PyPI token", "pypi-AgE", r"[\w-]{30,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{34,}"),
    ("Docker token", "dckr_pat_", r"[\w-]{24,}"),
    ("DigitalOcean token", "do[opr]_v1_", r"[a-f0-9]{40,}"),
    ("SendGrid key", r"SG\.", r"[\w-]{22}\.[\w-]{30,}"),
    ("Vault token", r"hv[sb]\.", r"[A-Za-z0-9][\w-]{40,}"),
    ("age key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{40,}"),
];

/// No `\b` before a prefix: in JSON and URLs a token follows `\n` or `%3D`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        &TOKENS
            .iter()
            .map(|(_, prefix, rest)| format!("{prefix}({rest})"))
            .join("|"),
    )
});

patterns! {
    KEY_HEADER = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";

    KEY_BODY = r"[A-Za-z0-9+/]{40,}={0,2}";

    URL_LOGIN = r#"://([^\s/:@"'<>]*)(?::([^\s/"'<>]+))?@([\w.-]+)"#;
}

/// Values that only their label gives away. They are redacted, but too uncertain to block on.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    const NAME: &str =
        "(?i:token|secret|passw(?:or)?d|(?:api|access|secret|private|account)[_-]?key)";
    compile(&[
        r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)".to_owned(),
        r#"(?i:authorization["']?[:=] *["']?(?:basic|token)|bearer) +([\w.~+/=-]{12,})"#.to_owned(),
        format!(r#"{NAME}=["']?([^\s"'&;,$(){{}}\[\]<>][^\s"'&;,(){{}}\[\]<>]{{7,}})(?:[\s"'&;,]|$)"#),
        format!(r#"{NAME}["']? *[:=] *["']?([\w+/=-]{{16,}})(?:[\s"',;]|$)"#),
        r"[?&](?i:sig|signature|x-amz-signature|x-goog-signature)=([\w%+/=-]{16,})".to_owned(),
    ].join("|"))
});

/// A stretch of text that looks like a credential.
pub(super) struct Sighting {
    pub kind: &'static str,
    pub bytes: Range<usize>,
    /// Neither a placeholder nor a guess from a label.
    pub certain: bool,
}

/// Finds credentials that are almost surely real. Placeholders, documentation examples and
/// passwords of local test services are not reported.
pub fn find_secrets(text: &str) -> Vec<Secret> {
    let (mut line, mut counted) = (1, 0);
    sightings(text)
        .into_iter()
        .filter(|sighting| sighting.certain)
        .sorted_by_key(|sighting| sighting.bytes.start)
        .map(|Sighting { kind, bytes, .. }| {
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..bytes.start]).count();
            counted = bytes.start;
            Secret { kind, line }
        })
        .dedup()
        .collect()
}

pub(super) fn sightings(text: &str) -> Vec<Sighting> {
    let text = text.as_bytes();
    tokens(text)
        .chain(private_keys(text))
        .chain(url_logins(text))
        .chain(labelled(text))
        .collect()
}

fn tokens(text: &[u8]) -> impl Iterator<Item = Sighting> {
    TOKEN.captures_iter(text).filter_map(|found| {
        let (index, rest) = found
            .iter()
            .skip(1)
            .enumerate()
            .find_map(|(i, m)| Some((i, m?)))?;
        let bytes = found.get(0)?.range();
        let starts_word = match text[..bytes.start] {
            [.., b'\\', _] | [.., b'%', _, _] | [] => true,
            [.., before] => !before.is_ascii_alphanumeric(),
        };
        let random = is_random(rest.as_bytes());
        // A short prefix also ends ordinary words, as in "task-<hash>".
        let distinctive = random && !found[0].starts_with(b"sk-");
        (starts_word || distinctive).then(|| Sighting {
            kind: TOKENS[index].0,
            bytes,
            certain: starts_word && random,
        })
    })
}

/// A header counts only with key material after it: code that parses keys names headers too.
fn private_keys(text: &[u8]) -> impl Iterator<Item = Sighting> {
    const LONGEST_KEY: usize = 16 * 1024;
    /// Room for the fields of an encrypted key, before its material.
    const LONGEST_PREAMBLE: usize = 400;
    /// Room for a timestamp between two rows.
    const LONGEST_GAP: usize = 100;
    KEY_HEADER.find_iter(text).filter_map(|header| {
        let after = &text[header.end()..text.len().min(header.end() + LONGEST_KEY)];
        let body = &after[..after.find("-----").unwrap_or(after.len())];
        let first = KEY_BODY.find(&body[..body.len().min(LONGEST_PREAMBLE)])?;
        let length = if after[body.len()..].starts_with(b"-----END") {
            body.len()
        } else {
            // The key was cut off: it runs as far as the lines of key material do.
            let mut end = first.end();
            for row in KEY_BODY.find_iter(body) {
                if row.start() >= end + LONGEST_GAP {
                    break;
                }
                end = row.end();
            }
            end
        };
        let material = || first.as_bytes().iter();
        let capitals = material().filter(|byte| byte.is_ascii_uppercase()).count();
        Some(Sighting {
            kind: "private key",
            bytes: header.start()..header.end() + length,
            certain: material().unique().count() > 12 && capitals >= 8,
        })
    })
}

fn url_logins(text: &[u8]) -> impl Iterator<Item = Sighting> {
    URL_LOGIN.captures_iter(text).filter_map(|found| {
        // A lone user name is a credential when it is a token.
        let user = found
            .get(1)
            .filter(|user| user.len() >= 20 && is_random(user.as_bytes()));
        let value = found.get(2).or(user)?;
        let (password, host) = (value.as_bytes(), &found[3]);
        let template = password.find_byteset("{}").is_some()
            || password.starts_with(b"[redacted")
            || matches!(password, [b'$' | b'*', ..] | [b'%', b's' | b'v' | b'(', ..]);
        let public = host.contains(&b'.')
            && ![
                "example",
                "localhost",
                "127.0.0.1",
                ".test",
                ".invalid",
                ".local",
            ]
            .iter()
            .any(|reserved| host.contains_str(reserved));
        let certain =
            public && found.get(2).is_some() && password.len() >= 8 && is_random(password);
        (!template).then(|| Sighting {
            kind: "password in a URL",
            bytes: value.range(),
            certain,
        })
    })
}

fn labelled(text: &[u8]) -> impl Iterator<Item = Sighting> {
    LABELLED.captures_iter(text).filter_map(|found| {
        let value = found.iter().skip(1).flatten().next()?;
        // Source code goes through here too, and `token=next_token` must reach a model intact.
        let bytes = value.as_bytes();
        let name = bytes
            .iter()
            .all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.'))
            && bytes.find_byteset("_.").is_some();
        let mixed =
            bytes.iter().any(u8::is_ascii_digit) && bytes.iter().any(u8::is_ascii_alphabetic);
        (!name && (mixed || bytes.ends_with(b"="))).then(|| Sighting {
            kind: "credential",
            bytes: value.range(),
            certain: false,
        })
    })
}

/// Whether a value looks generated, as opposed to typed in as a stand-in.
fn is_random(value: &[u8]) -> bool {
    const STAND_INS: [&str; 9] = [
        "example",
        "xxxxx",
        "00000",
        "dummy",
        "placeholder",
        "your",
        "changeme",
        "password",
        "redacted",
    ];
    let lower = value.to_ascii_lowercase();
    let classes = [
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
        u8::is_ascii_digit,
    ];
    let mixed = classes
        .iter()
        .filter(|class| value.iter().any(class))
        .count()
        >= 2;
    let variety = value.iter().unique().count();
    (mixed || value.len() == 16)
        && variety >= (value.len() / 2).min(10)
        && !STAND_INS.iter().any(|word| lower.contains_str(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Joined at run time, so that this file trips no scanner.
    const NOISE: &str = "q7Rk2LmZ9vTb4XwC8nHd3JsF6gYp1AeU5oKi";

    #[test]
    fn real_looking_credentials_are_found_on_their_lines() {
        let text = format!(
            "a\nkey = \"ghp_{NOISE}\"\n-----BEGIN RSA PRIVATE KEY-----\n{NOISE}{NOISE}\n\
             postgres://app:{NOISE}@db.corp.net/app\n{{\"log\":\"a\\nsk-ant-{NOISE}\"}}"
        );
        let found: Vec<_> = find_secrets(&text)
            .iter()
            .map(|s| (s.kind, s.line))
            .collect();
        let expected = [
            ("GitHub token", 2),
            ("private key", 3),
            ("password in a URL", 5),
            ("Anthropic key", 6),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn placeholders_and_hashes_are_not_reported() {
        for text in [
            format!("ghp_{}", "x".repeat(36)),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("task-{NOISE} sha256-{NOISE}"),
            format!("postgres://app:{NOISE}@localhost/app"),
            "https://user:${TOKEN}@corp.net https://user:password@corp.net ssh://git@corp.net"
                .into(),
            "if pem.startswith('-----BEGIN PRIVATE KEY-----'): load(pem)".into(),
        ] {
            assert_eq!(find_secrets(&text), [], "{text}");
        }
    }
}
