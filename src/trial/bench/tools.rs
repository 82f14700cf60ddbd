//! Toolchains that are not on `PATH`, but that one command or one checkout points to.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Bench;
use crate::trial::host::Exposure;
use crate::trial::tree::is_installed;

const LONGEST_SCRIPT: u64 = 64 << 10;

impl Bench<'_> {
    pub(super) fn tools(&self) -> Exposure {
        let checkout = self.lab.repo.root();
        let mut tools = self.lab.host.tools.clone();
        let command = &self.trial.command;
        let words = || {
            command
                .argv
                .iter()
                .map(String::as_str)
                .chain(command.argv.iter().flat_map(|line| words(line)))
        };
        let mut scripts: Vec<PathBuf> = words()
            .map(|word| if word == "make" { "Makefile" } else { word })
            .map(|word| checkout.join(&command.dir).join(word))
            .collect();
        for path in &scripts {
            tools.program(path);
            bin_folder(path).inspect(|folder| tools.programs(folder));
        }
        // A script may be a stranger's, so all that it can ask for is a Python environment.
        scripts.extend(
            command
                .argv
                .first()
                .and_then(|program| which::which(program).ok()),
        );
        for text in scripts.iter().filter_map(|script| start_of(script)) {
            for folder in self::words(&text).filter_map(|word| bin_folder(Path::new(word))) {
                if folder.parent().is_some_and(is_installed) {
                    tools.programs(folder);
                }
            }
        }
        // Environments in the checkout are the user's own, and lead to the Python that made them.
        for kept in self
            .delta
            .kept
            .iter()
            .filter(|path| path.components().count() <= 3)
        {
            let Some(real) = checkout
                .join(kept)
                .canonicalize()
                .ok()
                .filter(|real| is_installed(real))
            else {
                continue;
            };
            tools.read(&real);
            tools.base_python(&real);
            for link in ["bin/python", "bin/python3"]
                .iter()
                .flat_map(|name| real.join(name).read_link())
            {
                tools.program(&link);
            }
        }
        tools
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'=:;!()".contains(c))
        .filter(|word| !word.is_empty())
}

/// The folder that `path` is, or is directly in, if that is called `bin`.
fn bin_folder(path: &Path) -> Option<&Path> {
    path.ancestors()
        .take(2)
        .find(|folder| folder.is_absolute() && folder.ends_with("bin"))
}

fn start_of(script: &Path) -> Option<String> {
    let file = script
        .is_file()
        .then(|| std::fs::File::open(script))?
        .ok()?;
    std::io::read_to_string(file.take(LONGEST_SCRIPT)).ok()
}
