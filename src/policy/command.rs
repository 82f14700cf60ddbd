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
    /// because a plain command can be recognised and narrowed.
    pub fn from_line(line: &str) -> Self {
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
