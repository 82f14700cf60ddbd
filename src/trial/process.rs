//! Starts the launcher, keeps a bounded log, and holds the trial to its limits on time and output.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStderr, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::launch::{self, Order};
use super::{Exit, scratch};
use crate::interrupt;

/// How much of each end of the log is kept.
const KEPT: usize = 4 << 20;
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};
/// How long the launcher gets to end the trial's processes.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Duration,
    pub output_bytes: u64,
}

/// Carries out `order`, storing it in `folder` for the launcher to read.
pub fn run(
    launcher: &Path,
    order: &Order,
    folder: &Path,
    allowance: Allowance,
) -> Result<(Exit, String)> {
    let file = folder.join("order.json");
    std::fs::write(&file, serde_json::to_vec(order)?)?;
    let mut child = launch::command(launcher, &file)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // Out of reach of Ctrl-C, so that it lives to clean up.
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start {}", launcher.display()))?;
    let mut pipe = child.stderr.take().context("the launcher has no log")?;
    let mut log = Log::default();
    let started = Instant::now();
    let stopped = loop {
        // A process that outlives the launcher, as one can on macOS, keeps the pipe open.
        if !log.read(&mut pipe)? || child.try_wait()?.is_some() {
            break None;
        } else if log.total > allowance.output_bytes {
            break Some(Exit::TooMuchOutput);
        } else if started.elapsed() > allowance.time || interrupt::requested() {
            break Some(Exit::TimedOut);
        }
    };
    drop(child.stdin.take());
    let asked = Instant::now();
    while log.read(&mut pipe)? {
        if asked.elapsed() > GRACE {
            child.kill()?;
            break;
        }
    }
    child.wait()?;
    interrupt::check()?;
    scratch::ensure_room(folder)?;
    let log = log.into_text();
    if let Some(exit) = stopped {
        return Ok((exit, log));
    }
    match serde_json::from_reader(child.stdout.take().context("the launcher has no output")?) {
        Ok(exit) => Ok((exit, log)),
        Err(_) => bail!(
            "{}",
            log.lines().next_back().unwrap_or("the launcher was killed")
        ),
    }
}

#[derive(Default)]
struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Log {
    /// Takes what arrives within one tick. False once every writer is gone.
    fn read(&mut self, pipe: &mut ChildStderr) -> io::Result<bool> {
        match poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&TICK)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(true),
            ready => ready?,
        };
        let mut chunk = [0; 1 << 16];
        let length = pipe.read(&mut chunk)?;
        self.push(&chunk[..length]);
        Ok(length > 0)
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT));
    }

    fn into_text(mut self) -> String {
        let dropped = self.total - (self.head.len() + self.tail.len()) as u64;
        if dropped > 0 {
            self.head
                .extend(format!("\n[{dropped} bytes of output left out]\n").bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
