//! Turns wanted tests into the filter that each runner understands.
//!
//! A filter may let more tests through than were wanted, but never fewer. Where that cannot be
//! promised there is no filter, and the runner runs everything.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::naming::{split_row, title_placeholder, words};
use super::{Runner, TestId};
use crate::pattern;

/// Beyond this, a filter could pass the system's limit on the length of an argument.
const MAX_TESTS: usize = 300;

/// The filter files that the hooks read, as name and contents.
pub(super) fn filters(only: &[TestId]) -> Vec<(&'static str, String)> {
    type Filter = fn(&[&TestId]) -> Option<String>;
    let filters: [(&str, Runner, Filter); 11] = [
        ("pytest", Runner::Pytest, python),
        ("unittest", Runner::Unittest, python),
        ("cargo", Runner::Cargo, |ids| Some(libtest(ids)?.join("\n"))),
        ("nextest", Runner::Cargo, nextest),
        ("go", Runner::Go, go),
        ("jest", Runner::Jest, javascript),
        ("vitest", Runner::Vitest, javascript),
        ("node", Runner::NodeTest, javascript),
        ("mocha", Runner::Mocha, javascript),
        ("maven", Runner::Jvm, maven),
        ("gradle", Runner::Jvm, |ids| Some(gradle(ids)?.join("\n"))),
    ];
    let filter_for = |(name, runner, filter): (&'static str, Runner, Filter)| {
        let ids = wanted_from(runner, only);
        let usable = (1..=MAX_TESTS).contains(&ids.len());
        Some((name, filter(usable.then_some(&ids)?)? + "\n"))
    };
    filters.into_iter().filter_map(filter_for).collect()
}

/// The wanted tests that `runner` might run.
fn wanted_from(runner: Runner, only: &[TestId]) -> Vec<&TestId> {
    let applies = |id: &&TestId| match id.runner {
        Runner::Any => id.file.as_ref().is_none_or(|file| runner.runs(file)),
        own => own == runner,
    };
    only.iter().filter(applies).collect()
}

/// Escapes only what is special in Python, Go and JavaScript patterns alike.
fn escape(text: &str) -> String {
    let special = pattern!(r"[\\^$.|?*+()\[\]{}]");
    special.replace_all(text, r"\$0").into_owned()
}

pub(super) fn last_word(id: &TestId) -> Option<&str> {
    words(split_row(&id.name).0).pop()
}

/// For each test, the end of its file's path and a pattern for its full id.
fn python(ids: &[&TestId]) -> Option<String> {
    let selector = |id: &&TestId| {
        let module = id.suite.as_ref().map(|m| m.replace('.', "/") + ".py");
        let name = match id.runner {
            Runner::Any => last_word(id).unwrap_or(""),
            _ => &id.name,
        };
        let pattern = match name {
            "" => String::new(),
            name => format!(r"(^|::|[./]){}($|::|[./\[])", escape(name)),
        };
        json!({"file": id.file.clone().or(module), "pattern": pattern})
    };
    Some(Value::from_iter(ids.iter().map(selector)).to_string())
}

/// Arguments for a test binary of Cargo.
pub(super) fn libtest(ids: &[&TestId]) -> Option<Vec<String>> {
    // A doc test is named `file - item`, and rustdoc splits a filter at its spaces.
    let exact = |id: &&TestId| id.runner == Runner::Cargo && !id.name.contains([' ', '.']);
    let filter = |id: &&TestId| match id.runner {
        Runner::Cargo => id.name.split_whitespace().last().map(str::to_owned),
        _ => last_word(id).map(str::to_owned),
    };
    let names: Vec<String> = ids.iter().map(filter).collect::<Option<_>>()?;
    let flag = ids.iter().all(exact).then(|| "--exact".to_owned());
    let safe = names.iter().all(|name| !name.starts_with('-'));
    safe.then(|| flag.into_iter().chain(names.into_iter().unique()).collect())
}

/// A filterset of nextest.
pub(super) fn nextest(ids: &[&TestId]) -> Option<String> {
    let arguments = libtest(ids)?;
    let (operator, names) = match arguments.split_first()? {
        (flag, names) if flag == "--exact" => ('=', names),
        _ => ('~', arguments.as_slice()),
    };
    let plain = |name: &String| pattern!(r"^[\w:#]+$").is_match(name);
    let mut sets = names.iter().map(|name| format!("test({operator}{name})"));
    names.iter().all(plain).then(|| sets.join(" | "))
}

/// A pattern for `go test -run`. Subtests share their parent's state, so the parent runs whole.
pub(super) fn go(ids: &[&TestId]) -> Option<String> {
    let function = |id: &&TestId| {
        let found = pattern!(r"\b(?:Test|Example|Fuzz)\w*").find(&id.name)?;
        // A method of a testify suite is a subtest of a function whose name is not known.
        let is_method = id.runner == Runner::Any && id.name[..found.start()].contains("Suite");
        (!is_method).then(|| found.as_str().to_owned())
    };
    let functions: Vec<String> = ids.iter().map(function).collect::<Option<_>>()?;
    Some(format!("^({})$", functions.iter().unique().join("|")))
}

fn javascript(ids: &[&TestId]) -> Option<String> {
    Some(json!({"files": files(ids), "pattern": titles(ids)}).to_string())
}

/// The files of all the tests, if all are known.
pub(super) fn files<'a>(ids: &[&'a TestId]) -> Option<Vec<&'a str>> {
    ids.iter().map(|id| id.file.as_deref()).unique().collect()
}

/// A pattern for the innermost titles: runners differ on how they join the outer ones.
pub(super) fn titles(ids: &[&TestId]) -> Option<String> {
    let title = |id: &&TestId| {
        let title = pattern!(" [>›] |::").split(&id.name).last()?;
        let parts = title_placeholder().split(title.trim_matches(['"', '\'']));
        let pattern = parts.map(escape).join(".*");
        (!pattern.is_empty()).then_some(pattern)
    };
    ids.iter()
        .map(title)
        .unique()
        .collect::<Option<Vec<_>>>()
        .map(|all| all.join("|"))
}

/// The simple name of each test's class, and its method unless the whole class must run.
fn methods<'a>(ids: &[&'a TestId]) -> Option<Vec<(&'a str, Option<&'a str>)>> {
    let method = |id: &&'a TestId| {
        let class = match (&id.suite, &id.file) {
            (Some(class), _) => class.rsplit('.').next()?,
            (None, Some(file)) => Path::new(file).file_stem()?.to_str()?,
            (None, None) => id.name.split_once('#')?.0.rsplit('.').next()?,
        };
        // A report may hold a display name, which no filter matches.
        let identifier = pattern!(r"^[a-z_]\w*$");
        let method = match id.runner {
            Runner::Any => last_word(id),
            _ => Some(split_row(&id.name).0),
        };
        let method = method.filter(|method| identifier.is_match(method));
        pattern!(r"^[A-Z][\w$]*$")
            .is_match(class)
            .then_some((class, method))
    };
    ids.iter().map(method).unique().collect()
}

/// The value of Surefire's `-Dtest`.
pub(super) fn maven(ids: &[&TestId]) -> Option<String> {
    let filter = |(class, method): (&str, Option<&str>)| {
        // The star reaches nested classes, and keeps `$` out of Maven's start-up script.
        let class = class.replace('$', "*");
        method.map_or(format!("{class}*"), |m| format!("{class}*#{m}*"))
    };
    Some(methods(ids)?.into_iter().map(filter).join(","))
}

/// The patterns of Gradle's `--tests`.
pub(super) fn gradle(ids: &[&TestId]) -> Option<Vec<String>> {
    let filter = |(class, method): (&str, Option<&str>)| {
        method.map_or(format!("*{class}*"), |m| format!("*{class}*.{m}*"))
    };
    Some(methods(ids)?.into_iter().map(filter).collect())
}
