//! One broken rule, as data.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Finding {
    /// The rule, as `docs/proof.md` lists it.
    pub id: &'static str,
    pub blocks: bool,
    /// One sentence. Names stand in backticks; all else is plain text.
    pub message: String,
    pub place: Option<Place>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    pub path: String,
    pub line: Option<u32>,
}

impl Finding {
    pub fn blocking(id: &'static str, message: impl Into<String>) -> Self {
        Self {
            id,
            blocks: true,
            message: message.into(),
            place: None,
        }
    }

    pub fn advice(id: &'static str, message: impl Into<String>) -> Self {
        Self {
            blocks: false,
            ..Self::blocking(id, message)
        }
    }

    pub(super) fn blocking_if(self, blocks: bool) -> Self {
        Self { blocks, ..self }
    }

    /// Takes a line number, or `None` for the whole file.
    pub fn at(self, path: &str, line: impl Into<Option<u32>>) -> Self {
        let place = Some(Place {
            path: path.to_owned(),
            line: line.into(),
        });
        Self { place, ..self }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The first few of many names, as code.
pub(super) fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown = itertools::join(
        names.by_ref().take(SHOWN).map(|name| format!("`{name}`")),
        ", ",
    );
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The end of a sentence that names one of several.
pub(super) fn and_more(others: usize) -> String {
    match others {
        0 => String::new(),
        _ => format!(" (and {others} more)"),
    }
}
