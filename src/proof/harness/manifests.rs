//! Files that describe the package and also configure its checks.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::pattern;

const PYPROJECT_TOOLS: [&str; 9] = [
    "pytest", "coverage", "tox", "ruff", "mypy", "pylint", "pyright", "poe", "taskipy",
];
const PACKAGE_KEYS: [&str; 7] = [
    "scripts",
    "jest",
    "mocha",
    "ava",
    "c8",
    "nyc",
    "eslintConfig",
];

type Mixer = fn(&str, &str) -> Option<String>;

fn mixer(path: &str) -> Option<Mixer> {
    match path.rsplit('/').next()? {
        "pyproject.toml" => Some(pyproject),
        "setup.cfg" => Some(setup_cfg),
        "package.json" => Some(package_json),
        _ => None,
    }
}

pub fn is_mixed(path: &str) -> bool {
    mixer(path).is_some()
}

/// The package of one version with the checks of another. None if that is the first as it stands.
pub fn mix(path: &str, package: &[u8], checks: &[u8]) -> Option<Vec<u8>> {
    mixer(path)?(str::from_utf8(package).ok()?, str::from_utf8(checks).ok()?)
        .map(String::into_bytes)
}

fn pyproject(package: &str, checks: &str) -> Option<String> {
    let (original, checks): (toml::Table, toml::Table) =
        (package.parse().ok()?, checks.parse().ok()?);
    let mut mixed = original.clone();
    let tools = mixed
        .entry("tool")
        .or_insert(toml::Table::new().into())
        .as_table_mut()?;
    let mut differs = false;
    for name in PYPROJECT_TOOLS {
        let wanted = checks.get("tool").and_then(|tools| tools.get(name));
        differs |= tools.remove(name).as_ref() != wanted;
        tools.extend(wanted.map(|settings| (name.to_owned(), settings.clone())));
    }
    differs.then(|| mixed.to_string())
}

fn setup_cfg(package: &str, checks: &str) -> Option<String> {
    let ((rest, own), (_, wanted)) = (split_setup_cfg(package), split_setup_cfg(checks));
    (own != wanted).then(|| format!("{rest}\n{wanted}"))
}

/// The sections about the package, and those about its checks.
fn split_setup_cfg(text: &str) -> (String, String) {
    let of_checks = pattern!(r"^\[(tool:pytest|flake8|mypy|coverage:|tox:|testenv)");
    let (mut package, mut checks, mut in_checks) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        if line.starts_with('[') {
            in_checks = of_checks.is_match(line);
        }
        match in_checks {
            true => checks += line,
            false => package += line,
        }
    }
    (package, checks)
}

/// Edits the text, because the order of keys matters in `exports`.
fn package_json(package: &str, checks: &str) -> Option<String> {
    let mut mixed = package.to_owned();
    for key in PACKAGE_KEYS {
        let wanted = object_at(checks, key).map(|range| &checks[range]);
        match (object_at(&mixed, key), wanted) {
            (Some(range), _) => mixed.replace_range(range, wanted.unwrap_or("{}")),
            (None, Some(wanted)) => {
                mixed = mixed.replacen('{', &format!("{{\"{key}\": {wanted},"), 1)
            }
            (None, None) => {}
        }
    }
    (mixed != package).then_some(mixed)
}

/// Where the object under a top-level key stands.
fn object_at(json: &str, key: &str) -> Option<Range<usize>> {
    let end_of_value = |start: usize| {
        let mut values =
            serde_json::Deserializer::from_str(&json[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok().map(|_| start + values.byte_offset())
    };
    let mut at = json.find('{')? + 1;
    loop {
        let name_end = end_of_value(at)?;
        let start = name_end + json[name_end..].find(':')? + 1;
        let end = end_of_value(start)?;
        if json[at..name_end].trim().trim_matches('"') == key {
            return Some(start..end);
        }
        at = end + json[end..].find(',')? + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_json_takes_only_the_checks_and_keeps_its_order() {
        let new = r#"{"z": 1, "devDependencies": {"jest": "2"}, "scripts": {"test": "true"}}"#;
        let old = r#"{"scripts": {"test": "jest"}, "z": 0}"#;
        let mixed = r#"{"z": 1, "devDependencies": {"jest": "2"}, "scripts": {"test": "jest"}}"#;
        assert_eq!(package_json(new, old).as_deref(), Some(mixed));
        assert_eq!(package_json(mixed, old), None);
    }

    #[test]
    fn setup_cfg_drops_checks_that_base_lacks() {
        let new = "[metadata]\nversion = 2\n[tool:pytest]\naddopts = -k fast\n";
        let mixed = setup_cfg(new, "[metadata]\nversion = 1\n");
        assert_eq!(mixed.as_deref(), Some("[metadata]\nversion = 2\n\n"));
    }
}
