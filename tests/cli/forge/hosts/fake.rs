//! Serves a [`World`] on loopback, as GitHub or as GitLab, with git over HTTP.
//!
//! A request that the real service would not accept fails the test when the fake is dropped.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use bstr::ByteSlice;
use deputy::forge::Kind;
use serde_json::{Value, json};
use tempfile::TempDir;
use tiny_http::{Header, Request, Response, Server};

use super::world::{ACCOUNTS, PATH, World, git};
use super::{github, gitlab};

/// Far below what is asked for, so that every list is paged.
const PAGE: usize = 2;

pub struct Call {
    pub by: &'static str,
    pub method: String,
    pub path: String,
    pub query: HashMap<String, String>,
    pub body: Value,
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// A string is sent as it is.
    pub body: Value,
}

/// What goes wrong with the next request that matches.
pub enum Fault {
    Answer(u16, &'static [(&'static str, &'static str)]),
    /// The request is carried out, and its answer is lost.
    LoseReply,
}

pub(super) struct State {
    pub world: World,
    faults: Vec<(String, Fault)>,
    violations: Vec<String>,
}

pub struct Fake {
    state: Arc<Mutex<State>>,
    servers: [Arc<Server>; 2],
    _folder: TempDir,
}

impl Call {
    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    /// Whether a value passes a filter in the query, if there is one.
    pub fn wants(&self, name: &str, test: impl Fn(&str) -> bool) -> bool {
        self.query.get(name).is_none_or(|wanted| test(wanted))
    }

    pub fn page(&self, items: impl IntoIterator<Item = Value>) -> Reply {
        let number: usize = self
            .query
            .get("page")
            .map_or(1, |page| page.parse().unwrap());
        let mut rest = items.into_iter().skip((number - 1) * PAGE);
        let mut reply = Reply::new(200, rest.by_ref().take(PAGE).collect());
        if rest.next().is_some() {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(self.query.iter().filter(|(name, _)| *name != "page"));
            // Behind a proxy, links name an address that the client has no use for: here, a closed port.
            let link = format!(
                "<http://127.0.0.1:1{}?{}&page={}>; rel=\"next\"",
                self.path,
                query.finish(),
                number + 1
            );
            reply.headers.push(("Link".into(), link));
        }
        reply
    }
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body,
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn found(body: Option<Value>) -> Self {
        body.map_or_else(
            || Self::error(404, "Not Found"),
            |body| Self::new(200, body),
        )
    }
}

impl Fake {
    pub fn start(kind: Kind) -> Self {
        let folder = tempfile::tempdir().unwrap();
        git(
            folder.path(),
            &["init", "-q", "--bare", "-b", "main", &format!("{PATH}.git")],
        );
        let servers = [(); 2].map(|()| Arc::new(Server::http("127.0.0.1:0").unwrap()));
        let [site, storage] = servers
            .each_ref()
            .map(|server| format!("http://{}", server.server_addr()));
        let world = World {
            kind,
            site,
            storage,
            folder: folder.path().to_owned(),
            topics: Vec::new(),
            statuses: Vec::new(),
            builds: Vec::new(),
            retries: 0,
            protected: false,
            last_id: 100,
        };
        let state = Arc::new(Mutex::new(State {
            world,
            faults: Vec::new(),
            violations: Vec::new(),
        }));
        for (server, serve) in servers.iter().zip([State::serve, State::serve_storage]) {
            let (server, state) = (Arc::clone(server), Arc::clone(&state));
            std::thread::spawn(move || {
                for mut request in server.incoming_requests() {
                    let response = serve(&mut state.lock().unwrap(), &mut request);
                    drop(request.respond(response));
                }
            });
        }
        Self {
            state,
            servers,
            _folder: folder,
        }
    }

    /// `request` is a method and the end of a path, such as `POST /pulls`.
    pub fn fail(&self, request: &str, fault: Fault) {
        self.state().faults.push((request.to_owned(), fault));
    }

    pub fn faults_left(&self) -> usize {
        self.state().faults.len()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.servers.iter().for_each(|server| server.unblock());
        let violations = self
            .state
            .lock()
            .map_or(vec!["the fake panicked".into()], |state| {
                state.violations.clone()
            });
        if std::thread::panicking() {
            eprintln!("{violations:#?}");
        } else {
            assert!(violations.is_empty(), "{violations:#?}");
        }
    }
}

type Answer = Response<std::io::Cursor<Vec<u8>>>;

fn header<'a>(request: &'a Request, name: &'static str) -> &'a str {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map_or("", |header| header.value.as_str())
}

pub fn token(who: &str) -> String {
    format!("fake-token-of-{who}")
}

impl State {
    fn serve(&mut self, request: &mut Request) -> Answer {
        let authorization = header(request, "Authorization");
        let credentials = match authorization.strip_prefix("Basic ") {
            Some(pair) => base64::engine::general_purpose::STANDARD
                .decode(pair)
                .unwrap(),
            None => authorization.into(),
        };
        let Some(by) = ACCOUNTS
            .into_iter()
            .find(|who| credentials.ends_with_str(token(who)))
        else {
            let challenge =
                Header::from_bytes("WWW-Authenticate", "Basic realm=\"forge\"").unwrap();
            return Response::from_string(r#"{"message": "Bad credentials"}"#)
                .with_status_code(401)
                .with_header(challenge);
        };
        let mut body = Vec::new();
        request.as_reader().read_to_end(&mut body).unwrap();
        let url = url::Url::parse(&format!("{}{}", self.world.site, request.url())).unwrap();
        if url.path().contains(".git/") {
            return self.serve_git(request, &url, &body);
        }
        let call = Call {
            by,
            method: request.method().to_string(),
            path: url.path().to_owned(),
            query: url.query_pairs().into_owned().collect(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        };
        let reply = self.answer(&call);
        let text = match reply.body {
            Value::Null => String::new(),
            Value::String(text) => text,
            json => json.to_string(),
        };
        let headers = reply
            .headers
            .into_iter()
            .map(|(name, value)| Header::from_bytes(name, value).unwrap());
        headers.fold(
            Response::from_data(text).with_status_code(reply.status),
            Response::with_header,
        )
    }

    fn answer(&mut self, call: &Call) -> Reply {
        let matches = |request: &str| {
            request
                .split_once(' ')
                .is_some_and(|(method, end)| method == call.method && call.path.ends_with(end))
        };
        let fault = self
            .faults
            .iter()
            .position(|(request, _)| matches(request))
            .map(|at| self.faults.remove(at).1);
        if let Some(Fault::Answer(status, headers)) = fault {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect();
            return Reply {
                headers,
                ..Reply::error(status, "Not now")
            };
        }
        let answer = if self.world.kind == Kind::Gitlab {
            gitlab::answer
        } else {
            github::answer
        };
        match answer(&mut self.world, call) {
            Ok(_) if fault.is_some() => Reply::error(502, "Bad Gateway"),
            Ok(reply) => reply,
            Err(violation) => {
                self.violations
                    .push(format!("{} {}: {violation}", call.method, call.path));
                Reply::error(400, &violation)
            }
        }
    }

    fn serve_git(&mut self, request: &Request, url: &url::Url, body: &[u8]) -> Answer {
        let mut backend = Command::new("git")
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.world.folder)
            .envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REMOTE_USER", "user"),
                ("REQUEST_METHOD", request.method().as_str()),
                ("PATH_INFO", url.path()),
                ("QUERY_STRING", url.query().unwrap_or_default()),
                ("CONTENT_TYPE", header(request, "Content-Type")),
                ("HTTP_CONTENT_ENCODING", header(request, "Content-Encoding")),
                ("GIT_PROTOCOL", header(request, "Git-Protocol")),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        backend.stdin.take().unwrap().write_all(body).unwrap();
        let output = backend.wait_with_output().unwrap().stdout;
        if url.path().ends_with("git-receive-pack") {
            self.world.follow_pushes();
        }
        let (head, content) = output.split_once_str("\r\n\r\n").unwrap();
        let headers = head
            .to_str()
            .unwrap()
            .lines()
            .map(|line| line.parse::<Header>().unwrap());
        headers.fold(Response::from_data(content), Response::with_header)
    }

    fn serve_storage(&mut self, request: &mut Request) -> Answer {
        if !header(request, "Authorization").is_empty() {
            self.violations
                .push("the token followed a redirect to another origin".into());
        }
        Response::from_string(self.world.log(&request.url()[1..]).unwrap())
    }
}
