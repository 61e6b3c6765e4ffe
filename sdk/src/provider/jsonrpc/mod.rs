//! The client's side of JSON-RPC over an agent's standard streams.
//!
//! ```
//! use rouse_sdk::provider::Context;
//! use rouse_sdk::provider::jsonrpc::{Message, Peer};
//! use serde_json::json;
//!
//! #[derive(Debug, PartialEq)]
//! enum Call { Initialize }
//!
//! let (mut peer, mut cx) = (Peer::new(), Context::default());
//! peer.request(&mut cx, Call::Initialize, "initialize", json!({}));
//! let reply = peer.receive(r#"{"id":1,"result":{"version":2}}"#);
//! let result = Ok(json!({"version": 2}));
//! assert_eq!(reply, Some(Message::Response { call: Call::Initialize, result }));
//! ```

mod head;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use self::head::Head;
use super::Context;

/// Numbers requests and matches replies to them. A `C` says what a request was for.
#[derive(Debug)]
pub struct Peer<C> {
    last_id: u64,
    pending: Vec<(u64, C)>,
    versioned: bool,
    /// The last overlong line was a call whose start had no id.
    awaits_id: bool,
}

/// What the agent sent. Absent `params` are null.
#[derive(Debug, Clone, PartialEq)]
pub enum Message<C> {
    /// A request, which needs a [`Peer::reply`] or a [`Peer::refuse_unknown`].
    Request {
        /// What the reply must carry.
        id: Value,
        /// What it asks for.
        method: String,
        /// Its arguments.
        params: Value,
    },
    /// A notification, which needs no reply.
    Notification {
        /// What it reports.
        method: String,
        /// Its arguments.
        params: Value,
    },
    /// The response to a [`Peer::request`].
    Response {
        /// What that request was for.
        call: C,
        /// The result, or the agent's error.
        result: Result<Value, Error>,
    },
}

/// A request's failure.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    /// The agent's code, or 0 if it gave none.
    pub code: i64,
    /// The agent's message.
    pub message: String,
    /// The details, or null.
    pub data: Value,
}

impl Error {
    /// The request was not valid.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The method's arguments were not valid.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The agent's reply was too long to read. The SDK sets this code, not the agent.
    pub const OVERLONG: i64 = -32099;

    fn from_wire(error: &Value) -> Self {
        let message = error["message"].as_str().or(error.as_str());
        Self {
            code: error["code"].as_i64().unwrap_or(0),
            message: message.map_or_else(|| error.to_string(), String::from),
            data: error["data"].clone(),
        }
    }
}

impl<C> Default for Peer<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> Peer<C> {
    /// A peer that writes JSON-RPC 2.0. It never requires the `jsonrpc` field of the agent.
    pub fn new() -> Self {
        Self { last_id: 0, pending: Vec::new(), versioned: true, awaits_id: false }
    }

    /// A peer that leaves the `jsonrpc` field out of what it writes.
    pub fn unversioned() -> Self {
        Self { versioned: false, ..Self::new() }
    }

    /// Sends a request. Its [`Message::Response`] will carry `call`.
    pub fn request(&mut self, cx: &mut Context, call: C, method: &str, params: Value) {
        self.last_id += 1;
        self.pending.push((self.last_id, call));
        self.send(cx, [("id", self.last_id.into()), ("method", method.into()), ("params", params)]);
    }

    /// Sends a notification. Null `params` are left out.
    pub fn notify(&self, cx: &mut Context, method: &str, params: Value) {
        let params = (!params.is_null()).then_some(("params", params));
        self.send(cx, [("method", method.into())].into_iter().chain(params));
    }

    /// Answers the agent's request `id`.
    pub fn reply(&self, cx: &mut Context, id: Value, result: Value) {
        self.send(cx, [("id", id), ("result", result)]);
    }

    /// Fails the agent's request `id`.
    pub fn refuse(&self, cx: &mut Context, id: Value, code: i64, message: &str) {
        self.send(cx, [("id", id), ("error", json!({"code": code, "message": message}))]);
    }

    /// Fails a request that the provider does not know, so that the agent does not wait for ever.
    pub fn refuse_unknown(&self, cx: &mut Context, id: Value, method: &str) {
        self.refuse(cx, id, Error::METHOD_NOT_FOUND, &format!("Rouse does not offer {method}"));
    }

    /// Reads a line. One that is not JSON-RPC, or that answers no request, is logged and skipped.
    /// So is a batch, which [`Peer::receive_all`] reads.
    pub fn receive(&mut self, line: &str) -> Option<Message<C>> {
        let message = serde_json::from_str(line).ok().and_then(|value| self.parse(value));
        if message.is_none() {
            log_skipped(line);
        }
        message
    }

    /// Like [`Peer::receive`], but leaves no request unanswered. A batch gives each of its messages,
    /// to be answered one by one. What is nested too deeply to read counts as overlong.
    pub fn receive_all(&mut self, cx: &mut Context, line: &str) -> Vec<Message<C>> {
        let messages: Vec<_> = match serde_json::from_str(line) {
            Ok(Value::Array(batch)) => batch.into_iter().filter_map(|it| self.parse(it)).collect(),
            Ok(message) => self.parse(message).into_iter().collect(),
            Err(_) => (Head::of_line(line).into_iter())
                .filter_map(|head| self.reject(cx, head, "nested too deeply", "nested too deeply"))
                .collect(),
        };
        if messages.is_empty() {
            log_skipped(line);
        }
        messages
    }

    /// Reads the start of a line that was too long. A request is refused, and a reply comes back
    /// as an [`Error::OVERLONG`], so that neither side waits for ever.
    pub fn receive_overlong(&mut self, cx: &mut Context, start: &str) -> Option<Message<C>> {
        let mut head = Head::of_start(start.trim_start().trim_start_matches('['));
        self.awaits_id = head.is_call && head.id.is_none();
        if head.is_reply && !head.is_call && head.id.is_none() {
            // The id comes after the long part. The latest request is the likeliest.
            head.id = Some(self.pending.last()?.0.into());
        }
        self.reject(cx, head, "too long", "over 16 MiB")
    }

    /// Reads an [`OVERLONG_LINE_END`](super::extension::OVERLONG_LINE_END), to refuse a request
    /// whose id came after its long part.
    pub fn receive_overlong_end(&mut self, cx: &mut Context, end: &str) {
        if std::mem::take(&mut self.awaits_id)
            && let Some(head) = Head::of_end(end.trim_end().trim_end_matches(']'))
        {
            self.reject(cx, Head { is_call: true, ..head }, "too long", "");
        }
    }

    /// Refuses a request that is `request_fault`, or fails a call whose reply was `reply_fault`.
    fn reject(
        &mut self,
        cx: &mut Context,
        head: Head,
        request_fault: &str,
        reply_fault: &str,
    ) -> Option<Message<C>> {
        let id = head.id?;
        if head.is_call {
            let message = format!("The request is {request_fault} to read");
            self.refuse(cx, id, Error::INVALID_REQUEST, &message);
            return None;
        }
        let call = head.is_reply.then(|| self.take(&id))??;
        let message = format!("The agent's reply was {reply_fault}");
        let result = Err(Error { code: Error::OVERLONG, message, data: Value::Null });
        Some(Message::Response { call, result })
    }

    fn parse(&mut self, message: Value) -> Option<Message<C>> {
        let Value::Object(mut fields) = message else { return None };
        let id = fields.remove("id").filter(|id| !id.is_null());
        if let Some(Value::String(method)) = fields.remove("method") {
            let params = fields.remove("params").unwrap_or_default();
            return Some(match id {
                Some(id) => Message::Request { id, method, params },
                None => Message::Notification { method, params },
            });
        }
        let result = match fields.get("error").filter(|error| !error.is_null()) {
            Some(error) => Err(Error::from_wire(error)),
            None => Ok(fields.remove("result")?),
        };
        Some(Message::Response { call: self.take(&id?)?, result })
    }

    fn take(&mut self, id: &Value) -> Option<C> {
        let at = self.pending.iter().position(|(pending, _)| id == pending)?;
        Some(self.pending.remove(at).1)
    }

    fn send(&self, cx: &mut Context, fields: impl IntoIterator<Item = (&'static str, Value)>) {
        let mut message = Map::new();
        for (key, value) in
            self.versioned.then(|| ("jsonrpc", "2.0".into())).into_iter().chain(fields)
        {
            message.insert(key.into(), value);
        }
        cx.write_json(&Value::Object(message));
    }
}

fn log_skipped(line: &str) {
    if !line.trim().is_empty() {
        let start = &line[..line.floor_char_boundary(200)];
        crate::log(&format!("skipped a line that is not protocol: {start}"));
    }
}
