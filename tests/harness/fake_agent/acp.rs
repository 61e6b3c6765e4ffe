//! The ACP side of one fake agent's process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use serde_json::{Value, json};

use super::{Shared, Turn};
use crate::harness::wait::poll;
use crate::harness::{JsonLines, TIMEOUT, is_alive, unique, until};

pub struct FakeAgent {
    pub pid: u32,
    shared: Arc<Mutex<Shared>>,
    output: Mutex<Option<File>>,
    /// Set once the process is seen to have exited, since its id may then be reused.
    gone: AtomicBool,
    received: Mutex<Vec<Value>>,
    stalled: Mutex<Vec<Value>>,
    /// The id of the `session/prompt` that has no answer yet.
    open_prompt: Mutex<Option<Value>>,
    mcp: Mutex<Option<Mcp>>,
}

impl FakeAgent {
    /// Opens the FIFOs of a process that has announced itself, unless it was killed first.
    pub(super) fn connect(
        dir: &Path,
        pid: u32,
        shared: Arc<Mutex<Shared>>,
    ) -> Option<(Arc<Self>, File)> {
        let paths = ["in", "out"].map(|end| dir.join(format!("{pid}.{end}")));
        // A blocking open would wait for ever for a dead process.
        let fifo = |path: &PathBuf, access: OFlags| {
            let fd = open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?;
            fcntl_setfl(&fd, OFlags::empty()).ok().map(|()| File::from(fd))
        };
        let input = fifo(&paths[0], OFlags::RDONLY)?;
        let output = poll(|| match fifo(&paths[1], OFlags::WRONLY) {
            None if is_alive(pid) => None,
            opened => Some(opened),
        });
        for path in paths {
            let _ = fs::remove_file(path);
        }
        let agent = Self {
            pid,
            shared,
            output: Mutex::new(Some(output??)),
            gone: AtomicBool::default(),
            received: Mutex::default(),
            stalled: Mutex::default(),
            open_prompt: Mutex::default(),
            mcp: Mutex::default(),
        };
        Some((agent.into(), input))
    }

    pub(super) fn listen(self: Arc<Self>, input: File) {
        let lines = BufReader::new(input).split(b'\n').map_while(Result::ok);
        for message in lines.filter_map(|line| serde_json::from_slice::<Value>(&line).ok()) {
            let stalls_at = self.shared.lock().unwrap().behaviour.stalls_at;
            let stalls = stalls_at.is_some_and(|method| message["method"] == method);
            if stalls {
                self.stalled.lock().unwrap().push(message.clone());
            }
            self.received.lock().unwrap().push(message.clone());
            if !stalls {
                self.handle(&message);
            }
        }
        self.exit();
    }

    fn handle(self: &Arc<Self>, message: &Value) {
        let (id, params) = (&message["id"], &message["params"]);
        let Some(method) = message["method"].as_str() else { return };
        let behaviour = self.shared.lock().unwrap().behaviour.clone();
        let answer = |result| self.send(json!({"id": id, "result": result}));
        let refuse = |code: i32, message: &str| {
            self.send(json!({"id": id, "error": {"code": code, "message": message}}));
        };
        match method {
            "initialize" => answer(json!({
                "protocolVersion": 1,
                "agentCapabilities": {"loadSession": !behaviour.cannot_resume},
            })),
            "session/new" => answer(json!({"sessionId": unique("session")})),
            "session/load" if behaviour.fails_to_resume => refuse(-32002, "Session not found"),
            "session/load" => {
                if let Some(text) = behaviour.history {
                    self.update(&params["sessionId"], super::turn::chunk("message", &text));
                }
                answer(json!({}));
            }
            "session/prompt" => self.take_prompt(id, params),
            "session/cancel" if !behaviour.ignores_cancel => {
                let open = self.open_prompt.lock().unwrap().clone();
                if let Some(id) = open {
                    self.end_prompt(json!({"id": id, "result": {"stopReason": "cancelled"}}));
                }
            }
            _ if id.is_null() => {}
            _ => refuse(-32601, "Method not found"),
        }
    }

    fn take_prompt(self: &Arc<Self>, id: &Value, params: &Value) {
        *self.open_prompt.lock().unwrap() = Some(id.clone());
        let turn = Turn::new(self.clone(), id.clone(), params);
        let mut shared = self.shared.lock().unwrap();
        shared.prompts.push(turn.text.clone());
        match shared.on_prompt.clone() {
            Some(handler) => {
                drop(shared);
                handler(turn);
            }
            None => shared.pending.push_back(turn),
        }
    }

    /// Sends `response`, unless its prompt has had one.
    pub(super) fn end_prompt(&self, response: Value) {
        if self.open_prompt.lock().unwrap().take_if(|id| *id == response["id"]).is_some() {
            self.send(response);
        }
    }

    pub(super) fn update(&self, session: &Value, update: Value) {
        let params = json!({"sessionId": session, "update": update});
        self.send(json!({"method": "session/update", "params": params}));
    }

    /// Answers the calls that [`Behaviour::stalls_at`](super::Behaviour) left unanswered.
    pub fn unstall(self: &Arc<Self>) {
        let stalled = std::mem::take(&mut *self.stalled.lock().unwrap());
        stalled.iter().for_each(|message| self.handle(message));
    }

    /// Prints raw bytes. A dead agent prints nothing.
    pub fn write(&self, bytes: impl AsRef<[u8]>) {
        if let Some(output) = &mut *self.output.lock().unwrap() {
            let _ = output.write_all(bytes.as_ref());
        }
    }

    /// Prints a JSON-RPC message.
    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n"));
    }

    /// Exits with status 1, after all that it has printed.
    pub fn exit(&self) {
        *self.output.lock().unwrap() = None;
    }

    pub fn is_alive(&self) -> bool {
        self.gone.fetch_or(!is_alive(self.pid), Ordering::Relaxed);
        !self.gone.load(Ordering::Relaxed)
    }

    #[track_caller]
    pub fn await_exit(&self) {
        until("the agent's process to end", || !self.is_alive());
    }

    /// The params of each call of `method` so far.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        received.iter().filter(|m| m["method"] == method).map(|m| m["params"].clone()).collect()
    }

    pub(super) fn response_to(&self, id: &str) -> Option<Value> {
        let received = self.received.lock().unwrap();
        received.iter().find(|m| m["id"] == id && m["method"].is_null()).cloned()
    }

    /// The environment that the daemon gave it.
    pub fn env(&self) -> BTreeMap<String, String> {
        let environ = fs::read_to_string(format!("/proc/{}/environ", self.pid)).unwrap();
        let pairs = environ.split('\0').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub fn cwd(&self) -> PathBuf {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).unwrap()
    }

    /// The MCP servers that it was told to start for its latest session.
    #[track_caller]
    pub fn mcp_servers(&self) -> Vec<Value> {
        let received = self.received.lock().unwrap().clone();
        let mut lists = received.iter().filter_map(|m| m["params"]["mcpServers"].as_array());
        lists.next_back().expect("a session").clone()
    }

    /// Calls a method of the real `rouse mcp`, and returns the whole response.
    #[track_caller]
    pub fn mcp(&self, method: &str, params: Value) -> Value {
        // Taken out of the lock, so that a call that waits holds up no other.
        let idle = self.mcp.lock().unwrap().take();
        let mut mcp = idle.unwrap_or_else(|| Mcp::start(&self.mcp_servers()[0]));
        let response = mcp.lines.call(method, params);
        *self.mcp.lock().unwrap() = Some(mcp);
        response
    }
}

struct Mcp {
    process: Child,
    lines: JsonLines,
}

impl Mcp {
    /// Starts it as a strict agent would: with only the variables that the daemon listed.
    fn start(server: &Value) -> Self {
        let text = |value: &Value| value.as_str().expect("a string").to_owned();
        let list = |field: &str| server[field].as_array().expect("a list").iter();
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(*TIMEOUT)).unwrap();
        let end = || Stdio::from(OwnedFd::from(theirs.try_clone().unwrap()));
        let process = Command::new(text(&server["command"]))
            .args(list("args").map(text))
            .env_clear()
            .envs(list("env").map(|pair| (text(&pair["name"]), text(&pair["value"]))))
            .stdin(end())
            .stdout(end())
            .spawn()
            .expect("the MCP server to start");
        drop(theirs);
        let mut mcp = Self { process, lines: ours.into() };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "fake", "version": "1"},
        });
        let response = mcp.lines.call("initialize", hello);
        assert!(response["result"].is_object(), "{response}");
        mcp.lines.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
