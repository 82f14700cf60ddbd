//! A loopback of its own for a trial that has no network namespace.
//!
//! The broker makes the trial's TCP sockets, tied to the loopback device, which only a privileged
//! process can undo. It keeps a copy of each until its first use, and connects that copy itself,
//! so the trial cannot swap the address after the check.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::broker::{Answer, Call};
use super::landlock::guards_unix_sockets;

/// Sockets that were made and never used would otherwise pile up.
const MOST_UNUSED: usize = 512;

pub struct Loopback {
    opened_ports: Vec<u16>,
    /// The inodes of all sockets made for the trial.
    made: HashSet<u64>,
    unused: VecDeque<(u64, OwnedFd)>,
}

impl Loopback {
    pub fn new(opened_ports: Vec<u16>) -> Self {
        Self {
            opened_ports,
            made: HashSet::new(),
            unused: VecDeque::new(),
        }
    }

    pub fn socket(&mut self, call: &Call) -> io::Result<Answer> {
        let flags = SocketFlags::from_bits_retain(call.int(1) as u32)
            & (SocketFlags::NONBLOCK | SocketFlags::CLOEXEC);
        let kind = call.int(1) & !(flags.bits() as i32);
        let kind = match (call.int(0), kind, call.int(2)) {
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
                SocketType::STREAM
            }
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
                SocketType::DGRAM
            }
            (libc::AF_UNIX, ..) if guards_unix_sockets() => return Ok(Answer::Proceed),
            // This is how programs list the network interfaces.
            (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => return Ok(Answer::Proceed),
            _ => return Err(Errno::PERM.into()),
        };
        let family = AddressFamily::from_raw(call.int(0) as _);
        let socket = rustix::net::socket_with(family, kind, flags, None)?;
        let device = b"lo\0";
        // SAFETY: the pointer and the length describe the device's name.
        super::checked(unsafe {
            libc::setsockopt(
                socket.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_BINDTODEVICE,
                device.as_ptr().cast(),
                device.len() as _,
            )
        })?;
        let give = || call.give(socket.as_fd(), flags.contains(SocketFlags::CLOEXEC));
        if kind == SocketType::DGRAM {
            // The JVM needs such a socket to look at the interfaces. It must not send, or a resolver on
            // the host's loopback would carry data out. The call takes effect though it reports an error.
            let _ = rustix::net::shutdown(&socket, rustix::net::Shutdown::Write);
            return give().map(Answer::Done);
        }
        let number = give()?;
        let inode = rustix::fs::fstat(&socket)?.st_ino;
        self.made.insert(inode);
        self.unused.push_front((inode, socket));
        self.unused.truncate(MOST_UNUSED);
        Ok(Answer::Done(number))
    }

    /// Lets go of the copy, which would keep the port taken after the trial has closed its own.
    pub fn bind(&mut self, call: &Call) -> io::Result<Answer> {
        self.take(inode(call)?);
        Ok(Answer::Proceed)
    }

    pub fn connect(&mut self, call: &Call) -> io::Result<Answer> {
        let inode = inode(call)?;
        if !self.made.contains(&inode) {
            // Landlock judges a Unix socket, and refuses a TCP socket that is slipped in instead.
            return if guards_unix_sockets() {
                Ok(Answer::Proceed)
            } else {
                Err(Errno::PERM.into())
            };
        }
        let address =
            address(&call.memory(1, size_of::<libc::sockaddr_in6>())?).ok_or(Errno::AFNOSUPPORT)?;
        let ip = address.ip().to_canonical();
        if !ip.is_loopback() && !ip.is_unspecified() {
            return Err(Errno::NETUNREACH.into());
        }
        if !self.opened_ports.contains(&address.port()) && !self.owns(address.port()) {
            return Err(Errno::CONNREFUSED.into());
        }
        rustix::net::connect(self.take(inode).ok_or(Errno::ISCONN)?, &address)?;
        Ok(Answer::Done(0))
    }

    fn take(&mut self, inode: u64) -> Option<OwnedFd> {
        let place = self.unused.iter().position(|(known, _)| *known == inode)?;
        self.unused.remove(place).map(|(_, socket)| socket)
    }

    /// Whether the trial, and nobody else, listens on this port.
    fn owns(&self, port: u16) -> bool {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
            .map(|file| std::fs::read_to_string(file).unwrap_or_default());
        let inodes: Vec<u64> = tables
            .iter()
            .flat_map(|table| listeners(table, port))
            .collect();
        !inodes.is_empty() && inodes.iter().all(|inode| self.made.contains(inode))
    }
}

fn inode(call: &Call) -> io::Result<u64> {
    Ok(call
        .descriptor(call.int(0))
        .metadata()
        .map_err(|_| Errno::BADF)?
        .ino())
}

fn listeners(table: &str, port: u16) -> impl Iterator<Item = u64> {
    const LISTENING: &str = "0A";
    let port = format!(":{port:04X}");
    table.lines().filter_map(
        move |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&port) => {
                inode.parse().ok()
            }
            _ => None,
        },
    )
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}
