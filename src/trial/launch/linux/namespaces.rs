//! Namespaces and mounts, made without any other program.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use crate::trial::launch::{Grant, Order, Overlay};

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsafe, and no caller asks for that.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

/// Gives this process mounts of its own, under the same user and group ids.
pub fn unshare_mounts() -> Result<()> {
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    // Root may have the right to mount even where user namespaces are switched off.
    if unshare(UnshareFlags::NEWUSER).is_ok() {
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")))
            .context("user namespaces are restricted")?;
    }
    unshare(UnshareFlags::NEWNS).context("namespaces are refused")?;
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private).context("mounting is refused")
}

pub fn mount_overlay(overlay: &Overlay) -> Result<()> {
    let escape = |path: &PathBuf| {
        path.to_string_lossy()
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace(':', r"\:")
    };
    // Without `volatile`, unmounting would wait for the whole disk to be synced.
    let options = CString::new(format!(
        "lowerdir={},upperdir={},workdir={},userxattr,volatile",
        overlay.lower.iter().map(escape).join(":"),
        escape(&overlay.upper),
        escape(&overlay.work),
    ))?;
    mount::mount(
        "overlay",
        &overlay.at,
        "overlay",
        MountFlags::NODEV,
        options.as_c_str(),
    )
    .context("cannot mount an overlay")
}

/// Puts the trial's tree in place and leaves the rest of the machine as it is.
pub fn bind_in_place(grants: &[Grant]) -> Result<()> {
    for grant in grants {
        if let Grant::Read { source, at } | Grant::Write { source, at } = grant {
            mount::mount_bind_recursive(source, at)?;
        }
    }
    Ok(())
}

/// Returns in a child: the first process of new namespaces, whose root holds only what is granted.
pub fn isolate(order: &Order) -> Result<()> {
    unshare(
        UnshareFlags::NEWPID | UnshareFlags::NEWNET | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS,
    )
    .context("namespaces are refused")?;
    // SAFETY: the launcher has a single thread until it supervises.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()).context("cannot fork"),
        0 => process::set_parent_process_death_signal(Some(Signal::KILL))?,
        child => {
            process::waitpid(Pid::from_raw(child), WaitOptions::empty())?;
            std::process::exit(0);
        }
    }
    raise_loopback().context("cannot set up loopback")?;
    let root = &order.stage;
    tmpfs(root)?;
    fs::create_dir(root.join("proc"))?;
    let inert = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", root.join("proc"), "proc", inert, None).context("cannot mount /proc")?;
    devices(&root.join("dev")).context("cannot set up /dev")?;
    for grant in &order.grants {
        apply(root, grant).with_context(|| format!("cannot mount {}", grant.at().display()))?;
    }
    process::chdir(root)?;
    process::pivot_root(".", ".").context("cannot change the root")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(process::chdir("/")?)
}

fn apply(root: &Path, grant: &Grant) -> Result<()> {
    let place = root.join(grant.at().strip_prefix("/")?);
    fs::create_dir_all(place.parent().unwrap_or(root))?;
    match grant {
        Grant::Read { source, .. } => bind(source, &place).and_then(|()| make_read_only(&place)),
        Grant::Write { source, .. } => bind(source, &place),
        Grant::Link { target, .. } => Ok(symlink(target, place)?),
        Grant::Hide { at } if at.is_dir() => tmpfs(&place),
        Grant::Hide { .. } => bind(Path::new("/dev/null"), &place),
    }
}

fn bind(source: &Path, place: &Path) -> Result<()> {
    if source.is_dir() {
        fs::create_dir_all(place)?;
    } else if !place.exists() {
        fs::File::create(place)?;
    }
    Ok(mount::mount_bind_recursive(source, place)?)
}

fn tmpfs(place: &Path) -> Result<()> {
    fs::create_dir_all(place)?;
    Ok(mount::mount(
        "tmpfs",
        place,
        "tmpfs",
        MountFlags::NOSUID,
        c"mode=755",
    )?)
}

/// Unlike a remount, `mount_setattr` reaches the mounts below and keeps the flags that are locked.
fn make_read_only(place: &Path) -> Result<()> {
    let path = CString::new(place.as_os_str().as_bytes())?;
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of_val(&change);
    // SAFETY: both pointers are valid during the call, and `size` is that of `change`.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &change,
            size,
        )
    };
    super::checked(status)?;
    Ok(())
}

fn devices(dev: &Path) -> Result<()> {
    tmpfs(&dev.join("shm"))?;
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        bind(&Path::new("/dev").join(name), &dev.join(name))?;
    }
    fs::create_dir(dev.join("pts"))?;
    mount::mount(
        "devpts",
        dev.join("pts"),
        "devpts",
        MountFlags::NOSUID,
        c"newinstance,ptmxmode=666",
    )?;
    for (name, target) in [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ] {
        symlink(target, dev.join(name))?;
    }
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data for which zeroes are valid, and it outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    super::checked(status).map(drop)
}
