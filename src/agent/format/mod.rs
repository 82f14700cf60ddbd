//! Runs the project's formatter over a change, and over nothing else.
//!
//! The formatter runs in the sandbox on base's tree, with the changed text as its input, so a
//! change cannot bring its own settings or plugins, and no other file can be rewritten.

mod choice;

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use similar::{Algorithm, DiffOp, DiffTag};

use self::choice::Choice;
use super::task::Task;
use super::text::Text;
use crate::git::{Oid, TreeEdit};
use crate::policy::TestCommand;
use crate::trial::{Exit, Trial};

const INPUT: &str = ".deputy-unformatted";
const PATIENCE: Duration = Duration::from_secs(30);
/// Takes the input file, a folder and a command. The project's own copy of a program comes first.
const SCRIPT: &str = r#"exec <"$1" 2>/dev/null
for folder in "$PWD" "$PWD/$2"; do
    PATH=$folder/node_modules/.bin:$folder/.venv/bin:$folder/venv/bin:$PATH
done
cd "./$2" && shift 2 && exec "$@""#;

/// `tree` with its changes formatted. A formatter that is missing or fails changes nothing.
pub fn apply(task: &Task, tree: &Oid) -> Result<Oid> {
    let repo = task.shop.repo;
    let mut edits = Vec::new();
    for file in repo.changed_files(task.start, tree)? {
        let Some(entry) = &file.new else { continue };
        let Some(choice) = Choice::of(task, &entry.path)? else {
            continue;
        };
        let old = file.old.map(|old| repo.read_blob(&old.id)).transpose()?;
        let texts = [old.unwrap_or_default(), repo.read_blob(&entry.id)?];
        // As plain lines, so that line endings and encodings are not the formatter's to change.
        let [Ok(old), Ok(new)] = texts.map(|bytes| Text::new(&bytes, str::to_owned)) else {
            continue;
        };
        let formatted = tidy(task, &choice, &old.shown(), &new.shown())?;
        if let Some(Ok(content)) = formatted.map(|text| new.rewritten(&text)) {
            log::info!("Formatted {} with {}", entry.path, choice.argv[0]);
            let path = entry.path.clone();
            edits.push(TreeEdit::Write { path, content });
        }
    }
    repo.write_tree(tree, &edits)
}

/// `new` with what it changed in `old` formatted, or None if it is to stay as it is.
fn tidy(task: &Task, choice: &Choice, old: &str, new: &str) -> Result<Option<String>> {
    let Some(formatted) = run(task, choice, new)?.filter(|formatted| formatted != new) else {
        return Ok(None);
    };
    if old.is_empty() {
        return Ok(Some(formatted));
    }
    match run(task, choice, old)? {
        // All that the formatter does then follows from the change, such as aligning its neighbours.
        Some(before) if before == old => return Ok(Some(formatted)),
        Some(before) if !choice.is_certain && is_another_style(old, &before) => return Ok(None),
        _ => {}
    }
    let part = within_change(old, new, &formatted);
    // Half of a move or of a change in depth is another program, which formats to another text.
    let is_sound = part != new && run(task, choice, &part)?.as_ref() == Some(&formatted);
    Ok(is_sound.then_some(part))
}

fn run(task: &Task, choice: &Choice, text: &str) -> Result<Option<String>> {
    let input = TreeEdit::Write {
        path: INPUT.to_owned(),
        content: text.into(),
    };
    let tree = task.shop.repo.write_tree(task.base, &[input])?;
    let shell = ["sh", "-c", SCRIPT, "sh", INPUT, &choice.folder].map(str::to_owned);
    let command = TestCommand {
        argv: [&shell[..], &choice.argv].concat(),
        dir: String::new(),
    };
    let trial = Trial::new(&tree, &command).timeout(PATIENCE);
    let outcome = task.shop.lab.run_cached(&trial)?;
    match outcome.exit {
        Exit::Code(0) => {}
        Exit::Code(127) => log::info!("Not formatted: {} is not installed", choice.argv[0]),
        exit => log::info!("Not formatted: {} {exit}", choice.argv[0]),
    }
    // Output that is meant for a terminal can have stand-ins for unusual characters.
    let unusual = |text: &str| text.chars().filter(|c| !c.is_ascii()).counts();
    let is_whole = !outcome.log.trim().is_empty() && unusual(&outcome.log) == unusual(text);
    Ok((outcome.passed() && is_whole).then(|| outcome.log.replace("\r\n", "\n")))
}

/// Whether the formatter would change more of a file than a few slips explain.
fn is_another_style(text: &str, formatted: &str) -> bool {
    let changed = changed_lines(formatted, text);
    changed.iter().filter(|changed| **changed).count() > (changed.len() / 20).max(5)
}

/// `new` with those of the formatter's changes that lie on lines which `old` did not have.
fn within_change(old: &str, new: &str, formatted: &str) -> String {
    let touched = changed_lines(old, new);
    let [from, to] = [new, formatted].map(|text| text.split_inclusive('\n').collect_vec());
    // Lines are paired by their words, so that a touched line is told apart from its neighbours.
    let words = |line: &str| line.replace([' ', '\t', '"', '\''], "");
    let mut text = String::new();
    for step in diff(new, formatted, words) {
        let (before, after) = (step.old_range(), step.new_range());
        if before.len() == after.len() {
            let pick = |(a, b): (usize, usize)| if touched[a] { to[b] } else { from[a] };
            text.extend(before.zip(after).map(pick));
            continue;
        }
        let is_ours = if before.is_empty() {
            let around = before.start.saturating_sub(1)..touched.len().min(before.start + 1);
            touched[around].contains(&true)
        } else {
            !touched[before.clone()].contains(&false)
        };
        text += &if is_ours { &to[after] } else { &from[before] }.concat();
    }
    text
}

/// For each line of `new`, whether it differs from `old`.
fn changed_lines(old: &str, new: &str) -> Vec<bool> {
    let steps = diff(old, new, str::to_owned).into_iter();
    steps
        .flat_map(|step| step.new_range().map(move |_| step.tag() != DiffTag::Equal))
        .collect()
}

fn diff(old: &str, new: &str, key: fn(&str) -> String) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').map(key).collect_vec());
    similar::capture_diff_slices(Algorithm::Myers, &old, &new)
}
