//! The user's build step under `deputy run`. Reading it gives its output, which is also passed on
//! unchanged as it comes.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use crate::interrupt;

const POLL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 25_000_000,
};
/// Ctrl-C reaches the command by itself. A signal that was sent to deputy alone is passed on after
/// this long.
const GRACE: Duration = Duration::from_secs(1);

/// Where the step's output is passed on to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Echo {
    Unchanged,
    /// Keeps standard output free for a result.
    AllToStderr,
}

pub struct Step {
    child: Option<Child>,
    /// Each open pipe, and where its bytes go.
    pipes: Vec<(PipeReader, Box<dyn Write>)>,
    /// As a shell would report it.
    status: Option<u8>,
    /// What the pipes held when the command ended. Anything more is from a daemon that it left.
    left_over: u64,
    interrupted: Option<Instant>,
    /// How the command ended, where its own output cannot say.
    last_words: io::Cursor<String>,
}

impl Step {
    pub fn start(argv: &[String], echo: Echo) -> Result<Self> {
        let (errors, error_end) = io::pipe()?;
        let mut pipes: Vec<(_, Box<dyn Write>)> = vec![(errors, Box::new(io::stderr()))];
        // One pipe keeps the order of the two streams.
        let output_end = if echo == Echo::AllToStderr || same_file(io::stdout(), io::stderr()) {
            error_end.try_clone()?
        } else {
            let (output, output_end) = io::pipe()?;
            pipes.insert(0, (output, Box::new(io::stdout())));
            output_end
        };
        let mut step = Self {
            child: None,
            pipes,
            status: None,
            left_over: 0,
            interrupted: None,
            last_words: io::Cursor::default(),
        };
        let program = &argv[0];
        match Command::new(program)
            .args(&argv[1..])
            .stdout(output_end)
            .stderr(error_end)
            .spawn()
        {
            Ok(child) => step.child = Some(child),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                step.end(127, Some(format!("{program}: command not found")));
            }
            Err(error) => step.end(126, Some(format!("{program}: {error}"))),
        }
        Ok(step)
    }

    /// Passes on the rest of the output, and returns the exit status.
    pub fn finish(mut self) -> Result<u8> {
        io::copy(&mut self, &mut io::sink())?;
        drop(io::stderr().write_all(self.last_words.get_ref().as_bytes()));
        Ok(self.status.unwrap_or(1))
    }

    fn end(&mut self, status: u8, words: Option<String>) {
        self.status = Some(status);
        let held = self
            .pipes
            .iter()
            .map(|(pipe, _)| rustix::io::ioctl_fionread(pipe).unwrap_or(0));
        self.left_over = held.sum();
        self.last_words = io::Cursor::new(
            words
                .map(|words| format!("\n{words}\n"))
                .unwrap_or_default(),
        );
    }

    fn watch_child(&mut self) -> io::Result<()> {
        let Some(child) = self.child.as_mut().filter(|_| self.status.is_none()) else {
            return Ok(());
        };
        if let Some(exit) = child.try_wait()? {
            let code = exit.code().unwrap_or(128 + exit.signal().unwrap_or(0));
            self.end(code as u8, unspoken_end(code));
        } else if interrupt::requested()
            && self.interrupted.get_or_insert_with(Instant::now).elapsed() > GRACE
        {
            // It may have ended just now.
            kill_process(Pid::from_child(child), Signal::TERM).ok();
            self.interrupted = None;
        }
        Ok(())
    }

    fn ready_pipe(&self) -> Option<usize> {
        let mut polled = self
            .pipes
            .iter()
            .map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN))
            .collect_vec();
        poll(&mut polled, Some(&POLL)).ok()?;
        polled.iter().position(|pipe| !pipe.revents().is_empty())
    }
}

impl Read for Step {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            self.watch_child()?;
            if self.status.is_some() && (self.pipes.is_empty() || self.left_over == 0) {
                break;
            }
            let Some(index) = self.ready_pipe() else {
                continue;
            };
            let (mut pipe, mut target) = self.pipes.remove(index);
            let count = pipe.read(buffer)?;
            if count > 0 {
                // If nobody reads the output any more, the build still runs to its end.
                drop(
                    target
                        .write_all(&buffer[..count])
                        .and_then(|()| target.flush()),
                );
                // To the back, so that a busy stream does not starve the other.
                self.pipes.push((pipe, target));
                self.left_over = self.left_over.saturating_sub(count as u64);
                return Ok(count);
            }
        }
        self.last_words.read(buffer)
    }
}

/// What a shell's status tells of a command that was stopped, and so could not say it.
fn unspoken_end(code: i32) -> Option<String> {
    let how = match code {
        124 => "timed out".to_owned(),
        129..=159 => format!("was ended by signal {}", code - 128),
        _ => return None,
    };
    Some(format!("The command {how} (exit status {code})"))
}

fn same_file(one: impl AsFd, other: impl AsFd) -> bool {
    let id = |fd| {
        rustix::fs::fstat(fd)
            .map(|stat| (stat.st_dev, stat.st_ino))
            .ok()
    };
    id(one.as_fd()) == id(other.as_fd())
}
