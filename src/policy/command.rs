//! The command that decides whether a tree is green.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TestCommand {
    /// The program and its arguments. Never empty.
    pub argv: Vec<String>,
    /// Where it runs, from the repository's root, with no trailing slash. Empty for the root.
    pub dir: String,
}

impl TestCommand {
    /// A command as typed on one line, run from the root. It gets a shell only if it needs one,
    /// because a plain command can be recognised and narrowed. For the same reason, a plain command
    /// after `cd FOLDER &&` becomes one that runs in that folder.
    pub fn from_line(line: &str) -> Self {
        Self::in_folder(line).unwrap_or_else(|| Self::at_root(line))
    }

    fn in_folder(line: &str) -> Option<Self> {
        let (change, rest) = line.split_once(" && ")?;
        let [cd, dir] = <[String; 2]>::try_from(Self::at_root(change).argv).ok()?;
        let dir = dir.trim_start_matches("./").trim_end_matches('/');
        let is_inside = dir
            .split('/')
            .all(|step| !matches!(step, "" | "." | ".." | "-"));
        let argv = Self::at_root(rest).argv;
        (cd == "cd" && is_inside && argv != ["sh", "-c", rest]).then(|| Self {
            argv,
            dir: dir.to_owned(),
        })
    }

    fn at_root(line: &str) -> Self {
        let needs_shell = line.contains([
            '|', '&', ';', '<', '>', '$', '`', '*', '?', '(', '~', '!', '\n',
        ]);
        let argv = shlex::split(line)
            .filter(|words| !needs_shell && words.first().is_some_and(|word| !word.contains('=')))
            .unwrap_or_else(|| vec!["sh".into(), "-c".into(), line.into()]);
        Self {
            argv,
            dir: String::new(),
        }
    }
}

/// The line that a person would type at the repository's root.
impl fmt::Display for TestCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoter = shlex::Quoter::new().allow_nul(true);
        if !self.dir.is_empty() {
            write!(
                f,
                "cd {} && ",
                quoter.quote(&self.dir).map_err(|_| fmt::Error)?
            )?;
        }
        let line = quoter.join(self.argv.iter().map(String::as_str));
        f.write_str(&line.map_err(|_| fmt::Error)?)
    }
}
