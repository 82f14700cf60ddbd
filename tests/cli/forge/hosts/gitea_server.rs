//! One real Gitea on loopback, shared by all tests and gone when they end.

use std::collections::HashMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::world::ACCOUNTS;
use crate::support::Run;

pub static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

pub struct Server {
    pub site: String,
    /// A private SSH key whose signatures this Gitea trusts.
    pub key: PathBuf,
    pub tokens: HashMap<&'static str, String>,
    /// A shell that stops Gitea and removes its folder once this process has closed the pipe to it.
    _keeper: Child,
}

/// Gitea does much of its work in queues, after it has answered.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Server {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let site = format!("http://127.0.0.1:{port}");
        let key = folder.join("key");
        Run::from(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"])
                .arg(&key)
                .output()
                .unwrap(),
        )
        .exits(0);
        let public_key = std::fs::read_to_string(key.with_extension("pub")).unwrap();
        let settings = format!(
            "WORK_PATH = {}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {site}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\n[queue]\nTYPE = channel\nBATCH_LENGTH = 1\n[indexer]\nISSUE_INDEXER_TYPE = db\n\
             [repository.signing]\nSIGNING_KEY = none\nTRUSTED_SSH_KEYS = {public_key}\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = error\n",
            folder.display()
        );
        std::fs::write(folder.join("app.ini"), settings).unwrap();
        let gitea = |line: &str| {
            let mut command = Command::new("gitea");
            command
                .arg("-c")
                .arg(folder.join("app.ini"))
                .args(line.split(' '));
            Run::from(command.output().unwrap()).exits(0).stdout
        };
        gitea("migrate");
        let tokens = ACCOUNTS.map(|who| {
            let said = gitea(&format!(
                "admin user create --username {who} --email {who}@example.com --random-password --must-change-password=false --access-token"
            ));
            let line = said.lines().find(|line| line.starts_with("Access token")).unwrap();
            (who, line.rsplit(' ').next().unwrap().to_owned())
        });
        let keeper = Command::new("sh")
            .args(["-c", r#"gitea -c "$0/app.ini" web </dev/null & read -r _; kill -9 $!; wait; rm -rf "$0""#])
            .arg(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("Gitea to start", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).ok()
        });
        Self {
            site,
            key,
            tokens: tokens.into(),
            _keeper: keeper,
        }
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> (u16, Value) {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.site));
        for (name, value) in headers
            .iter()
            .chain([&("Content-Type", "application/json")])
        {
            request = request.header(*name, *value);
        }
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let mut response = agent.run(request.body(body.to_string()).unwrap()).unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_json().unwrap_or_default(),
        )
    }
}
