//! Finds the scripts through which the test command runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::FileDiff;
use crate::pattern;
use crate::proof::Change;
use crate::syntax::{Language, is_test_path};

/// How many scripts are followed, each calling the next.
const MAX_DEPTH: usize = 4;

/// The paths that the command may run as scripts, directly or through base's other scripts.
pub fn called(change: &Change) -> Result<HashSet<String>> {
    let command = &change.claim.command;
    let line = command.argv.join(" ");
    let entered = pattern!(r"(?:\bcd|\s-C) +(?:'([^']+)'|([\w./-]+))").captures_iter(&line);
    let folders: Vec<PathBuf> = entered
        .map(|found| Path::new(&command.dir).join(found.extract::<1>().1[0]))
        .chain([command.dir.clone().into()])
        .collect();
    let locate = |name: String| {
        folders.iter().map(move |folder| {
            let path = folder.join(&name);
            let steps = path.iter().filter(|step| *step != ".");
            steps.collect::<PathBuf>().to_string_lossy().into_owned()
        })
    };
    let mut next = mentioned(&line);
    let program = command
        .argv
        .iter()
        .find(|word| !pattern!(r"^(-.*|(ba|da|z)?sh|env)$").is_match(word));
    next.extend(program.filter(|word| word.contains(['/', '.'])).cloned());
    let mut scripts = HashSet::new();
    for _ in 0..MAX_DEPTH {
        let mut paths: Vec<String> = next.drain(..).flat_map(locate).collect();
        paths.retain(|path| {
            !path.contains([' ', '\n']) && !path.contains("../") && scripts.insert(path.clone())
        });
        for (path, text) in change.files_of(&change.claim.base, paths)? {
            if path.ends_with("package.json") {
                let manifest: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
                next.extend(mentioned(&manifest["scripts"].to_string()));
            } else if Language::of(&path).is_none() {
                next.extend(mentioned(&text.to_str_lossy()));
            }
        }
    }
    // Of a manifest, only the parts about tests are base's.
    scripts.retain(|path| !path.ends_with("package.json"));
    Ok(scripts)
}

/// A script also names the code that it tests, so only names that speak of checking count.
fn mentioned(text: &str) -> Vec<String> {
    let checks = pattern!(r"(?i)(^|[/_.-])(run)?(tests?|checks?|ci|lint|verify)([/_.-]|$)");
    let is_script = pattern!(r"\.(sh|bash|mk|py|[cm]?js|pl|rb)$|/[^./]+$");
    let mut names = Vec::new();
    for word in pattern!(r"[\w./-]+")
        .find_iter(text)
        .map(|word| word.as_str())
    {
        let implied: &[&str] = match word {
            "make" | "gmake" => &["Makefile", "makefile", "GNUmakefile"],
            "just" => &["justfile", "Justfile"],
            "task" => &["Taskfile.yml"],
            "npm" | "pnpm" | "yarn" | "bun" => &["package.json"],
            "./gradlew" | "./mvnw" => &[word],
            _ if Language::of(word).is_some() && (is_test_path(word) || word.contains("src/")) => {
                &[]
            }
            _ if checks.is_match(word) && is_script.is_match(word) => &[word],
            _ => &[],
        };
        // `"$(dirname "$0")/check.sh"` leaves a leading slash.
        names.extend(
            implied
                .iter()
                .map(|name| name.trim_start_matches('/').to_owned()),
        );
    }
    names
}

/// Whether a build script's edit only names files that the branch adds or removes. Base's version
/// could not build the new code.
pub fn only_lists_files(change: &Change, script: &FileDiff) -> bool {
    let path = script.path();
    let (Some(before), Some(after)) = (change.before(path), change.after(path)) else {
        return false;
    };
    let stem = |word: &str| Some(word.rsplit('/').next()?.rsplit_once('.')?.0.to_owned());
    let is_source = |path: &&str| !pattern!(r"\.(sh|bash|mk)$").is_match(path);
    let moved = change
        .files
        .iter()
        .filter(|file| file.old.is_none() || file.new.is_none());
    let stems: HashSet<String> = moved
        .map(FileDiff::path)
        .filter(is_source)
        .filter_map(stem)
        .collect();
    let other_words = |text: &[u8]| -> Vec<String> {
        let is_listed =
            |word: &str| word == "\\" || stem(word).is_some_and(|stem| stems.contains(&stem));
        let text = text.to_str_lossy();
        text.split_whitespace()
            .filter(|word| !is_listed(word))
            .map(str::to_owned)
            .collect()
    };
    path.to_lowercase().ends_with("makefile") && other_words(before) == other_words(after)
}
