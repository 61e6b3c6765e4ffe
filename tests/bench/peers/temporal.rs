//! Temporal's dev server, which one would otherwise build a durable queue on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::http::Http;
use super::{Enqueue, LOOPBACK, Peer, Server, free_ports, installed};
use crate::Options;
use crate::drive::varied;
use crate::harness::{Signal, signal, unique, until_some};
use crate::measure::timed;

const NAMESPACE: &str = "/api/v1/namespaces/default";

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
    program: PathBuf,
    server: Server,
    /// The port of the server's HTTP API.
    port: u16,
    dir: TempDir,
}

impl Peer for Temporal {
    const NAME: &str = "Temporal";

    fn start(options: &Options) -> Option<Self> {
        let program = installed(options, "temporal/bin/temporal")?;
        let dir = tempfile::tempdir().unwrap();
        let (server, port) = serve(&program, dir.path());
        Some(Self { program, server, port, dir })
    }

    /// A workflow that no worker serves, as nothing serves a held thread.
    fn queue(&self) -> Enqueue {
        let (mut http, workflow) = (Http::connect(self.port).unwrap(), unique("workflow"));
        let mut post = move |action: &str, mut body: Value| {
            body["requestId"] = unique("request").into();
            let path = format!("{NAMESPACE}/workflows/{workflow}{action}");
            http.call("POST", &path, &body.to_string()).unwrap();
        };
        let queue = json!({"name": "queue"});
        post("", json!({"workflowType": queue, "taskQueue": queue}));
        Box::new(move || post("/signal/message", json!({"input": [varied(100)]})))
    }
}

impl Temporal {
    /// Returns how long the new server took to answer from its database.
    pub fn restart(&mut self, how: Signal) -> Duration {
        signal(self.pid(), how);
        until_some("Temporal to exit", || self.server.0.try_wait().unwrap());
        timed(|| (self.server, self.port) = serve(&self.program, self.dir.path()))
    }

    pub fn pid(&self) -> u32 {
        self.server.0.id()
    }
}

fn serve(program: &Path, dir: &Path) -> (Server, u16) {
    let [grpc, http] = free_ports();
    let mut command = Command::new(program);
    command
        .args(["server", "start-dev", "--headless", "--db-filename", "state.db"])
        .args(["--ip", LOOPBACK, "--port", &grpc.to_string(), "--http-port", &http.to_string()])
        .args(PRAGMAS.map(|pragma| format!("--sqlite-pragma={pragma}")))
        .args(SETTINGS.map(|setting| format!("--dynamic-config-value={setting}")));
    (Server::start(&mut command, dir, || Http::answers(http, "GET", NAMESPACE, "")), http)
}
