//! One trial, from laying out its files to reading its results.

mod surroundings;
mod tools;
mod volumes;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::launch::{Limits, Order};
use super::method::Method;
use super::ports::Door;
use super::process::{self, Allowance};
use super::runner::Plan;
use super::scratch::Folder;
use super::tree::{Delta, Mirror, Relocation, Request, Stamps, Warm};
use super::{Exit, Lab, Outcome, Trial};

/// A trial shorter than this leaves no time for an edit that is worth a second `git status`.
const TOO_SHORT_FOR_EDITS: Duration = Duration::from_millis(500);

pub struct Bench<'a> {
    lab: &'a Lab,
    trial: &'a Trial,
    method: &'a Method,
    /// Whether this is a control run, which gets all that the user's own run would.
    control: bool,
    folder: Folder,
    /// The tree's path, as the command sees it.
    root: PathBuf,
    relocation: Option<Relocation>,
    mirror: Option<Mirror>,
    warm: Option<Arc<Warm>>,
    delta: Delta,
}

impl<'a> Bench<'a> {
    pub fn new(lab: &'a Lab, trial: &'a Trial, method: &'a Method, control: bool) -> Result<Self> {
        let checkout = lab.repo.root();
        let folder = Folder::new(&lab.scratch.folder, "trial-")?;
        let mirror = (!method.overlays)
            .then(|| {
                lab.mirrors
                    .lock()
                    .pop()
                    .map_or_else(|| Mirror::new(&lab.scratch.folder), Ok)
            })
            .transpose()?;
        let copy = mirror
            .as_ref()
            .filter(|_| !method.mounts())
            .map(|mirror| volumes::copy_of(checkout, mirror));
        let relocation = copy
            .as_ref()
            .map(|copy| Relocation::new(checkout, copy))
            .transpose()?;
        let root = copy.unwrap_or_else(|| checkout.to_owned());
        let warm = lab.shelf.lock().pick(trial, &root);
        let (stores, no_stamps) = (folder.join("objects"), Stamps::new());
        let request = Request {
            upper: &folder.child(volumes::upper(volumes::TREE))?,
            stores: method.mounts().then_some(&stores),
            secrets: (!control).then_some(&lab.secrets),
            earlier: warm.as_ref().map_or(&no_stamps, |warm| &warm.stamps),
            relocated: relocation.is_some(),
        };
        let delta = Delta::build(&lab.repo, &trial.tree, &request)?;
        Ok(Self {
            lab,
            trial,
            method,
            control,
            folder,
            root,
            relocation,
            mirror,
            warm,
            delta,
        })
    }

    /// None if an edit of the user's may have shown through.
    pub fn run(mut self) -> Result<Option<Outcome>> {
        let prepared = Instant::now();
        let volumes = self.volumes()?;
        let overlays = self.fill(&volumes)?;
        // A copy is out of reach of edits from here on.
        if !self.method.overlays
            && prepared.elapsed() > TOO_SHORT_FOR_EDITS
            && self.delta.is_outdated()?
        {
            return Ok(None);
        }
        let mut command = self.trial.command.clone();
        command.argv = command
            .argv
            .iter()
            .map(|word| self.relocated(word))
            .collect();
        let report = self.folder.child("report")?;
        let plan = Plan::new(&command, &self.trial.only, &report, &self.root)?;
        if self.trial.covered {
            plan.ask_for_coverage()?;
        }
        let doors = self.folder.child("doors")?;
        let ports: Vec<(u16, PathBuf)> =
            itertools::Itertools::unique(self.lab.sandbox.ports.iter())
                .map(|port| (*port, doors.join(port.to_string())))
                .collect();
        let needed = ports
            .iter()
            .filter(|_| self.method.isolation.has_namespaces());
        let _doors = needed
            .map(|(port, path)| Door::open(*port, path))
            .collect::<Result<Vec<_>>>()?;
        let (grants, env) = self.surroundings(&volumes, &report, &doors)?;

        let limits = &self.lab.limits;
        let bytes = |mib: NonZeroU64| mib.get().saturating_mul(1 << 20);
        let order = Order {
            argv: plan.argv.clone(),
            env,
            dir: self.root.join(&command.dir),
            isolation: self.method.isolation.clone(),
            overlays,
            grants,
            stage: self.folder.child("stage")?,
            ports,
            limits: Limits {
                processes: limits.processes.get(),
                memory_bytes: limits.memory_mib.map(bytes),
            },
        };
        let allowance = Allowance {
            time: Duration::from_secs(limits.timeout_seconds.get())
                .min(self.trial.timeout.unwrap_or(Duration::MAX)),
            output_bytes: bytes(limits.output_mib),
        };
        let started = Instant::now();
        let (exit, log) = process::run(&self.lab.launcher, &order, &self.folder, allowance)?;
        let duration = started.elapsed();
        if self.method.overlays && duration > TOO_SHORT_FOR_EDITS && self.delta.is_outdated()? {
            return Ok(None);
        }

        check_size(&report)?;
        let mut outcome = Outcome {
            exit,
            tests: plan.results(&log),
            log,
            narrowed: plan.narrowed(),
            coverage: self.trial.covered.then(|| plan.coverage()),
            duration,
        };
        self.check_relocation(&outcome)?;
        self.steady_paths(&mut outcome);
        if !matches!(exit, Exit::Code(_)) {
            outcome.log += &format!("\nThe command {exit}.\n");
        } else if !self.control {
            self.hand_on(&volumes)?;
        }
        self.lab.mirrors.lock().extend(self.mirror.take());
        Ok(Some(outcome))
    }

    fn relocated(&self, text: &str) -> String {
        self.relocation
            .as_ref()
            .map_or_else(|| text.to_owned(), |moved| moved.text(text))
    }

    /// A failure that comes from the copy's other path says nothing about the tree.
    fn check_relocation(&self, outcome: &Outcome) -> Result<()> {
        let Some(moved) = self.relocation.as_ref().filter(|_| !outcome.passed()) else {
            return Ok(());
        };
        let denied = moved
            .denial(&outcome.log)
            .map(|line| line.trim().to_owned());
        let lost = || moved.lost_package(&outcome.log, self.tools().python_packages());
        if let Some(sign) =
            denied.or_else(|| Some(format!("the editable install of `{}`", lost()?)))
        {
            bail!(
                "the command reached for the checkout by its absolute path ({sign}), and the back \
                 end `{}` cannot show the trial's tree there: use a relative path, add to \
                 PYTHONPATH without replacing it, or allow user namespaces",
                self.method.backend(),
            );
        }
        Ok(())
    }

    /// Takes the temporary folders' names out, so that the same failure reads the same each time.
    fn steady_paths(&self, outcome: &mut Outcome) {
        let [folder, root, checkout] = [&*self.folder, self.root.as_path(), self.lab.repo.root()]
            .map(|path| path.to_string_lossy());
        let messages = outcome.tests.iter_mut().map(|test| &mut test.message);
        for text in messages.chain([&mut outcome.log]) {
            *text = text.replace(&*folder, "/trial").replace(&*root, &checkout);
        }
    }
}

/// Reports that were read in part could hide a failure.
fn check_size(reports: &Path) -> Result<()> {
    let files = WalkDir::new(reports).into_iter().flatten();
    let sizes = files.filter_map(|file| Some(file.path().symlink_metadata().ok()?.len()));
    ensure!(
        sizes.fold(0, u64::saturating_add) <= Plan::MOST_REPORT_MIB << 20,
        "the test reports are over the limit of {} MiB: keep the tests' output out \
         of them, or run fewer tests",
        Plan::MOST_REPORT_MIB
    );
    Ok(())
}
