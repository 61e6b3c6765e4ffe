//! The test's side of `client.mjs`.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{JsonLines, ROUSE, Rouse, TIMEOUT, Thread, unique, until_some};

pub struct Editor<'a> {
    rouse: &'a Rouse,
    node: Child,
    lines: JsonLines,
    stderr: NamedTempFile,
    /// All that has arrived.
    seen: Vec<Value>,
}

impl<'a> Editor<'a> {
    #[track_caller]
    pub fn start(rouse: &'a Rouse, flags: &str) -> Self {
        Self::with_capabilities(rouse, flags, json!({}))
    }

    #[track_caller]
    pub fn with_capabilities(rouse: &'a Rouse, flags: &str, capabilities: Value) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(*TIMEOUT)).unwrap();
        let (script, stderr) =
            (rouse.root().join(unique("client") + ".mjs"), NamedTempFile::new().unwrap());
        std::fs::write(&script, include_str!("client.mjs")).unwrap();
        let mut node = rouse.program(which::which("node").expect("`node` on the PATH"));
        node.arg(script).arg(library()).args([ROUSE, "acp"]).args(flags.split_whitespace());
        node.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
        let child = node.stderr(stderr.reopen().unwrap()).spawn().unwrap();
        drop(node);
        let mut editor = Self { rouse, node: child, lines: ours.into(), stderr, seen: Vec::new() };
        let client = json!({"name": "zed", "version": "1"});
        let hello =
            json!({"protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client});
        assert_eq!(editor.call("initialize", hello)["result"]["protocolVersion"], 1);
        editor
    }

    #[track_caller]
    pub fn new_session(&mut self, servers: Value) -> Thread<'a> {
        let response =
            self.call("session/new", json!({"cwd": self.rouse.work(), "mcpServers": servers}));
        let Some(id) = response["result"]["sessionId"].as_str() else { panic!("{response}") };
        self.rouse.find(id)
    }

    #[track_caller]
    pub fn open(&mut self, method: &str, thread: &Thread, servers: Value) -> Value {
        let params =
            json!({"sessionId": thread.id, "cwd": self.rouse.work(), "mcpServers": servers});
        self.call(method, params)
    }

    /// Returns the id for [`Editor::response`].
    pub fn prompt(&mut self, thread: &Thread, text: &str) -> String {
        let prompt = json!([{"type": "text", "text": text}]);
        self.send("session/prompt", json!({"sessionId": thread.id, "prompt": prompt}))
    }

    pub fn send(&mut self, method: &str, params: Value) -> String {
        let id = unique("request");
        self.lines.send(&json!({"id": id, "method": method, "params": params}));
        id
    }

    pub fn cancel(&mut self, thread: &Thread) {
        self.lines.send(&json!({"method": "session/cancel", "params": {"sessionId": thread.id}}));
    }

    /// The whole response, with its `result` or `error`.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(&id)
    }

    #[track_caller]
    pub fn response(&mut self, id: &str) -> Value {
        self.wait_for(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn stop_reason(&mut self, id: &str) -> String {
        let response = self.response(id);
        response["result"]["stopReason"].as_str().unwrap_or_else(|| panic!("{response}")).into()
    }

    pub fn is_answered(&self, id: &str) -> bool {
        self.seen.iter().any(|message| message["id"] == id)
    }

    /// The params of Rouse's request of this number, from 0.
    #[track_caller]
    pub fn ask(&mut self, number: u32) -> Value {
        self.wait_for(|message| message["ask"] == number)["params"].take()
    }

    pub fn answer(&mut self, number: u32, result: Value) {
        self.lines.send(&json!({"ask": number, "result": result}));
    }

    pub fn choose(&mut self, number: u32, option: &str) {
        self.answer(number, json!({"outcome": {"outcome": "selected", "optionId": option}}));
    }

    /// Waits until an update's text has `text` in it.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) {
        self.wait_for(|it| {
            it["update"]["content"]["text"].as_str().is_some_and(|it| it.contains(text))
        });
    }

    #[track_caller]
    pub fn wait_for(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(message) = self.seen.iter().find(|message| is_it(message)) {
                return message.clone();
            }
            self.seen.push(self.lines.read());
        }
    }

    /// The conversation so far, with a line for each update.
    pub fn transcript(&self) -> Vec<String> {
        let line = |update: &Value| {
            let kind = update["sessionUpdate"].as_str()?;
            let parts = match kind {
                "tool_call" | "tool_call_update" => {
                    vec![
                        &update["title"],
                        &update["status"],
                        &update["content"][0]["content"]["text"],
                    ]
                }
                "plan" => {
                    let entries = update["entries"].as_array()?.iter();
                    entries.flat_map(|entry| [&entry["content"], &entry["status"]]).collect()
                }
                _ if kind.ends_with("_chunk") => vec![&update["content"]["text"]],
                _ => return None,
            };
            let parts: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
            Some(format!("{kind}: {}", parts.join(", ")))
        };
        self.seen.iter().filter_map(|message| line(&message["update"])).collect()
    }

    /// Closes the stream, and checks that `rouse acp` exits and that the library had no complaint.
    #[track_caller]
    pub fn close(mut self) {
        self.lines.socket().shutdown(Shutdown::Write).unwrap();
        let exit = until_some("rouse acp to exit", || self.node.try_wait().unwrap());
        let stderr = std::fs::read_to_string(&self.stderr).unwrap();
        assert_eq!((exit.code(), &*stderr), (Some(0), ""));
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        let _ = self.node.kill();
        let _ = self.node.wait();
        if std::thread::panicking() {
            self.seen.iter().for_each(|message| eprintln!("the editor saw {message}"));
            eprintln!("{}", std::fs::read_to_string(&self.stderr).unwrap_or_default());
        }
    }
}

fn library() -> PathBuf {
    let var = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = var("XDG_CACHE_HOME").or_else(|| Some(var("HOME")?.join(".cache")));
    let folder = cache.expect("HOME to be set").join("rouse/editor");
    let installed = std::fs::read_to_string(folder.join("installed.json")).unwrap_or_default();
    assert!(installed == include_str!("package-lock.json"), "run scripts/install-agents first");
    folder
}
