//! The system calls that a trial may not make, and those that the broker answers.

use std::collections::BTreeMap;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::broker;

/// Keyrings hold credentials, `io_uring` would go round this filter, and the rest is a large part
/// of the kernel that tests do not need.
const REFUSED: &[i64] = &[
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
];

/// Without an IPC namespace these would reach the memory and queues of the user's other programs.
const SYSTEM_V: &[i64] = &[
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
];

/// The bits that `SOCK_DGRAM` (2) and `SOCK_RAW` (3) share, against streams (1) and packets (5).
const DATAGRAM_OR_RAW: u32 = 0b110;

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Filters the calling thread and its future children. If `brokered`, returns the descriptor on
/// which their calls arrive.
pub fn install(brokered: bool) -> Result<Option<OwnedFd>> {
    let mut refused = always(REFUSED.iter().copied());
    // A virtual machine's sockets to its host belong to no network namespace.
    refused.insert(libc::SYS_socket, when(0, u32::MAX, libc::AF_VSOCK)?);
    if brokered {
        refused.extend(always(SYSTEM_V.iter().copied()));
        // TCP Fast Open connects without `connect`.
        for (call, flags) in [
            (libc::SYS_sendto, 3),
            (libc::SYS_sendmsg, 2),
            (libc::SYS_sendmmsg, 3),
        ] {
            refused.insert(
                call,
                when(flags, libc::MSG_FASTOPEN as u32, libc::MSG_FASTOPEN)?,
            );
        }
        if !super::landlock::guards_unix_sockets() {
            // One end of a datagram pair can send to any named socket.
            refused.insert(
                libc::SYS_socketpair,
                when(1, DATAGRAM_OR_RAW, libc::SOCK_DGRAM)?,
            );
        }
    }
    let mut program = refuse_x32();
    program.extend(compile(refused, SeccompAction::Errno(libc::EPERM as u32))?);
    seccompiler::apply_filter(&program)?;
    brokered.then(listen).transpose()
}

fn listen() -> Result<OwnedFd> {
    // seccompiler has no action for notifying a listener, so another stands in and is replaced.
    let mut program = compile(always(broker::calls()), SeccompAction::Trace(0))?;
    for step in &mut program {
        if u32::from(step.code) == libc::BPF_RET && step.k == libc::SECCOMP_RET_TRACE {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    let filter = libc::sock_fprog {
        len: program.len().try_into()?,
        filter: program.as_mut_ptr().cast(),
    };
    // SAFETY: `filter` describes `program`, which outlives the call; the result is a new descriptor.
    unsafe {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let fd = super::checked(libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &filter,
        ))?;
        Ok(OwnedFd::from_raw_fd(fd as i32))
    }
}

/// On x86-64, each call has a second number with this bit set, which rules by number would miss.
fn refuse_x32() -> BpfProgram {
    let step = |code: u32, jf, k| sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JSET, 1, 0x4000_0000),
        step(
            libc::BPF_RET,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
    ]
}

fn always(calls: impl Iterator<Item = i64>) -> Rules {
    calls.map(|call| (call, Vec::new())).collect()
}

fn when(argument: u8, mask: u32, value: i32) -> Result<Vec<SeccompRule>> {
    let masked = SeccompCmpOp::MaskedEq(mask.into());
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, masked, value as u64)?;
    Ok(vec![SeccompRule::new(vec![condition])?])
}

fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram> {
    let machine = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, action, machine)?.try_into()?)
}
