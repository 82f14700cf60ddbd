//! The functions that a ticket is about.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;

use crate::agent::Assignment;
use crate::agent::draft::Draft;
use crate::agent::excerpt::{Excerpt, last_name, words};
use crate::agent::search::graft;
use crate::agent::task::{Task, head};
use crate::pattern;
use crate::syntax::{Language, SymbolKind, is_test_path};

const MOST_FILES: usize = 200;
const MOST_TARGETS: usize = 3;
const SETTING_BYTES: usize = 700;

/// The functions in scope that the ticket names, the most named first. A function that the ticket
/// calls and nothing defines is a target too, with no code yet.
pub fn find(task: &Task, job: &Assignment) -> Result<Vec<Excerpt>> {
    let notes = job.revision.as_ref().map_or("", |revision| revision.notes);
    let text = format!("{}\n{notes}", job.ticket.text);
    let paths = sources(task, job)?;
    let (mut functions, classes) = definitions(&Draft::new(task), &paths);

    let calls = pattern!(r"(\.?)\b([[:alpha:]_]\w*)\(").captures_iter(&text);
    let calls = calls
        .map(|call| (call[2].to_owned(), !call[1].is_empty()))
        .collect_vec();
    let mentions = words(&text).counts();
    let mentioned = |name: &str| mentions.get(name).copied().unwrap_or(0);
    let in_title = |name: &str| words(&job.ticket.title).contains(name);

    let owner = classes.iter().filter(|class| mentioned(class.name()) > 0);
    let owner = owner.max_by_key(|class| mentioned(class.name()));
    let file_name = |path: &&String| {
        text.matches(path.rsplit('/').next().unwrap_or(path))
            .count()
    };
    let home = paths.iter().max_by_key(file_name);
    let names = calls.iter().map(|(name, _)| name).unique();
    for name in names.filter(|name| mentioned(name) > 1) {
        let is_known = functions
            .iter()
            .chain(&classes)
            .any(|known| known.name() == name);
        if is_known || is_used(task, name)? {
            continue;
        }
        let new = match owner.filter(|_| calls.contains(&(name.clone(), true))) {
            Some(class) => Some((&class.path, format!("{}.{name}", class.name()))),
            None => home.map(|path| (path, name.clone())),
        };
        functions.extend(new.map(|(path, qualified)| Excerpt {
            function: Some(qualified),
            ..Excerpt::lines(path, "", 1..=1)
        }));
    }

    let weight = |function: &Excerpt| {
        let name = function.name();
        let called = calls.iter().filter(|(call, _)| call == name).count();
        let stands_out = function.code.is_empty() || in_title(name);
        // Of two methods of one name, that of the class which the ticket names.
        let qualified = function.function.as_deref().unwrap_or_default();
        let owner = words(qualified).filter(|part| *part != name).map(mentioned);
        let own = mentioned(name) + 3 * called + if stands_out { 10 } else { 0 };
        (own, owner.sum::<usize>())
    };
    if functions.len() > 1 {
        functions.retain(|function| weight(function).0 > 0);
    }
    functions.sort_by_key(|function| Reverse(weight(function)));
    functions.truncate(MOST_TARGETS);
    Ok(functions)
}

/// A target as it stands in `draft`.
pub fn current(draft: &Draft, target: &Excerpt) -> Excerpt {
    let mut functions = draft.functions(&target.path).into_iter();
    // Overloads come before the function that has the code.
    let found = functions.rfind(|own| (own.owner(), own.name()) == (target.owner(), target.name()));
    found.unwrap_or_else(|| target.clone())
}

/// For a new method: how its class sets itself up.
pub fn setting(draft: &Draft, target: &Excerpt) -> String {
    let constructor = target.owner().and_then(|owner| {
        let mut methods = draft.functions(&target.path).into_iter();
        let first = methods.find(|method| method.owner() == Some(owner))?;
        let code = graft::without_docstring(&first).0;
        Some(format!("class {owner}:\n{}", head(&code, SETTING_BYTES)))
    });
    constructor.unwrap_or_default()
}

/// The files of code in scope, those that do not exist yet too.
fn sources(task: &Task, job: &Assignment) -> Result<Vec<String>> {
    let listed = task.shop.repo.paths(task.start)?.into_iter();
    let named = job.ticket.scope.plain_paths().map(str::to_owned);
    let paths = listed.chain(named);
    let is_source = |path: &String| {
        task.guard.allows(path) && !is_test_path(path) && Language::of(path).is_some()
    };
    Ok(paths.filter(is_source).unique().take(MOST_FILES).collect())
}

/// The functions and the classes of these files.
fn definitions(draft: &Draft, paths: &[String]) -> (Vec<Excerpt>, Vec<Excerpt>) {
    let (mut functions, mut classes) = (Vec::new(), Vec::new());
    for path in paths {
        let Some((text, source)) = draft.parse(path) else {
            continue;
        };
        let symbols = source.symbols().into_iter().rev();
        let symbols = symbols.filter(|symbol| !source.definition(symbol).is_test_code());
        for symbol in symbols.unique_by(|symbol| symbol.qualified.clone()) {
            match symbol.kind {
                SymbolKind::Class => classes.push(Excerpt::of(path, &text, &symbol)),
                SymbolKind::Constant => {}
                _ => functions.push(Excerpt::of(path, &text, &symbol)),
            }
        }
    }
    (functions, classes)
}

/// Whether the project's code already has a call or a definition of this name.
fn is_used(task: &Task, name: &str) -> Result<bool> {
    let pattern = format!(r"(^|[^[:alnum:]_]){} *[(<]", last_name(name));
    let found = task.shop.repo.grep(task.start, &pattern, 1)?;
    Ok(found
        .iter()
        .any(|found| Language::of(&found.path).is_some()))
}
