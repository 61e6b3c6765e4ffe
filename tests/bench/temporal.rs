//! Temporal's dev server, which one would otherwise build a durable queue on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Options;
use crate::drive::TEXT;
use crate::harness::{Signal, TIMEOUT, signal, unique, until_some};
use crate::measure::{await_answer, timed};

pub const NAME: &str = "Temporal";

const LOOPBACK: &str = "127.0.0.1";

/// SQLite's fastest journal mode, synced on every commit as Rouse's store is.
const PRAGMAS: [&str; 2] = ["journal_mode=WAL", "synchronous=FULL"];

/// Lifts Temporal's rate limits, and turns off its outgoing calls.
const SETTINGS: [&str; 6] = [
    "frontend.rps=1000000",
    "frontend.namespaceRPS=1000000",
    "history.rps=1000000",
    "history.persistenceMaxQPS=1000000",
    "history.maximumSignalsPerExecution=1000000",
    "frontend.enableServerVersionCheck=false",
];

pub struct Temporal {
    program: String,
    server: Server,
    dir: TempDir,
}

impl Temporal {
    /// Returns `None` if Temporal is not installed.
    pub fn start(options: &Options) -> Option<Self> {
        let program = options.temporal.clone().filter(|program| !program.is_empty())?;
        let dir = tempfile::tempdir().unwrap();
        Some(Self { server: Server::start(&program, &dir), program, dir })
    }

    /// Returns how long the new server took to answer from its database.
    pub fn restart(&mut self, how: Signal) -> Duration {
        signal(self.pid(), how);
        until_some("Temporal to exit", || self.server.process.try_wait().unwrap());
        timed(|| self.server = Server::start(&self.program, &self.dir))
    }

    pub fn pid(&self) -> u32 {
        self.server.process.id()
    }

    /// A new workflow, with a connection of its own. No worker serves it, as nothing serves a held
    /// thread.
    pub fn workflow(&self) -> Workflow {
        let http = Http::connect(self.server.port).unwrap();
        let mut workflow = Workflow { http, path: format!("/workflows/{}", unique("workflow")) };
        let queue = json!({"name": "queue"});
        workflow.post("", json!({"workflowType": queue, "taskQueue": queue}));
        workflow
    }
}

pub struct Workflow {
    http: Http,
    path: String,
}

impl Workflow {
    pub fn signal(&mut self) {
        self.post("/signal/message", json!({"input": [TEXT]}));
    }

    fn post(&mut self, action: &str, mut body: Value) {
        body["requestId"] = unique("request").into();
        self.http.call("POST", &format!("{}{action}", self.path), &body.to_string()).unwrap();
    }
}

/// Just enough HTTP/1.1 for short answers: the client must not take the server's CPU time.
struct Http(BufReader<TcpStream>);

impl Http {
    fn connect(port: u16) -> io::Result<Self> {
        let socket = TcpStream::connect((LOOPBACK, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(*TIMEOUT))?;
        Ok(Self(BufReader::new(socket)))
    }

    /// Succeeds if the answer has status 200. `path` is within the default namespace.
    fn call(&mut self, method: &str, path: &str, body: &str) -> anyhow::Result<()> {
        let request = format!(
            "{method} /api/v1/namespaces/default{path} HTTP/1.1\r\nHost: {LOOPBACK}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        self.0.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while self.0.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut answer = vec![0; length.with_context(|| format!("no length in {head}"))?.parse()?];
        self.0.read_exact(&mut answer)?;
        ensure!(head.starts_with("HTTP/1.1 200 "), "{head}{}", answer.escape_ascii());
        Ok(())
    }
}

struct Server {
    process: Child,
    /// The port of the server's HTTP API.
    port: u16,
}

impl Server {
    fn start(program: &str, dir: &TempDir) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind((LOOPBACK, 0)).unwrap());
        let [grpc, http] = listeners.map(|free| free.local_addr().unwrap().port());
        let log = dir.path().join("log");
        let process = Command::new(program)
            .args(["server", "start-dev", "--headless", "--db-filename", "state.db"])
            .args(["--ip", LOOPBACK, "--port", &grpc.to_string(), "--http-port", &http.to_string()])
            .args(PRAGMAS.map(|pragma| format!("--sqlite-pragma={pragma}")))
            .args(SETTINGS.map(|setting| format!("--dynamic-config-value={setting}")))
            .env_clear()
            .env("HOME", dir.path())
            .current_dir(dir)
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("can't run {program}: {error}"));

        let mut server = Self { process, port: http };
        await_answer(Duration::from_millis(2), || {
            let exited = server.process.try_wait().unwrap().is_some();
            assert!(!exited, "Temporal exited: {}", std::fs::read_to_string(&log).unwrap());
            Http::connect(http).is_ok_and(|mut http| http.call("GET", "", "").is_ok())
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
