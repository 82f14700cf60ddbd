//! Runs the command, holds it to its limits, and ends every process that it started.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};

use super::{Order, platform};
use crate::trial::Exit;

const LIMIT_CHECK: Duration = Duration::from_millis(50);

pub fn run(order: &Order) -> Result<()> {
    let exit = match platform::spawn(order, command(order)?)? {
        Ok(child) => watch(order, Pid::from_child(&child)),
        Err(error) => cannot_start(order, &error),
    };
    Ok(serde_json::to_writer(io::stdout(), &exit).map(|()| println!())?)
}

fn command(order: &Order) -> Result<Command> {
    let (program, args) = order.argv.split_first().context("the command is empty")?;
    let mut command = Command::new(program);
    command
        .args(args)
        .env_clear()
        .envs(&order.env)
        .current_dir(&order.dir);
    command.stdin(Stdio::null()).stdout(io::stderr());
    let no_core = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    // SAFETY: the closure makes two system calls and touches no memory.
    unsafe {
        command.pre_exec(move || {
            // A session of its own also puts the user's terminal out of reach.
            rustix::process::setsid()?;
            Ok(rustix::process::setrlimit(Resource::Core, no_core)?)
        });
    }
    Ok(command)
}

/// Answers as a shell would: a missing tool is a result of the trial, not a fault of the sandbox.
fn cannot_start(order: &Order, error: &io::Error) -> Exit {
    let program = order.argv.first().map_or("", String::as_str);
    if !order.dir.is_dir() {
        eprintln!("cd: {}: No such file or directory", order.dir.display());
        Exit::Code(127)
    } else if error.kind() == ErrorKind::NotFound {
        eprintln!("{program}: command not found");
        Exit::Code(127)
    } else {
        eprintln!("{program}: {error}");
        Exit::Code(126)
    }
}

fn watch(order: &Order, child: Pid) -> Exit {
    let (ended, ending) = mpsc::channel();
    let abandoned = ended.clone();
    thread::spawn(move || {
        // Input closes when the parent wants the trial stopped, and when it dies.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = abandoned.send(Exit::Signal(libc::SIGKILL));
    });
    let reaper = thread::spawn(move || {
        let wait = || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()));
        while let Ok(Some((pid, status))) = wait() {
            if pid == child {
                let signal = || Exit::Signal(status.terminating_signal().unwrap_or_default());
                let _ = ended.send(status.exit_status().map_or_else(signal, Exit::Code));
            }
        }
    });
    let exit = loop {
        match ending.recv_timeout(LIMIT_CHECK) {
            Ok(exit) => break exit,
            Err(RecvTimeoutError::Disconnected) => break Exit::Signal(libc::SIGKILL),
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(exit) = platform::exceeded(&order.limits) {
            break exit;
        }
    };
    let _ = rustix::process::kill_process_group(child, Signal::KILL);
    // Orphans come to this process, so the reaper ends only when no descendant is left.
    while !reaper.is_finished() {
        platform::kill_descendants();
        thread::sleep(Duration::from_micros(200));
    }
    exit
}
