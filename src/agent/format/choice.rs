//! Which formatter a file has, as the policy names it or as base's files show.

use anyhow::Result;
use itertools::Itertools;

use crate::agent::task::Task;
use crate::pattern;
use crate::policy::settings::agent::Formatter::{
    self, Biome, Black, Gofmt, Off, Prettier, Ruff, Rustfmt,
};
use crate::syntax::Language;

/// A formatter, the start of a file's name, and what that file must hold.
type Sign = (Formatter, &'static str, &'static str);

/// Signs that a project is formatted. In one folder the first wins.
const CERTAIN: &[Sign] = &[
    (Rustfmt, "rustfmt.toml", ""),
    (Rustfmt, ".rustfmt.toml", ""),
    (Gofmt, "go.mod", ""),
    (Ruff, ".pre-commit-config.y", "ruff-format"),
    (Ruff, "pyproject.toml", "[tool.ruff.format]"),
    (Ruff, "ruff.toml", "[format]"),
    (Ruff, ".ruff.toml", "[format]"),
    (Black, "pyproject.toml", "[tool.black]"),
    (Black, ".pre-commit-config.y", "id: black"),
    (Prettier, ".prettierrc", ""),
    (Prettier, "prettier.config.", ""),
    (Biome, "biome.json", ""),
    (Prettier, "package.json", "\"prettier\""),
];

/// Signs that it may be: not every crate uses rustfmt, and ruff may serve only as a linter.
const LIKELY: &[Sign] = &[
    (Rustfmt, "Cargo.toml", ""),
    (Ruff, "pyproject.toml", "[tool.ruff"),
    (Ruff, "ruff.toml", ""),
    (Ruff, ".ruff.toml", ""),
];

pub struct Choice {
    /// Reads the file's text on standard input, and prints it formatted.
    pub argv: Vec<String>,
    /// Where it runs: the folder of its settings.
    pub folder: String,
    pub is_certain: bool,
}

impl Choice {
    pub fn of(task: &Task, path: &str) -> Result<Option<Self>> {
        let named = task.shop.config.agent.formatter;
        let is_data = pattern!(r"(^|/)(testdata|_*fixtures_*|vendor|third_party)/").is_match(path);
        let able: &[Formatter] = match Language::of(path) {
            _ if is_data || named == Some(Off) => return Ok(None),
            Some(Language::Rust) => &[Rustfmt],
            Some(Language::Go) => &[Gofmt],
            Some(Language::Python) => &[Ruff, Black],
            Some(Language::JavaScript | Language::TypeScript) => &[Prettier, Biome],
            Some(Language::Java) | None => return Ok(None),
        };
        let named = named.filter(|named| able.contains(named));
        let able = if named.is_some() {
            named.as_slice()
        } else {
            able
        };

        let certain = find(task, path, CERTAIN, able)?;
        let is_certain = certain.is_some() || named.is_some();
        let found = match certain {
            None => find(task, path, LIKELY, able)?,
            certain => certain,
        };
        let Some((formatter, folder)) = found.or(named.map(|named| (named, ""))) else {
            return Ok(None);
        };
        let file = format!("./{}", &path[folder.len()..]);
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let argv = match formatter {
            Off => return Ok(None),
            Rustfmt => match edition(task, path)? {
                Some(edition) => words(&["rustfmt", "--edition", &edition]),
                None => words(&["rustfmt"]),
            },
            Gofmt => words(&["gofmt"]),
            Ruff => words(&[
                "ruff",
                "format",
                "--force-exclude",
                "--stdin-filename",
                &file,
            ]),
            Black => words(&["black", "--stdin-filename", &file, "-"]),
            Prettier => words(&["prettier", "--stdin-filepath", &file]),
            Biome => words(&["biome", "format", "--stdin-file-path", &file]),
        };
        Ok(Some(Self {
            argv,
            folder: folder.to_owned(),
            is_certain,
        }))
    }
}

/// The sign of an `able` formatter that is nearest to `path`, and its folder.
fn find<'p>(
    task: &Task,
    path: &'p str,
    signs: &[Sign],
    able: &[Formatter],
) -> Result<Option<(Formatter, &'p str)>> {
    let repo = task.shop.repo;
    for folder in folders(path) {
        let entries = repo.list_folder(task.base, folder.trim_end_matches('/'))?;
        let signs = signs
            .iter()
            .filter(|(formatter, ..)| able.contains(formatter));
        for ((formatter, name, content), entry) in signs.cartesian_product(&entries) {
            if entry.mode.is_file()
                && entry.path.starts_with(&format!("{folder}{name}"))
                && String::from_utf8_lossy(&repo.read_blob(&entry.id)?).contains(content)
            {
                return Ok(Some((*formatter, folder)));
            }
        }
    }
    Ok(None)
}

/// The crate's edition, which `cargo fmt` would pass on. Without it rustfmt assumes 2015.
fn edition(task: &Task, path: &str) -> Result<Option<String>> {
    let stated = pattern!(r#"(?m)^\s*(?:package\.)?edition\s*=\s*["']([0-9]+)"#);
    for folder in folders(path) {
        let manifest = task
            .shop
            .repo
            .read(task.base, &format!("{folder}Cargo.toml"))?;
        if let Some(found) =
            stated.captures(&String::from_utf8_lossy(&manifest.unwrap_or_default()))
        {
            return Ok(Some(found[1].to_owned()));
        }
    }
    Ok(None)
}

/// The folders above `path`, nearest first, each with its slash. The root is the empty string.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    let inner = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]);
    inner.chain([""])
}
