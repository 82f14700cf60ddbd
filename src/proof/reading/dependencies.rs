//! "No new dependencies": in manifests, in lock files, and in what the code imports.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use super::manifests::{Format, Package, normal};
use super::versions::Versions;
use super::{cite, standard_library};
use crate::git::TreeEntry;
use crate::pattern;
use crate::proof::{Change, Finding};
use crate::syntax::{Language, Source, is_test_path};

pub(super) fn check(versions: &Versions, rule: &str) -> Result<Vec<Finding>> {
    let change = versions.change;
    let declared = declared_on_base(change)?;
    let only_shipped = pattern!(r"(?i)\b(runtime|production)\b").is_match(rule);
    let exceptions = pattern!(r"(?i)\b(?:except|other than|apart from|besides|beyond)\b.*")
        .find(rule)
        .map_or(String::new(), |rest| normal(rest.as_str()));
    let is_excepted = |name: &str| {
        exceptions
            .split(|c: char| c.is_whitespace() || "`,()".contains(c))
            .any(|word| word.trim_end_matches('.') == normal(name))
    };
    let mut added = listed(change, &declared, only_shipped, !exceptions.is_empty());
    added.extend(imported(versions, &declared, only_shipped)?);
    let added = added
        .into_iter()
        .filter(|(name, _)| !is_excepted(name))
        .unique_by(|(name, _)| normal(name));
    Ok(added.map(|(_, finding)| finding).collect())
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
    let entries = change.repo.list(&change.claim.base)?;
    let manifests = entries
        .iter()
        .filter_map(|entry| {
            Some((
                format_of(&entry.path).filter(|format| !format.is_lock())?,
                &entry.id,
            ))
        })
        .collect_vec();
    let blobs = change
        .repo
        .read_objects(manifests.iter().map(|(_, id)| id))?;
    Ok(manifests
        .iter()
        .zip(blobs)
        .filter_map(|((format, _), blob)| format.packages(&blob?))
        .flatten()
        .collect())
}

fn listed(
    change: &Change,
    declared: &BTreeSet<Package>,
    only_shipped: bool,
    has_exceptions: bool,
) -> Vec<(String, Finding)> {
    let mut added = Vec::new();
    let files = change
        .files
        .iter()
        .filter_map(|file| Some((file, format_of(file.path())?, change.after(file.path())?)));
    for (file, format, content) in files.sorted_by_key(|(_, format, _)| format.is_lock()) {
        let before = file
            .old
            .as_ref()
            .and_then(|old| format.packages(change.before(&old.path)?));
        // A lock file cannot tell which package brought another in, nor for whom.
        if format.is_lock()
            && (before.is_none() || only_shipped || has_exceptions || !added.is_empty())
        {
            continue;
        }
        let Some(after) = format.packages(content) else {
            let message = "This manifest is malformed, so its dependencies were not checked.";
            added.push((
                file.path().to_owned(),
                Finding::advice("constraint-unchecked", message).at(file.path(), None),
            ));
            continue;
        };
        let text = normal(&String::from_utf8_lossy(content));
        let known: BTreeSet<&Package> = declared.iter().chain(before.iter().flatten()).collect();
        let is_known = |name: &str, ships| {
            known.contains(&Package {
                name: name.to_owned(),
                ships,
            })
        };
        let is_for_tests =
            format == Format::Requirements && pattern!(r"dev|test|doc|lint").is_match(file.path());
        let is_exempt = |package: &Package| {
            only_shipped
                && (is_for_tests
                    || !package.ships
                        && matches!(
                            format,
                            Format::Cargo | Format::Npm | Format::Pyproject | Format::Maven
                        ))
        };
        let was_for_developers =
            |package: &Package| before.iter().flatten().any(|old| old.name == package.name);
        for package in after
            .iter()
            .filter(|package| !is_known(&package.name, true) && !is_exempt(package))
        {
            let what = match is_known(&package.name, false) {
                false if !package.ships && is_tool_on_base(change, &package.name) => continue,
                false => format!("{} adds {}", cite(file.path()), cite(&package.name)),
                true if package.ships && was_for_developers(package) => format!(
                    "{} now ships {}, which only developers needed",
                    cite(file.path()),
                    cite(&package.name)
                ),
                true => continue,
            };
            let short = package.name.rsplit(':').next().unwrap_or_default();
            let lines = text.lines().collect_vec();
            let line = file
                .hunks
                .iter()
                .flat_map(|hunk| hunk.new.clone())
                .find(|line| {
                    lines.get(*line).is_some_and(|line| {
                        line.split(|c: char| !c.is_alphanumeric() && !"-./@".contains(c))
                            .any(|word| word == short)
                    })
                });
            added.push((
                package.name.clone(),
                finding(what).at(file.path(), line.map(|line| line as u32 + 1)),
            ));
        }
    }
    added
}

/// Whether base already installs a tool for its developers somewhere other than in a manifest.
fn is_tool_on_base(change: &Change, name: &str) -> bool {
    let installs = pattern!(r"(^|/)(setup\.py|tox\.ini|noxfile\.py|\.pre-commit-config\.yaml)$");
    let paths = change.repo.files_with_word(&change.claim.base, name);
    paths.is_ok_and(|paths| paths.iter().any(|path| installs.is_match(path)))
}

/// The part of an import that names something to install, unless it is relative.
fn package_of(language: Language, module: &str) -> Option<String> {
    let leading = |separator, count| module.split(separator).take(count).join(separator);
    let package = match language {
        _ if module.starts_with(['.', '/', '~', '#', '$']) || module.starts_with("@/") => {
            return None;
        }
        // Cargo builds nothing that its manifest does not name.
        Language::Rust => return None,
        Language::Python => leading(".", 1),
        Language::JavaScript | Language::TypeScript => leading(
            "/",
            if module.starts_with('@') {
                2
            } else if module.contains("://") {
                4
            } else {
                1
            },
        ),
        Language::Go => leading("/", 3),
        Language::Java => module
            .split('.')
            .take_while(|part| part.starts_with(char::is_lowercase))
            .take(3)
            .join("."),
    };
    Some(package)
        .filter(|package| !package.is_empty() && !standard_library::provides(language, package))
}

fn imported(
    versions: &Versions,
    declared: &BTreeSet<Package>,
    only_shipped: bool,
) -> Result<Vec<(String, Finding)>> {
    let change = versions.change;
    let tree = change.repo.list(&change.claim.head)?;
    let own_names = own_names(change, &tree)?;
    let packages = |source: &Source| {
        let language = source.language();
        source
            .imports()
            .into_iter()
            .filter_map(move |import| Some((package_of(language, &import.module)?, import.line)))
    };
    let (mut added, mut seen) = (Vec::new(), BTreeSet::new());
    for source in versions
        .files
        .iter()
        .flat_map(|file| &file.new)
        .map(|new| &new.source)
    {
        let (language, is_test) = (source.language(), is_test_path(source.path()));
        for (package, line) in packages(source).filter(|_| !(only_shipped && is_test)) {
            let is_runner = is_test
                && (package == "pytest"
                    || change
                        .claim
                        .command
                        .argv
                        .iter()
                        .any(|word| word.contains(&package)));
            if is_runner
                || !seen.insert(package.clone())
                || is_own(language, &package, &tree, &own_names)
                || is_declared(&package, declared)
            {
                continue;
            }
            if !versions
                .mentioning(&change.claim.base, &package)?
                .any(|old| packages(&old).any(|(known, _)| known == package))
            {
                let what = format!(
                    "{} imports {}, which is neither in the standard library nor used on base",
                    cite(source.path()),
                    cite(&package)
                );
                added.push((package, finding(what).at(source.path(), line)));
            }
        }
    }
    Ok(added)
}

/// The names under which the project's own Go modules and npm packages are imported, and its path aliases.
fn own_names(change: &Change, tree: &[TreeEntry]) -> Result<Vec<String>> {
    let manifests = tree.iter().filter(|entry| {
        pattern!(r"(^|/)(go\.mod|package\.json|[tj]sconfig[\w.]*\.json)$").is_match(&entry.path)
    });
    let blobs = change.repo.read_objects(manifests.map(|entry| &entry.id))?;
    let name =
        pattern!(r#"(?m)^module\s+(\S+)|"name"\s*:\s*"([^"]+)"|"([^"*]+?)(?:/\*)?"\s*:\s*\["#);
    let names = |blob: Vec<u8>| {
        let text = String::from_utf8_lossy(&blob);
        name.captures_iter(&text)
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned()))
            .collect_vec()
    };
    Ok(blobs.into_iter().flatten().flat_map(names).collect())
}

fn is_own(language: Language, package: &str, tree: &[TreeEntry], own_names: &[String]) -> bool {
    let folder = format!("/{}", package.replace('.', "/"));
    let holds = |entry: &TreeEntry| {
        let path = format!("/{}", entry.path);
        match language {
            Language::Python => {
                pattern!(r"\.(py[ix]?|c|so)$").is_match(&path)
                    && [".", "/"]
                        .iter()
                        .any(|next| path.contains(&format!("{folder}{next}")))
            }
            Language::Java => path.contains(&format!("{folder}/")),
            _ => {
                language.is_script()
                    && ["", "/src"]
                        .iter()
                        .any(|root| path.starts_with(&format!("{root}{folder}/")))
            }
        }
    };
    own_names
        .iter()
        .any(|name| is_within(package, name) || is_within(name, package))
        || tree.iter().any(holds)
}

fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
}

/// A distribution is often named after what it installs: `PyYAML`, `python-dateutil`, `@types/node`.
fn is_declared(package: &str, declared: &BTreeSet<Package>) -> bool {
    let wanted = normal(package);
    declared.iter().any(|Package { name, .. }| {
        let core =
            pattern!(r"^(python-|py|@types/)|-(python|py|binary)$|:.*").replace_all(name, "");
        *name == wanted || is_within(&wanted, &core) || is_within(&core, &wanted)
    })
}
