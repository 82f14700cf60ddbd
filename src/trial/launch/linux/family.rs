//! Finds, weighs and ends the launcher's descendants through `/proc`.
//!
//! Resource limits cannot do this job: those on memory hold for each process alone, the one on
//! processes does not bind root, and control groups are rarely delegated to a CI job.

use std::collections::HashMap;
use std::fs;

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::trial::Exit;
use crate::trial::launch::Limits;

fn descendants() -> Vec<i32> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
            && let Some(parent) = parent_of(pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut family = children
        .remove(&getpid().as_raw_nonzero().get())
        .unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = family.get(next) {
        family.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    family
}

fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields may hold any byte, brackets and spaces too.
    let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    fields.split_whitespace().nth(1)?.parse().ok()
}

/// Adds up, in bytes, the named lines of one `/proc` file of each process.
fn weigh(family: &[i32], file: &str, keys: [&str; 2]) -> u64 {
    let of = |pid| {
        let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let values = text
            .lines()
            .filter_map(|line| keys.iter().find_map(|key| line.strip_prefix(key)));
        values
            .filter_map(|value| value.trim_end_matches("kB").trim().parse::<u64>().ok())
            .sum::<u64>()
    };
    family.iter().map(of).sum::<u64>() * 1024
}

pub fn exceeded(limits: &Limits) -> Option<Exit> {
    let family = descendants();
    if family.len() as u64 > limits.processes {
        return Some(Exit::TooManyProcesses);
    }
    let machine = rustix::system::sysinfo();
    let limit = limits
        .memory_bytes
        .unwrap_or(machine.totalram as u64 * u64::from(machine.mem_unit) / 4 * 3);
    // The first figure is cheap but counts shared pages once for each process; the second is exact.
    let over = weigh(&family, "status", ["RssAnon:", "RssShmem:"]) > limit
        && weigh(&family, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:"]) > limit;
    over.then_some(Exit::TooMuchMemory)
}

pub fn kill_descendants() {
    if getpid().is_init() {
        // SAFETY: the call takes no pointer. From the first process of the trial's own namespace it
        // reaches just the trial, and all at once, so that no fork can outrun it.
        unsafe { libc::kill(-1, libc::SIGKILL) };
        return;
    }
    for pid in descendants().into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process(pid, Signal::KILL);
    }
}
