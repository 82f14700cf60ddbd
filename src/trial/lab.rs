//! The place where trials of one repository run, several at once if need be.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;

use super::bench::Bench;
use super::host::Host;
use super::launch::{self, Isolation};
use super::method::{Method, Probe};
use super::scratch::{self, Scratch};
use super::tree::{Mirror, Secrets, Shelf};
use super::{Backend, Exit, Origin, Outcome, Trial};
use crate::git::Repo;
use crate::interrupt;
use crate::policy::{Config, settings};
use crate::refusal::Refusal;

/// How often a trial is started, if the user keeps editing the files under it.
const ATTEMPTS: usize = 3;

pub struct Lab {
    pub(super) repo: Repo,
    pub(super) sandbox: settings::sandbox::Sandbox,
    pub(super) limits: settings::trial::Trial,
    pub(super) launcher: PathBuf,
    pub(super) host: Host,
    pub(super) secrets: Secrets,
    pub(super) shelf: Mutex<Shelf>,
    /// Copies of the checkout that no trial is using.
    pub(super) mirrors: Mutex<Vec<Mirror>>,
    /// How trials are confined, or why they cannot be.
    confined: Result<Method, String>,
    unconfined: OnceLock<Result<Method, String>>,
    outcomes: Mutex<HashMap<Trial, Outcome>>,
    // Last, because the fields above have their folders in it.
    pub(super) scratch: Scratch,
}

impl Lab {
    /// Fails if a back end was asked for by name and does not work here.
    pub fn open(repo: &Repo, config: &Config) -> Result<Self> {
        let scratch = Scratch::new(repo.root())?;
        let mut lab = Self {
            repo: repo.clone(),
            sandbox: config.sandbox.clone(),
            limits: config.trial.clone(),
            launcher: launch::program()?,
            host: Host::survey(repo.root(), &config.sandbox, &scratch.folder)?,
            secrets: Secrets::new(repo.root(), &config.sandbox)?,
            shelf: Mutex::default(),
            mirrors: Mutex::default(),
            confined: Err("the back end is set to `none`".to_owned()),
            unconfined: OnceLock::new(),
            outcomes: Mutex::default(),
            scratch,
        };
        let backend = config.sandbox.backend;
        if backend != Backend::None {
            lab.confined = lab.choose(backend);
            // Neither of these is a reason to do without a sandbox.
            interrupt::check()?;
            scratch::ensure_room(&lab.scratch.folder)?;
        }
        match (&lab.confined, backend) {
            (Ok(_), _) => {}
            (Err(why), Backend::Auto | Backend::None) => {
                log::warn!("Trials have no sandbox: {why}")
            }
            (Err(why), _) => bail!(
                "the sandbox `{backend}` does not work here ({why}): unset DEPUTY_SANDBOX and `sandbox.backend` to let deputy choose"
            ),
        }
        Ok(lab)
    }

    pub fn backend(&self) -> Backend {
        self.confined
            .as_ref()
            .map_or(Backend::None, Method::backend)
    }

    /// The back end and the way in which it shows a tree, or why there is none.
    pub fn describe(&self) -> String {
        match &self.confined {
            Ok(method) if method.overlays => {
                format!("{}, on an overlay of the checkout", method.backend())
            }
            Ok(method) => format!("{}, on a copy of the checkout", method.backend()),
            Err(why) => format!("none ({why})"),
        }
    }

    /// Refuses now if untrusted code would be refused later, before any tokens are spent on it.
    pub fn admit_untrusted(&self) -> Result<(), Refusal> {
        match &self.confined {
            Err(why) if !self.sandbox.allow_unconfined => Err(Refusal::new(format!(
                "untrusted code runs only in a sandbox, and there is none ({why}): use bubblewrap or Linux 5.19 \
                 or later with the back end `auto`, or accept the risk with `sandbox.allow_unconfined = true` in deputy.toml"
            ))),
            _ => Ok(()),
        }
    }

    /// Runs the trial, whether or not it has run before.
    pub fn run(&self, trial: &Trial) -> Result<Outcome> {
        if trial.origin == Origin::Untrusted {
            self.admit_untrusted()?;
        }
        let method = self.confined.as_ref().or_else(|_| self.unconfined())?;
        let outcome = self.carry_out(trial, method, false)?;
        // With more time, a trial that ran out of it may end otherwise.
        if outcome.exit != Exit::TimedOut || trial.timeout.is_none() {
            self.outcomes.lock().insert(key(trial), outcome.clone());
        }
        Ok(outcome)
    }

    /// The last outcome of the same trial in this lab, or else a run.
    pub fn run_cached(&self, trial: &Trial) -> Result<Outcome> {
        self.cached(trial).map_or_else(|| self.run(trial), Ok)
    }

    /// The last outcome of the same trial in this lab.
    pub fn cached(&self, trial: &Trial) -> Option<Outcome> {
        self.outcomes.lock().get(&key(trial)).cloned()
    }

    /// A control run, with the user's environment, network and ignored secrets, on the trial's own tree.
    pub fn run_unconfined(&self, trial: &Trial) -> Result<Outcome> {
        ensure!(
            trial.origin == Origin::Team,
            Refusal::new("a control run has no sandbox, so it is only for the team's own code")
        );
        self.carry_out(trial, self.unconfined()?, true)
    }

    fn carry_out(&self, trial: &Trial, method: &Method, control: bool) -> Result<Outcome> {
        debug_assert!(!control || method.isolation == Isolation::None);
        for _ in 0..ATTEMPTS {
            interrupt::check()?;
            let bench = Bench::new(self, trial, method, control).or_else(|error| {
                // Git does not always say why it cannot write.
                scratch::ensure_room(&self.scratch.folder)?;
                let folder = self.scratch.folder.display();
                Err(error.context(format!("cannot lay out a trial in {folder}")))
            })?;
            if let Some(outcome) = bench
                .run()
                .with_context(|| format!("cannot run a trial of {}", trial.tree.short()))?
            {
                return Ok(outcome);
            }
            log::info!("The checkout was edited during a trial, which runs again");
        }
        bail!(
            "the checkout was edited during each of {ATTEMPTS} runs of a trial: pause your edits, or run deputy in another work tree"
        )
    }

    fn unconfined(&self) -> Result<&Method> {
        let method = self.unconfined.get_or_init(|| self.choose(Backend::None));
        method
            .as_ref()
            .map_err(|why| anyhow!("cannot start a trial ({why})"))
    }

    fn choose(&self, backend: Backend) -> Result<Method, String> {
        Probe {
            launcher: &self.launcher,
            scratch: &self.scratch.folder,
            checkout: self.repo.root(),
            host: &self.host,
        }
        .choose(backend)
    }
}

fn key(trial: &Trial) -> Trial {
    Trial {
        timeout: None,
        origin: Origin::Untrusted,
        ..trial.clone()
    }
}
