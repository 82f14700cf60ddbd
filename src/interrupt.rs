//! Ctrl-C as an ordinary error, so that destructors remove processes and folders on the way out.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

const POLL: Duration = Duration::from_millis(25);
/// `timeout` and a closing terminal send one request as two signals, less than this far apart.
const ECHO: Duration = Duration::from_millis(250);
/// How long [`postponed`] steps may go on waiting for a lock or a remote.
const GRACE: Duration = Duration::from_secs(3);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static REQUESTED_AT: OnceLock<Instant> = OnceLock::new();

thread_local! {
    static POSTPONED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The first signal asks for an orderly stop. A later one ends the process at once.
pub fn install() -> Result<()> {
    let mut wanted = vec![SIGINT, SIGTERM];
    wanted.extend((!runs_under_nohup()).then_some(SIGHUP));
    let insists = Arc::new(AtomicBool::new(false));
    let mut signals = Signals::new(&wanted)?;
    for signal in wanted {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&insists))?;
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    thread::spawn(move || {
        signals.forever().next();
        REQUESTED_AT.get_or_init(Instant::now);
        thread::sleep(ECHO);
        insists.store(true, Ordering::Relaxed);
    });
    Ok(())
}

fn runs_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    let in_grace = || REQUESTED_AT.get().is_none_or(|at| at.elapsed() < GRACE);
    if requested() && !(is_postponed() && in_grace()) {
        bail!(Interrupted);
    }
    Ok(())
}

/// Runs short steps that must not be left half done, such as a merge and its record. Their git
/// calls are out of reach of Ctrl-C.
pub fn postponed<T>(steps: impl FnOnce() -> T) -> T {
    let outer = POSTPONED.replace(true);
    let result = steps();
    POSTPONED.set(outer);
    result
}

pub fn is_postponed() -> bool {
    POSTPONED.get()
}

pub fn sleep(duration: Duration) -> Result<()> {
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        check()?;
        thread::sleep(left.min(POLL));
    }
    Ok(())
}

/// Runs a call that cannot be cancelled, such as a network read, and abandons it on Ctrl-C.
pub fn detached<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    watched(call, |_| Ok(()))
}

/// As [`detached`]. `watch` is told how long the call has taken so far, and its error abandons it.
pub fn watched<T: Send + 'static>(
    call: impl FnOnce() -> T + Send + 'static,
    mut watch: impl FnMut(Duration) -> Result<()>,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    let start = Instant::now();
    thread::spawn(move || drop(sender.send(call())));
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => check().and_then(|()| watch(start.elapsed()))?,
            Err(RecvTimeoutError::Disconnected) => bail!("a worker thread panicked"),
        }
    }
}
