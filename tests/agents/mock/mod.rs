//! A model on the loopback interface that does what the prompt tells it to.
//!
//! It speaks the streaming forms of OpenAI Responses, Anthropic Messages, Chat Completions and
//! Gemini. [`script`] lists what a prompt can ask for.

mod api;
mod conversation;
mod script;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use jiff::Timestamp;
use serde_json::{Value, json};

use api::{Api, Refusal};
use conversation::Conversation;
use script::Step;

/// What every call to the model costs. The cached tokens are a part of the input.
pub const INPUT_TOKENS: u64 = 120;
pub const CACHED_TOKENS: u64 = 50;
pub const OUTPUT_TOKENS: u64 = 7;

pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    calls: Vec<Value>,
    gates_reached: HashSet<String>,
    gates_open: HashSet<String>,
    /// When each `limit` line, by its length in seconds, stops refusing.
    resets: HashMap<i64, i64>,
    stopped: bool,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = model.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.state.lock().unwrap().stopped {
                    break;
                }
                let shared = shared.clone();
                // An error means that the agent hung up, as it does when it is interrupted.
                thread::spawn(move || shared.serve(&stream).ok());
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The body of each call that offered tools, which leaves out an agent's background calls.
    pub fn calls(&self) -> Vec<Value> {
        self.shared.state.lock().unwrap().calls.clone()
    }

    /// The names of all tools that were offered, each after its namespace and a dot.
    pub fn tools(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for call in self.calls() {
            for tool in Conversation::read(&call).tools {
                names.insert(tool.namespace.map_or(String::new(), |it| it + ".") + &tool.name);
                names.extend(tool.inner);
            }
        }
        names
    }

    /// Whether a reply has come as far as `% wait GATE`.
    pub fn has_reached(&self, gate: &str) -> bool {
        self.shared.state.lock().unwrap().gates_reached.contains(gate)
    }

    /// Lets replies pass `% wait GATE`, now and later.
    pub fn open(&self, gate: &str) {
        self.shared.state.lock().unwrap().gates_open.insert(gate.to_owned());
        self.shared.changed.notify_all();
    }

    /// The reset that `% limit SECONDS` announced.
    pub fn reset(&self, seconds: i64) -> Timestamp {
        Timestamp::from_second(self.shared.state.lock().unwrap().resets[&seconds]).unwrap()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.state.lock().unwrap().stopped = true;
        self.shared.changed.notify_all();
        // Wakes the listener, which then sees that it is stopped.
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let (target, body) = read_request(stream)?;
        // This also turns away whatever an agent sends here as its proxy.
        let Some(api) = Api::at(&target) else {
            return respond(stream, 404, &[], &json!({"error": {"message": "no such route"}}));
        };
        let conversation = Conversation::read(&body);
        if !conversation.tools.is_empty() {
            self.state.lock().unwrap().calls.push(body);
        }
        let steps = script::next_reply(&conversation);
        if let Some(refusal) = steps.iter().find_map(|step| self.refusal(step)) {
            let (status, headers, body) = api.refuse(refusal);
            return respond(stream, status, &headers, &body);
        }
        write_head(stream, 200, "text/event-stream", &[])?;
        let mut reply = api.reply();
        stream.write_all(reply.begin().as_bytes())?;
        for step in &steps {
            match step {
                Step::Emit(block) => stream.write_all(reply.block(block).as_bytes())?,
                Step::Wait(gate) => self.wait_at(gate),
                Step::Refuse(_) | Step::Limit(_) => {}
            }
        }
        stream.write_all(reply.end().as_bytes())
    }

    fn refusal(&self, step: &Step) -> Option<Refusal> {
        match *step {
            Step::Refuse(refusal) => Some(refusal),
            Step::Limit(seconds) => {
                let now = Timestamp::now().as_second();
                let mut state = self.state.lock().unwrap();
                let reset = *state.resets.entry(seconds).or_insert(now + seconds + 1);
                (now < reset).then_some(Refusal::UsageLimit { reset, wait: reset - now })
            }
            _ => None,
        }
    }

    fn wait_at(&self, gate: &str) {
        let mut state = self.state.lock().unwrap();
        state.gates_reached.insert(gate.to_owned());
        let closed = |state: &mut State| !state.stopped && !state.gates_open.contains(gate);
        drop(self.changed.wait_while(state, closed).unwrap());
    }
}

fn read_request(stream: &TcpStream) -> io::Result<(String, Value)> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let length = head
        .iter()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        .and_then(|(_, value)| value.trim().parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    Ok((target.to_owned(), serde_json::from_slice(&body).unwrap_or_default()))
}

type Header = (&'static str, String);

fn write_head(mut to: &TcpStream, status: u16, kind: &str, more: &[Header]) -> io::Result<()> {
    let more: String = more.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {status} Mock\r\nconnection: close\r\ncontent-type: {kind}\r\n{more}\r\n"
    );
    to.write_all(head.as_bytes())
}

fn respond(mut to: &TcpStream, status: u16, headers: &[Header], body: &Value) -> io::Result<()> {
    write_head(to, status, "application/json", headers)?;
    to.write_all(body.to_string().as_bytes())
}
