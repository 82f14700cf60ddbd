//! Turns an order's grants into a Landlock ruleset.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use crate::trial::launch::{Grant, Order};

/// The newest version whose rights are used. Older kernels enforce the part that they know.
const RIGHTS: ABI = ABI::V9;

/// Python's `multiprocessing` cannot work without `/dev/shm`. `/dev/pts` is left out because it
/// holds the user's terminals.
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/shm",
];

/// The kernel's version of Landlock, or less than 1 if it has none.
fn version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        ) as i64
    }
}

/// Whether connecting to a Unix socket, such as Docker's or an SSH agent's, obeys the rules.
pub fn guards_unix_sockets() -> bool {
    version() >= 9
}

pub struct Rules(OwnedFd);

impl Rules {
    pub fn new(order: &Order) -> Result<Self> {
        // Version 1 forbids moving a file between folders, which most build tools do.
        ensure!(
            version() >= 2,
            "Landlock is switched off, or Linux is older than 5.19"
        );
        let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?;
        let (readable, writable) = if order.isolation.has_namespaces() {
            let writable = order
                .grants
                .iter()
                .filter(|grant| matches!(grant, Grant::Write { .. }));
            let places = writable.map(|grant| grant.at().to_owned());
            (vec!["/".into()], places.chain(["/dev".into()]).collect())
        } else {
            // No port is granted: the broker makes each connection on the trial's behalf.
            ruleset = ruleset
                .handle_access(AccessNet::ConnectTcp)?
                .scope(Scope::from_all(RIGHTS))?;
            host_paths(&order.grants)
        };
        let ruleset = ruleset
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(RIGHTS)))?;
        Option::from(ruleset)
            .map(Self)
            .context("Landlock is not enforced")
    }

    /// Binds the calling process. Safe between `fork` and `exec`.
    pub fn enforce(&self) -> io::Result<()> {
        // SAFETY: the call takes a descriptor and no pointer.
        super::checked(unsafe {
            libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0)
        })
        .map(drop)
    }
}

fn host_paths(grants: &[Grant]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let hidden: Vec<&Path> = grants
        .iter()
        .filter(|grant| matches!(grant, Grant::Hide { .. }))
        .map(Grant::at)
        .collect();
    let mut readable = vec!["/proc".into()];
    let mut writable = DEVICES.map(PathBuf::from).to_vec();
    for grant in grants {
        match grant {
            Grant::Read { source, .. } => carve(source, &hidden, &mut readable),
            Grant::Write { source, .. } => carve(source, &hidden, &mut writable),
            Grant::Link { .. } | Grant::Hide { .. } => {}
        }
    }
    (readable, writable)
}

/// Landlock can only allow, so a folder with something hidden in it is granted child by child.
fn carve(path: &Path, hidden: &[&Path], granted: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        granted.push(path.to_owned());
    } else if !hidden.contains(&path) {
        for child in path.read_dir().into_iter().flatten().flatten() {
            // A rule on a link would grant its target.
            if child.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                carve(&child.path(), hidden, granted);
            }
        }
    }
}
