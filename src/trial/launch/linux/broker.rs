//! Answers, for a trial without namespaces, the system calls that Landlock does not judge.
//!
//! Sockets go to [`Loopback`]. Changes to a file's mode, owner, times and attributes are held to
//! the writable paths here.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::checked;
use super::loopback::Loopback;
use crate::trial::launch::{Grant, Order};

/// How a call names the file that it changes.
#[derive(Clone, Copy)]
enum Names {
    Descriptor,
    Path,
    /// A path whose last part is not followed.
    Link,
    /// A folder's descriptor, a path, and flags in this argument, if any.
    At(Option<usize>),
}

/// Calls newer than the `libc` crate's lists. They have one number on every architecture.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

const CHANGES: &[(i64, Names)] = &[
    (libc::SYS_fchmod, Names::Descriptor),
    (libc::SYS_fchown, Names::Descriptor),
    (libc::SYS_fsetxattr, Names::Descriptor),
    (libc::SYS_fremovexattr, Names::Descriptor),
    (libc::SYS_truncate, Names::Path),
    (libc::SYS_setxattr, Names::Path),
    (libc::SYS_removexattr, Names::Path),
    (libc::SYS_lsetxattr, Names::Link),
    (libc::SYS_lremovexattr, Names::Link),
    (libc::SYS_fchmodat, Names::At(None)),
    (libc::SYS_fchownat, Names::At(Some(4))),
    (libc::SYS_utimensat, Names::At(Some(3))),
    (FCHMODAT2, Names::At(Some(3))),
    (SETXATTRAT, Names::At(Some(2))),
    (REMOVEXATTRAT, Names::At(Some(2))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Names::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Names::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Names::Link),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Names::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Names::Path),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, Names::At(None)),
];

pub fn calls() -> impl Iterator<Item = i64> {
    CHANGES.iter().map(|(call, _)| *call).chain([
        libc::SYS_socket,
        libc::SYS_bind,
        libc::SYS_connect,
    ])
}

pub enum Answer {
    /// The kernel carries the call out.
    Proceed,
    /// The broker has done so, with this result.
    Done(i64),
}

/// A system call of the trial, which waits for its answer.
pub struct Call<'a> {
    listener: &'a OwnedFd,
    notice: libc::seccomp_notif,
}

pub fn serve(listener: OwnedFd, order: &Order) {
    let mut loopback = Loopback::new(order.ports.iter().map(|(port, _)| *port).collect());
    let mut writable = vec![PathBuf::from("/dev/shm")];
    writable.extend(order.grants.iter().filter_map(|grant| match grant {
        Grant::Write { source, .. } => Some(source.clone()),
        _ => None,
    }));
    std::thread::spawn(move || {
        loop {
            let call = match Call::receive(&listener) {
                Ok(call) => call,
                // The caller was interrupted or killed while it waited.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {
                    continue;
                }
                Err(_) => return,
            };
            call.answer(match i64::from(call.notice.data.nr) {
                libc::SYS_socket => loopback.socket(&call),
                libc::SYS_bind => loopback.bind(&call),
                libc::SYS_connect => loopback.connect(&call),
                number => change(&call, number, &writable),
            });
        }
    });
}

fn change(call: &Call, number: i64, writable: &[PathBuf]) -> io::Result<Answer> {
    let names = CHANGES
        .iter()
        .find(|(known, _)| *known == number)
        .map(|(_, names)| *names);
    let no_follow = |flags| call.int(flags) & libc::AT_SYMLINK_NOFOLLOW != 0;
    let (named, is_link) = match names.ok_or(rustix::io::Errno::PERM)? {
        Names::Descriptor => (call.descriptor(call.int(0)), false),
        Names::Path => (call.path(libc::AT_FDCWD, 0)?, false),
        Names::Link => (call.path(libc::AT_FDCWD, 0)?, true),
        Names::At(flags) => (call.path(call.int(0), 1)?, flags.is_some_and(no_follow)),
    };
    // Opening it and asking for its name also works for a file that is already unlinked.
    let follow = if is_link {
        rustix::fs::OFlags::NOFOLLOW
    } else {
        rustix::fs::OFlags::empty()
    };
    let file = rustix::fs::open(
        named,
        rustix::fs::OFlags::PATH | follow,
        rustix::fs::Mode::empty(),
    )?;
    let real = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    if real.is_relative() || writable.iter().any(|folder| real.starts_with(folder)) {
        Ok(Answer::Proceed)
    } else {
        Err(rustix::io::Errno::PERM.into())
    }
}

impl<'a> Call<'a> {
    fn receive(listener: &'a OwnedFd) -> io::Result<Self> {
        // SAFETY: the notice is plain data, and the kernel wants it zeroed before it fills it.
        unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &mut notice,
            ))?;
            Ok(Self { listener, notice })
        }
    }

    fn answer(&self, answer: io::Result<Answer>) {
        let mut reply = libc::seccomp_notif_resp {
            id: self.notice.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match answer {
            Ok(Answer::Proceed) => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Done(value)) => reply.val = value,
            Err(error) => reply.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
        }
        // SAFETY: `reply` outlives the call, which fails harmlessly if the caller is gone.
        unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &reply,
            )
        };
    }

    /// Copies a descriptor into the caller and returns its number there.
    pub fn give(&self, fd: BorrowedFd, close_on_exec: bool) -> io::Result<i64> {
        let gift = libc::seccomp_notif_addfd {
            id: self.notice.id,
            flags: 0,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: `gift` outlives the call.
        checked(unsafe {
            libc::ioctl(
                self.listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                &gift,
            )
        })
    }

    pub fn int(&self, argument: usize) -> i32 {
        self.notice.data.args[argument] as i32
    }

    /// Up to `length` bytes of the memory that an argument points to.
    pub fn memory(&self, argument: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = File::open(self.process().join("mem"))?
            .read_at(&mut bytes, self.notice.data.args[argument])?;
        bytes.truncate(read);
        Ok(bytes)
    }

    /// A path that leads to what the caller has open as `fd`.
    pub fn descriptor(&self, fd: i32) -> PathBuf {
        match fd {
            libc::AT_FDCWD => self.process().join("cwd"),
            _ => self.process().join(format!("fd/{fd}")),
        }
    }

    fn path(&self, folder: i32, argument: usize) -> io::Result<PathBuf> {
        if self.notice.data.args[argument] == 0 {
            return Ok(self.descriptor(folder));
        }
        let bytes = self.memory(argument, libc::PATH_MAX as usize)?;
        let text =
            CStr::from_bytes_until_nul(&bytes).map_err(|_| rustix::io::Errno::NAMETOOLONG)?;
        let path = Path::new(OsStr::from_bytes(text.to_bytes()));
        Ok(match path.strip_prefix("/proc/self") {
            Ok(own) => self.process().join(own),
            Err(_) if text.is_empty() => self.descriptor(folder),
            Err(_) => self.descriptor(folder).join(path),
        })
    }

    fn process(&self) -> PathBuf {
        format!("/proc/{}", self.notice.pid).into()
    }
}
