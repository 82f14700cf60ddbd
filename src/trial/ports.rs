//! Carries connections from a trial's own loopback to the ports that the policy opens on the host's.
//!
//! A Unix socket, the door, joins the two network namespaces. Its outer end leads to one port only.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustix::net::{Shutdown, shutdown};

/// The outer end of a door. It closes on drop.
pub struct Door(Arc<UnixListener>);

impl Door {
    pub fn open(port: u16, path: &Path) -> Result<Self> {
        let door = UnixListener::bind(path)
            .with_context(|| format!("cannot open port {port} to the trial"))?;
        let door = Arc::new(door);
        let listener = Arc::clone(&door);
        thread::spawn(move || {
            while let Ok((inside, _)) = listener.accept() {
                if let Ok(outside) = TcpStream::connect(&loopback(port)[..]) {
                    join(inside.into(), outside.into());
                }
            }
        });
        Ok(Self(door))
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let _ = shutdown(&*self.0, Shutdown::Both);
    }
}

/// The inner end: listens on `port` in the calling process's namespace.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub fn forward_inside(port: u16, door: &Path) -> Result<()> {
    let [v4, v6] = loopback(port).map(std::net::TcpListener::bind);
    let v4 =
        v4.with_context(|| format!("cannot open port {port} (`sandbox.ports`) to the trial"))?;
    for listener in [Some(v4), v6.ok()].into_iter().flatten() {
        let door = door.to_owned();
        thread::spawn(move || {
            for inside in listener.incoming().flatten() {
                if let Ok(outside) = UnixStream::connect(&door) {
                    join(inside.into(), outside.into());
                }
            }
        });
    }
    Ok(())
}

fn loopback(port: u16) -> [SocketAddr; 2] {
    [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ]
}

fn join(one: OwnedFd, other: OwnedFd) {
    let [one, other] = [one, other].map(|socket| Arc::new(std::fs::File::from(socket)));
    for (mut from, mut to) in [(Arc::clone(&one), Arc::clone(&other)), (other, one)] {
        thread::spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            let _ = shutdown(&*to, Shutdown::Write);
        });
    }
}
