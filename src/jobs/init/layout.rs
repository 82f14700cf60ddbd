//! What kind of project this is: its test command, its source folders and its toolchain.

use anyhow::Result;
use itertools::Itertools;

use super::toolchain::Toolchain;
use crate::jobs::Project;
use crate::pattern;
use crate::policy::TestCommand;
use crate::trial::runner;

pub struct Layout {
    pub test: Option<TestCommand>,
    /// Patterns for the folders and top-level files that hold source or tests.
    pub sources: Vec<String>,
    pub toolchain: Toolchain,
}

impl Layout {
    pub fn of(project: &Project) -> Result<Self> {
        let paths = project
            .repo
            .list(&project.base.commit)?
            .into_iter()
            .map(|entry| entry.path)
            .collect_vec();
        let test = project.test_command(&[]).ok();
        let mut sources = sources(&paths);
        if sources.is_empty() {
            sources = project.config.autofix.scope.patterns().to_vec();
        }
        let mut projects = runner::projects(&project.repo, &project.base.commit)?;
        if projects.is_empty() {
            projects.extend(test.clone());
        }
        let toolchain = Toolchain::of(&projects, &paths)?;
        Ok(Self {
            test,
            sources,
            toolchain,
        })
    }
}

fn sources(paths: &[String]) -> Vec<String> {
    let source =
        pattern!(r"\.(py|rs|go|[cm]?[jt]sx?|java|kt|c|cc|cpp|h|hpp|cs|rb|php|swift|scala)$");
    let aside = pattern!(
        r"(?i)^(\.|(docs?|_?examples?|samples?|bench(es|marks?)?|scripts?|tools|ci|vendor|third_party|node_modules|dist|build)/|(setup|noxfile|conftest)\.py$|build\.rs$|[^/]*\.config\.[^/]*$)"
    );
    let pattern = |path: &String| match path.split_once('/') {
        Some((folder, _)) => format!("{folder}/"),
        None => format!("*.{}", path.rsplit('.').next().unwrap_or_default()),
    };
    paths
        .iter()
        .filter(|path| source.is_match(path) && !aside.is_match(path))
        .map(pattern)
        .sorted()
        .dedup()
        .collect()
}
