//! What is kept from a trial, and what the policy can open to it.

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use deputy::refusal::Refusal;
use deputy::trial::Origin;

use super::{Rig, shell};
use crate::support::Sample;

#[test]
fn ignored_secrets_and_git_credentials_are_not_there() {
    let sample = Sample::with(&[
        (".gitignore", ".env*\nlocal/\nnode_modules/\n*.db\n"),
        (".env.example", ""),
    ]);
    sample.git(&["add", "-f", ".env.example"]);
    sample.commit("Add an example", &[]);
    for path in [
        ".env",
        "web/.env.local",
        "local/deep/credentials.json",
        "local/tls.key",
        "people.db",
        "../beside",
    ] {
        sample.write(path, "hush-hush");
    }
    sample.write("local/data.json", "1");
    sample.write("node_modules/certs/ca.pem", "2");
    sample.git(&[
        "remote",
        "add",
        "origin",
        "https://ci:hush-hush@example.com/x.git",
    ]);
    for rig in Rig::each(&sample, "hide = ['*.db']") {
        let search = format!(
            "grep -rls hush-hush . {} || true",
            sample.outside("beside").display()
        );
        rig.prints("HEAD", &format!("{search}; git config -l | grep hush || cat .env.example local/data.json node_modules/certs/ca.pem"), "12");
    }
    for rig in Rig::each(&sample, "read = ['.env']") {
        rig.prints("HEAD", "cat .env", "hush-hush");
    }
}

#[test]
fn only_paths_that_the_policy_opens_can_be_read_or_written() {
    let sample = Sample::with(&[("a", "")]);
    for folder in ["closed", "readable", "writable"] {
        sample.write(format!("../{folder}/file"), folder);
    }
    let outside = sample.outside("").canonicalize().unwrap();
    let script = format!(
        "exec 2>/dev/null; for f in closed readable writable; do f={}/$f; cat $f/file || true; touch $f/new || true; chmod 777 $f/file || true; done",
        outside.display()
    );
    for rig in Rig::each(&sample, "read = ['../readable']\nwrite = ['../writable']") {
        rig.prints("HEAD", &script, "readablewritable");
        let changed = shell(
            &sample,
            "cd ..; ls */new; find */file -perm 777; rm writable/new; chmod 644 writable/file",
        );
        assert_eq!(
            changed,
            "writable/new\nwritable/file\n",
            "on {}",
            rig.lab.describe()
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_trial_has_its_own_loopback_and_only_the_opened_ports_of_the_hosts() {
    needs!("python3");
    let [opened, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [opened_port, closed_port] =
        [&opened, &closed].map(|server| server.local_addr().unwrap().port());
    std::thread::spawn(move || {
        opened
            .incoming()
            .flatten()
            .for_each(|mut client| drop(client.write_all(b"opened")))
    });
    let datagrams = UdpSocket::bind(("127.0.0.1", closed_port)).unwrap();
    let client = "
import asyncio, socket, sys
def ask(family, address):
    try:
        with socket.socket(family) as client:
            client.connect(address)
            return client.recv(9).decode()
    except OSError:
        return 'refused'
async def own():
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        port = free.getsockname()[1]
    async with await asyncio.start_server(lambda _, out: (out.write(b'own'), out.close()), '127.0.0.1', port):
        reader, _ = await asyncio.open_connection('127.0.0.1', port)
        return (await reader.read()).decode()
try:
    socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', int(sys.argv[2])))
except OSError:
    pass
ports = [ask(socket.AF_INET, ('127.0.0.1', int(port))) for port in sys.argv[1:3]]
print(asyncio.run(own()), *ports, ask(socket.AF_UNIX, sys.argv[3]))
";
    let sample = Sample::with(&[("client.py", client)]);
    let path = sample.outside("service.sock");
    let _service = UnixListener::bind(&path).unwrap();
    for rig in Rig::each(&sample, &format!("ports = [{opened_port}]")) {
        rig.prints(
            "HEAD",
            &format!(
                "timeout 60 python3 client.py {opened_port} {closed_port} {}",
                path.display()
            ),
            "own opened refused refused",
        );
    }
    datagrams.set_nonblocking(true).unwrap();
    assert_eq!(
        datagrams.recv(&mut [0]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    closed.set_nonblocking(true).unwrap();
    assert_eq!(closed.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[cfg(target_os = "linux")]
fn a_trial_has_no_capabilities_and_cannot_gain_any() {
    let sample = Sample::with(&[("a", "")]);
    for rig in Rig::each(&sample, "") {
        rig.prints(
            "HEAD",
            "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | xargs",
            "CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2",
        );
    }
}

#[test]
fn with_no_back_end_untrusted_code_is_refused_unless_the_policy_allows_it() {
    let sample = Sample::with(&[("a", "1")]);
    let rig = Rig::new(&sample, "none", "");
    let trial = rig.trial("HEAD", "cat a");
    let error = rig.lab.run(&trial).unwrap_err();
    assert!(
        error.is::<Refusal>() && error.to_string().contains("sandbox.allow_unconfined"),
        "{error}"
    );
    assert_eq!(rig.log_of(&trial.origin(Origin::Team)), "1");
    Rig::new(&sample, "none", "allow_unconfined = true").prints("HEAD", "cat a", "1");
}

#[test]
fn a_control_run_has_the_users_secrets_on_its_own_tree_and_is_only_for_team_code() {
    let sample = Sample::with(&[(".gitignore", ".env\n"), ("a", "1")]);
    sample.write(".env", "2");
    sample.write("a", "edited");
    let rig = Rig::each(&sample, "").next().unwrap();
    let trial = rig.trial("HEAD", "cat a .env; git log --format=%s; echo x > a");
    assert!(rig.lab.run_unconfined(&trial).unwrap_err().is::<Refusal>());
    assert_eq!(
        rig.lab
            .run_unconfined(&trial.origin(Origin::Team))
            .unwrap()
            .log,
        "12Start the project\n"
    );
    assert_eq!(sample.read("a"), "edited");
}
