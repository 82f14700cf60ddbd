//! What every job starts from: the repository, its base branch and that branch's policy.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::Base;
use crate::forge::Address;
use crate::git::{Oid, Repo};
use crate::ledger::{Budget, Ledger};
use crate::logs::Redactor;
use crate::model::{Choice, Model};
use crate::policy::{Config, TestCommand};
use crate::trial::Lab;
use crate::trial::runner;

pub(super) const REPORTS: &str = ".deputy";

pub struct Project {
    pub repo: Repo,
    pub config: Config,
    pub base: Base,
    pub redactor: Redactor,
    /// Later ones learn from it what need not be asked or read again.
    first_ledger: OnceLock<Ledger>,
}

impl Project {
    /// The project around the current folder. `base` is the operator's choice of base, if any.
    pub fn open(base: Option<&str>) -> Result<Self> {
        Self::of(Repo::discover(&env::current_dir()?)?, base)
    }

    pub fn of(repo: Repo, base: Option<&str>) -> Result<Self> {
        // Reading the policy may take a fetch, and the policy may say more about the forge.
        let repo = Address::authorize(repo, &Default::default())?;
        let (base, config) = Base::with_policy(&repo, base)?;
        let repo = Address::authorize(repo, &config.forge)?;
        let config = config.overridden_by(crate::environment::variable)?;
        let redactor = Redactor::from_env(&config);
        Ok(Self {
            repo,
            config,
            base,
            redactor,
            first_ledger: OnceLock::new(),
        })
    }

    pub fn ledger(&self) -> Result<Ledger> {
        if let Some(first) = self.first_ledger.get() {
            return first.reopen(&self.repo, &self.config, &self.redactor);
        }
        let ledger = Ledger::open(&self.repo, &self.config, &self.redactor)?;
        Ok(self.first_ledger.get_or_init(|| ledger).clone())
    }

    pub fn lab(&self) -> Result<Lab> {
        Lab::open(&self.repo, &self.config)
    }

    /// The operator's command, run where they stand; else the policy's; else the one that the
    /// base branch's files call for.
    pub fn test_command(&self, given: &[String]) -> Result<TestCommand> {
        match (given, &self.config.test) {
            ([], Some(line)) => Ok(TestCommand::from_line(line)),
            ([], None) => runner::detect(&self.repo, &self.base.commit)?.with_context(|| {
                format!(
                    "cannot tell how the tests of {} are run: commit a line such as \
                     `test = \"make check\"` to deputy.toml, or give the command after `--`",
                    self.base.name
                )
            }),
            _ => Ok(TestCommand {
                argv: given.to_vec(),
                dir: self.repo.prefix().trim_end_matches('/').to_owned(),
            }),
        }
    }

    /// The model, if there is one, with a budget that is charged for this commit and ticket.
    pub fn model(
        &self,
        ledger: &Ledger,
        commit: &Oid,
        ticket: Option<&str>,
    ) -> Result<Option<Model>> {
        let budget = Budget::new(ledger, &self.config, &self.config.agent_identity()?);
        budget.charge_to(commit, ticket);
        let metered = |choice| Model::new(choice, budget, &self.repo, &self.config, &self.redactor);
        Ok(Choice::of(&self.config)?.map(metered))
    }

    /// Replaces a file in `.deputy/` whole, and returns its path.
    pub fn write_report(&self, name: &str, text: &str) -> Result<PathBuf> {
        let folder = self.reports()?;
        let write = |name: &str, text: &str| -> io::Result<()> {
            draft(&folder, text)?.persist(folder.join(name))?;
            Ok(())
        };
        write(".gitignore", "*\n")
            .and_then(|()| write(name, text))
            .with_context(|| format!("cannot write {REPORTS}/{name}"))?;
        Ok(folder.join(name))
    }

    /// Removes an earlier run's report, so that a run which fails leaves none that misleads.
    pub fn discard_report(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.reports()?.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot remove {REPORTS}/{name}"))
            }
            _ => Ok(()),
        }
    }

    fn reports(&self) -> Result<PathBuf> {
        let folder = self.repo.root().join(REPORTS);
        ensure!(
            !folder.is_symlink(),
            "{REPORTS} is a link, and reports must stay in the checkout: remove it"
        );
        Ok(folder)
    }
}

/// A file in `folder` that gets its name only once it is whole, so a full disk leaves no stub.
pub(super) fn draft(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    file.as_file_mut().write_all(text.as_bytes())?;
    Ok(file)
}
