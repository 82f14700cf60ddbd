//! Builds and runs one git command, the same way whatever the user's settings.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{disk, interrupt, pattern};

/// After this long, the user is told that a remote is what takes the time.
const QUIET_WAIT: Duration = Duration::from_secs(5);
/// As much as a pipe holds.
const PIPE_BYTES: usize = 64 << 10;

pub(super) struct Git {
    command: Command,
    stdin: Option<Vec<u8>>,
    /// How long a call to a remote may take.
    limit: Option<Duration>,
}

impl Git {
    pub fn new(folder: &Path, settings: &[(String, String)]) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).envs([
            ("LC_ALL", "C"),
            ("GIT_TERMINAL_PROMPT", "0"),
            // Even `status` rewrites the user's index unless told not to.
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            // A replacement would make the commit that is checked differ from the one that ships.
            ("GIT_NO_REPLACE_OBJECTS", "1"),
        ]);
        // Set inside git hooks, these would point every call at the hook's own state.
        for name in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_DIFF_OPTS",
        ] {
            command.env_remove(name);
        }
        let fixed = [
            ("core.hooksPath", "/dev/null"),
            ("core.fsmonitor", "false"),
            ("core.quotePath", "false"),
            // Git would keep 96 MiB of what it has unpacked, though we read each object once.
            ("core.deltaBaseCacheLimit", "8m"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("i18n.commitEncoding", "UTF-8"),
            ("i18n.logOutputEncoding", "UTF-8"),
        ];
        // Variables and not `-c`, which would show a token in the process list.
        let inherited = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse().ok());
        let mut count: usize = inherited.unwrap_or(0);
        for (key, value) in fixed
            .into_iter()
            .chain(settings.iter().map(|(k, v)| (&**k, &**v)))
        {
            command.env(format!("GIT_CONFIG_KEY_{count}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{count}"), value);
            count += 1;
        }
        command.env("GIT_CONFIG_COUNT", count.to_string());
        Self {
            command,
            stdin: None,
            limit: None,
        }
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Makes this a call to a remote, which is ended after `limit`, or when deputy is.
    pub fn within(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call and touches no memory.
        unsafe {
            use rustix::process::set_parent_process_death_signal as end_with_parent;
            self.command
                .pre_exec(|| Ok(end_with_parent(Some(Signal::TERM))?));
        }
        self
    }

    /// Runs it, and leaves the exit status to the caller.
    pub fn output(&mut self) -> Result<Output> {
        self.run(|git, child| match git.limit {
            Some(limit) => git.wait_for_remote(child, limit),
            None => Ok(child.wait_with_output()?),
        })
    }

    /// Hands `read` standard output as it comes. If that stops early, so does git.
    pub fn stream<T>(mut self, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        let (mut result, mut stopped_early) = (None, false);
        let output = self.run(|_, mut child| {
            let pipe = child.stdout.take().context("git has no output")?;
            std::thread::scope(|scope| {
                let ended = scope.spawn(|| child.wait_with_output());
                let mut pipe = BufReader::with_capacity(PIPE_BYTES, pipe);
                result = Some(read(&mut pipe));
                stopped_early = pipe.fill_buf().is_ok_and(|rest| !rest.is_empty());
                drop(pipe);
                let output = ended.join();
                Ok(output.map_err(|_| anyhow!("a worker thread panicked"))??)
            })
        })?;
        let result = result.filter(|_| output.status.success() || stopped_early);
        result.unwrap_or_else(|| Err(self.failure(&output)))
    }

    /// Hands `visit` each record of a command that ends them with a zero.
    pub fn records(self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.stream(|pipe| {
            let mut record = Vec::new();
            while pipe.read_until(0, &mut record)? > 0 {
                visit(record.strip_suffix(&[0]).unwrap_or(&record))?;
                record.clear();
            }
            Ok(())
        })
    }

    fn run(&mut self, wait: impl FnOnce(&Self, Child) -> Result<Output>) -> Result<Output> {
        let must_finish = interrupt::is_postponed() && self.limit.is_none();
        if !must_finish {
            interrupt::check()?;
        }
        if must_finish || self.limit.is_some() {
            self.leave_the_terminal();
        }
        let input = self.stdin.take();
        let mut child = self
            .command
            .stdin(if input.is_some() {
                Stdio::piped()
            } else {
                Stdio::null()
            })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run git: install git 2.38 or later, and put it on PATH")?;
        let pipe = child.stdin.take();
        let output = std::thread::scope(|scope| {
            if let Some((mut pipe, input)) = pipe.zip(input) {
                // If git stops reading, its exit status tells why.
                scope.spawn(move || drop(pipe.write_all(&input)));
            }
            wait(self, child)
        })?;
        if !output.status.success() && !must_finish {
            interrupt::check()?;
        }
        Ok(output)
    }

    /// In a process group of its own, Ctrl-C does not reach it, and it can be ended with all that
    /// it starts. It cannot read the terminal from there, so nothing may ask for a password.
    fn leave_the_terminal(&mut self) {
        self.command.process_group(0).envs([
            // ssh asks on the terminal whatever git is told, unless it must use this program.
            ("SSH_ASKPASS_REQUIRE", "force"),
            ("SSH_ASKPASS", "false"),
            ("GCM_INTERACTIVE", "never"),
        ]);
    }

    fn wait_for_remote(&self, child: Child, limit: Duration) -> Result<Output> {
        let (group, verb, mut told) = (Pid::from_child(&child), self.verb(), false);
        let watch = |waited| {
            if waited > QUIET_WAIT && !std::mem::replace(&mut told, true) {
                log::info!("Waiting for the remote to answer `git {verb}`");
            }
            ensure!(
                waited < limit,
                "git {verb}: the remote has not answered in {} s: check that it is up, and try again",
                limit.as_secs()
            );
            Ok(())
        };
        let output = interrupt::watched(|| child.wait_with_output(), watch);
        if output.is_err() {
            // It may have ended just now. On this signal, git removes its lock files.
            kill_process_group(group, Signal::TERM).ok();
        }
        Ok(output??)
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if !output.status.success() {
            return Err(self.failure(&output));
        }
        Ok(output.stdout)
    }

    /// Standard output, without its final newline.
    pub fn text(self) -> Result<String> {
        Ok(to_text(&self.bytes()?))
    }

    /// For commands that answer "no" or "none" with status 1.
    pub fn optional_text(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(to_text(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// What git said, without any password in a URL.
    pub fn failure(&self, output: &Output) -> anyhow::Error {
        let said = to_text(&output.stderr);
        let failure = anyhow!(
            "git {}: {}",
            self.verb(),
            pattern!(r"://[^/@\s]+@").replace_all(&said, "://")
        );
        // Git often leaves this cause out.
        let folder = self.command.get_current_dir();
        match folder.map(|folder| disk::ensure_room(folder, 0)) {
            Some(Err(full)) => failure.context(full),
            _ => failure,
        }
    }

    fn verb(&self) -> impl std::fmt::Display {
        self.command.get_args().next().unwrap_or_default().display()
    }
}

fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\n')
        .to_owned()
}
