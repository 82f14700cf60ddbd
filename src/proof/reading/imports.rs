//! The packages that the branch imports, and that base neither declares nor uses.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use super::manifests::{Package, normal};
use super::standard_library;
use super::versions::Versions;
use crate::git::TreeEntry;
use crate::pattern;
use crate::proof::Change;
use crate::syntax::{Language, Source, is_test_path};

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
        Language::JavaScript | Language::TypeScript if module.starts_with('@') => leading("/", 2),
        Language::JavaScript | Language::TypeScript if module.contains("://") => leading("/", 4),
        Language::JavaScript | Language::TypeScript => leading("/", 1),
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

/// The packages that a file imports, each with its line.
fn packages(source: &Source) -> impl Iterator<Item = (String, u32)> {
    let imports = source.imports().into_iter();
    imports.filter_map(|it| Some((package_of(source.language(), &it.module)?, it.line)))
}

/// Each new package that `sources` import, with the path and line where they first do.
pub(super) fn foreign<'s>(
    versions: &Versions,
    sources: impl Iterator<Item = &'s Source>,
    declared: &BTreeSet<Package>,
) -> Result<Vec<(String, &'s str, u32)>> {
    let (change, claim) = (versions.change, &versions.change.claim);
    let tree = change.repo.list(&claim.head)?;
    let own_names = own_names(change, &tree)?;
    let is_runner = |package: &str| {
        package == "pytest" || claim.command.argv.iter().any(|it| it.contains(package))
    };
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for source in sources {
        for (package, line) in packages(source) {
            if is_test_path(source.path()) && is_runner(&package)
                || !seen.insert(package.clone())
                || is_own(source.language(), &package, &tree, &own_names)
                || is_declared(&package, declared)
            {
                continue;
            }
            let mut on_base = versions.mentioning(&claim.base, &package)?;
            if !on_base.any(|old| packages(&old).any(|(known, _)| known == package)) {
                found.push((package, source.path(), line));
            }
        }
    }
    Ok(found)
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
            .filter_map(|found| pattern::first_group(&found).map(String::from))
            .collect_vec()
    };
    Ok(blobs.into_iter().flatten().flat_map(names).collect())
}

fn is_own(language: Language, package: &str, tree: &[TreeEntry], own_names: &[String]) -> bool {
    let folder = format!("/{}", package.replace('.', "/"));
    let holds = |entry: &TreeEntry| {
        let path = format!("/{}", entry.path);
        let has = |next: char| path.contains(&format!("{folder}{next}"));
        let is_below = |root: &str| path.starts_with(&format!("{root}{folder}/"));
        match language {
            Language::Python => {
                pattern!(r"\.(py[ix]?|c|so)$").is_match(&path) && (has('.') || has('/'))
            }
            Language::Java => has('/'),
            _ => language.is_script() && (is_below("") || is_below("/src")),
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
