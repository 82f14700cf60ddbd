//! "No new dependencies": in manifests, in lock files, and in what the code imports.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use super::citing::cite;
use super::imports::foreign;
use super::manifests::{Format, Package, normal};
use super::versions::Versions;
use crate::git::FileDiff;
use crate::pattern;
use crate::proof::{Change, Finding};
use crate::syntax::is_test_path;

/// What a constraint against new dependencies says.
struct Ban {
    /// It speaks of runtime dependencies alone.
    only_shipped: bool,
    /// The words from "except" on, which name the packages that are let in.
    exceptions: Vec<String>,
}

/// A package's name, and the finding against it.
type Added = (String, Finding);

pub(super) fn check(versions: &Versions, rule: &str) -> Result<Vec<Finding>> {
    let ban = Ban::read(rule);
    let declared = declared_on_base(versions.change)?;
    let mut added = listed(versions.change, &declared, &ban);
    let sources = versions.after().map(|new| &new.source);
    let sources = sources.filter(|source| !(ban.only_shipped && is_test_path(source.path())));
    for (package, path, line) in foreign(versions, sources, &declared)? {
        let what = format!(
            "{} imports {}, which is neither in the standard library nor used on base",
            cite(path),
            cite(&package)
        );
        added.push((package, finding(what).at(path, line)));
    }
    added.retain(|(name, _)| !ban.exceptions.contains(&normal(name)));
    let added = added.into_iter().unique_by(|(name, _)| normal(name));
    Ok(added.map(|(_, finding)| finding).collect())
}

impl Ban {
    fn read(rule: &str) -> Self {
        let rest =
            pattern!(r"(?i)\b(?:except|other than|apart from|besides|beyond)\b.*").find(rule);
        let words = rest
            .into_iter()
            .flat_map(|rest| pattern!(r"[\s`,()]").split(rest.as_str()));
        Self {
            only_shipped: pattern!(r"(?i)\b(runtime|production)\b").is_match(rule),
            exceptions: words
                .map(|word| normal(word.trim_end_matches('.')))
                .collect(),
        }
    }

    fn spares(&self, package: &Package, format: Format, path: &str) -> bool {
        let is_for_developers = match format {
            Format::Requirements => pattern!(r"dev|test|doc|lint").is_match(path),
            Format::Cargo | Format::Npm | Format::Pyproject | Format::Maven => !package.ships,
            _ => false,
        };
        self.only_shipped && is_for_developers
    }
}

fn finding(what: String) -> Finding {
    Finding::blocking(
        "new-dependency",
        format!("The ticket allows no new dependencies, but {what}."),
    )
}

/// A manifest among the tests' data describes a sample and not the project.
fn format_of(path: &str) -> Option<Format> {
    Format::of(path).filter(|format| {
        *format == Format::Requirements
            || !pattern!(r"(^|/)(testdata|_*fixtures?_*|node_modules)/").is_match(path)
    })
}

/// What base's manifests ask for. Lock files are left out: what they alone hold is not the project's to use.
fn declared_on_base(change: &Change) -> Result<BTreeSet<Package>> {
    let entries = change.repo.list(&change.claim.base)?.into_iter();
    let (formats, ids): (Vec<_>, Vec<_>) = entries
        .filter_map(|entry| Some((format_of(&entry.path)?, entry.id)))
        .filter(|(format, _)| !format.is_lock())
        .unzip();
    let manifests = formats.into_iter().zip(change.repo.read_objects(ids)?);
    let packages = manifests.filter_map(|(format, blob)| format.packages(&blob?));
    Ok(packages.flatten().collect())
}

/// What the changed manifests add or, failing that, the lock files.
fn listed(change: &Change, declared: &BTreeSet<Package>, ban: &Ban) -> Vec<Added> {
    let mut added = Vec::new();
    let files = change
        .files
        .iter()
        .filter_map(|file| Some((file, format_of(file.path())?, change.after(file.path())?)));
    for (file, format, content) in files.sorted_by_key(|(_, format, _)| format.is_lock()) {
        let path = file.path();
        let before = change.original(file).and_then(|old| format.packages(old));
        // A lock file cannot tell which package brought another in, nor for whom.
        let is_plain = !ban.only_shipped && ban.exceptions.is_empty() && added.is_empty();
        if format.is_lock() && !(is_plain && before.is_some()) {
            continue;
        }
        let Some(after) = format.packages(content) else {
            let message = "This manifest is malformed, so its dependencies were not checked.";
            let finding = Finding::advice("constraint-unchecked", message).at(path, None);
            added.push((path.to_owned(), finding));
            continue;
        };
        let before = before.unwrap_or_default();
        for package in after.into_iter().filter(|it| !ban.spares(it, format, path)) {
            if let Some(how) = addition(change, &package, declared, &before) {
                let line = added_line(file, content, &package.name);
                added.push((
                    package.name,
                    finding(format!("{} {how}", cite(path))).at(path, line),
                ));
            }
        }
    }
    added
}

/// What a manifest does by listing `package`, if that is more than base did in any, or in this one `before`.
fn addition(
    change: &Change,
    package: &Package,
    declared: &BTreeSet<Package>,
    before: &BTreeSet<Package>,
) -> Option<String> {
    let name = &package.name;
    let [shipped, unshipped] = [true, false].map(|ships| Package {
        name: name.clone(),
        ships,
    });
    let is_known = |package| declared.contains(package) || before.contains(package);
    if is_known(&shipped) {
        None
    } else if is_known(&unshipped) {
        let starts_to_ship = package.ships && before.contains(&unshipped);
        starts_to_ship.then(|| format!("now ships {}, which only developers needed", cite(name)))
    } else {
        (package.ships || !is_tool_on_base(change, name)).then(|| format!("adds {}", cite(name)))
    }
}

/// The first added line of a manifest that names a package.
fn added_line(file: &FileDiff, content: &[u8], name: &str) -> Option<u32> {
    let text = normal(&String::from_utf8_lossy(content));
    let (lines, short) = (text.lines().collect_vec(), name.rsplit(':').next()?);
    let is_gap = |c: char| !c.is_alphanumeric() && !"-./@".contains(c);
    let names_it = |at: &usize| {
        lines
            .get(*at)
            .is_some_and(|it| it.split(is_gap).contains(short))
    };
    let mut added = file.hunks.iter().flat_map(|hunk| hunk.new.clone());
    Some(added.find(names_it)? as u32 + 1)
}

/// Whether base already installs a tool for its developers somewhere other than in a manifest.
fn is_tool_on_base(change: &Change, name: &str) -> bool {
    let installs = pattern!(r"(^|/)(setup\.py|tox\.ini|noxfile\.py|\.pre-commit-config\.yaml)$");
    let paths = change.repo.files_containing(&change.claim.base, &[name]);
    paths.is_ok_and(|paths| paths.iter().any(|path| installs.is_match(path)))
}
