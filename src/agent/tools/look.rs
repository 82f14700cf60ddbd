//! The tools that only look: `read` and `search`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::agent::draft::Draft;
use crate::agent::task::{Task, head};
use crate::git::Mode;

const MOST_MATCHES: usize = 60;
/// In a search of everything, so that no one file fills the answer.
const MOST_MATCHES_IN_FILE: usize = 10;

/// A folder's entries or a file's lines, in about `max_bytes`. A bound of 0 is no bound.
pub fn read(
    task: &Task,
    draft: &Draft,
    path: &str,
    [from, to]: [usize; 2],
    max_bytes: usize,
) -> Result<String> {
    let entries = task.shop.repo.list_folder(&draft.tree()?, plain(path))?;
    let (unit, text) = if entries.is_empty() {
        ("Lines", existing(draft, path)?)
    } else {
        let slash = |mode| if mode == Mode::Folder { "/" } else { "" };
        let names = entries
            .into_iter()
            .map(|entry| entry.path + slash(entry.mode));
        ("Entries", names.format("\n").to_string())
    };
    let (first, total) = (from.max(1), text.lines().count());
    ensure!(first <= total, "`{path}` has {total} lines");
    let last = if to < first { total } else { to };
    let wanted = text.lines().take(last).skip(first - 1).join("\n");
    let page = head(&wanted, max_bytes);
    let last = first + page.matches('\n').count();
    Ok(format!("{unit} {first} to {last} of {total}:\n{page}"))
}

/// The lines that match, in the file or folder `path`.
pub fn search(
    task: &Task,
    draft: &Draft,
    pattern: &str,
    path: &str,
    max_bytes: usize,
) -> Result<String> {
    let place = plain(path);
    let per_file = match place {
        "" => MOST_MATCHES_IN_FILE,
        _ => MOST_MATCHES,
    };
    let mut matches = task
        .shop
        .repo
        .grep(&draft.tree()?, pattern, per_file as u32 + 1)?;
    matches.retain(|found| {
        Path::new(&found.path).starts_with(place) && !task.never_send.contains(&found.path)
    });

    let (mut lines, mut is_cut) = (Vec::new(), false);
    for found in matches.chunk_by(|a, b| a.path == b.path) {
        let wanted = per_file.min(MOST_MATCHES - lines.len());
        is_cut |= found.len() > wanted;
        if wanted == 0 {
            break;
        }
        // Not git's line: a secret that spans lines is recognised only in the whole file.
        let text = draft.show(&found[0].path).unwrap_or_default();
        let shown = text.lines().collect_vec();
        lines.extend(found.iter().take(wanted).filter_map(|found| {
            let line = shown.get(found.line as usize - 1)?;
            Some(format!(
                "{}:{}: {}",
                found.path,
                found.line,
                head(line, 200)
            ))
        }));
    }
    let all = lines.join("\n");
    Ok(match head(&all, max_bytes) {
        "" => "Nothing matches.".to_owned(),
        page if is_cut || page != all => {
            format!("{page}\nThere are more: narrow the pattern or the path.")
        }
        page => page.to_owned(),
    })
}

pub fn existing(draft: &Draft, path: &str) -> Result<String> {
    let text = draft.read(path)?;
    text.with_context(|| format!("there is no file `{path}`"))
}

/// A path as git has it. The root is the empty string.
fn plain(path: &str) -> &str {
    match path.trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        path => path,
    }
}
